/* SPDX-License-Identifier: MIT */
/* Failures: a negative errno as the result, and a sentence for the user beside it. */
#pragma once

#include <errno.h>

#include "util/macros.h"

struct error {
	char text[1024];
	/* The part of a line that holds the fault, and the fault's column in it; else empty. */
	char excerpt[96];
	int caret;
};

void error_set(struct error *error, const char *format, ...) PRINTF(2);

/* Puts "WHERE: " before the message. */
void error_prefix(struct error *error, const char *format, ...) PRINTF(2);

/* Adds to the end of the message. */
void error_append(struct error *error, const char *format, ...) PRINTF(2);

/* Marks the place in a line that the message is about. */
void error_point(struct error *error, const char *line, size_t offset);

/* Sets "WHAT: strerror(errno)" and returns -errno. */
int fail_errno(struct error *error, const char *format, ...) PRINTF(2);

/* Sets the message and gives `code`. A macro, so that analysers see the result. */
#define fail(error, code, ...) (error_set(error, __VA_ARGS__), (code))
#define fail_memory(error) fail(error, -ENOMEM, "out of memory")
