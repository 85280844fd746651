/* SPDX-License-Identifier: MIT */
/* Objects that are only a number: UARs, user contexts and protection domains. */
#include "device/firmware/command.h"

static enum fw_fault create(const struct fw_command *command, enum object_kind kind, uint32_t first,
			    uint64_t count)
{
	const struct firmware *firmware = command->firmware;
	int number = object_new(firmware->fabric, command->device, kind, first, first + count,
				firmware->owner);

	if (number < 0)
		return FAULT_LIMIT;
	bits_set(command->out, CMD_OBJECT, (uint64_t)number);
	return FAULT_NONE;
}

static enum fw_fault destroy(const struct fw_command *command, enum object_kind kind)
{
	uint32_t number = (uint32_t)bits_get(command->in, CMD_OBJECT);
	const struct object *object = object_find(command->device, kind, number);

	if (!object || object->owner != command->firmware->owner)
		return FAULT_NO_OBJECT;
	object_free(command->device, kind, number);
	return FAULT_NONE;
}

static enum fw_fault alloc_uar(const struct fw_command *command)
{
	return create(command, OBJECT_UAR, FIRMWARE_FIRST_UAR, command->spec->device.uar_pages);
}

static enum fw_fault dealloc_uar(const struct fw_command *command)
{
	return destroy(command, OBJECT_UAR);
}

static enum fw_fault create_uctx(const struct fw_command *command)
{
	uint64_t log_max = fw_cap(command, FW_general_log_max_uctx);

	return log_max ? create(command, OBJECT_UCTX, 1, BIT(log_max)) : FAULT_NO_CAPABILITY;
}

static enum fw_fault destroy_uctx(const struct fw_command *command)
{
	return destroy(command, OBJECT_UCTX);
}

static enum fw_fault alloc_pd(const struct fw_command *command)
{
	return create(command, OBJECT_PD, 1, BIT(fw_cap(command, FW_general_log_max_pd)));
}

static enum fw_fault dealloc_pd(const struct fw_command *command)
{
	return destroy(command, OBJECT_PD);
}

const struct fw_handler fw_object_handlers[] = {
	{ .opcode = OP_ALLOC_UAR, .run = alloc_uar, .stage = STAGE_RUNNING },
	{ .opcode = OP_DEALLOC_UAR, .run = dealloc_uar, .stage = STAGE_RUNNING },
	{ .opcode = OP_CREATE_UCTX, .run = create_uctx, .stage = STAGE_RUNNING },
	{ .opcode = OP_DESTROY_UCTX, .run = destroy_uctx, .stage = STAGE_RUNNING },
	{ .opcode = OP_ALLOC_PD, .run = alloc_pd, .stage = STAGE_RUNNING },
	{ .opcode = OP_DEALLOC_PD, .run = dealloc_pd, .stage = STAGE_RUNNING },
	{ 0 },
};
