/* SPDX-License-Identifier: MIT */
/*
 * Objects and their owners. The caller holds the fabric's lock.
 *
 * An owner is an open file of a device's node. It holds an open-file-description lock on one byte
 * of that file, which Linux drops when the last descriptor and mapping are gone, however the
 * processes end. That is just when a real driver destroys a context. Nothing watches for it:
 * whoever runs short of something first reclaims what dead owners have left.
 */
#pragma once

#include "device/fabric/fabric.h"

/*
 * Takes the lowest free number in [first, limit) and returns it, or -ENOMEM.
 * `first` must be the same in every call for a kind.
 */
int object_new(const struct fabric *fabric, struct fabric_device *device, enum object_kind kind,
	       uint32_t first, uint64_t limit, uint32_t owner);

/* NULL unless it is live. */
struct object *object_find(struct fabric_device *device, enum object_kind kind, uint64_t number);

/* The same for a kind that is a queue. */
struct queue *queue_find(struct fabric_device *device, enum object_kind kind, uint64_t number);

void object_free(struct fabric_device *device, enum object_kind kind, uint32_t number);

/* Frees all that one owner has on the device. */
void objects_release(struct fabric_device *device, uint32_t owner);

/* Makes the open file `fd` an owner, and returns its number. */
int owner_new(const struct fabric *fabric, const struct fabric_device *device, int fd);

/* The owner that a descriptor of the device's node belongs to, or -EBADF. */
int owner_of(const struct fabric *fabric, const struct fabric_device *device, int fd);
