/* SPDX-License-Identifier: MIT */
/* Reading hosts into a fleet on all cores: from files, folders and a launcher's labelled output. */
#pragma once

#include "fleet/fleet.h"

enum { INTAKE_MAX_WORKERS = 8, INTAKE_QUEUE = 16 };

/* A file to read, or with no path, text that is read already. All three are the job's own. */
struct job {
	char *label, *path, *text;
	size_t length;
};

struct intake {
	struct fleet *fleet;
	void (*progress)(size_t hosts); /* called on the caller's thread, for each host */

	pthread_mutex_t lock;
	pthread_cond_t changed;
	pthread_t workers[INTAKE_MAX_WORKERS];
	size_t worker_count;
	struct job queue[INTAKE_QUEUE];
	size_t submitted, taken;
	bool closed;
};

/* Set the first two members. intake_stop() waits for all that was given. */
void intake_start(struct intake *intake);
void intake_stop(struct intake *intake);

/* A file, a folder or "-". What is wrong with a host is recorded there, and is no failure. */
int intake_path(struct intake *intake, const char *path, struct error *error);

void intake_submit(struct intake *intake, struct job job);

/* Whether lines start with "host: ", as those of clush, pdsh and srun --label do. */
bool labelled_looks_so(const char *text);

/* Sorts lines by their labels: `length` bytes of `head`, and then all of `fd` unless it is -1. */
int labelled_read(struct intake *intake, const char *head, size_t length, int fd,
		  struct error *error);
