/* SPDX-License-Identifier: MIT */
/* Lists of any length, as chains of blocks. */
#include "device/fabric/objects.h"

enum { BLOCK_SIZE = sizeof_member(struct block, bytes) };

bool list_make(const struct fabric *fabric, struct object *object, uint64_t size)
{
	struct object *last = object;

	for (uint64_t made = 0; made < size; made += BLOCK_SIZE) {
		struct block *block = object_new(fabric, object_device(fabric, object),
						 OBJECT_BLOCK, UINT64_MAX, object->owner);

		if (!block)
			return false;
		last->list = block->object.number;
		last = &block->object;
	}
	return true;
}

uint8_t *list_at(const struct fabric *fabric, const struct object *object, uint64_t offset)
{
	struct block *block = FIND(fabric, BLOCK, object->list);

	for (; block && offset >= BLOCK_SIZE; offset -= BLOCK_SIZE)
		block = FIND(fabric, BLOCK, block->object.list);
	return block ? block->bytes + offset : NULL;
}

bool list_write(const struct fabric *fabric, const struct object *object, uint64_t offset,
		const uint8_t *data, size_t size)
{
	for (size_t done = 0, piece; done < size; done += piece) {
		uint8_t *to = list_at(fabric, object, offset + done);

		if (!to)
			return false;
		piece = MIN(size - done, BLOCK_SIZE - (offset + done) % BLOCK_SIZE);
		memcpy(to, data + done, piece);
	}
	return true;
}
