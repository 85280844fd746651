/* SPDX-License-Identifier: MIT */
/* Reading what users hand us: whole, within a limit, and as plain UTF-8 text. */
#pragma once

#include "util/error.h"

/* A snapshot of 256 devices with every layer takes about 5 MiB. */
#define INPUT_LIMIT (16 << 20)

/*
 * Reads a descriptor to its end, and decodes it as input_decode() does.
 * The caller frees `*text`. `name` is for messages.
 */
int input_read(int fd, const char *name, char **text, struct error *error);

/* The same for a path, where "-" is standard input. */
int input_read_file(const char *path, char **text, struct error *error);

/* What messages call a path. */
const char *input_name(const char *path);

/*
 * Undoes what saving and pasting do to text: a byte-order mark, UTF-16, CR and CRLF line ends,
 * non-breaking and zero-width spaces. `*text` holds `length` bytes and room for one more; it may
 * be replaced, and the caller frees it in any case.
 */
int input_decode(char **text, size_t length, struct error *error);

/* The next line of `*cursor`, cut off in place, or NULL at the end. */
char *input_next_line(char **cursor);

/* In profiles and requirement files: a # comment, or the fence of a pasted block. */
bool input_is_comment(const char *line);
