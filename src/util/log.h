/* SPDX-License-Identifier: MIT */
/* The software device's messages on standard error. */
#pragma once

#include "util/macros.h"

/* A request that the model does not cover. Always shown, once for each distinct message. */
void log_unmodelled(const char *format, ...) PRINTF(1);

/* Whether RDMACAPS_LOG, a list with commas, names this topic. */
bool log_wants(const char *topic);

void log_line(const char *format, ...) PRINTF(1);
