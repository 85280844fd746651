/* SPDX-License-Identifier: MIT */
/* Turning an input's bytes into choices. */
#include "draw.h"

#include <endian.h>
#include <string.h>
#include <sys/mman.h>

static const uint8_t *next, *end;

void *memory_map(void)
{
	/* NOLINTNEXTLINE(performance-no-int-to-ptr): inputs name fixed addresses */
	void *memory = mmap((void *)MEMORY, MEMORY_SIZE, PROT_READ | PROT_WRITE,
			    MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0);

	if (memory == MAP_FAILED)
		abort();
	return memory;
}

void draw_from(const uint8_t *data, size_t size)
{
	next = data;
	end = data + size;
}

bool draw_more(void)
{
	return next < end;
}

uint32_t draw(uint32_t count)
{
	uint32_t value = 0;

	for (uint32_t left = count - 1; left && draw_more(); left >>= 8)
		value = value << 8 | *next++;
	return count ? value % count : value;
}

uint32_t draw_word(void)
{
	switch (draw(6)) {
	case 0:
		return 16 + draw(16);
	case 1:
		return draw(256);
	case 2:
		return MEMORY + 4096 * draw(MEMORY_SIZE / 4096);
	case 3:
		return 1U << draw(32);
	case 4:
		return -draw(256);
	default:
		return draw(0);
	}
}

void draw_changes(void *message, size_t length, bool big_endian)
{
	uint32_t words = (uint32_t)length / 4;

	for (uint32_t left = words ? draw(16) : 0; left && draw_more(); left--) {
		uint8_t *at = (uint8_t *)message + (size_t)4 * draw(words);
		uint32_t kind = draw(12), word;

		if (kind < 4) {
			word = big_endian ? htobe32(draw_word()) : draw_word();
			memcpy(at, &word, sizeof(word));
		} else if (kind < 8) {
			at[kind % 4] = (uint8_t)draw(256);
		} else {
			at[kind % 4] ^= 1 << draw(8);
		}
	}
}
