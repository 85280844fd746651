/* SPDX-License-Identifier: MIT */
/*
 * Prints the five capabilities of each RDMA device, from a snapshot and from an open device.
 *
 * Build it with: cc features.c $(pkg-config --cflags --libs rdmacaps)
 */
#include <errno.h>
#include <infiniband/mlx5dv.h>
#include <rdmacaps/rdmacaps.h>
#include <stdio.h>

/* A snapshot knows values by name, and tells "no" from "could not be asked". */
static void print_features(struct rdmacaps *handle, const struct rdmacaps_snapshot *snapshot,
			   const char *device)
{
	static const char *const names[] = { "dynamic_bfregs", "striding_rq", "pci_atomics",
					     "xrc_odp", "packet_based_credit_mode" };

	for (size_t i = 0; i < sizeof(names) / sizeof(names[0]); i++) {
		char value[32];

		if (rdmacaps_get(snapshot, device, 0, names[i], value, sizeof(value)))
			printf("  %s: unknown (%s)\n", names[i], rdmacaps_message(handle));
		else
			printf("  %s: %s\n", names[i], value);
	}
}

/* An open device fills rdma-core's own structs. */
static void print_details(struct rdmacaps *handle, const char *name)
{
	struct mlx5dv_context dv = { .comp_mask = MLX5DV_CONTEXT_MASK_DYN_BFREGS };
	struct rdmacaps_device *device;
	struct ibv_device_attr_ex attr;

	if (rdmacaps_open(handle, name, &device)) {
		printf("  %s\n", rdmacaps_message(handle));
		return;
	}
	if (!rdmacaps_query_device_ex(device, &attr, sizeof(attr)))
		printf("  xrc_odp_caps = 0x%x\n", attr.xrc_odp_caps);
	if (!rdmacaps_mlx5dv_query_device(device, &dv, sizeof(dv)) &&
	    dv.comp_mask & MLX5DV_CONTEXT_MASK_DYN_BFREGS)
		printf("  max_dynamic_bfregs = %u\n", dv.max_dynamic_bfregs);
	rdmacaps_close(device);
}

int main(void)
{
	struct rdmacaps *handle = rdmacaps_new();
	struct rdmacaps_snapshot *snapshot;
	const char *device;
	size_t count = 0;

	if (!handle || rdmacaps_capture(handle, NULL, &snapshot)) {
		fprintf(stderr, "%s\n", handle ? rdmacaps_message(handle) : "out of memory");
		rdmacaps_free(handle);
		return 2;
	}
	for (; (device = rdmacaps_device_name(snapshot, count)); count++) {
		printf("%s\n", device);
		print_features(handle, snapshot, device);
		print_details(handle, device);
	}
	if (!count)
		fputs("No RDMA device. Try it under: rdmacaps run -- ./features\n", stderr);
	rdmacaps_snapshot_free(snapshot);
	rdmacaps_free(handle);
	return !count;
}
