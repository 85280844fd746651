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

static inline uint64_t bits_get(const void *buffer, struct bits field)
{
	const uint8_t *bytes = buffer;
	uint64_t value = 0;

	for (uint32_t bit = field.offset; bit < field.offset + field.width; bit++)
		value = value << 1 | (bytes[bit / 8] >> (7 - bit % 8) & 1);
	return value;
}

static inline void bits_set(void *buffer, struct bits field, uint64_t value)
{
	uint8_t *bytes = buffer;

	for (uint32_t bit = field.offset + field.width; bit-- > field.offset; value >>= 1) {
		unsigned int shift = 7 - bit % 8;

		bytes[bit / 8] =
			(uint8_t)((bytes[bit / 8] & ~(1U << shift)) | (value & 1) << shift);
	}
}
