/* SPDX-License-Identifier: MIT */
/* The software device's messages on standard error. */
#pragma once

#include "util/macros.h"

/* Always shown, but once for each distinct message. */
void log_once(const char *format, ...) PRINTF(1);

/* A request that the model does not cover. */
#define log_unmodelled(...) log_once("not modelled: " __VA_ARGS__)

/* Whether RDMACAPS_LOG, a list with commas, names this topic. */
bool log_wants(const char *topic);

void log_line(const char *format, ...) PRINTF(1);
