/* SPDX-License-Identifier: MIT */
/* Evaluating requirements, and gathering why they fail. */
#include "analysis/check.h"

struct gathering {
	struct arena *arena;
	struct place place;
	struct shortfall *shortfall;
};

static struct value read_effective(const struct reader *reader, const struct name *name)
{
	return effective_value(reader->place, name);
}

static void add_obstacle(const struct test *test, bool wanted, void *data)
{
	const struct gathering *gathering = data;
	struct shortfall *shortfall = gathering->shortfall;
	struct obstacle *obstacle;

	for (size_t i = 0; i < shortfall->obstacle_count; i++)
		if (streq(shortfall->obstacles[i].test->spelling, test->spelling))
			return;
	obstacle = ARENA_APPEND(gathering->arena, shortfall->obstacles, shortfall->obstacle_count);
	if (!obstacle)
		return;
	obstacle->test = test;
	explain_test(gathering->arena, gathering->place, test, wanted, &obstacle->explanation);
}

static void check_requirement(struct arena *arena, const struct requirement *requirement,
			      struct port_result *result)
{
	struct reader reader = { read_effective, result->place };
	enum truth applies = requirement->condition ?
				     expression_holds(requirement->condition, &reader) :
				     TRUTH_YES;
	enum truth holds = expression_holds(requirement->expression, &reader);
	enum truth truth = MAX(truth_not(applies), holds);
	struct gathering gathering = { arena, result->place, NULL };
	struct test_visitor visitor = { add_obstacle, &gathering };

	if (truth == TRUTH_YES)
		return;
	if (!requirement->optional)
		result->truth = MIN(result->truth, truth);
	gathering.shortfall = ARENA_APPEND(arena, result->shortfalls, result->shortfall_count);
	if (!gathering.shortfall)
		return;
	*gathering.shortfall = (struct shortfall){ requirement, truth };
	if (applies == TRUTH_UNKNOWN)
		expression_each_obstacle(requirement->condition, &reader, &visitor);
	expression_each_obstacle(requirement->expression, &reader, &visitor);
}

void check_snapshot(struct arena *arena, const struct snapshot *snapshot,
		    const struct requirements *requirements, bool any, struct check *check)
{
	*check = (struct check){ .truth = any || !snapshot->device_count ? TRUTH_NO : TRUTH_YES };
	for (size_t i = 0; i < snapshot->device_count; i++) {
		const struct device *device = snapshot->devices[i];

		for (size_t j = 0; j < MAX(device->port_count, 1); j++) {
			struct port_result *result =
				ARENA_APPEND(arena, check->ports, check->port_count);

			if (!result)
				return;
			result->place =
				(struct place){ snapshot, device,
						device->port_count ? device->ports[j] : NULL };
			result->truth = TRUTH_YES;
			for (size_t k = 0; k < requirements->count; k++)
				check_requirement(arena, &requirements->of[k], result);
			check->truth = any ? MAX(check->truth, result->truth) :
					     MIN(check->truth, result->truth);
		}
	}
}

const char *place_label(struct arena *arena, struct place place)
{
	return place.port ? arena_text(arena, "%s/%u", place.device->name, place.port->number) :
			    place.device->name;
}

const char *obstacle_text(struct arena *arena, const struct obstacle *obstacle)
{
	const struct explanation *explanation = &obstacle->explanation;
	const char *fact = arena_text(arena, "%s is %s", obstacle->test->spelling,
				      NAME_FORMAT(&obstacle->test->name, explanation->value));
	const char *text = fact;

	for (enum culprit culprit = 0; culprit < CULPRIT_COUNT; culprit++) {
		const struct cause *cause = &explanation->causes[culprit];

		if (!cause->evidence)
			continue;
		text = arena_text(arena, "%s [%s]", text, culprit_names[culprit]);
		if (!streq(cause->evidence, fact))
			text = arena_text(arena, "%s %s.", text, cause->evidence);
		text = arena_text(arena, "%s Remedy: %s.", text, cause->remedy);
	}
	return text == fact && explanation->note ?
		       arena_text(arena, "%s: %s.", fact, explanation->note) :
		       text;
}
