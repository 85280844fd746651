/* SPDX-License-Identifier: MIT */
/* Reading the text of `ibv_devinfo` and `ibstat` as people paste it. */
#pragma once

#include "snapshot/snapshot.h"

/* This changes `text`. -ENOMSG means that it holds nothing of either tool. */
int snapshot_from_paste(char *text, struct snapshot **snapshot, struct error *error);

/* Whether unfiltered output stops before the end of its last device. */
bool paste_is_cut_short(const struct snapshot *snapshot);
