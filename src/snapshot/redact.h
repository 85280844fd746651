/* SPDX-License-Identifier: MIT */
/* Making a snapshot fit for a public report. */
#pragma once

#include "snapshot/snapshot.h"

/*
 * Takes out host names, GUIDs, MACs and addresses. A GID gets a stand-in of its kind, so that the
 * choice of a GID index can still be followed.
 */
void snapshot_redact(struct snapshot *snapshot);
