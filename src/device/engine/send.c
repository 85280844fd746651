/* SPDX-License-Identifier: MIT */
/* Doorbells, and the send queues that they wake. */
#include "device/engine/rings.h"
#include "util/log.h"

static void complete(const struct engine *engine, const struct queue *sq, uint32_t number,
		     uint64_t opcode, bool failed)
{
	uint8_t entry[QUEUE_ENTRY_SIZE] = { 0 };

	bits_set(entry, CQE_KIND, failed ? CQE_SEND_FAILED : CQE_SENT);
	bits_set(entry, CQE_SYNDROME, FLAG_IF(failed, SYNDROME_LOCAL_QP_OPERATION));
	bits_set(entry, CQE_WQE_OPCODE, opcode);
	bits_set(entry, CQE_QUEUE, number);
	bits_set(entry, CQE_WQE_COUNTER, sq->last_index);
	ring_complete(engine, sq->target, entry);
}

/* Runs one WQE, and returns the number of blocks that it took, or 0. */
static uint32_t execute(const struct engine *engine, struct queue *sq, uint32_t number)
{
	uint8_t control[WQE_CONTROL_SIZE];
	uint64_t address, opcode;
	bool failed;

	if (!ring_address(sq, sq->counter, &address) ||
	    !engine->bus->read(engine->bus, address, control, sizeof(control)))
		return 0;
	opcode = bits_get(control, WQE_OPCODE);
	failed = !sq->ethernet && opcode != WQE_NOP && opcode != WQE_UMR;
	if (failed)
		log_unmodelled("RDMA traffic in a guest; its work requests complete with an error");
	sq->last_index = (uint16_t)sq->counter;
	sq->silent_nop = opcode == WQE_NOP && !bits_get(control, WQE_SIGNALLED);
	if (failed || bits_get(control, WQE_SIGNALLED))
		complete(engine, sq, number, opcode, failed);
	return (uint32_t)howmany(MAX(bits_get(control, WQE_SEGMENTS), 1) * WQE_SEGMENT_SIZE,
				 QUEUE_ENTRY_SIZE);
}

/* The doorbell only names the queue. How far to go stands in its record in memory. */
static void ring(const struct engine *engine, uint32_t number)
{
	struct queue *sq = queue_find(engine->device, OBJECT_QP, number);
	uint8_t record[8];
	uint32_t waiting;

	engine->device->firmware.last_rung = number;
	if (!sq || !sq->stride ||
	    !engine->bus->read(engine->bus, sq->doorbell, record, sizeof(record)))
		return;
	waiting = (uint16_t)(bits_get(record, DOORBELL_SEND_COUNTER) - sq->counter);
	if (waiting > BIT(sq->log_size)) {
		log_once("refused: a doorbell record is further ahead than its queue is long");
		return;
	}
	while (waiting) {
		uint32_t blocks = execute(engine, sq, number);

		if (!blocks)
			return;
		sq->counter += blocks;
		waiting -= MIN(blocks, waiting);
	}
}

/*
 * Where writes are combined, a card takes the WQE from the BlueFlame register and not from
 * memory. Linux tests for that with no-ops whose two copies differ in the signalled bit.
 */
static void blueflame_tail(const struct engine *engine, const uint8_t *data)
{
	uint32_t number = engine->device->firmware.last_rung;
	struct queue *sq = queue_find(engine->device, OBJECT_QP, number);
	uint8_t control[WQE_CONTROL_SIZE] = { 0 };

	memcpy(control + 8, data, 8);
	if (sq && sq->silent_nop && bits_get(control, WQE_SIGNALLED) &&
	    engine->device->spec.host.write_combining) {
		sq->silent_nop = false;
		complete(engine, sq, number, WQE_NOP, false);
	}
}

void engine_uar_write(const struct engine *engine, uint32_t offset, const uint8_t *data)
{
	if (offset == UAR_CQ_ARM)
		ring_arm(engine, (uint32_t)bits_get(data, CQ_ARM_NUMBER),
			 (uint32_t)bits_get(data, CQ_ARM_CONSUMER));
	else if (offset >= UAR_BLUEFLAME && offset % UAR_BLUEFLAME_STEP == 0)
		ring(engine, (uint32_t)bits_get(data, WQE_QUEUE));
	else if (offset >= UAR_BLUEFLAME && offset % UAR_BLUEFLAME_STEP == 8)
		blueflame_tail(engine, data);
}
