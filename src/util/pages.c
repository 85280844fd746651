/* SPDX-License-Identifier: MIT */
/* System calls on pages. */
#include "util/pages.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

/* From Linux 5.14. */
enum { POPULATE_READ = 22, POPULATE_WRITE = 23 };

uint64_t pages_start(uint64_t address)
{
	return address & -(uint64_t)getpagesize();
}

uint64_t pages_length(uint64_t address, uint64_t length)
{
	return pages_start(address + length + (uint64_t)getpagesize() - 1) - pages_start(address);
}

bool pages_fault_in(uint64_t address, uint64_t length, bool writable)
{
	int advice = writable ? POPULATE_WRITE : POPULATE_READ;
	uint64_t start = pages_start(address), whole = pages_length(address, length);

	if (!length)
		return true;
	if (whole < length || address + length < address)
		return false;
	if (!syscall(SYS_madvise, start, whole, advice))
		return true;
	/* An older kernel refuses even no pages. It can only tell whether they are mapped. */
	return errno == EINVAL && syscall(SYS_madvise, start, 0, advice) &&
	       !syscall(SYS_msync, start, whole, MS_ASYNC);
}

void *pages_map(size_t length, int protection, int flags, int fd, uint64_t offset)
{
	long address = syscall(SYS_mmap, NULL, length, protection, flags, fd, offset);

	return address == -1 ? NULL : u64_to_pointer((uint64_t)address);
}

void pages_unmap(void *start, size_t length)
{
	syscall(SYS_munmap, start, length);
}
