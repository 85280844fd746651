/* SPDX-License-Identifier: MIT */
/* Linux versions, and what each of them has. */
#pragma once

#include "util/error.h"

enum kernel_feature {
#define SINCE(name, major, minor, description) KERNEL_##name,
#include "abi/kernel.def"
#undef SINCE
	KERNEL_FEATURE_COUNT
};

/* The patch level of a bare X.Y: its newest stable release. */
#define KERNEL_NEWEST UINT32_MAX

struct kernel_version {
	uint32_t major, minor, patch;
};

struct kernel_change {
	struct kernel_version since;
	const char *description;
};

extern const struct kernel_change kernel_changes[KERNEL_FEATURE_COUNT];

bool kernel_has(struct kernel_version version, enum kernel_feature feature);

/* X.Y or X.Y.Z, and whatever uname -r may add behind a '-' or '+'. */
int kernel_version_parse(const char *text, struct kernel_version *version, struct error *error);

struct kernel_version_text {
	char text[36];
};

struct kernel_version_text kernel_version_format(struct kernel_version version);
