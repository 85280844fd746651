/* SPDX-License-Identifier: MIT */
/* The structs behind the public header's opaque types. */
#pragma once

#include "snapshot/snapshot.h"

#pragma GCC visibility push(default)
#include <rdmacaps/rdmacaps.h>
#pragma GCC visibility pop

struct rdmacaps {
	struct error error;
};

struct rdmacaps_snapshot {
	struct rdmacaps *handle;
	struct snapshot *inner;
};
