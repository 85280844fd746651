/* SPDX-License-Identifier: MIT */
/* Why RDMA does not work on this machine. */
#pragma once

#include "analysis/explain.h"

enum severity { SEVERITY_OK, SEVERITY_NOTE, SEVERITY_PROBLEM };

struct finding {
	const char *id; /* stable, for scripts */
	enum severity severity;
	enum culprit layer; /* of a problem */
	const char *subject; /* a device, a port or a PCI function; NULL for the host */
	const char *message;
	const char *remedy; /* or NULL */
	struct value gid_index; /* of the finding that names the GID to use */
};

struct findings {
	struct finding *of;
	size_t count;
};

/* `snapshot` is this machine's, with probes. */
int doctor_examine(struct arena *arena, const struct snapshot *snapshot, struct findings *findings,
		   struct error *error);

/* For a machine that shows no device: the cause, in one line. */
const char *doctor_why_no_device(struct arena *arena);
