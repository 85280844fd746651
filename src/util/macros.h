/* SPDX-License-Identifier: MIT */
/* Small macros that every part uses. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/param.h> /* MIN, MAX, roundup */

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))
#define BIT(n) (1ULL << (n))
#define FLAG_IF(condition, flag) ((condition) ? (flag) : 0)
#define sizeof_member(type, member) sizeof(((type *)0)->member)
#define offsetofend(type, member) (offsetof(type, member) + sizeof_member(type, member))

#define PRINTF(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))
#define EXPORT __attribute__((visibility("default")))

/* The kernel ABI carries pointers in 64-bit integers. */
static inline void *u64_to_pointer(uint64_t address)
{
	return (void *)(uintptr_t)address; /* NOLINT(performance-no-int-to-ptr) */
}
