/* SPDX-License-Identifier: MIT */
/* The aspects in which two devices, or two hosts, can differ. */
#pragma once

#include "snapshot/snapshot.h"

/* One layer's value of a capability, or one page's of a firmware field. */
struct aspect {
	struct name name;
	uint32_t port; /* 0 unless the capability is a port's */
};

struct aspects {
	struct aspect *of;
	size_t count;
};

/* Those of a device with the ports of `place`'s, or with no device there, those of a host. */
struct aspects aspects_of(struct arena *arena, struct place place, bool with_identity);

/* Never another layer's value. */
struct value aspect_value(struct place place, const struct aspect *aspect);

struct difference {
	const char *name; /* as `get` takes it, apart from the bits that have no name */
	uint32_t port;
	struct name type;
	struct value a, b;
};

struct differences {
	struct difference *of;
	size_t count;
};

/*
 * Adds how two places differ in an aspect: a mask bit by bit, and nothing where a value is unknown
 * or a lower layer or the current page says the same.
 */
void aspect_compare(struct arena *arena, const struct aspect *aspect, struct place a,
		    struct place b, struct differences *differences);

/* The same for every aspect. Returns how many were known on both sides. */
size_t places_compare(struct arena *arena, struct place a, struct place b, bool with_identity,
		      struct differences *differences);
