/* SPDX-License-Identifier: MIT */
/*
 * Making, changing and destroying objects. Most are only a number: what they would hold steers or
 * protects traffic, and there is none.
 */
#include "abi/queues.h"
#include "device/firmware/command.h"

/* How many of a kind the profile allows, where it says. */
static uint64_t supply(const struct fw_command *command, enum object_kind kind)
{
	switch (kind) {
	case OBJECT_UAR:
		return command->spec->device.uar_pages;
	case OBJECT_UCTX:
		return BIT(fw_cap(command, FW_general_log_max_uctx));
	case OBJECT_PD:
		return BIT(fw_cap(command, FW_general_log_max_pd));
	default:
		return UINT32_MAX;
	}
}

enum fw_fault fw_create(const struct fw_command *command, enum object_kind kind)
{
	const struct firmware *firmware = command->firmware;
	int number;

	if (kind == OBJECT_UCTX && !fw_cap(command, FW_general_log_max_uctx))
		return FAULT_NO_CAPABILITY;
	/* Low numbers have fixed meanings: the card's own pages, QP 0 and 1, the special keys. */
	number = object_new(firmware->fabric, command->device, kind, FIRMWARE_FIRST_NUMBER,
			    FIRMWARE_FIRST_NUMBER + supply(command, kind), firmware->owner);
	if (number < 0)
		return FAULT_LIMIT;
	bits_set(command->out, CMD_OBJECT, (uint64_t)number);
	return FAULT_NONE;
}

static enum fw_fault create(const struct fw_command *command)
{
	return fw_create(command, command->handler->kind);
}

static uint32_t named(const struct fw_command *command)
{
	struct bits field = command->handler->object;

	return (uint32_t)bits_get(command->in, field.width ? field : CMD_OBJECT);
}

/* For a change that does not show, or a query of counters that nothing has counted. */
static enum fw_fault touch(const struct fw_command *command)
{
	const struct object *object =
		object_find(command->device, command->handler->kind, named(command));

	return object && object->owner == command->firmware->owner ? FAULT_NONE : FAULT_NO_OBJECT;
}

static enum fw_fault destroy(const struct fw_command *command)
{
	enum fw_fault fault = touch(command);

	if (!fault)
		object_free(command->device, command->handler->kind, named(command));
	return fault;
}

#define ON(name, function, object_kind, ...) \
	RUNNING(name, function, .kind = OBJECT_##object_kind, __VA_ARGS__)
#define PAIR(make, unmake, kind) ON(make, create, kind), ON(unmake, destroy, kind)
#define IN_FLOW_TABLE .object = { 0xa8, 24 }, .in_length = 64

const struct fw_handler fw_object_handlers[] = {
	PAIR(ALLOC_UAR, DEALLOC_UAR, UAR),
	PAIR(CREATE_UCTX, DESTROY_UCTX, UCTX),
	PAIR(ALLOC_PD, DEALLOC_PD, PD),
	PAIR(CREATE_MKEY, DESTROY_MKEY, MKEY),
	PAIR(ALLOC_XRCD, DEALLOC_XRCD, XRCD),
	PAIR(ALLOC_TRANSPORT_DOMAIN, DEALLOC_TRANSPORT_DOMAIN, TRANSPORT_DOMAIN),
	/* The kernel keeps these three in one table, so they share their numbers. */
	PAIR(CREATE_SRQ, DESTROY_SRQ, SRQ),
	PAIR(CREATE_XRC_SRQ, DESTROY_XRC_SRQ, SRQ),
	PAIR(CREATE_RMP, DESTROY_RMP, SRQ),
	PAIR(CREATE_TIR, DESTROY_TIR, TIR),
	PAIR(CREATE_TIS, DESTROY_TIS, TIS),
	PAIR(CREATE_RQT, DESTROY_RQT, RQT),
	ON(MODIFY_TIR, touch, TIR),
	ON(MODIFY_TIS, touch, TIS),
	ON(MODIFY_RQT, touch, RQT),
	PAIR(ALLOC_Q_COUNTER, DEALLOC_Q_COUNTER, Q_COUNTER),
	ON(QUERY_Q_COUNTER, touch, Q_COUNTER, .object = { 0xf8, 8 }, .in_length = 32),

	ON(DESTROY_EQ, destroy, EQ),
	ON(DESTROY_CQ, destroy, CQ),
	ON(MODIFY_CQ, touch, CQ), /* moderation; resizing is op_mod 1, and refused */
	ON(DESTROY_SQ, destroy, QP),
	ON(MODIFY_SQ, touch, QP),
	ON(DESTROY_RQ, destroy, QP),
	ON(MODIFY_RQ, touch, QP),
	ON(DESTROY_QP, destroy, QP),
	ON(RST2INIT_QP, touch, QP),
	ON(INIT2INIT_QP, touch, QP),
	ON(INIT2RTR_QP, touch, QP),
	ON(RTR2RTS_QP, touch, QP),
	ON(RTS2RTS_QP, touch, QP),
	ON(2ERR_QP, touch, QP),

	ON(CREATE_FLOW_TABLE, create, FLOW_TABLE),
	ON(DESTROY_FLOW_TABLE, destroy, FLOW_TABLE, IN_FLOW_TABLE),
	ON(MODIFY_FLOW_TABLE, touch, FLOW_TABLE, IN_FLOW_TABLE),
	ON(SET_FLOW_TABLE_ROOT, touch, FLOW_TABLE, IN_FLOW_TABLE, .max_op_mod = 1),
	ON(SET_FLOW_TABLE_ENTRY, touch, FLOW_TABLE, IN_FLOW_TABLE, .max_op_mod = 1),
	ON(DELETE_FLOW_TABLE_ENTRY, touch, FLOW_TABLE, IN_FLOW_TABLE),
	ON(CREATE_FLOW_GROUP, create, FLOW_GROUP),
	ON(DESTROY_FLOW_GROUP, destroy, FLOW_GROUP, .object = { 0xc0, 32 }, .in_length = 64),
	{ 0 },
};
