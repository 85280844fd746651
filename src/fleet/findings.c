/* SPDX-License-Identifier: MIT */
/* Gathering the hosts that stand out in the same way. */
#include "fleet/findings.h"

#include <search.h>
#include <stdlib.h>

#include "util/ranges.h"

static int compare_texts(const char *a, const char *b)
{
	return strcmp(a ?: "", b ?: "");
}

static int compare_subjects(const void *left, const void *right)
{
	const struct outlier *a = left, *b = right;

	return (int)a->kind - (int)b->kind		       ?:
		       compare_texts(a->name, b->name)	       ?:
		       compare_texts(a->value, b->value)       ?:
		       compare_texts(a->devices, b->devices)   ?:
		       compare_texts(a->majority, b->majority) ?:
		       compare_texts(a->group, b->group)       ?:
		       (a->port > b->port) - (a->port < b->port);
}

static const char *keep_text(struct arena *arena, const char *text)
{
	return text ? arena_text(arena, "%s", text) : NULL;
}

static struct outlier *add_outlier(struct outliers *outliers, struct outlier like)
{
	struct arena *arena = &outliers->fleet->arena;
	struct outlier *outlier = arena_alloc(arena, sizeof(*outlier));
	struct outlier **slot = outlier ? ARENA_APPEND(arena, outliers->of, outliers->count) : NULL;

	if (!slot)
		return NULL;
	*outlier = like;
	outlier->name = keep_text(arena, like.name);
	outlier->value = keep_text(arena, like.value);
	outlier->majority = keep_text(arena, like.majority);
	outlier->devices = keep_text(arena, like.devices);
	outlier->order = outliers->count;
	arena->failed |= !tsearch(outlier, &outliers->tree, compare_subjects);
	return *slot = outlier;
}

void outliers_add(struct outliers *outliers, struct outlier like, struct host *host)
{
	struct outlier **found = tfind(&like, &outliers->tree, compare_subjects);
	struct outlier *outlier = found ? *found : add_outlier(outliers, like);
	struct host **slot;

	host->has_finding = true;
	if (!outlier || (outlier->host_count && outlier->list[outlier->host_count - 1] == host))
		return;
	slot = ARENA_APPEND(&outliers->fleet->arena, outlier->list, outlier->host_count);
	if (slot)
		*slot = host;
}

const char *fleet_fold_hosts(struct fleet *fleet, struct host *const *hosts, size_t count)
{
	const char **names = malloc((count + 1) * sizeof(*names)), *folded;

	fleet->arena.failed |= !names;
	for (size_t i = 0; names && i < count; i++)
		names[i] = hosts[i]->name;
	folded = ranges_fold(&fleet->arena, names, names ? count : 0);
	free((void *)names);
	return folded;
}

const char *fleet_fold_group(struct fleet *fleet, const struct group *group, size_t *host_count)
{
	struct host **hosts = malloc((group->member_count + 1) * sizeof(void *));
	const char *folded;

	fleet->arena.failed |= !hosts;
	*host_count = 0;
	for (size_t i = 0; hosts && i < group->member_count; i++)
		if (!i || group->members[i]->host != group->members[i - 1]->host)
			hosts[(*host_count)++] = group->members[i]->host;
	folded = fleet_fold_hosts(fleet, hosts, *host_count);
	free(hosts);
	return folded;
}

static bool same_unmet(const struct unmet *a, const struct unmet *b)
{
	return a->requirement == b->requirement && a->why == b->why;
}

/* Each comes once for every device that has it, and outliers_add() takes the host only once. */
static void add_unmet(struct outliers *outliers, struct host *host)
{
	struct arena scratch = { 0 };
	const char **names = arena_alloc(&scratch, (host->unmet_count + 1) * sizeof(*names));

	for (size_t i = 0; names && i < host->unmet_count; i++) {
		const struct unmet *unmet = &host->unmet[i];
		size_t count = 0;

		for (size_t j = 0; j < host->unmet_count; j++)
			if (host->unmet[j].device && same_unmet(unmet, &host->unmet[j]))
				names[count++] = host->unmet[j].device->text;
		for (size_t j = 0; j < host->device_count; j++)
			host->devices[j].drifts |= host->devices[j].name == unmet->device &&
						   unmet->truth == TRUTH_NO;
		outliers_add(outliers,
			     (struct outlier){
				     unmet->truth == TRUTH_NO ? OUTLIER_UNMET : OUTLIER_UNSURE,
				     .name = unmet->requirement->text, .value = unmet->why->text,
				     .devices = ranges_fold(&scratch, names, count) },
			     host);
	}
	outliers->fleet->arena.failed |= scratch.failed;
	arena_free(&scratch);
}

static enum outlier_kind section_of(const struct outlier *outlier)
{
	return outlier->kind == OUTLIER_VALUE ? OUTLIER_COUNT : outlier->kind;
}

/* What is true of the same hosts and devices stands together. */
static int compare_places(const void *left, const void *right)
{
	const struct outlier *a = *(struct outlier *const *)left,
			     *b = *(struct outlier *const *)right;

	return (int)section_of(a) - (int)section_of(b)		      ?:
		       strverscmp(a->list[0]->name, b->list[0]->name) ?:
		       strcmp(a->hosts, b->hosts)		      ?:
		       strverscmp(a->devices ?: "", b->devices ?: "") ?:
		       (a->order > b->order) - (a->order < b->order);
}

void outliers_find(struct fleet *fleet, struct outliers *outliers)
{
	*outliers = (struct outliers){ fleet };
	if (fleet->arena.failed)
		return;
	outliers_of_counts(outliers);
	outliers_of_values(outliers, &fleet->host_group);
	for (size_t i = 0; i < fleet->group_count; i++)
		outliers_of_values(outliers, fleet->groups[i]);
	for (size_t i = 0; i < fleet->host_count; i++) {
		struct host *host = fleet->hosts[i];

		if (host->unmet_count)
			add_unmet(outliers, host);
		if (host->fault)
			outliers_add(outliers,
				     (struct outlier){ OUTLIER_UNREADABLE, .value = host->fault },
				     host);
	}
	fleet_free_tree(outliers->tree);
	for (size_t i = 0; i < outliers->count; i++)
		outliers->of[i]->hosts =
			fleet_fold_hosts(fleet, outliers->of[i]->list, outliers->of[i]->host_count);
	if (outliers->count && !fleet->arena.failed)
		qsort(outliers->of, outliers->count, sizeof(void *), compare_places);
}
