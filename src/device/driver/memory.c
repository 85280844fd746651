/* SPDX-License-Identifier: MIT */
/* Protection domains, and as much of dma-buf registration as programs use to detect it. */
#include <fcntl.h>

#include "device/driver/request.h"
#include "util/log.h"

/* A protection domain's handle is its number in the firmware. */
static int alloc_pd(struct request *request)
{
	int number = driver_create(&request->driver, OP_ALLOC_PD);
	uint32_t handle = (uint32_t)number;

	if (number < 0)
		return number;
	buffer_fill(request->out, &handle, sizeof(handle));
	buffer_put(request->vendor_out, &handle, sizeof(handle));
	return 0;
}

static int dealloc_pd_command(struct request *request)
{
	struct ib_uverbs_dealloc_pd wanted;

	buffer_take(request->in, &wanted, sizeof(wanted));
	return driver_destroy(&request->driver, OP_DEALLOC_PD, wanted.pd_handle) ? -ENOENT : 0;
}

static int reg_dmabuf(struct request *request)
{
	const struct driver *driver = &request->driver;

	if (!driver_owns(driver, OBJECT_PD,
			 request_number(request, UVERBS_ATTR_REG_DMABUF_MR_PD_HANDLE)))
		return -ENOENT;
	if (!driver->spec->driver.odp)
		return -EOPNOTSUPP;
	if (CAP(driver, general_umr_modify_entity_size_disabled))
		return -EINVAL;
	if (fcntl((int)request_number(request, UVERBS_ATTR_REG_DMABUF_MR_FD), F_GETFD) < 0)
		return -EBADF;
	log_unmodelled("registering a dma-buf");
	return -EOPNOTSUPP;
}

const struct ioctl_method memory_methods[] = {
	{ UVERBS_OBJECT_MR,
	  UVERBS_METHOD_REG_DMABUF_MR,
	  reg_dmabuf,
	  KERNEL_DMABUF,
	  false,
	  { RULE_OBJECT(UVERBS_ATTR_REG_DMABUF_MR_HANDLE),
	    RULE_OBJECT(UVERBS_ATTR_REG_DMABUF_MR_PD_HANDLE),
	    RULE_CONST(UVERBS_ATTR_REG_DMABUF_MR_OFFSET),
	    RULE_CONST(UVERBS_ATTR_REG_DMABUF_MR_LENGTH),
	    RULE_CONST(UVERBS_ATTR_REG_DMABUF_MR_IOVA),
	    RULE_IN(UVERBS_ATTR_REG_DMABUF_MR_FD, 4, 4, true),
	    RULE_FLAGS(UVERBS_ATTR_REG_DMABUF_MR_ACCESS_FLAGS, false),
	    RULE_OUT(UVERBS_ATTR_REG_DMABUF_MR_RESP_LKEY, 4, 4, true),
	    RULE_OUT(UVERBS_ATTR_REG_DMABUF_MR_RESP_RKEY, 4, 4, true) } },
	{ 0 },
};

const struct write_command memory_commands[] = {
	{ IB_USER_VERBS_CMD_ALLOC_PD, alloc_pd, sizeof(struct ib_uverbs_alloc_pd),
	  sizeof(struct ib_uverbs_alloc_pd_resp), false },
	{ IB_USER_VERBS_CMD_DEALLOC_PD, dealloc_pd_command, sizeof(struct ib_uverbs_dealloc_pd), 0,
	  false },
	{ 0 },
};
