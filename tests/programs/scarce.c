/* SPDX-License-Identifier: MIT */
/*
 * To be preloaded: the allocation that SCARCE counts to fails, and with SCARCE_STAYS all behind
 * it. With SCARCE=0, none does, and their number is printed at the end.
 */
#include <errno.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

#pragma GCC visibility push(default)

void *__libc_malloc(size_t size);
void *__libc_calloc(size_t count, size_t size);
void *__libc_realloc(void *old, size_t size);

static _Atomic unsigned long made;

static bool fails(void)
{
	unsigned long first = strtoul(getenv("SCARCE") ?: "0", NULL, 10), number = ++made;

	if (!first || number < first || (number > first && !getenv("SCARCE_STAYS")))
		return false;
	errno = ENOMEM;
	return true;
}

void *malloc(size_t size)
{
	return fails() ? NULL : __libc_malloc(size);
}

void *calloc(size_t nmemb, size_t size)
{
	return fails() ? NULL : __libc_calloc(nmemb, size);
}

void *realloc(void *ptr, size_t size)
{
	return fails() ? NULL : __libc_realloc(ptr, size);
}

__attribute__((destructor)) static void tell(void)
{
	if (!strtoul(getenv("SCARCE") ?: "1", NULL, 10))
		fprintf(stderr, "allocations: %lu\n", made);
}
