/* SPDX-License-Identifier: MIT */
/* Making, mapping and locking the shared segment. */
#include "device/fabric/fabric.h"

#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "abi/uverbs.h"

static const char magic[8] = { 'r', 'd', 'm', 'a', 'c', 'a', 'p', 's' };

struct fabric_path fabric_path(const struct fabric *fabric, const char *format, ...)
{
	struct fabric_path path;
	size_t length = (size_t)(stpcpy(path.text, fabric->folder) - path.text);
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(path.text + length, sizeof(path.text) - length, format, arguments);
	va_end(arguments);
	return path;
}

struct fabric_path fabric_node_path(const struct fabric *fabric, uint32_t device)
{
	return fabric_path(fabric, DEVICE_NODES "/uverbs%u", device);
}

/* With a size, this makes the file. */
static int map_segment(const char *folder, size_t size, struct fabric *fabric, struct error *error)
{
	struct stat status;
	long address = -1;
	int fd, code = 0;

	*fabric = (struct fabric){ 0 };
	if (!text_copy(fabric->folder, sizeof(fabric->folder), folder))
		return fail(error, -ENAMETOOLONG, "the fabric's path is too long: %s", folder);
	fd = open(fabric_path(fabric, "/segment").text,
		  O_RDWR | O_CLOEXEC | (size ? O_CREAT | O_EXCL : 0), 0600);
	/* The raw system call keeps the mapping out of sight of UCX's memory hooks. */
	if (fd >= 0 && !(size && ftruncate(fd, (off_t)size)) && !fstat(fd, &status))
		address = syscall(SYS_mmap, NULL, status.st_size, PROT_READ | PROT_WRITE,
				  MAP_SHARED, fd, 0);
	if (address == -1) {
		code = fail_errno(error, "cannot map the fabric in %s", folder);
	} else {
		fabric->shared = u64_to_pointer((uint64_t)address);
		fabric->size = (size_t)status.st_size;
	}
	if (fd >= 0)
		close(fd);
	return code;
}

int fabric_create(const char *folder, uint32_t capacity, struct fabric *fabric, struct error *error)
{
	size_t size = sizeof(struct fabric_segment) + capacity * sizeof(struct fabric_device);
	int code = map_segment(folder, size, fabric, error);
	pthread_mutexattr_t attributes;

	if (!fabric->shared)
		return code;
	pthread_mutexattr_init(&attributes);
	pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
	pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
	pthread_mutex_init(&fabric->shared->lock, &attributes);
	pthread_mutexattr_destroy(&attributes);
	memcpy(fabric->shared->magic, magic, sizeof(magic));
	fabric->shared->layout = FABRIC_LAYOUT;
	return 0;
}

int fabric_attach(const char *folder, struct fabric *fabric, struct error *error)
{
	int code = map_segment(folder, 0, fabric, error);
	const struct fabric_segment *shared = fabric->shared;

	if (!shared)
		return code;
	if (fabric->size >= sizeof(*shared) && !memcmp(shared->magic, magic, sizeof(magic)) &&
	    shared->layout == FABRIC_LAYOUT &&
	    fabric->size >= sizeof(*shared) + shared->device_count * sizeof(shared->devices[0]))
		return 0;
	fabric_detach(fabric);
	return fail(error, -EPROTO, "the fabric in %s is of another version of rdmacaps", folder);
}

void fabric_detach(struct fabric *fabric)
{
	if (fabric->shared)
		syscall(SYS_munmap, fabric->shared, fabric->size);
	fabric->shared = NULL;
}

void fabric_lock(const struct fabric *fabric)
{
	if (pthread_mutex_lock(&fabric->shared->lock) == EOWNERDEAD)
		pthread_mutex_consistent(&fabric->shared->lock);
}

void fabric_unlock(const struct fabric *fabric)
{
	pthread_mutex_unlock(&fabric->shared->lock);
}
