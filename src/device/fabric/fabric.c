/* SPDX-License-Identifier: MIT */
/* The fabric's lock, its clock and its paths. */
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

static void relax(void)
{
#ifdef __x86_64__
	__builtin_ia32_pause();
#endif
}

void fabric_lock(const struct fabric *fabric)
{
	/* A peer sees its message just before the sender lets go, and sleeping would cost more. */
	enum { SPINS = 1000 };
	struct fabric_segment *shared = fabric->shared;
	int code = EBUSY, cancel_state;

	/* The holder makes system calls that are cancellation points. */
	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
	for (int spin = 0; spin < SPINS && code == EBUSY; spin++) {
		if (__atomic_load_n(&shared->depth, __ATOMIC_RELAXED))
			relax();
		else
			code = pthread_mutex_trylock(&shared->lock);
	}
	if (code == EBUSY)
		code = pthread_mutex_lock(&shared->lock);
	if (code == EOWNERDEAD) {
		shared->abandoned = true;
		__atomic_store_n(&shared->depth, 0, __ATOMIC_RELAXED);
		pthread_mutex_consistent(&shared->lock);
	}
	/* It nests where a signal handler calls exit(), and that runs the program's clean-up. */
	if (!shared->depth)
		shared->cancel_state = cancel_state;
	__atomic_store_n(&shared->depth, shared->depth + 1, __ATOMIC_RELAXED);
}

void fabric_unlock(const struct fabric *fabric)
{
	struct fabric_segment *shared = fabric->shared;
	uint32_t depth = shared->depth - 1;
	int cancel_state = shared->cancel_state;

	__atomic_store_n(&shared->depth, depth, __ATOMIC_RELAXED);
	pthread_mutex_unlock(&shared->lock);
	if (!depth)
		pthread_setcancelstate(cancel_state, NULL);
}
