/* SPDX-License-Identifier: MIT */
/* The installed libibverbs and libmlx5, loaded at run time: their absence is a finding. */
#pragma once

#include <limits.h>

#include "abi/verbs.h"
#include "util/error.h"

struct library {
	void *verbs, *mlx5; /* dlopen handles; libmlx5 may be missing */
	struct ibv_device **devices;
	/* The functions, under their own names. Those after the first four may be NULL. */
	typeof(ibv_get_device_list) *ibv_get_device_list;
	typeof(ibv_free_device_list) *ibv_free_device_list;
	typeof(ibv_open_device) *ibv_open_device;
	typeof(ibv_close_device) *ibv_close_device;
	typeof(ibv_query_device) *ibv_query_device;
	int (*query_port)(struct ibv_context *context, uint8_t port, void *attr);
	typeof(_ibv_query_gid_table) *query_gid_table;
	typeof(mlx5dv_query_device) *mlx5dv_query_device;
	typeof(mlx5dv_open_device) *mlx5dv_open_device;
};

/* Loads the libraries and lists their devices. Call library_unload() in any case. */
int library_load(struct library *library, struct error *error);
void library_unload(struct library *library);

/* The file that libibverbs is, into PATH_MAX bytes. False if it cannot be loaded. */
bool library_locate(char *path);

/* The device as libibverbs lists it, or NULL when no provider has claimed it. */
struct ibv_device *library_find(const struct library *library, const char *name);

int library_open(const struct library *library, const char *name, struct ibv_context **context,
		 struct error *error);

/* These do what the header's inline functions do, with whatever the library has. */
int library_query_device(const struct library *library, struct ibv_context *context, void *attr,
			 size_t size);
int library_query_port(const struct library *library, struct ibv_context *context, uint32_t port,
		       struct port_attr *attr);
