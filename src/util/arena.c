/* SPDX-License-Identifier: MIT */
/* The arena allocator. */
#include "util/arena.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "util/text.h"

enum { BLOCK_SIZE = 64 * 1024 };

struct arena_block {
	struct arena_block *next;
	size_t used, size;
	_Alignas(max_align_t) char data[];
};

void *arena_alloc(struct arena *arena, size_t size)
{
	struct arena_block *block = arena->blocks;

	size = roundup(size, _Alignof(max_align_t));
	if (!block || block->size - block->used < size) {
		size_t capacity = MAX(size, BLOCK_SIZE);

		block = malloc(sizeof(*block) + capacity);
		if (!block) {
			arena->failed = true;
			return NULL;
		}
		*block = (struct arena_block){ .next = arena->blocks, .size = capacity };
		arena->blocks = block;
	}
	block->used += size;
	return memset(block->data + block->used - size, 0, size);
}

void *arena_append(struct arena *arena, void *items, size_t *count, size_t size)
{
	char *array;

	memcpy(&array, items, sizeof(array));
	/* The capacity is implied: the array is full when its length is a power of two. */
	if (powerof2(*count)) {
		char *larger = arena_alloc(arena, MAX(2 * *count, 1) * size);

		if (!larger)
			return NULL;
		if (*count)
			memcpy(larger, array, *count * size);
		array = larger;
		memcpy(items, &array, sizeof(array));
	}
	return memset(array + (*count)++ * size, 0, size);
}

const char *arena_text(struct arena *arena, const char *format, ...)
{
	va_list arguments;
	char *raw, *text;
	size_t size;
	int length;

	va_start(arguments, format);
	length = vasprintf(&raw, format, arguments);
	va_end(arguments);
	if (length < 0) {
		arena->failed = true;
		return "";
	}
	size = text_escape(NULL, 0, raw) + 1;
	text = arena_alloc(arena, size);
	if (text)
		text_escape(text, size, raw);
	free(raw);
	return text ?: "";
}

void arena_free(struct arena *arena)
{
	while (arena->blocks) {
		struct arena_block *next = arena->blocks->next;

		free(arena->blocks);
		arena->blocks = next;
	}
	arena->failed = false;
}
