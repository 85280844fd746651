/* SPDX-License-Identifier: MIT */
/*
 * The engine: it reads work requests and writes completions and events.
 *
 * It carries no traffic. It completes what a driver needs to come up (no-ops, and changes to
 * memory keys), drops the frames of an Ethernet interface, and fails every RDMA operation. The
 * caller holds the fabric's lock.
 */
#pragma once

#include "device/fabric/objects.h"

/* The engine's only way to memory and to the CPU. Each access is all or nothing. */
struct bus {
	bool (*read)(struct bus *bus, uint64_t address, void *data, size_t length);
	bool (*write)(struct bus *bus, uint64_t address, const void *data, size_t length);
	void (*interrupt)(struct bus *bus, uint32_t vector);
};

struct engine {
	struct fabric_device *device;
	struct bus *bus;
};

/* A write of 8 bytes into a UAR page. */
void engine_uar_write(const struct engine *engine, uint32_t offset, const uint8_t *data);

/* The EQ that takes the completions of commands, or 0 while the driver polls for them. */
uint32_t engine_command_eq(const struct engine *engine);

/* Tells the driver that these command slots are done, if that EQ is still there. */
void engine_command_event(const struct engine *engine, uint32_t eq, uint32_t slots);
