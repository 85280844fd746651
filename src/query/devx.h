/* SPDX-License-Identifier: MIT */
/* Firmware commands through DEVX. */
#pragma once

#include "abi/pages.h"
#include "query/context.h"

/* mlx5dv_devx_general_cmd(), with a negative errno. */
int devx_command(const struct context *context, const void *in, size_t in_length, void *out,
		 size_t out_length);

/* QUERY_HCA_CAP. `bytes` takes FW_PAGE_SIZE, and stays as it is on failure. */
int devx_read_page(const struct context *context, enum fw_page page, enum fw_mode mode,
		   uint8_t *bytes);
