/* SPDX-License-Identifier: MIT */
/*
 * librdmacaps: what an RDMA device can do, layer by layer.
 *
 * Functions that return int give 0 on success and a negative errno on failure; then
 * rdmacaps_message() says why. The library prints nothing, never exits and has no global state. A
 * handle and what was made from it belong to one thread at a time.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

struct rdmacaps; /* holds the last message */
struct rdmacaps_snapshot; /* what one host's devices said */
struct rdmacaps_device; /* an open device */

struct ibv_device_attr_ex; /* of <infiniband/verbs.h> */
struct mlx5dv_context; /* of <infiniband/mlx5dv.h> */

/* NULL when memory runs out. Free it last, after its snapshots and devices. */
struct rdmacaps *rdmacaps_new(void);

/* This and the other functions that free or close take NULL. */
void rdmacaps_free(struct rdmacaps *handle);

/* Why the last call failed. The text belongs to the handle, and the next call may change it. */
const char *rdmacaps_message(const struct rdmacaps *handle);

/*
 * Snapshots
 */

/* Also ask the installed rdma-core, and run the harmless trials behind probe.*. */
#define RDMACAPS_PROBE (1U << 0)

struct rdmacaps_capture_options {
	size_t size; /* sizeof this struct; zero the rest before setting members */
	const char *device; /* open only this one; NULL for all */
	uint64_t flags; /* RDMACAPS_PROBE */
};

/*
 * Asks this machine's devices. `options` may be NULL. A host without devices gives an empty
 * snapshot; a named device that is not there gives -ENODEV. The caller frees `*snapshot`.
 */
int rdmacaps_capture(struct rdmacaps *handle, const struct rdmacaps_capture_options *options,
		     struct rdmacaps_snapshot **snapshot);

/* Reads any file that `rdmacaps show --from` reads. The caller frees `*snapshot`. */
int rdmacaps_load(struct rdmacaps *handle, const char *path, struct rdmacaps_snapshot **snapshot);

/* Writes the JSON form, replacing the file in one step. */
int rdmacaps_save(const struct rdmacaps_snapshot *snapshot, const char *path);

void rdmacaps_snapshot_free(struct rdmacaps_snapshot *snapshot);

/* The name of the device at `index`, or NULL past the last. The text belongs to the snapshot. */
const char *rdmacaps_device_name(const struct rdmacaps_snapshot *snapshot, size_t index);

/*
 * Writes a value as `rdmacaps get` prints it. A NULL `device` and a `port` of 0 mean the first.
 * -ENODATA: the value is unknown, and the message has the reason. -ENOENT: no such name.
 * -ENODEV: no such device or port. -ERANGE: `size` is too small.
 */
int rdmacaps_get(const struct rdmacaps_snapshot *snapshot, const char *device, unsigned int port,
		 const char *name, char *text, size_t size);

/* The same as a number: a flag is 0 or 1, an enum has its verbs value. -EDOM for text. */
int rdmacaps_get_number(const struct rdmacaps_snapshot *snapshot, const char *device,
			unsigned int port, const char *name, uint64_t *number);

/* The values are the exit statuses of `rdmacaps check`. */
enum rdmacaps_verdict { RDMACAPS_MET = 0, RDMACAPS_UNMET = 1, RDMACAPS_UNKNOWN = 3 };

/* One port that passes is enough. */
#define RDMACAPS_ANY (1U << 0)

/*
 * `rdmacaps check`: `requirement` is a preset, a file or an expression. A NULL `device` and a
 * `port` of 0 mean all. Presets need a snapshot that was captured with RDMACAPS_PROBE.
 * Returns an enum rdmacaps_verdict, or a negative errno. Unless `report` is NULL, `*report` gets a
 * line for all that is not met, with its layer and remedy; the caller frees it with free().
 */
int rdmacaps_check(const struct rdmacaps_snapshot *snapshot, const char *device, unsigned int port,
		   const char *requirement, unsigned int flags, char **report);

/*
 * Open devices: rdma-core's three capability queries, filling its structs by its rules
 */

/* A NULL `name` opens the first device. The caller closes `*device`. */
int rdmacaps_open(struct rdmacaps *handle, const char *name, struct rdmacaps_device **device);

void rdmacaps_close(struct rdmacaps_device *device);

/*
 * ibv_query_device_ex(). Zeroes `attr_size` bytes, then fills each member that both `attr_size`
 * and the kernel's reply reach the end of. As there, what cannot be asked stays 0; a snapshot
 * tells that apart from "not supported".
 */
int rdmacaps_query_device_ex(struct rdmacaps_device *device, struct ibv_device_attr_ex *attr,
			     size_t attr_size);

/*
 * mlx5dv_query_device(). comp_mask goes in as what is wanted and comes out as what was filled; a
 * part that ends past `attr_size` is not filled. Unlike libmlx5 on Linux 5.7 and later, this
 * reports max_dynamic_bfregs: the limit for an old-style context. hca_core_clock stays mapped
 * until the device is closed. -EOPNOTSUPP for a device that is not mlx5.
 */
int rdmacaps_mlx5dv_query_device(struct rdmacaps_device *device, struct mlx5dv_context *attr,
				 size_t attr_size);

/*
 * mlx5dv_devx_general_cmd(). -EREMOTEIO means that the firmware refused: `out` then starts with
 * its status and syndrome (from Linux 5.18). -EPROTONOSUPPORT means that there is no DEVX.
 */
int rdmacaps_devx_general_cmd(struct rdmacaps_device *device, const void *in, size_t inlen,
			      void *out, size_t outlen);

#ifdef __cplusplus
}
#endif
