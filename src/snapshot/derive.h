/* SPDX-License-Identifier: MIT */
/* Values that follow from others: whole features, the link's rate, the GID to use. */
#pragma once

#include "snapshot/snapshot.h"

/* Fills in only what is absent, so a value that a file recorded stays as it is. */
void derive_values(struct snapshot *snapshot, struct device *device);
