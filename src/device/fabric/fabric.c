/* SPDX-License-Identifier: MIT */
/* The fabric's paths, its clock, and space in its file. */
#include "device/fabric/fabric.h"

#include <stdarg.h>
#include <stdio.h>
#include <sys/mman.h>
#include <time.h>

#include "abi/uverbs.h"
#include "util/pages.h"

static struct fabric_path path_in(const char *folder, const char *format, va_list arguments)
{
	struct fabric_path path;
	size_t length = (size_t)(stpcpy(path.text, folder) - path.text);

	vsnprintf(path.text + length, sizeof(path.text) - length, format, arguments);
	return path;
}

struct fabric_path fabric_path(const struct fabric *fabric, const char *format, ...)
{
	struct fabric_path path;
	va_list arguments;

	va_start(arguments, format);
	path = path_in(fabric->folder, format, arguments);
	va_end(arguments);
	return path;
}

struct fabric_path fabric_device_path(const struct fabric *fabric, uint32_t slot,
				      const char *format, ...)
{
	const struct fabric_segment *shared = fabric->shared;
	struct fabric_path path;
	va_list arguments;

	va_start(arguments, format);
	path = path_in(shared->hosts[shared->devices[slot].host].folder, format, arguments);
	va_end(arguments);
	return path;
}

struct fabric_path fabric_node_path(const struct fabric *fabric, uint32_t slot)
{
	return fabric_device_path(fabric, slot, DEVICE_NODES "/uverbs%u",
				  fabric->shared->devices[slot].index);
}

bool fabric_reserve(const void *start, size_t length)
{
	return pages_fault_in((uintptr_t)start, length, true);
}

uint64_t fabric_now(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (uint64_t)now.tv_sec * NS_PER_SECOND + (uint64_t)now.tv_nsec;
}
