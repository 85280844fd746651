/* SPDX-License-Identifier: MIT */
/*
 * The direct-verbs query: struct mlx5dv_context, from the kernel's replies and the firmware's
 * pages.
 */
#pragma once

#include "abi/pages.h"
#include "query/context.h"

/*
 * All that the kernel and `caps`, the current pages, tell. comp_mask says which parts are
 * there. max_dynamic_bfregs and hca_core_clock are left to the two functions below.
 */
void direct_verbs_fill(const struct context *context, const struct mlx5_query_reply *reply,
		       const struct fw_caps *caps, struct dv_context *dv);

/* Where the context has no pool of registers, this opens an old-style one to learn its size. */
int direct_verbs_dynamic_bfregs(const struct context *context, uint32_t *count,
				struct error *error);

/* The page with the device's clock, or NULL. The caller unmaps it. */
void *direct_verbs_map_clock(const struct context *context);

/*
 * Answers a caller's struct of `size` bytes as mlx5dv_query_device() does: its comp_mask goes in
 * as what is wanted and comes out as what was filled. Nothing else past the header is written.
 */
void direct_verbs_copy(void *to, size_t size, const struct dv_context *from);
