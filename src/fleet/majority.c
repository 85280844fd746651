/* SPDX-License-Identifier: MIT */
/*
 * Holding each value against the majority of its group.
 *
 * A value stands out unless most devices of that name have it: a storage NIC that runs at another
 * speed on every host is no drift. A tie goes to the first host.
 */
#include <stdlib.h>

#include "analysis/compare.h"
#include "fleet/findings.h"
#include "util/ranges.h"

#define NONE SIZE_MAX

/* The vote on one aspect. A choice is the index of the first shape that has the value. */
struct vote {
	struct outliers *outliers;
	const struct group *group;
	const struct aspect *aspect;
	struct arena arena;
	size_t *choice_of; /* by shape; NONE where the value is unknown */
	size_t *tally; /* by choice */
	struct seat {
		size_t choice, lead, votes, voters;
	} * seats; /* by device name */
	size_t winner;
};

static struct value value_of(const struct vote *vote, size_t shape)
{
	return aspect_value(vote->group->shapes[shape]->place, vote->aspect);
}

static bool is_contested(const struct vote *vote)
{
	struct value first = { 0 };

	for (size_t i = 0; i < vote->group->shape_count; i++) {
		struct value value = value_of(vote, i);

		if (value_differs(first, value))
			return true;
		first = value_known(first) ? first : value;
	}
	return false;
}

static void sort_shapes(struct vote *vote)
{
	for (size_t i = 0; i < vote->group->shape_count; i++) {
		struct value value = value_of(vote, i);
		size_t choice = value_known(value) ? 0 : NONE;

		while (choice < i && (vote->choice_of[choice] != choice ||
				      value_differs(value_of(vote, choice), value)))
			choice++;
		vote->choice_of[i] = choice;
	}
}

static size_t choice_of(const struct vote *vote, const struct member *member)
{
	return vote->choice_of[member->shape->index];
}

static struct seat *seat_of(const struct vote *vote, const struct member *member)
{
	return &vote->seats[member->name ? member->name->index + 1 : 0];
}

/* Each name's majority is found in two passes, as Boyer and Moore do it. */
static void count_votes(struct vote *vote)
{
	struct member **members = vote->group->members, **end = members + vote->group->member_count;

	for (struct member **member = members; member < end; member++) {
		struct seat *seat = seat_of(vote, *member);
		size_t choice = choice_of(vote, *member);

		if (choice == NONE)
			continue;
		vote->tally[choice]++;
		seat->voters++;
		seat->choice = seat->lead ? seat->choice : choice;
		seat->lead = seat->choice == choice ? seat->lead + 1 : seat->lead - 1;
	}
	vote->winner = NONE;
	for (struct member **member = members; member < end; member++) {
		size_t choice = choice_of(vote, *member);

		if (choice == NONE)
			continue;
		seat_of(vote, *member)->votes += seat_of(vote, *member)->choice == choice;
		if (vote->winner == NONE || vote->tally[choice] > vote->tally[vote->winner])
			vote->winner = choice;
	}
}

static size_t expected_of(const struct vote *vote, const struct member *member)
{
	const struct seat *seat = seat_of(vote, member);

	return seat->votes > 1 && 2 * seat->votes > seat->voters ? seat->choice : vote->winner;
}

static bool stands_out_alike(const struct vote *vote, const struct member *a,
			     const struct member *b)
{
	return choice_of(vote, a) == choice_of(vote, b) &&
	       expected_of(vote, a) == expected_of(vote, b);
}

/* `members` are one host's. The first device that stands out in some way speaks for all that do. */
static void report_member(struct vote *vote, struct member **members, size_t count, size_t index)
{
	struct member *member = members[index];
	struct shape *const *shapes = vote->group->shapes;
	struct differences differences = { 0 };
	struct arena scratch = { 0 };
	const char **names = arena_alloc(&scratch, count * sizeof(*names)), *devices;
	size_t found = 0;

	member->drifts = true;
	for (size_t i = 0; names && member->name && i < count; i++)
		if (stands_out_alike(vote, member, members[i]))
			names[found++] = members[i]->name->text;
	devices = found ? ranges_fold(&scratch, names, found) : NULL;
	aspect_compare(&scratch, vote->aspect, member->shape->place,
		       shapes[expected_of(vote, member)]->place, &differences);
	for (size_t i = 0; i < differences.count; i++) {
		const struct difference *difference = &differences.of[i];
		const char *value = NAME_FORMAT(&difference->type, difference->a);
		const char *usual = NAME_FORMAT(&difference->type, difference->b);

		outliers_add(vote->outliers,
			     (struct outlier){
				     OUTLIER_VALUE, member->name ? vote->group->name : NULL,
				     difference->name, difference->port, value, usual, devices },
			     member->host);
	}
	vote->arena.failed |= scratch.failed;
	arena_free(&scratch);
}

static void hold_vote(struct vote *vote)
{
	const struct group *group = vote->group;
	struct member **members = group->members;

	vote->choice_of = arena_alloc(&vote->arena, group->shape_count * sizeof(size_t));
	vote->tally = arena_alloc(&vote->arena, group->shape_count * sizeof(size_t));
	vote->seats = arena_alloc(&vote->arena,
				  (vote->outliers->fleet->word_count + 1) * sizeof(struct seat));
	if (!vote->choice_of || !vote->tally || !vote->seats)
		return;
	sort_shapes(vote);
	count_votes(vote);
	for (size_t start = 0, end; start < group->member_count; start = end) {
		for (end = start + 1;
		     end < group->member_count && members[end]->host == members[start]->host;)
			end++;
		for (size_t i = start; i < end; i++)
			if (choice_of(vote, members[i]) != NONE &&
			    choice_of(vote, members[i]) != expected_of(vote, members[i]))
				report_member(vote, members + start, end - start, i - start);
	}
}

void outliers_of_values(struct outliers *outliers, const struct group *group)
{
	struct arena *arena = &outliers->fleet->arena;
	struct aspects aspects;
	struct place widest;

	if (group->shape_count < 2)
		return;
	widest = group->shapes[0]->place;
	for (size_t i = 1; widest.device && i < group->shape_count; i++)
		if (group->shapes[i]->place.device->port_count > widest.device->port_count)
			widest = group->shapes[i]->place;
	aspects = aspects_of(arena, widest, false);
	for (size_t i = 0; i < aspects.count; i++) {
		struct vote vote = { outliers, group, &aspects.of[i] };

		if (is_contested(&vote))
			hold_vote(&vote);
		arena->failed |= vote.arena.failed;
		arena_free(&vote.arena);
	}
}
