/* SPDX-License-Identifier: MIT */
/* What stands out in a fleet. */
#pragma once

#include "fleet/fleet.h"

/* In the order in which they are reported. */
enum outlier_kind {
	OUTLIER_COUNT,
	OUTLIER_VALUE,
	OUTLIER_UNMET,
	OUTLIER_UNSURE,
	OUTLIER_UNREADABLE
};

/* One thing that is true of some hosts. Those of `value` and `majority` that do not apply are NULL.
 */
struct outlier {
	enum outlier_kind kind;
	const char *group; /* or NULL */
	const char *name; /* of the capability, or the requirement's text */
	uint32_t port;
	const char *value, *majority;
	const char *devices; /* folded; the same on each of the hosts */
	const char *hosts; /* folded, once all are found */
	struct host **list;
	size_t host_count, order;
};

struct outliers {
	struct fleet *fleet;
	struct outlier **of;
	size_t count;
	void *tree;
};

/* After fleet_close(). All lives in the fleet's arena. */
void outliers_find(struct fleet *fleet, struct outliers *outliers);

/* Adds a host to the outlier that equals `like` in the members up to `devices`. */
void outliers_add(struct outliers *outliers, struct outlier like, struct host *host);

/* Those that differ from the majority of their group. */
void outliers_of_values(struct outliers *outliers, const struct group *group);

/* The hosts that have more or fewer devices than their like. */
void outliers_of_counts(struct outliers *outliers);

/* "gpu[017,203-205]" */
const char *fleet_fold_hosts(struct fleet *fleet, struct host *const *hosts, size_t count);

/* The hosts that have a device of the group. */
const char *fleet_fold_group(struct fleet *fleet, const struct group *group, size_t *host_count);
