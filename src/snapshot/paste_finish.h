/* SPDX-License-Identifier: MIT */
/* What follows from a pasted device as a whole. */
#pragma once

#include "snapshot/snapshot.h"

/* Drops the values that contradict others, and adds those that the others imply. */
void paste_finish_device(struct device *device);
