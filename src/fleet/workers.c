/* SPDX-License-Identifier: MIT */
/* The threads that parse hosts. */
#include <sched.h>
#include <stdlib.h>

#include "fleet/intake.h"
#include "snapshot/load.h"
#include "snapshot/paste.h"
#include "util/input.h"

static int parse(struct job *job, struct snapshot **snapshot, struct error *error)
{
	int code = job->path ? input_read_file(job->path, &job->text, error) :
			       input_decode(&job->text, job->length, error);
	char first[128];
	const char *start;

	if (code)
		return code;
	start = job->text + strspn(job->text, " \t\n");
	if (!*start)
		return fail(error, -ENODATA, "it is empty");
	text_copy(first, MIN(sizeof(first), strcspn(start, "\n") + 1), start);
	code = snapshot_parse(job->text, snapshot, error);
	/* Mostly the shell's "command not found", which says more than we could. */
	if (code == -ENOMSG)
		return fail(error, code, "no snapshot, but: %s", first);
	if (!code && paste_is_cut_short(*snapshot))
		return fail(error, -EINVAL, "the text is cut short");
	return code;
}

static void do_job(struct fleet *fleet, struct job job)
{
	struct snapshot *snapshot = NULL;
	struct error error;

	if (!job.label || !(job.path || job.text))
		fleet_add_fault(fleet, job.label ?: "?", "out of memory");
	else if (parse(&job, &snapshot, &error))
		fleet_add_fault(fleet, job.label, error.text);
	else
		fleet_add(fleet, job.label, snapshot);
	snapshot_free(snapshot);
	free(job.label);
	free(job.path);
	free(job.text);
}

static void *work(void *data)
{
	struct intake *intake = data;

	for (;;) {
		struct job job;

		pthread_mutex_lock(&intake->lock);
		while (intake->taken == intake->submitted && !intake->closed)
			pthread_cond_wait(&intake->changed, &intake->lock);
		if (intake->taken == intake->submitted)
			break;
		job = intake->queue[intake->taken++ % INTAKE_QUEUE];
		pthread_cond_broadcast(&intake->changed);
		pthread_mutex_unlock(&intake->lock);
		do_job(intake->fleet, job);
	}
	pthread_mutex_unlock(&intake->lock);
	return NULL;
}

void intake_start(struct intake *intake)
{
	cpu_set_t cpus;
	size_t wanted = sched_getaffinity(0, sizeof(cpus), &cpus) ? INTAKE_MAX_WORKERS :
								    (size_t)CPU_COUNT(&cpus);

	pthread_mutex_init(&intake->lock, NULL);
	pthread_cond_init(&intake->changed, NULL);
	while (intake->worker_count < MIN(wanted, INTAKE_MAX_WORKERS) &&
	       !pthread_create(&intake->workers[intake->worker_count], NULL, work, intake))
		intake->worker_count++;
}

void intake_submit(struct intake *intake, struct job job)
{
	pthread_mutex_lock(&intake->lock);
	while (intake->worker_count && intake->submitted - intake->taken == INTAKE_QUEUE)
		pthread_cond_wait(&intake->changed, &intake->lock);
	intake->queue[intake->submitted++ % INTAKE_QUEUE] = job;
	pthread_cond_broadcast(&intake->changed);
	pthread_mutex_unlock(&intake->lock);
	if (!intake->worker_count)
		do_job(intake->fleet, job);
	intake->progress(intake->submitted);
}

void intake_stop(struct intake *intake)
{
	pthread_mutex_lock(&intake->lock);
	intake->closed = true;
	pthread_cond_broadcast(&intake->changed);
	pthread_mutex_unlock(&intake->lock);
	while (intake->worker_count)
		pthread_join(intake->workers[--intake->worker_count], NULL);
}
