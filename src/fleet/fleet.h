/* SPDX-License-Identifier: MIT */
/*
 * Many hosts, each reduced to what comparing them needs.
 *
 * Devices that are alike share one shape, so memory grows with the variety and hardly with the
 * hosts.
 */
#pragma once

#include <pthread.h>

#include "analysis/requirements.h"
#include "snapshot/snapshot.h"

/* A device or a host, less its identity. */
struct shape {
	struct place place; /* of a copy of the first that had it; a host's has no device */
	struct group *group;
	size_t index; /* within its group */
};

/* The devices of one model and link layer, or the hosts themselves. */
struct group {
	const char *name;
	bool identified; /* the model and the link are known */
	struct shape **shapes;
	size_t shape_count;
	struct member **members; /* in the order of the hosts, from fleet_close() on */
	size_t member_count;
};

/* One for each different text, so that equal texts are equal pointers. */
struct word {
	const char *text;
	size_t index;
};

struct member {
	const struct word *name; /* NULL for the host itself */
	struct shape *shape;
	struct host *host;
	bool drifts; /* for the report to set */
};

struct unmet {
	const struct word *device; /* NULL where the host has none */
	const struct requirement *requirement;
	const struct word *why;
	enum truth truth;
};

struct host {
	const char *name;
	const char *label; /* the launcher's, or the file's name */
	const char *fault; /* why it is unreadable, else NULL */
	struct member self, *devices;
	size_t device_count;
	struct unmet *unmet;
	size_t unmet_count;
	const struct word **missing; /* the devices that it lacks, for the report to set */
	size_t missing_count;
	bool has_finding;
};

/* Start from fleet_init(). */
struct fleet {
	struct arena arena;
	pthread_mutex_t lock;
	const struct requirements *requirements; /* or NULL */
	struct host **hosts;
	size_t host_count;
	struct group **groups; /* of devices */
	size_t group_count;
	struct group host_group;
	size_t word_count;
	bool software; /* some device is */
	void *words, *shapes; /* search trees */
};

void fleet_init(struct fleet *fleet, const struct requirements *requirements);
void fleet_free(struct fleet *fleet);

/* These two may be called from several threads at once. A lack of memory shows in the arena. */
void fleet_add(struct fleet *fleet, const char *label, const struct snapshot *snapshot);
void fleet_add_fault(struct fleet *fleet, const char *label, const char *fault);

/* Sorts the hosts, adds those of `expected` that sent nothing, and fills the groups' members. */
void fleet_close(struct fleet *fleet, const char **expected, size_t expected_count);

/* Frees a search tree whose items an arena owns. */
void fleet_free_tree(void *tree);

/*
 * For the folder's other files. Call them with the lock held.
 */

/* The bytes that are equal exactly when two devices, or with no device two hosts, are alike. */
struct shape_key {
	char *bytes; /* the caller frees them; NULL without memory */
	size_t length;
};

/* This one needs no lock. */
struct shape_key shape_key(struct place place);

struct shape *shape_find(struct fleet *fleet, struct place place, struct shape_key key);
