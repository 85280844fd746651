/* SPDX-License-Identifier: MIT */
/* Which values of a built-in profile a real card showed, and which are assumed. */
#pragma once

#include "device/profile/profile.h"
#include "util/arena.h"

struct provenance {
	const char *summary; /* the profile's first line */
	const char *source; /* of the values seen on this very card */
	struct profile_line *lines; /* each key once, with the value that holds */
	size_t count, seen;
};

static inline bool profile_line_seen(const struct profile_line *line)
{
	return text_after(line->heading, "Seen");
}

int provenance_read(struct arena *arena, const struct embedded *profile,
		    struct provenance *provenance, struct error *error);
