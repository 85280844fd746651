/* SPDX-License-Identifier: MIT */
/* Loading rdma-core and calling it. */
#include "query/library.h"

#include <dlfcn.h>
#include <link.h>
#include <stdlib.h>

#include "abi/uverbs.h"
#include "query/sysfs.h"
#include "util/text.h"

#define LOAD(handle, member, name) \
	(library->member = (typeof(library->member))dlsym(library->handle, name))
#define LOAD_VERB(name) LOAD(verbs, name, #name)

#define VERBS_NAME "libibverbs.so.1"

/* Providers register themselves with libibverbs for good, so nothing may be unloaded. */
static const int flags = RTLD_NOW | RTLD_NODELETE;

bool library_locate(char *path)
{
	void *handle = dlopen(VERBS_NAME, flags);
	struct link_map *map;
	bool found = handle && !dlinfo(handle, RTLD_DI_LINKMAP, &map) &&
		     realpath(map->l_name, path);

	if (handle)
		dlclose(handle);
	return found;
}

int library_load(struct library *library, struct error *error)
{
	*library = (struct library){ .verbs = dlopen(VERBS_NAME, flags) };
	if (!library->verbs)
		return fail(error, -ELIBACC, "libibverbs is not installed (%s)", dlerror());
	if (!LOAD_VERB(ibv_get_device_list) || !LOAD_VERB(ibv_free_device_list) ||
	    !LOAD_VERB(ibv_open_device) || !LOAD_VERB(ibv_close_device) ||
	    !LOAD_VERB(ibv_query_device) || !LOAD(verbs, query_port, "ibv_query_port"))
		return fail(error, -ELIBBAD, "libibverbs cannot be used (%s)", dlerror());
	LOAD(verbs, query_gid_table, "_ibv_query_gid_table");
	/*
	 * Listing would make the kernel load ib_uverbs. And it comes before libmlx5 is loaded,
	 * which would register the provider and so hide a missing .driver file.
	 */
	if (sysfs_exists(SYSFS_UVERBS))
		library->devices = library->ibv_get_device_list(NULL);
	library->mlx5 = dlopen("libmlx5.so.1", flags);
	if (library->mlx5) {
		LOAD(mlx5, mlx5dv_query_device, "mlx5dv_query_device");
		LOAD(mlx5, mlx5dv_open_device, "mlx5dv_open_device");
	}
	return 0;
}

void library_unload(struct library *library)
{
	if (library->devices)
		library->ibv_free_device_list(library->devices);
	if (library->mlx5)
		dlclose(library->mlx5);
	if (library->verbs)
		dlclose(library->verbs);
	*library = (struct library){ 0 };
}

struct ibv_device *library_find(const struct library *library, const char *name)
{
	for (struct ibv_device **device = library->devices; device && *device; device++)
		if (streq((*device)->name, name))
			return *device;
	return NULL;
}

int library_open(const struct library *library, const char *name, struct ibv_context **context,
		 struct error *error)
{
	struct ibv_device *device = library_find(library, name);

	if (!device)
		return fail(error, -ENODEV, "libibverbs does not list it");
	*context = library->ibv_open_device(device);
	return *context ? 0 : fail_errno(error, "libibverbs cannot open it");
}

int library_query_device(const struct library *library, struct ibv_context *context, void *attr,
			 size_t size)
{
	struct verbs_context *extended = verbs_get_ctx_op(context, query_device_ex);
	int code = EOPNOTSUPP;

	if (size < sizeof(struct ibv_device_attr))
		return -EINVAL;
	memset(attr, 0, size);
	if (extended)
		code = extended->query_device_ex(context, NULL, attr, size);
	if (code == EOPNOTSUPP || code == ENOSYS)
		code = library->ibv_query_device(context, attr);
	return -code;
}

int library_query_port(const struct library *library, struct ibv_context *context, uint32_t port,
		       struct port_attr *attr)
{
	struct verbs_context *extended = verbs_get_ctx_op(context, query_port);

	memset(attr, 0, sizeof(*attr));
	return -(extended ?
			 extended->query_port(context, (uint8_t)port, (void *)attr, sizeof(*attr)) :
			 library->query_port(context, (uint8_t)port, attr));
}
