/* SPDX-License-Identifier: MIT */
/* DEVX: a program's own firmware commands, and its event channels. */
#include <stdlib.h>

#include "device/driver/request.h"

/* The commands that a context may send even if it was opened without DEVX. */
static bool is_open_to_all(uint64_t opcode)
{
	return opcode == OP_QUERY_HCA_CAP || opcode == OP_QUERY_HCA_VPORT_CONTEXT ||
	       opcode == OP_QUERY_ESW_VPORT_CONTEXT || opcode == OP_QUERY_ESW_FUNCTIONS;
}

/* The commands that touch no object. */
static bool is_general(uint64_t opcode)
{
	switch (opcode) {
	case OP_QUERY_VPORT_STATE:
	case OP_QUERY_ADAPTER:
	case OP_QUERY_ISSI:
	case OP_QUERY_NIC_VPORT_CONTEXT:
	case OP_QUERY_ROCE_ADDRESS:
	case OP_QUERY_VNIC_ENV:
	case OP_QUERY_VPORT_COUNTER:
	case OP_GET_DROPPED_PACKET_LOG:
	case OP_NOP:
	case OP_QUERY_CONG_STATUS:
	case OP_QUERY_CONG_PARAMS:
	case OP_QUERY_CONG_STATISTICS:
	case OP_QUERY_LAG:
		return true;
	default:
		return is_open_to_all(opcode) ||
		       (opcode >= OP_GENERAL_START && opcode < OP_GENERAL_END);
	}
}

static int general_command(struct request *request)
{
	struct buffer in = request_in(request, MLX5_IB_ATTR_DEVX_OTHER_CMD_IN);
	struct buffer out = request_out(request, MLX5_IB_ATTR_DEVX_OTHER_CMD_OUT);
	const struct driver *driver = &request->driver;
	uint64_t opcode = bits_get(in.data, CMD_OPCODE);
	uint8_t *copy;
	int code;

	if (!is_general(opcode) || (!driver->context->devx_uid && !is_open_to_all(opcode)))
		return -EINVAL;
	copy = malloc(in.length + out.length);
	if (!copy)
		return -ENOMEM;
	memcpy(copy, in.data, in.length);
	bits_set(copy, CMD_UID, driver->context->devx_uid ?: driver->state->devx_uid);
	code = driver_execute(driver, copy, in.length, copy + in.length, out.length);
	if (!code || HAS(driver, DEVX_STATUS)) {
		buffer_put(out, copy + in.length, out.length);
		code = code ? -EREMOTEIO : 0;
	}
	free(copy);
	return code;
}

static int alloc_event_channel(struct request *request)
{
	int fd, code;

	if (request_number(request, MLX5_IB_ATTR_DEVX_ASYNC_EVENT_FD_ALLOC_FLAGS) &
	    ~(uint64_t)MLX5_IB_UAPI_DEVX_CR_EV_CH_FLAGS_OMIT_DATA)
		return -EINVAL;
	code = request_event_file(&fd);
	if (!code)
		request_attr(request, MLX5_IB_ATTR_DEVX_ASYNC_EVENT_FD_ALLOC_HANDLE)->data =
			(uint64_t)fd;
	return code;
}

const struct ioctl_method devx_methods[] = {
	{ MLX5_IB_OBJECT_DEVX,
	  MLX5_IB_METHOD_DEVX_OTHER,
	  general_command,
	  KERNEL_DEVX,
	  false,
	  { RULE_IN(MLX5_IB_ATTR_DEVX_OTHER_CMD_IN, CMD_HEADER_SIZE, UINT16_MAX, true),
	    RULE_OUT(MLX5_IB_ATTR_DEVX_OTHER_CMD_OUT, CMD_HEADER_SIZE, UINT16_MAX, true) } },
	{ MLX5_IB_OBJECT_DEVX_ASYNC_EVENT_FD,
	  MLX5_IB_METHOD_DEVX_ASYNC_EVENT_FD_ALLOC,
	  alloc_event_channel,
	  KERNEL_DEVX_EVENTS,
	  false,
	  { RULE_OBJECT(MLX5_IB_ATTR_DEVX_ASYNC_EVENT_FD_ALLOC_HANDLE),
	    RULE_FLAGS(MLX5_IB_ATTR_DEVX_ASYNC_EVENT_FD_ALLOC_FLAGS, true) } },
	{ 0 },
};
