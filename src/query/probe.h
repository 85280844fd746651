/* SPDX-License-Identifier: MIT */
/*
 * Probes: trials for what has no bit. Each undoes what it did, and none sends a packet.
 *
 * A probe answers yes, no with the reason, or unknown for an error that says nothing either way.
 */
#pragma once

#include "query/record.h"

/* Through our own client, into the kernel's layer. */
void probe_kernel(const struct recording *recording, struct context *context);

/* Through the installed rdma-core, into the library's layer. */
void probe_library(const struct recording *recording, const struct library *library,
		   struct ibv_context *context);

/* `failure` is why the library could not be loaded, or NULL. */
void probe_host(struct snapshot *snapshot, const struct library *library, const char *failure);

/* The answer for a trial that gave `code`, where 0 is success. */
struct value probe_answer(struct snapshot *snapshot, int code);

/* Registering descriptor -1 as a dma-buf works if it gets as far as looking at the descriptor. */
struct value probe_dmabuf_answer(struct snapshot *snapshot, int code);

/* What UCX asks for in that trial. */
#define PROBE_DMABUF_ACCESS                                                          \
	(IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ | \
	 IBV_ACCESS_REMOTE_ATOMIC)
