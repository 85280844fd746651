/* SPDX-License-Identifier: MIT */
/*
 * Finding the hosts that lack a device, or have one too many.
 *
 * A host is held against the others that have the model. It is expected to have a model of which
 * it has none only if most hosts have it and the host has at least half as many devices as they
 * do, or none at all: a login node is no broken GPU node.
 */
#include "fleet/findings.h"
#include "util/ranges.h"

struct census {
	struct outliers *outliers;
	const struct group *group;
	struct arena arena;
	size_t owners; /* the hosts that have the model */
	size_t usual, usual_total; /* most owners' number of the model, and of all devices */
	size_t *with_name; /* owners, by device name */
	const struct word **usual_names;
	size_t usual_name_count;
};

static size_t count_of(const struct host *host, const struct group *group)
{
	size_t count = 0;

	for (size_t i = 0; i < host->device_count; i++)
		count += host->devices[i].shape->group == group;
	return count;
}

/* A device whose model is unknown, or that could not be asked, may be the one that is missed. */
static bool can_be_counted(const struct host *host, const struct group *group)
{
	for (size_t i = 0; i < host->device_count; i++)
		if (host->devices[i].shape->group->identified != group->identified)
			return false;
	return !host->fault;
}

static void take_census(struct census *census)
{
	const struct fleet *fleet = census->outliers->fleet;
	size_t *tally = arena_alloc(&census->arena, (SNAPSHOT_MAX_DEVICES + 1) * sizeof(*tally));

	census->with_name = arena_alloc(&census->arena, (fleet->word_count + 1) * sizeof(size_t));
	for (size_t i = 0; tally && i < fleet->host_count; i++) {
		const struct host *host = fleet->hosts[i];
		size_t count = can_be_counted(host, census->group) ? count_of(host, census->group) :
								     0;

		if (!count)
			continue;
		census->owners++;
		/* Devices go missing more often than they appear, so a tie goes to the larger. */
		if (++tally[count] + (count > census->usual) > tally[census->usual]) {
			census->usual = count;
			census->usual_total = host->device_count;
		}
	}
	for (size_t i = 0; census->with_name && i < census->group->member_count; i++) {
		const struct word *name = census->group->members[i]->name, **slot;

		if (++census->with_name[name->index] != (census->owners + 1) / 2)
			continue;
		slot = ARENA_APPEND(&census->arena, census->usual_names, census->usual_name_count);
		if (slot)
			*slot = name;
	}
}

static bool has_device(const struct host *host, const struct group *group, const struct word *name)
{
	for (size_t i = 0; i < host->device_count; i++)
		if (host->devices[i].name == name && host->devices[i].shape->group == group)
			return true;
	return false;
}

static void report_host(struct census *census, struct host *host, size_t count)
{
	struct arena *arena = &census->outliers->fleet->arena, scratch = { 0 };
	const char **names =
		arena_alloc(&scratch, (census->usual_name_count + count + 1) * sizeof(*names));
	bool fewer = count < census->usual;
	size_t found = 0;

	for (size_t i = 0; names && fewer && i < census->usual_name_count; i++) {
		const struct word *name = census->usual_names[i], **slot;

		if (has_device(host, census->group, name))
			continue;
		names[found++] = name->text;
		slot = ARENA_APPEND(arena, host->missing, host->missing_count);
		if (slot)
			*slot = name;
	}
	for (size_t i = 0; names && !fewer && i < host->device_count; i++) {
		struct member *device = &host->devices[i];

		if (device->shape->group == census->group &&
		    2 * census->with_name[device->name->index] < census->owners) {
			names[found++] = device->name->text;
			device->drifts = true;
		}
	}
	outliers_add(census->outliers,
		     (struct outlier){ OUTLIER_COUNT, census->group->name,
				       fewer ? "missing devices" : "extra devices", 0,
				       arena_text(&scratch, "%zu", count),
				       arena_text(&scratch, "%zu", census->usual),
				       found ? ranges_fold(&scratch, names, found) : NULL },
		     host);
	arena->failed |= scratch.failed;
	arena_free(&scratch);
}

/* One that has a model which the owners lack is of another kind, and no lesser copy of them. */
static bool should_have(const struct census *census, const struct host *host, size_t readable)
{
	const struct host *owner = census->group->members[0]->host;

	for (size_t i = 0; i < host->device_count; i++)
		if (!count_of(owner, host->devices[i].shape->group))
			return false;
	return 2 * census->owners >= readable &&
	       (!host->device_count || 2 * host->device_count >= census->usual_total);
}

void outliers_of_counts(struct outliers *outliers)
{
	struct fleet *fleet = outliers->fleet;
	size_t readable = 0;

	for (size_t i = 0; i < fleet->host_count; i++)
		readable += !fleet->hosts[i]->fault;
	for (size_t i = 0; i < fleet->group_count; i++) {
		struct census census = { outliers, fleet->groups[i] };

		take_census(&census);
		for (size_t j = 0; !census.arena.failed && j < fleet->host_count; j++) {
			struct host *host = fleet->hosts[j];
			size_t count = count_of(host, census.group);

			if (count != census.usual && can_be_counted(host, census.group) &&
			    (count || should_have(&census, host, readable)))
				report_host(&census, host, count);
		}
		fleet->arena.failed |= census.arena.failed;
		arena_free(&census.arena);
	}
}
