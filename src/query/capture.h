/* SPDX-License-Identifier: MIT */
/* Taking a snapshot of this machine. */
#pragma once

#include "snapshot/snapshot.h"

struct capture_options {
	const char *device; /* only this one, and the others stay unopened */
	bool first_only;
	bool probe; /* also ask the installed rdma-core, and run the trials */
};

/* A host without devices is no failure, but a named device that is not there is -ENODEV. */
int capture_snapshot(const struct capture_options *options, struct snapshot **snapshot,
		     struct error *error);
