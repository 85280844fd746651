/* SPDX-License-Identifier: MIT */
/* Sets of names with numbers in them, as cluster tools write them: gpu[017,203-205]. */
#pragma once

#include "util/arena.h"

/* Sorts `names`, and folds those that differ only in their last number. */
const char *ranges_fold(struct arena *arena, const char **names, size_t count);
