/* SPDX-License-Identifier: MIT */
/* The commands that make queues, whose rings the engine needs to find. */
#include "abi/queues.h"

#include "device/firmware/command.h"

/* `shape` has all but the pages, whose addresses end the command. */
static enum fw_fault create(const struct fw_command *command, enum object_kind kind,
			    const struct queue *shape)
{
	size_t given = (command->in_length - QUEUE_PAGES_START) / sizeof(uint64_t);
	enum fw_fault fault = fw_create(command, kind);
	struct queue *queue;

	if (fault)
		return fault;
	queue = queue_find(command->device, kind, bits_get(command->out, CMD_OBJECT));
	*queue = *shape;
	queue->page_count = (uint32_t)MIN(given, QUEUE_MAX_PAGES);
	for (uint32_t i = 0; i < queue->page_count; i++)
		queue->pages[i] = bits_get(command->in + QUEUE_PAGES_START, BITS(64 * i, 64));
	return FAULT_NONE;
}

#define IN(field) bits_get(command->in, field)
#define LOG_PAGE(field) (uint8_t)(QUEUE_LOG_BASE_PAGE + IN(field))

static enum fw_fault create_eq(const struct fw_command *command)
{
	if (IN(EQ_LOG_SIZE) > fw_cap(command, FW_general_log_max_eq_sz) &&
	    fw_cap(command, FW_general_log_max_eq_sz))
		return FAULT_PARAMETER;
	return create(command, OBJECT_EQ,
		      &(struct queue){ .log_size = (uint8_t)IN(EQ_LOG_SIZE),
				       .log_page_size = LOG_PAGE(EQ_LOG_PAGE_SIZE),
				       .stride = QUEUE_ENTRY_SIZE,
				       .target = (uint32_t)IN(EQ_VECTOR),
				       .events = IN(EQ_EVENT_MASK) });
}

static enum fw_fault create_cq(const struct fw_command *command)
{
	if (!object_find(command->device, OBJECT_EQ, IN(CQ_EQ)))
		return FAULT_NO_OBJECT;
	return create(command, OBJECT_CQ,
		      &(struct queue){ .log_size = (uint8_t)IN(CQ_LOG_SIZE),
				       .log_page_size = LOG_PAGE(CQ_LOG_PAGE_SIZE),
				       .stride = QUEUE_ENTRY_SIZE << !!IN(CQ_ENTRY_SIZE),
				       .target = (uint32_t)IN(CQ_EQ) });
}

static enum fw_fault create_sq(const struct fw_command *command)
{
	return create(command, OBJECT_QP,
		      &(struct queue){ .log_size = (uint8_t)IN(SQ_LOG_SIZE),
				       .log_page_size = LOG_PAGE(SQ_LOG_PAGE_SIZE),
				       .stride = QUEUE_ENTRY_SIZE,
				       .target = (uint32_t)IN(SQ_CQ),
				       .doorbell = IN(SQ_DOORBELL),
				       .ethernet = true });
}

/* Nothing ever arrives, so a receive queue is only a number among the QPs'. */
static enum fw_fault create_rq(const struct fw_command *command)
{
	return create(command, OBJECT_QP, &(struct queue){ 0 });
}

/* A QP's buffer holds its receive queue, if it has one, and then its send queue. */
static enum fw_fault create_qp(const struct fw_command *command)
{
	uint32_t receive = WQE_SEGMENT_SIZE << (IN(QP_LOG_RQ_SIZE) + IN(QP_LOG_RQ_STRIDE));

	return create(command, OBJECT_QP,
		      &(struct queue){ .log_size = (uint8_t)IN(QP_LOG_SQ_SIZE),
				       .log_page_size = LOG_PAGE(QP_LOG_PAGE_SIZE),
				       .stride = FLAG_IF(!IN(QP_NO_SQ), QUEUE_ENTRY_SIZE),
				       .start = FLAG_IF(!IN(QP_RQ_TYPE), receive),
				       .target = (uint32_t)IN(QP_SEND_CQ),
				       .doorbell = IN(QP_DOORBELL) });
}

static enum fw_fault reset_qp(const struct fw_command *command)
{
	struct queue *queue = queue_find(command->device, OBJECT_QP, IN(CMD_OBJECT));

	if (!queue)
		return FAULT_NO_OBJECT;
	queue->counter = 0;
	return FAULT_NONE;
}

#define CREATE(name, function) RUNNING(CREATE_##name, function, .in_length = QUEUE_PAGES_START)

const struct fw_handler fw_queue_handlers[] = {
	CREATE(EQ, create_eq),
	CREATE(CQ, create_cq),
	CREATE(SQ, create_sq),
	CREATE(RQ, create_rq),
	CREATE(QP, create_qp),
	RUNNING(2RST_QP, reset_qp),
	{ 0 },
};
