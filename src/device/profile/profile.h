/* SPDX-License-Identifier: MIT */
/* Profiles: lines of KEY = VALUE that describe a software device. */
#pragma once

#include "device/fabric/fabric.h"
#include "util/embedded.h"

extern const struct embedded builtin_profiles[];

/* Every firmware field 0, and working defaults for the rest. */
void profile_defaults(struct device_spec *spec);

int profile_set(struct device_spec *spec, const char *name, const char *value, struct error *error);

/* One "KEY = VALUE", as --set takes it. */
int profile_assign(struct device_spec *spec, const char *assignment, struct error *error);

/* One setting, as profile_walk() finds it. */
struct profile_line {
	const char *key, *value;
	const char *heading; /* the last comment that started with "Seen" or "Assumed", or "" */
};

struct profile_visitor {
	int (*visit)(const struct profile_line *line, void *data, struct error *error);
	void *data;
};

/*
 * Goes through a profile's settings, its base's first. `text` is NULL for the built-in profile
 * `name`, and otherwise the content of the file `name`. Messages name the file and the line.
 */
int profile_walk(const char *name, const char *text, const struct profile_visitor *visitor,
		 struct error *error);

/* Applies a profile, named as for profile_walk(). */
int profile_read(const char *name, const char *text, struct device_spec *spec, struct error *error);

/* Whether the first line that is no comment is a KEY = VALUE. */
bool profile_starts_text(const char *text);

/* The built-in profile that users know by this name, or NULL. */
const struct embedded *profile_builtin(const char *name);

/* Refuses settings that contradict each other. */
int profile_check(const struct device_spec *spec, struct error *error);

/* Adds `count` such devices to a host; without drivers, for a real kernel. */
int profile_build(const struct device_spec *spec, uint32_t count, bool with_drivers,
		  struct fabric *fabric, struct error *error);
