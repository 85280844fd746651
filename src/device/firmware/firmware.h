/* SPDX-License-Identifier: MIT */
/* The firmware model: commands in, status and output back. The caller holds the fabric's lock. */
#pragma once

#include "device/fabric/objects.h"

/* Objects are numbered from here, so the first 16 pages of the BAR are free for registers. */
enum { FIRMWARE_FIRST_NUMBER = 16 };

/* Who is asking: objects that a command makes belong to `owner`. */
struct firmware {
	const struct fabric *fabric;
	struct fabric_device *device;
	uint32_t owner;
};

/* Puts the card in the state that it has at power-on. */
void firmware_reset(struct fabric_device *device);

/* Any lengths are safe. `out` is zeroed first, and starts with the status and the syndrome. */
enum cmd_status firmware_execute(const struct firmware *firmware, const void *in, size_t in_length,
				 void *out, size_t out_length);
