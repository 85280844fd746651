/* SPDX-License-Identifier: MIT */
/* An open device of a driver whose kernel interface we speak ourselves: mlx5 or Soft-RoCE. */
#pragma once

#include "abi/verbs.h"
#include "query/uverbs.h"

struct context {
	struct node node;
	struct uverbs uverbs;
	uint32_t num_comp_vectors;
	/* For mlx5: */
	struct mlx5_ib_alloc_ucontext_resp mlx5;
	bool devx;
};

static inline bool context_supports(const struct node *node)
{
	return node->driver_id == RDMA_DRIVER_MLX5 || node->driver_id == RDMA_DRIVER_RXE;
}

static inline bool context_is_mlx5(const struct context *context)
{
	return context->node.driver_id == RDMA_DRIVER_MLX5;
}

/* As libmlx5 opens a device: with DEVX if it can be had, and with UAR objects. */
int context_open(const struct node *node, struct context *context, struct error *error);

/* With a pool of BlueFlame registers, as libmlx5 did before rdma-core 29. It takes one UAR. */
int context_open_old_style(const struct node *node, struct context *context, struct error *error);

void context_close(struct context *context);

struct device_reply {
	struct ib_uverbs_ex_query_device_resp core;
	struct mlx5_query_reply vendor;
};

/* The extended query, or where the kernel lacks it the plain one. The rest of `reply` is 0. */
int context_query_device(struct context *context, struct device_reply *reply);

/* `*has_flags2` tells whether the kernel could report port_cap_flags2. */
int context_query_port(struct context *context, uint32_t port, struct port_attr *attr,
		       bool *has_flags2);

/* The valid GIDs of all ports in one call. Returns how many. */
int context_query_gids(struct context *context, struct ib_uverbs_gid_entry *entries,
		       size_t capacity);
