/* SPDX-License-Identifier: MIT */
/* Fields of every shape, against their definition bit by bit. */
#include "unit.h"

#include "abi/bits.h"

static uint64_t bit_at(const uint8_t *bytes, uint32_t index)
{
	return bytes[index / 8] >> (7 - index % 8) & 1;
}

/* The buffer ends with the field, so that ASan sees a step past it. */
static void set_and_get(struct bits field, uint64_t value, uint8_t background)
{
	uint32_t end = field.offset + field.width, size = howmany(end, 8);
	uint8_t *bytes = malloc(size);

	memset(bytes, background, size);
	bits_set(bytes, field, value);
	for (uint32_t i = 0; i < 8 * size; i++)
		assert_int_equal(bit_at(bytes, i), i >= field.offset && i < end ?
							   value >> (end - 1 - i) & 1 :
							   bit_at(&background, i % 8));
	assert_int_equal(bits_get(bytes, field), value & bits_max(field));
	free(bytes);
}

static void every_offset_and_width(void **state)
{
	(void)state;
	for (uint32_t offset = 0; offset < 16; offset++) {
		for (uint32_t width = 1; offset % 8 + width <= 64; width++) {
			set_and_get(BITS(offset, width), 0xf1e2d3c4b5a69788, 0);
			set_and_get(BITS(offset, width), ~0xf1e2d3c4b5a69788, 0xff);
		}
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(every_offset_and_width) };

	return cmocka_run_group_tests(tests, NULL, NULL);
}
