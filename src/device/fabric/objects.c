/* SPDX-License-Identifier: MIT */
/* Pools of objects, and reclaiming those of dead owners. */
#include "device/fabric/objects.h"

#include <fcntl.h>
#include <unistd.h>

static const struct {
	uint32_t base, room;
} kinds[OBJECT_KIND_COUNT] = {
#define X(name, room) { OBJECT_BASE_##name, room },
	OBJECT_KINDS(X)
#undef X
};

struct object *object_find(struct fabric_device *device, enum object_kind kind, uint64_t number)
{
	struct object *object;

	if (number >= device->pools[kind].end)
		return NULL;
	object = &device->objects[kinds[kind].base + number];
	return object->live ? object : NULL;
}

struct queue *queue_find(struct fabric_device *device, enum object_kind kind, uint64_t number)
{
	return object_find(device, kind, number) ? &device->queues[kinds[kind].base + number] :
						   NULL;
}

void object_free(struct fabric_device *device, enum object_kind kind, uint32_t number)
{
	struct pool *pool = &device->pools[kind];

	pool->first_free = MIN(pool->first_free, number);
	device->objects[kinds[kind].base + number].live = false;
}

void objects_release(struct fabric_device *device, uint32_t owner)
{
	for (enum object_kind kind = 0; kind < OBJECT_KIND_COUNT; kind++) {
		for (uint32_t number = 0; number < device->pools[kind].end; number++) {
			const struct object *object = object_find(device, kind, number);

			if (object && object->owner == owner)
				object_free(device, kind, number);
		}
	}
}

static struct flock owner_byte(uint32_t owner)
{
	return (struct flock){
		.l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = owner, .l_len = 1
	};
}

static void reclaim(const struct fabric *fabric, struct fabric_device *device)
{
	struct fabric_segment *shared = fabric->shared;
	int fd = open(fabric_node_path(fabric, device->index).text, O_RDONLY | O_CLOEXEC);

	if (fd < 0)
		return;
	for (uint32_t number = OWNER_KERNEL + 1; number < shared->owner_pool.end; number++) {
		struct owner *owner = &shared->owners[number];
		struct flock lock = owner_byte(number);

		if (!owner->live || owner->device != device->index ||
		    fcntl(fd, F_OFD_GETLK, &lock) || lock.l_type != F_UNLCK)
			continue;
		objects_release(device, number);
		shared->owner_pool.first_free = MIN(shared->owner_pool.first_free, number);
		owner->live = false;
	}
	close(fd);
}

static int take_object(struct fabric_device *device, enum object_kind kind, uint32_t first,
		       uint64_t limit, uint32_t owner)
{
	struct pool *pool = &device->pools[kind];

	for (uint32_t number = MAX(first, pool->first_free); number < limit; number++) {
		struct object *object = &device->objects[kinds[kind].base + number];

		if (object->live)
			continue;
		pool->end = MAX(pool->end, number + 1);
		*object = (struct object){ .live = true, .owner = owner };
		pool->first_free = number + 1;
		return (int)number;
	}
	return -ENOMEM;
}

int object_new(const struct fabric *fabric, struct fabric_device *device, enum object_kind kind,
	       uint32_t first, uint64_t limit, uint32_t owner)
{
	int number;

	limit = MIN(limit, kinds[kind].room);
	number = take_object(device, kind, first, limit, owner);
	if (number >= 0)
		return number;
	reclaim(fabric, device);
	return take_object(device, kind, first, limit, owner);
}

static uint32_t free_owner(const struct fabric_segment *shared)
{
	uint32_t number = MAX(shared->owner_pool.first_free, OWNER_KERNEL + 1);

	while (number < FABRIC_MAX_OWNERS && shared->owners[number].live)
		number++;
	return number;
}

int owner_new(const struct fabric *fabric, const struct fabric_device *device, int fd)
{
	/* Reclaiming before the table grows past each such step keeps it, and the sweeps, short. */
	enum { STEP = 64 };
	struct fabric_segment *shared = fabric->shared;
	uint32_t number = free_owner(shared);
	struct flock lock;

	if (number >= shared->owner_pool.end && number % STEP == 0) {
		for (uint32_t i = 0; i < shared->device_count; i++)
			reclaim(fabric, &shared->devices[i]);
		number = free_owner(shared);
	}
	if (number == FABRIC_MAX_OWNERS)
		return -ENOMEM;
	/* The file's position names the owner: it goes wherever dup, fork or a socket take the
	 * file. */
	lock = owner_byte(number);
	if (fcntl(fd, F_OFD_SETLK, &lock) || lseek(fd, number, SEEK_SET) < 0)
		return -errno;
	shared->owner_pool.end = MAX(shared->owner_pool.end, number + 1);
	shared->owners[number] = (struct owner){ .live = true, .device = device->index };
	shared->owner_pool.first_free = number + 1;
	return (int)number;
}

int owner_of(const struct fabric *fabric, const struct fabric_device *device, int fd)
{
	const struct fabric_segment *shared = fabric->shared;
	off_t number = lseek(fd, 0, SEEK_CUR);

	if (number <= OWNER_KERNEL || number >= FABRIC_MAX_OWNERS || !shared->owners[number].live ||
	    shared->owners[number].device != device->index)
		return -EBADF;
	return (int)number;
}
