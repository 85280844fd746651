/* SPDX-License-Identifier: MIT */
/* A uverbs request as its handler sees it, whether it came by ioctl or by write. */
#pragma once

#include "device/driver/internal.h"

/* Memory of the program. */
struct buffer {
	void *data;
	size_t length;
	struct ib_uverbs_attr *attr; /* which names it, in an ioctl */
};

struct request {
	struct driver driver;
	struct ib_uverbs_attr *attrs;
	size_t attr_count;
	struct buffer in, out; /* of a write command */
	struct buffer vendor_in, vendor_out;
};

/* Copies what fits and zeroes the rest of the buffer. */
void buffer_fill(struct buffer buffer, const void *data, size_t size);
/* Copies what fits and leaves the rest. */
void buffer_put(struct buffer buffer, const void *data, size_t size);
/* Reads a struct that the caller may know in a shorter or longer form. */
void buffer_take(struct buffer buffer, void *data, size_t size);
bool buffer_is_zero(struct buffer buffer, size_t from);

/* NULL, an empty buffer or 0 when the attribute was not given. */
struct ib_uverbs_attr *request_attr(const struct request *request, uint16_t id);
struct buffer request_in(const struct request *request, uint16_t id);
struct buffer request_out(const struct request *request, uint16_t id);
uint64_t request_number(const struct request *request, uint16_t id);

/* Sets `*fd` to a new descriptor for events. None is raised yet, so it never becomes readable. */
int request_event_file(int *fd);

enum attr_kind { ATTR_END, ATTR_IN, ATTR_OUT, ATTR_OBJECT };

struct attr_rule {
	uint16_t id;
	enum attr_kind kind;
	uint16_t min_length, max_length;
	bool required;
};

#define RULE_IN(id, min, max, required)         \
	{                                       \
		id, ATTR_IN, min, max, required \
	}
#define RULE_OUT(id, min, max, required)         \
	{                                        \
		id, ATTR_OUT, min, max, required \
	}
#define RULE_CONST(id) RULE_IN(id, 8, 8, true)
#define RULE_FLAGS(id, required) RULE_IN(id, 4, 8, required)
#define RULE_OBJECT(id)                     \
	{                                   \
		id, ATTR_OBJECT, 0, 0, true \
	}
#define RULE_VENDOR                                        \
	RULE_IN(UVERBS_ATTR_UHW_IN, 0, UINT16_MAX, false), \
		RULE_OUT(UVERBS_ATTR_UHW_OUT, 0, UINT16_MAX, false)

enum { METHOD_MAX_RULES = 10 };

struct ioctl_method {
	uint16_t object, id;
	int (*run)(struct request *request);
	enum kernel_feature since;
	bool makes_context; /* all others need one */
	struct attr_rule rules[METHOD_MAX_RULES];
};

struct write_command {
	uint32_t id;
	int (*run)(struct request *request);
	/* The kernel's structs, which a vendor's part follows. */
	uint16_t in_size, out_size;
	bool makes_context;
};

/* Each table ends with a NULL `run`. */
extern const struct ioctl_method context_methods[], query_methods[], uar_methods[], devx_methods[],
	memory_methods[];
extern const struct write_command context_commands[], query_commands[], memory_commands[];

/* Finds the command, checks the lengths and runs it. */
int request_run_command(struct request *request, uint32_t id);

/* Locks the fabric, and runs `run` for the open file `fd`. */
int request_serve(const struct fabric *fabric, struct fabric_device *device, int fd,
		  int (*run)(struct request *request, const void *data), const void *data);

/* Gives an old-style context its static UARs and its allowance of dynamic ones. */
int uars_make_pool(const struct driver *driver, const struct mlx5_ib_alloc_ucontext_req_v2 *wanted);
