/* SPDX-License-Identifier: MIT */
/*
 * The device's node: a sparse file with a page at each offset that mmap accepts, so that it can be
 * mapped even by a program whose mmap we do not see.
 */
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <time.h>
#include <unistd.h>

#include "device/driver/request.h"

bool driver_has_clock_info(const struct driver *driver)
{
	return HAS(driver, CLOCK_INFO) && CAP(driver, general_device_frequency_khz);
}

static unsigned int log2_of(uint64_t number)
{
	return 63 - (unsigned int)__builtin_clzll(number);
}

/* How to turn the card's cycles into nanoseconds, and how long that holds. */
static struct mlx5_ib_clock_info clock_info(const struct driver *driver)
{
	enum { NS_PER_MS = 1000000, NS_PER_TICK = 4000000, TICKS_PER_SECOND = 250, OLD_SHIFT = 23 };
	uint64_t khz = CAP(driver, general_device_frequency_khz), cycles;
	struct mlx5_ib_clock_info info = { .mask = BIT(41) - 1, .shift = OLD_SHIFT };
	struct timespec now;

	if (HAS(driver, CLOCK_SHIFT))
		info.shift = MIN(log2_of(khz) + 16, log2_of(UINT32_MAX / NS_PER_MS * khz));
	info.mult = (uint32_t)((((uint64_t)NS_PER_MS << info.shift) + khz / 2) / khz);
	cycles = MIN(INT64_MAX / MAX(info.mult, 1), info.mask / 3);
	info.overflow_period = (cycles * info.mult >> info.shift) / NS_PER_TICK ?: TICKS_PER_SECOND;
	clock_gettime(CLOCK_REALTIME, &now);
	info.nsec = (uint64_t)now.tv_sec * 1000 * NS_PER_MS + (uint64_t)now.tv_nsec;
	return info;
}

int driver_make_node(const struct driver *driver, struct error *error)
{
	/* The index of a dynamic page has its high byte above the command. */
	const off_t pages = (off_t)CONTEXT_DYNAMIC_PAGES << MLX5_MMAP_COMMAND_SHIFT;
	struct fabric_path path =
		fabric_node_path(driver->firmware.fabric, driver->firmware.device->index);
	int fd = open(path.text, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600), code = 0;
	struct mlx5_ib_clock_info info = { 0 };
	struct stat status;

	if (driver_has_clock_info(driver))
		info = clock_info(driver);
	if (fd < 0 || ftruncate(fd, pages * getpagesize()) || fstat(fd, &status) ||
	    pwrite(fd, &info, sizeof(info),
		   (off_t)mlx5_mmap_page(MLX5_IB_MMAP_CLOCK_INFO) * getpagesize()) < 0) {
		code = fail_errno(error, "cannot make %s", path.text);
	} else {
		driver->state->node_device = status.st_dev;
		driver->state->node_inode = status.st_ino;
	}
	if (fd >= 0)
		close(fd);
	return code;
}

struct fabric_device *driver_find_node(const struct fabric *fabric, uint64_t file_device,
				       uint64_t inode)
{
	for (uint32_t i = 0; i < fabric->shared->device_count; i++) {
		struct fabric_device *device = &fabric->shared->devices[i];

		if (device->driver.node_inode == inode && device->driver.node_device == file_device)
			return device;
	}
	return NULL;
}

dev_t driver_node_number(const struct fabric_device *device)
{
	/* Linux has 32 fixed numbers for uverbs, and takes a free major for the rest. */
	enum { MAJOR = 231, FIRST_MINOR = 192, FIXED = 32, FURTHER_MAJOR = 511 };

	return device->index < FIXED ? makedev(MAJOR, FIRST_MINOR + device->index) :
				       makedev(FURTHER_MAJOR, device->index - FIXED);
}

/* Mapping a dynamic page is what allocates it. */
static int map_dynamic(const struct driver *driver, uint64_t index)
{
	struct user_context *context = driver->context;
	int uar;

	if (index >= context->dynamic_pages || context->uars[context->static_pages + index])
		return -EINVAL;
	uar = driver_create(driver, OP_ALLOC_UAR);
	if (uar > 0)
		context->uars[context->static_pages + index] = (uint16_t)uar;
	return MIN(uar, 0);
}

static int serve_mmap(struct request *request, const void *data)
{
	const struct driver *driver = &request->driver;
	const struct mapping *mapping = data;
	uint64_t page = (uint64_t)mapping->offset / (uint64_t)getpagesize();
	uint64_t index = page & 0xff, command = page >> MLX5_MMAP_COMMAND_SHIFT & 0xff;

	if (!driver->context->created || howmany(mapping->length, (size_t)getpagesize()) != 1)
		return -EINVAL;
	if ((command == MLX5_IB_MMAP_WC_PAGE || command == MLX5_IB_MMAP_ALLOC_WC) &&
	    !driver->state->write_combining)
		return -EPERM;
	if (!(mapping->flags & MAP_SHARED))
		return -EINVAL;
	switch (command) {
	case MLX5_IB_MMAP_REGULAR_PAGE:
	case MLX5_IB_MMAP_WC_PAGE:
	case MLX5_IB_MMAP_NC_PAGE:
		return index < driver->context->static_pages ? 0 : -EINVAL;
	case MLX5_IB_MMAP_ALLOC_WC:
		return map_dynamic(driver, index | page >> 16 << 8);
	case MLX5_IB_MMAP_CORE_CLOCK:
		return mapping->protection & PROT_WRITE ? -EPERM : 0;
	case MLX5_IB_MMAP_CLOCK_INFO:
		if (mapping->protection & (PROT_WRITE | PROT_EXEC))
			return -EPERM;
		return driver_has_clock_info(driver) && index == MLX5_IB_CLOCK_INFO_V1 ?
			       0 :
			       -EOPNOTSUPP;
	default:
		return driver_owns(driver, OBJECT_UAR,
				   page - mlx5_mmap_page(MLX5_MMAP_FIRST_OBJECT)) ?
			       0 :
			       -EINVAL;
	}
}

int driver_mmap(const struct fabric *fabric, struct fabric_device *device, int fd,
		const struct mapping *mapping)
{
	return request_serve(fabric, device, fd, serve_mmap, mapping);
}
