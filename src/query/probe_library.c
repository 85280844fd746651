/* SPDX-License-Identifier: MIT */
/* The same trials, made as a program would make them. */
#include <dlfcn.h>
#include <unistd.h>

#include "query/probe.h"

/* Declares NAME_, a pointer to the function NAME that is NULL if the library lacks it. */
#define FIND(handle, name) typeof(name) *const name##_ = (handle) ? dlsym(handle, #name) : NULL

/* From rdma-core 45. */
#define UAR_NC_DEDICATED (1U << 31)

static struct value too_old(void)
{
	return (struct value){ .state = VALUE_KNOWN, .reason = "the library lacks the function" };
}

static struct value try_event_channel(struct snapshot *snapshot, const struct library *library,
				      struct ibv_context *context)
{
	FIND(library->mlx5, mlx5dv_devx_create_event_channel);
	FIND(library->mlx5, mlx5dv_devx_destroy_event_channel);
	struct mlx5dv_devx_event_channel *channel;

	if (!mlx5dv_devx_create_event_channel_ || !mlx5dv_devx_destroy_event_channel_)
		return too_old();
	channel = mlx5dv_devx_create_event_channel_(
		context, MLX5DV_DEVX_CREATE_EVENT_CHANNEL_FLAGS_OMIT_EV_DATA);
	if (!channel)
		return probe_answer(snapshot, -errno);
	mlx5dv_devx_destroy_event_channel_(channel);
	return value_number(1);
}

static struct value try_uar(struct snapshot *snapshot, const struct library *library,
			    struct ibv_context *context, uint32_t type)
{
	FIND(library->mlx5, mlx5dv_devx_alloc_uar);
	FIND(library->mlx5, mlx5dv_devx_free_uar);
	struct mlx5dv_devx_uar *uar;

	if (!mlx5dv_devx_alloc_uar_ || !mlx5dv_devx_free_uar_)
		return too_old();
	uar = mlx5dv_devx_alloc_uar_(context, type);
	if (!uar)
		return probe_answer(snapshot, -errno);
	mlx5dv_devx_free_uar_(uar);
	return value_number(1);
}

static struct value try_dmabuf(struct snapshot *snapshot, const struct library *library,
			       struct ibv_context *context)
{
	FIND(library->verbs, ibv_alloc_pd);
	FIND(library->verbs, ibv_dealloc_pd);
	FIND(library->verbs, ibv_reg_dmabuf_mr);
	struct ibv_pd *pd;
	int code;

	if (!ibv_alloc_pd_ || !ibv_dealloc_pd_ || !ibv_reg_dmabuf_mr_)
		return too_old();
	pd = ibv_alloc_pd_(context);
	if (!pd)
		return value_unknown("no protection domain can be made to try it in");
	code = ibv_reg_dmabuf_mr_(pd, 0, (size_t)getpagesize(), 0, -1, PROBE_DMABUF_ACCESS) ?
		       0 :
		       -errno;
	ibv_dealloc_pd_(pd);
	return probe_dmabuf_answer(snapshot, code);
}

void probe_library(const struct recording *recording, const struct library *library,
		   struct ibv_context *context)
{
	struct value *of = recording->device->layer[LAYER_LIBRARY].of;
	struct snapshot *snapshot = recording->snapshot;

	of[CAP_probe_dmabuf] = try_dmabuf(snapshot, library, context);
	if (recording->node->driver_id != RDMA_DRIVER_MLX5)
		return;
	of[CAP_probe_devx_event_channel] = try_event_channel(snapshot, library, context);
	of[CAP_probe_uar_bf] = try_uar(snapshot, library, context, MLX5DV_UAR_ALLOC_TYPE_BF);
	of[CAP_probe_uar_nc] = try_uar(snapshot, library, context, MLX5DV_UAR_ALLOC_TYPE_NC);
	of[CAP_probe_uar_nc_dedicated] = try_uar(snapshot, library, context, UAR_NC_DEDICATED);
}
