/* SPDX-License-Identifier: MIT */
/* Requirements: expressions with reasons, from the command line, a file or a preset. */
#pragma once

#include "analysis/expression.h"
#include "util/embedded.h"

extern const struct embedded builtin_presets[];

enum { REQUIREMENTS_MAX = 4096, REQUIREMENTS_MAX_INCLUDES = 16 };

struct requirement {
	const char *text; /* as written, without "optional" and the reason */
	const char *reason; /* or NULL */
	const char *source; /* a preset's name or FILE:LINE; NULL for the command line */
	const struct expression *condition; /* or NULL */
	const struct expression *expression;
	bool optional;
};

/* Start from all zeros, and free the arena in the end. */
struct requirements {
	struct arena arena;
	struct requirement *of;
	size_t count;
};

/* Takes a preset's name, a file or an expression, as the command line does. */
int requirements_add(struct requirements *requirements, const char *argument, struct error *error);
