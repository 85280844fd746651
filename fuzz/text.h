/* SPDX-License-Identifier: MIT */
/* What the targets for text share. */
#pragma once

#include "draw.h"

struct snapshot;

/* The input as a file's decoded text, to be freed; or NULL. With `confined`, it names no path. */
char *text_of(const uint8_t *data, size_t size, bool confined);

/* Does with a snapshot one of the things that the commands do, and frees it. */
void use_snapshot(struct snapshot *snapshot, size_t choice);
