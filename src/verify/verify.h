/* SPDX-License-Identifier: MIT */
/* Trying a port's capabilities for real, in loopback, through the installed libibverbs. */
#pragma once

#include "snapshot/snapshot.h"

enum verdict { VERDICT_WORKS, VERDICT_FAILS, VERDICT_NOT_ADVERTISED, VERDICT_NOT_TRIED };

struct finding_of_trial {
	const char *name;
	enum verdict verdict;
	char detail[256];
};

enum { TRIAL_COUNT = 11, TRIAL_SECONDS = 5 };

/* Each trial runs in a process of its own, which bounds its time and frees all that it made. */
void verify_port(struct place place, struct finding_of_trial findings[TRIAL_COUNT]);
