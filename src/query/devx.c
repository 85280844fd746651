/* SPDX-License-Identifier: MIT */
/* The general firmware command. */
#include "query/devx.h"

#include "abi/commands.h"

int devx_command(const struct context *context, const void *in, size_t in_length, void *out,
		 size_t out_length)
{
	struct method method = method_new(MLX5_IB_OBJECT_DEVX, MLX5_IB_METHOD_DEVX_OTHER);

	method_in(&method, MLX5_IB_ATTR_DEVX_OTHER_CMD_IN, in, in_length);
	method_out(&method, MLX5_IB_ATTR_DEVX_OTHER_CMD_OUT, out, out_length);
	return method_call(&context->uverbs, &method);
}

int devx_read_page(const struct context *context, enum fw_page page, enum fw_mode mode,
		   uint8_t *bytes)
{
	uint8_t in[CMD_HEADER_SIZE] = { 0 }, out[CMD_HEADER_SIZE + FW_PAGE_SIZE] = { 0 };
	int code;

	bits_set(in, CMD_OPCODE, OP_QUERY_HCA_CAP);
	bits_set(in, CMD_OP_MOD, fw_op_mod(page, mode));
	code = devx_command(context, in, sizeof(in), out, sizeof(out));
	if (!code)
		memcpy(bytes, out + CMD_HEADER_SIZE, FW_PAGE_SIZE);
	return code;
}
