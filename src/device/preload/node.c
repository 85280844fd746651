/* SPDX-License-Identifier: MIT */
/* Calls on a descriptor of a device's node go to the driver model. */
#include <stdarg.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "abi/uverbs.h"
#include "device/preload/preload.h"

/* Asks the kernel what the descriptor really is, and leaves the mark right. */
static struct fabric_device *identify(int fd)
{
	struct fabric_device *device = NULL;
	struct stat status;

	if (!syscall(SYS_fstat, fd, &status) && S_ISREG(status.st_mode))
		device = preload_node(status.st_dev, status.st_ino);
	preload_mark(fd, device ? MARK_NODE : MARK_NONE);
	return device;
}

static struct fabric_device *marked_node(int fd)
{
	return preload_marked(fd, MARK_NODE) ? identify(fd) : NULL;
}

int preload_opened(int fd)
{
	struct fabric_device *device = fd >= 0 ? identify(fd) : NULL;
	int code = device ? driver_open(preload_fabric(), device, fd) : 0;

	if (!code)
		return fd;
	close(fd);
	return preload_result(code);
}

/* The mark is not needed here, so a descriptor that came by dup, exec or a socket gets it now. */
HOOK(int, ioctl, int fd, unsigned long request, ...)
{
	struct fabric_device *device = (unsigned int)request == RDMA_VERBS_IOCTL ? identify(fd) :
										   NULL;
	va_list arguments;
	void *argument;

	va_start(arguments, request);
	argument = va_arg(arguments, void *);
	va_end(arguments);
	if (device)
		return preload_result(driver_ioctl(preload_fabric(), device, fd, argument));
	return NEXT(ioctl)(fd, request, argument);
}

HOOK(ssize_t, write, int fd, const void *buffer, size_t length)
{
	struct fabric_device *device = marked_node(fd);

	if (device)
		return preload_result(driver_write(preload_fabric(), device, fd, buffer, length)) ?:
			       (ssize_t)length;
	return preload_netlink_send(fd, buffer, length) ? (ssize_t)length :
							  NEXT(write)(fd, buffer, length);
}

HOOK(void *, mmap, void *address, size_t length, int protection, int flags, int fd, off_t offset)
{
	struct fabric_device *device = flags & MAP_ANONYMOUS ? NULL : marked_node(fd);

	if (device &&
	    preload_result(driver_mmap(preload_fabric(), device, fd,
				       &(struct mapping){ length, protection, flags, offset })))
		return MAP_FAILED;
	/* An allocator can get here while it starts, when dlsym() would call back into it. */
	if (!next_mmap)
		return u64_to_pointer((uint64_t)syscall(SYS_mmap, address, length, protection,
							flags, fd, offset));
	return NEXT(mmap)(address, length, protection, flags, fd, offset);
}

EXPORT typeof(hook_mmap) hook_mmap64 __asm__("mmap64") __attribute__((alias("mmap")));

/* write() is looked up ahead too, since signal handlers call it. */
__attribute__((constructor)) static void look_up_early(void)
{
	NEXT(mmap);
	NEXT(write);
}
