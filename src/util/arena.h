/* SPDX-License-Identifier: MIT */
/* Memory that is freed all at once, for the many small parts of a snapshot or an answer. */
#pragma once

#include "util/macros.h"

/* Start from all zeros. `failed` stays set once an allocation fails, so one check will do. */
struct arena {
	struct arena_block *blocks;
	bool failed;
};

/* Zeroed memory, or NULL. */
void *arena_alloc(struct arena *arena, size_t size);

/*
 * Adds a zeroed element to the array `*items` of `*count` elements and returns it, or NULL.
 * The array may move.
 */
void *arena_append(struct arena *arena, void *items, size_t *count, size_t size);
#define ARENA_APPEND(arena, items, count) \
	((typeof(items))arena_append(arena, &(items), &(count), sizeof(typeof(*(items)))))

/* Formatted text, made printable as by text_escape(). Empty when memory runs out. */
const char *arena_text(struct arena *arena, const char *format, ...) PRINTF(2);

void arena_free(struct arena *arena);
