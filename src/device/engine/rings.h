/* SPDX-License-Identifier: MIT */
/* Writing events and completions into their rings. */
#pragma once

#include "abi/queues.h"
#include "device/engine/engine.h"

/* Where an entry of a ring lies. False when it is past the pages that the fabric keeps. */
bool ring_address(const struct queue *queue, uint32_t index, uint64_t *address);

/* `entry` is QUEUE_ENTRY_SIZE bytes, for the CQ of that number. This sets its owner bit. */
void ring_complete(const struct engine *engine, uint32_t number, uint8_t *entry);

/* Asks for one event, as soon as there is a completion that `consumer` has not reached. */
void ring_arm(const struct engine *engine, uint32_t number, uint32_t consumer);
