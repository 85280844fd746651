/* SPDX-License-Identifier: MIT */
/* Event queues and completion queues. */
#include "device/engine/rings.h"

#include <stdatomic.h>

#include "util/log.h"

bool ring_address(const struct queue *queue, uint32_t index, uint64_t *address)
{
	/* Of a 128-byte completion, the second half is the one that counts. */
	uint64_t offset = queue->start +
			  ((index & (BIT(queue->log_size) - 1)) + 1) * queue->stride -
			  QUEUE_ENTRY_SIZE;
	uint64_t page = offset >> queue->log_page_size;

	if (page >= queue->page_count) {
		log_unmodelled("a queue of more than %d pages, or one without pages",
			       QUEUE_MAX_PAGES);
		return false;
	}
	*address = queue->pages[page] + (offset & (BIT(queue->log_page_size) - 1));
	return true;
}

static bool produce(const struct engine *engine, struct queue *queue, uint8_t *entry)
{
	const size_t last = QUEUE_ENTRY_SIZE - 1;
	struct bus *bus = engine->bus;
	uint64_t address;

	bits_set(entry, ENTRY_OWNER, (uint64_t)queue->counter >> queue->log_size);
	if (!ring_address(queue, queue->counter, &address) ||
	    !bus->write(bus, address, entry, last))
		return false;
	/* The driver may be polling: the byte with the owner bit must come last. */
	atomic_thread_fence(memory_order_release);
	queue->counter++;
	return bus->write(bus, address + last, entry + last, 1);
}

static void raise_event(const struct engine *engine, struct queue *eq, uint8_t *entry)
{
	if (eq && produce(engine, eq, entry))
		engine->bus->interrupt(engine->bus, eq->target);
}

uint32_t engine_command_eq(const struct engine *engine)
{
	for (uint32_t number = 0; number < engine->device->pools[OBJECT_EQ].end; number++) {
		const struct queue *eq = queue_find(engine->device, OBJECT_EQ, number);

		if (eq && eq->events & BIT(EVENT_COMMAND))
			return number;
	}
	return 0;
}

void engine_command_event(const struct engine *engine, uint32_t eq, uint32_t slots)
{
	uint8_t entry[QUEUE_ENTRY_SIZE] = { 0 };

	bits_set(entry, EQE_TYPE, EVENT_COMMAND);
	bits_set(entry, EQE_COMMAND_SLOTS, slots);
	raise_event(engine, queue_find(engine->device, OBJECT_EQ, eq), entry);
}

static void notify(const struct engine *engine, struct queue *cq, uint32_t number)
{
	uint8_t entry[QUEUE_ENTRY_SIZE] = { 0 };

	cq->armed = false;
	bits_set(entry, EQE_TYPE, EVENT_COMPLETION);
	bits_set(entry, EQE_CQ, number);
	raise_event(engine, queue_find(engine->device, OBJECT_EQ, cq->target), entry);
}

void ring_complete(const struct engine *engine, uint32_t number, uint8_t *entry)
{
	struct queue *cq = queue_find(engine->device, OBJECT_CQ, number);

	if (cq && produce(engine, cq, entry) && cq->armed)
		notify(engine, cq, number);
}

void ring_arm(const struct engine *engine, uint32_t number, uint32_t consumer)
{
	struct queue *cq = queue_find(engine->device, OBJECT_CQ, number);

	if (!cq)
		return;
	cq->armed = true;
	if ((cq->counter & bits_max(CQ_ARM_CONSUMER)) != consumer)
		notify(engine, cq, number);
}
