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
static typeof(malloc) *next_malloc;
static typeof(calloc) *next_calloc;
static typeof(realloc) *next_realloc;

/* All at once and at the start: dlerror() allocates, and a dlsym() within it would free its text.
 */
__attribute__((constructor)) static void look_up(void)
{
	if (next_realloc)
		return;
	next_malloc = (typeof(malloc) *)dlsym(RTLD_NEXT, "malloc");
	next_calloc = (typeof(calloc) *)dlsym(RTLD_NEXT, "calloc");
	next_realloc = (typeof(realloc) *)dlsym(RTLD_NEXT, "realloc");
}

/* Libraries' constructors run before ours. */
#define NEXT(name) (look_up(), next_##name)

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
