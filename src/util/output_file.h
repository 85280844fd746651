/* SPDX-License-Identifier: MIT */
/* Writing a file so that readers see the old content or the new, never a part. */
#pragma once

#include "util/error.h"

/* A path that is not a regular file, such as /dev/stdout or a pipe, is written in place. */
int output_file_write(const char *path, const char *data, size_t length, struct error *error);
