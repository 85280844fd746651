/* SPDX-License-Identifier: MIT */
/* Taking hosts in. */
#include "fleet/fleet.h"

#include <search.h>
#include <stdlib.h>

#include "analysis/check.h"
#include "snapshot/paste.h"

void fleet_init(struct fleet *fleet, const struct requirements *requirements)
{
	*fleet = (struct fleet){ .lock = PTHREAD_MUTEX_INITIALIZER,
				 .requirements = requirements,
				 .host_group.name = "host" };
}

static void leave_to_the_arena(void *node)
{
	(void)node;
}

void fleet_free_tree(void *tree)
{
	tdestroy(tree, leave_to_the_arena);
}

void fleet_free(struct fleet *fleet)
{
	fleet_free_tree(fleet->words);
	fleet_free_tree(fleet->shapes);
	arena_free(&fleet->arena);
}

static int compare_words(const void *a, const void *b)
{
	return strcmp(((const struct word *)a)->text, ((const struct word *)b)->text);
}

static const struct word *fleet_word(struct fleet *fleet, const char *text)
{
	struct word **found = tfind(&(struct word){ text }, &fleet->words, compare_words), *word;

	if (found)
		return *found;
	word = arena_alloc(&fleet->arena, sizeof(*word));
	if (!word)
		return NULL;
	*word = (struct word){ arena_text(&fleet->arena, "%s", text), fleet->word_count++ };
	fleet->arena.failed |= !tsearch(word, &fleet->words, compare_words);
	return word;
}

static struct host *add_host(struct fleet *fleet, const char *label)
{
	struct host *host = arena_alloc(&fleet->arena, sizeof(*host));
	struct host **slot = host ? ARENA_APPEND(&fleet->arena, fleet->hosts, fleet->host_count) :
				    NULL;

	if (!slot)
		return NULL;
	host->name = host->label = arena_text(&fleet->arena, "%s", label);
	return *slot = host;
}

void fleet_add_fault(struct fleet *fleet, const char *label, const char *fault)
{
	const struct word *word;
	struct host *host;

	pthread_mutex_lock(&fleet->lock);
	host = add_host(fleet, label);
	word = fleet_word(fleet, fault);
	if (host && word)
		host->fault = word->text;
	pthread_mutex_unlock(&fleet->lock);
}

static bool is_number(const char *text)
{
	return !text[strspn(text, "0123456789")];
}

/* srun's label is a task's number, and a file may be called caps-gpu017. */
static const char *better_name(struct arena *arena, const char *label,
			       const struct snapshot *snapshot)
{
	const char *own = snapshot->host.of[CAP_host_name].text ?: "", *at;
	const char *name = arena_text(arena, "%.*s", (int)strcspn(own, "."), own);

	if (!*name)
		return NULL;
	at = strstr(label, name);
	return is_number(label) || (at && (at == label || strchr("-_./", at[-1])) &&
				    strchr("/.", at[strlen(name)])) ?
		       name :
		       NULL;
}

static void add_unmet(struct fleet *fleet, struct host *host, const char *device,
		      struct unmet unmet)
{
	struct unmet *slot = ARENA_APPEND(&fleet->arena, host->unmet, host->unmet_count);

	unmet.device = device ? fleet_word(fleet, device) : NULL;
	if (slot)
		*slot = unmet;
}

static void add_check(struct fleet *fleet, struct host *host, struct arena *scratch,
		      const struct check *check)
{
	if (!check->port_count)
		add_unmet(fleet, host, NULL,
			  (struct unmet){ NULL, fleet->requirements->of,
					  fleet_word(fleet, "the host has no RDMA device"),
					  TRUTH_NO });
	for (size_t index = 0; index < check->port_count; index++) {
		const struct port_result *port = &check->ports[index];

		for (size_t i = 0; i < port->shortfall_count; i++) {
			const struct shortfall *shortfall = &port->shortfalls[i];
			const char *why = "";

			if (shortfall->requirement->optional)
				continue;
			for (size_t j = 0; j < shortfall->obstacle_count; j++)
				why = arena_text(scratch, "%s%s%s", why, j ? " " : "",
						 obstacle_text(scratch, &shortfall->obstacles[j]));
			add_unmet(fleet, host, port->place.device->name,
				  (struct unmet){ NULL, shortfall->requirement,
						  fleet_word(fleet, why), shortfall->truth });
		}
	}
}

static void add_member(struct fleet *fleet, struct host *host, struct member *member,
		       struct place place)
{
	struct shape_key key = shape_key(place);

	pthread_mutex_lock(&fleet->lock);
	*member = (struct member){ place.device ? fleet_word(fleet, place.device->name) : NULL,
				   shape_find(fleet, place, key), host };
	pthread_mutex_unlock(&fleet->lock);
	free(key.bytes);
}

void fleet_add(struct fleet *fleet, const char *label, const struct snapshot *snapshot)
{
	struct arena scratch = { 0 };
	const char *name = better_name(&scratch, label, snapshot);
	struct check check = { 0 };
	struct host *host;

	if (fleet->requirements)
		check_snapshot(&scratch, snapshot, fleet->requirements, false, &check);
	pthread_mutex_lock(&fleet->lock);
	host = add_host(fleet, label);
	if (host) {
		host->name = name ? arena_text(&fleet->arena, "%s", name) : host->label;
		host->devices = arena_alloc(&fleet->arena,
					    snapshot->device_count * sizeof(struct member) + 1);
		if (fleet->requirements)
			add_check(fleet, host, &scratch, &check);
	}
	for (size_t i = 0; host && i < snapshot->device_count; i++)
		if (snapshot->devices[i]->error && !host->fault)
			host->fault = arena_text(&fleet->arena, "%s cannot be asked: %s",
						 snapshot->devices[i]->name,
						 snapshot->devices[i]->error);
	fleet->software |= snapshot_software(snapshot) != NULL;
	fleet->arena.failed |= scratch.failed;
	pthread_mutex_unlock(&fleet->lock);
	arena_free(&scratch);
	if (!host || !host->devices)
		return;
	add_member(fleet, host, &host->self, (struct place){ snapshot });
	for (size_t i = 0; i < snapshot->device_count; i++)
		if (!snapshot->devices[i]->error)
			add_member(fleet, host, &host->devices[host->device_count++],
				   place_first(snapshot, snapshot->devices[i]));
}

static int compare_hosts(const void *left, const void *right)
{
	const struct host *a = *(struct host *const *)left, *b = *(struct host *const *)right;

	return strverscmp(a->name, b->name) ?: strverscmp(a->label, b->label);
}

static int compare_groups(const void *a, const void *b)
{
	return strverscmp((*(struct group *const *)a)->name, (*(struct group *const *)b)->name);
}

static void sort_hosts(struct fleet *fleet)
{
	if (fleet->host_count)
		qsort(fleet->hosts, fleet->host_count, sizeof(void *), compare_hosts);
}

/* Several tasks of one host, or several files of it, must still be told apart. */
static void separate_namesakes(struct fleet *fleet)
{
	for (size_t start = 0, end; start < fleet->host_count; start = end) {
		for (end = start + 1; end < fleet->host_count &&
				      streq(fleet->hosts[start]->name, fleet->hosts[end]->name);)
			end++;
		for (size_t i = start; i < end && end - start > 1; i++)
			fleet->hosts[i]->name = fleet->hosts[i]->label;
	}
	sort_hosts(fleet);
}

/* Up to the domain. An IP address has none. */
static size_t short_length(const char *name)
{
	return name[strspn(name, "0123456789.")] ? strcspn(name, ".") : strlen(name);
}

static int compare_short(const void *a, const void *b)
{
	size_t length = short_length(a), other = short_length(b);

	return strncmp(a, b, MIN(length, other)) ?: (length > other) - (length < other);
}

static void add_silent(struct fleet *fleet, const char **expected, size_t count)
{
	void *heard = NULL;

	for (size_t i = 0; count && i < fleet->host_count; i++)
		fleet->arena.failed |= !tsearch(fleet->hosts[i]->name, &heard, compare_short) ||
				       !tsearch(fleet->hosts[i]->label, &heard, compare_short);
	for (size_t i = 0; i < count; i++) {
		if (tfind(expected[i], &heard, compare_short))
			continue;
		fleet_add_fault(fleet, expected[i], "it sent nothing");
		fleet->arena.failed |= !tsearch(expected[i], &heard, compare_short);
	}
	fleet_free_tree(heard);
}

static void enrol(struct fleet *fleet, struct member *member)
{
	struct group *group = member->shape ? member->shape->group : NULL;
	struct member **slot =
		group ? ARENA_APPEND(&fleet->arena, group->members, group->member_count) : NULL;

	if (slot)
		*slot = member;
}

void fleet_close(struct fleet *fleet, const char **expected, size_t expected_count)
{
	if (fleet->arena.failed)
		return;
	add_silent(fleet, expected, expected_count);
	sort_hosts(fleet);
	separate_namesakes(fleet);
	if (fleet->group_count)
		qsort(fleet->groups, fleet->group_count, sizeof(void *), compare_groups);
	for (size_t i = 0; i < fleet->host_count; i++) {
		enrol(fleet, &fleet->hosts[i]->self);
		for (size_t j = 0; j < fleet->hosts[i]->device_count; j++)
			enrol(fleet, &fleet->hosts[i]->devices[j]);
	}
}
