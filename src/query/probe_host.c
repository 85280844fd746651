/* SPDX-License-Identifier: MIT */
/* What the host has for all its devices: the libraries' versions, GPU peer memory and rdma_cm. */
#include <dlfcn.h>
#include <link.h>
#include <stdlib.h>
#include <unistd.h>

#include "query/probe.h"
#include "query/sysfs.h"

static const void *dynamic_address(const struct link_map *map, ElfW(Sxword) tag)
{
	for (const ElfW(Dyn) *entry = map->l_ld; entry->d_tag != DT_NULL; entry++) {
		uint64_t address = entry->d_un.d_ptr;

		/* The loader makes some of these absolute and leaves others as offsets. */
		if (entry->d_tag == tag)
			return u64_to_pointer(address < map->l_addr ? map->l_addr + address :
								      address);
	}
	return NULL;
}

/* The newest of a library's symbol versions PREFIX1.N, as "1.N"; "0" without the library. */
static struct value newest_version(struct snapshot *snapshot, void *handle, const char *prefix)
{
	const char *newest = "0", *strings, *at;
	struct link_map *map;

	if (!handle || dlinfo(handle, RTLD_DI_LINKMAP, &map))
		return value_text(newest);
	strings = dynamic_address(map, DT_STRTAB);
	for (at = dynamic_address(map, DT_VERDEF); at && strings;) {
		const ElfW(Verdef) *version = (const void *)at;
		const ElfW(Verdaux) *name = (const void *)(at + version->vd_aux);
		const char *number = text_after(strings + name->vda_name, prefix);

		if (number && text_after(number, "1.") && strverscmp(number, newest) > 0)
			newest = number;
		at = version->vd_next ? at + version->vd_next : NULL;
	}
	return value_text(arena_text(&snapshot->arena, "%s", newest));
}

/* rdma-core puts its release at the end of the file's name: libibverbs.so.1.14.44.0. */
static struct value release(struct snapshot *snapshot)
{
	char path[PATH_MAX];
	const char *numbers =
		library_locate(path) ? text_after(basename(path), "libibverbs.so.1.") : NULL;

	numbers = numbers ? strchr(numbers, '.') : NULL;
	if (!numbers || !strchr(numbers + 1, '.'))
		return value_unknown("the library's file name does not show it");
	return value_text(arena_text(&snapshot->arena, "%s", numbers + 1));
}

void probe_host(struct snapshot *snapshot, const struct library *library, const char *failure)
{
	static const char *const other_peers[] = {
		"/sys/module/nv_peer_mem/version",
		"/sys/kernel/mm/memory_peers/nv_mem/version",
		"/sys/kernel/mm/memory_peers/nv_mem_nc/version",
		"/sys/kernel/mm/memory_peers/nvidia-peermem/version",
	};
	bool peer = sysfs_exists(SYSFS_NVIDIA_PEERMEM "/version");
	struct value *of = snapshot->host.of;

	of[CAP_probe_libibverbs] = value_number(!failure);
	if (failure)
		of[CAP_probe_libibverbs].reason = arena_text(&snapshot->arena, "%s", failure);
	of[CAP_probe_rdma_core] = failure ? value_unknown("libibverbs cannot be loaded") :
					    release(snapshot);
	of[CAP_probe_libibverbs_abi] = newest_version(snapshot, library->verbs, "IBVERBS_");
	of[CAP_probe_libmlx5_abi] = newest_version(snapshot, library->mlx5, "MLX5_");
	of[CAP_probe_nvidia_peermem] = value_number(peer);
	for (size_t i = 0; i < ARRAY_SIZE(other_peers); i++)
		peer |= sysfs_exists("%s", other_peers[i]);
	of[CAP_probe_peermem] = value_number(peer);
	of[CAP_probe_rdma_cm] = value_number(!access(DEVICE_NODES "/rdma_cm", R_OK | W_OK));
	if (!of[CAP_probe_rdma_cm].number)
		of[CAP_probe_rdma_cm].reason =
			arena_text(&snapshot->arena, DEVICE_NODES "/rdma_cm: %s", strerror(errno));
}
