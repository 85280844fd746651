/* SPDX-License-Identifier: MIT */
/* Sending requests to a uverbs device: ioctl methods, and write commands by either road. */
#pragma once

#include "abi/uverbs.h"
#include "query/discover.h"

struct uverbs {
	int fd;
	uint32_t driver_id;
	bool write_only; /* the kernel has shown that it lacks INVOKE_WRITE */
};

struct span {
	void *data;
	size_t length;
};

#define SPAN(object) ((struct span){ &(object), sizeof(object) })

int uverbs_open(const struct node *node, struct uverbs *uverbs, struct error *error);
void uverbs_close(struct uverbs *uverbs);

enum { METHOD_MAX_ATTRS = 10 };

/* An ioctl in the making. Start with method_new(), add attributes, then call it. */
struct method {
	uint16_t object, id;
	uint16_t count;
	bool too_long;
	struct ib_uverbs_attr attrs[METHOD_MAX_ATTRS];
};

static inline struct method method_new(uint16_t object, uint16_t id)
{
	return (struct method){ .object = object, .id = id };
}

void method_in(struct method *method, uint16_t id, const void *data, size_t length);
void method_out(struct method *method, uint16_t id, void *data, size_t length);
void method_const(struct method *method, uint16_t id, uint64_t value);
/* An object's handle or descriptor. For a new one, the result points to it after the call. */
const __u64 *method_object(struct method *method, uint16_t id, uint64_t handle);

int method_call(const struct uverbs *uverbs, struct method *method);

/* Whether a method's failure means that the kernel does not have it. */
static inline bool method_is_missing(int code)
{
	return code == -ENOTTY || code == -EPROTONOSUPPORT;
}

/* A write command. The request of a plain one starts with 8 bytes for the reply's address. */
struct command {
	uint32_t id; /* with IB_USER_VERBS_CMD_FLAG_EXTENDED where it applies */
	struct span in, out, vendor_in, vendor_out;
};

int uverbs_command(struct uverbs *uverbs, const struct command *command);
