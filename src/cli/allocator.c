/* SPDX-License-Identifier: MIT */
/*
 * In the command, running out of memory ends the process at once, with a message.
 *
 * Left to themselves, json-c drops members from a document, and glibc's fts_open() crashes. The
 * library cannot do this to its host, and checks instead.
 */
#include <dlfcn.h>
#include <stdlib.h>

#include "cli/cli.h"

/* The allocator proper, which may be a preloaded one. */
#define NEXT(name)                                      \
	({                                              \
		static void *_Atomic next;              \
                                                        \
		if (!next)                              \
			next = dlsym(RTLD_NEXT, #name); \
		(typeof(&(name)))next;                  \
	})

static void *checked(void *memory, bool wanted)
{
	if (!memory && wanted)
		exit_out_of_memory();
	return memory;
}

__attribute__((visibility("default"))) void *malloc(size_t size)
{
	return checked(NEXT(malloc)(size), size);
}

__attribute__((visibility("default"))) void *calloc(size_t nmemb, size_t size)
{
	return checked(NEXT(calloc)(nmemb, size), nmemb && size);
}

__attribute__((visibility("default"))) void *realloc(void *ptr, size_t size)
{
	return checked(NEXT(realloc)(ptr, size), size);
}
