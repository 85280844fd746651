/* SPDX-License-Identifier: MIT */
/* Reading a snapshot from a file, in whichever form it holds one. */
#pragma once

#include "snapshot/snapshot.h"

/* From decoded text, which this may change. -ENOMSG means that it is in none of the forms. */
int snapshot_parse(char *text, struct snapshot **snapshot, struct error *error);

/* "-" is standard input. Messages name the file. */
int snapshot_load(const char *path, struct snapshot **snapshot, struct error *error);
