/* SPDX-License-Identifier: MIT */
/* Expanding host ranges such as gpu[001-128],login1. */
#pragma once

#include "util/arena.h"
#include "util/error.h"

enum { HOSTS_MAX = 1000000 };

struct host_list {
	const char **names;
	size_t count;
};

int hosts_expand(struct arena *arena, const char *ranges, struct host_list *list,
		 struct error *error);
