/* SPDX-License-Identifier: MIT */
/* Fields of the firmware's structures: big-endian, and addressed by bit. */
#pragma once

#include "util/macros.h"

struct bits {
	uint32_t offset;
	uint32_t width;
};

#define BITS(offset, width) ((struct bits){ offset, width })

static inline uint64_t bits_max(struct bits field)
{
	return field.width >= 64 ? UINT64_MAX : BIT(field.width) - 1;
}

/* Where a field or an array starts, in bytes. */
static inline size_t bits_byte(struct bits field)
{
	return field.offset / 8;
}

/* With a constant field, these come down to a few instructions. The data path depends on it. */
ALWAYS_INLINE uint64_t bits_get(const void *buffer, struct bits field)
{
	const uint8_t *bytes = buffer;
	uint32_t end = field.offset + field.width;
	unsigned __int128 value = 0;

#pragma GCC unroll 9
	for (uint32_t at = field.offset / 8; at < howmany(end, 8); at++)
		value = value << 8 | bytes[at];
	return (uint64_t)(value >> (-end & 7)) & bits_max(field);
}

ALWAYS_INLINE void bits_set(void *buffer, struct bits field, uint64_t value)
{
	uint8_t *bytes = buffer;
	uint32_t end = field.offset + field.width;
	unsigned __int128 mask = (unsigned __int128)bits_max(field) << (-end & 7);
	unsigned __int128 shifted = (unsigned __int128)value << (-end & 7) & mask;

#pragma GCC unroll 9
	for (uint32_t left = howmany(end, 8) - field.offset / 8; left; left--) {
		uint8_t *byte = &bytes[field.offset / 8 + left - 1];

		*byte = (uint8_t)((*byte & ~mask) | shifted);
		mask >>= 8;
		shifted >>= 8;
	}
}

/* A field of a structure that starts `start` bytes into another. */
static inline struct bits bits_at(size_t start, struct bits field)
{
	return BITS((uint32_t)start * 8 + field.offset, field.width);
}
