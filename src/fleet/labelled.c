/* SPDX-License-Identifier: MIT */
/*
 * Sorting the interleaved lines of clush, pdsh and srun --label by host.
 *
 * A snapshot goes to the workers at its last line, so only the hosts that are still sending take
 * memory.
 */
#include <search.h>
#include <stdlib.h>
#include <unistd.h>

#include "fleet/intake.h"
#include "util/hosts.h"
#include "util/input.h"

struct sender {
	const char *label;
	char *text;
	size_t length, room;
	bool done; /* what it says after its snapshot is passed over */
};

struct sorter {
	struct intake *intake;
	struct arena arena;
	void *tree;
	struct sender **senders, *last;
	size_t count;
};

/* What follows "label: ", or NULL. srun pads its numbers, and pdsh leaves out an empty line's
 * space. */
static const char *after_label(const char **line, size_t *length)
{
	const char *rest;

	*line += strspn(*line, " ");
	*length = strspn(*line, TEXT_HOST_CHARACTERS);
	rest = *line + *length;
	if (!*length || *length > 255 || *rest != ':' || !strchr(" \r\n", rest[1]))
		return NULL;
	return rest + 1 + (rest[1] == ' ');
}

bool labelled_looks_so(const char *text)
{
	for (const char *line = text; line; line = strchr(line, '\n')) {
		const char *rest;
		size_t length;

		line += *line == '\n';
		rest = after_label(&line, &length);
		if (rest &&
		    (*rest == '{' || text_after(rest, "hca_id:") || text_after(rest, "CA '") ||
		     text_after(rest + strspn(rest, " \t"), "fw_ver:")))
			return true;
	}
	return false;
}

static int compare_senders(const void *a, const void *b)
{
	return strcmp(((const struct sender *)a)->label, ((const struct sender *)b)->label);
}

static struct sender *find_sender(struct sorter *sorter, const char *label)
{
	struct sender **found, *sender;

	if (sorter->last && streq(sorter->last->label, label))
		return sorter->last;
	found = tfind(&(struct sender){ label }, &sorter->tree, compare_senders);
	if (found)
		return sorter->last = *found;
	sender = arena_alloc(&sorter->arena, sizeof(*sender));
	found = sender ? ARENA_APPEND(&sorter->arena, sorter->senders, sorter->count) : NULL;
	if (!found)
		return NULL;
	sender->label = arena_text(&sorter->arena, "%s", label);
	*found = sender;
	return tsearch(sender, &sorter->tree, compare_senders) ? sender : NULL;
}

static void finish(struct sorter *sorter, struct sender *sender, const char *fault)
{
	if (fault) {
		fleet_add_fault(sorter->intake->fleet, sender->label, fault);
		free(sender->text);
	} else {
		intake_submit(sorter->intake, (struct job){ strdup(sender->label), NULL,
							    sender->text, sender->length });
	}
	sender->text = NULL;
	sender->done = true;
}

static int take_line(struct sorter *sorter, const char *line, const char *end, struct error *error)
{
	size_t length;
	const char *rest = after_label(&line, &length);
	struct sender *sender;
	char label[256];

	if (!rest)
		return 0;
	*(char *)mempcpy(label, line, length) = '\0';
	/* The launchers' own messages, where stderr is joined to the output. */
	if (streq(label, "clush") || streq(label, "srun") || streq(label, "slurmstepd"))
		return 0;
	sender = find_sender(sorter, label);
	if (!sender)
		return fail_memory(error);
	if (sorter->count > HOSTS_MAX)
		return fail(error, -E2BIG, "more than the limit of %d hosts", HOSTS_MAX);
	length = (size_t)(end - rest);
	if (!sender->done && sender->length + length > INPUT_LIMIT)
		finish(sorter, sender, "it sent more than the limit of 16 MiB");
	if (sender->done)
		return 0;
	if (sender->length + length >= sender->room) {
		char *larger = realloc(sender->text, (sender->length + length) * 3 / 2 + 256);

		if (!larger)
			return fail_memory(error);
		sender->text = larger;
		sender->room = (sender->length + length) * 3 / 2 + 256;
	}
	memcpy(sender->text + sender->length, rest, length);
	sender->length += length;
	if (*rest == '}')
		finish(sorter, sender, NULL);
	return 0;
}

/* Takes the whole lines, or at the end all, and moves what is left to the front. */
static int take_lines(struct sorter *sorter, char *buffer, size_t *length, bool at_end,
		      struct error *error)
{
	char *line = buffer, *end = buffer + *length, *next;
	int code = 0;

	*end = '\0';
	for (; !code && (next = memchr(line, '\n', (size_t)(end - line))); line = next + 1)
		code = take_line(sorter, line, next + 1, error);
	if (!code && at_end && line < end)
		return take_line(sorter, line, end, error);
	*length = (size_t)(end - line);
	memmove(buffer, line, *length);
	return code;
}

int labelled_read(struct intake *intake, const char *head, size_t length, int fd,
		  struct error *error)
{
	enum { LONGEST_LINE = 1 << 20 };
	struct sorter sorter = { intake };
	char *buffer = malloc(LONGEST_LINE + 1);
	int code = buffer ? 0 : fail_memory(error);
	size_t held = 0;

	for (ssize_t got = 1; !code && got > 0;) {
		got = (ssize_t)MIN(length, LONGEST_LINE - held);
		memcpy(buffer + held, head, (size_t)got);
		head += got;
		length -= (size_t)got;
		if (!got && fd >= 0)
			got = read(fd, buffer + held, LONGEST_LINE - held);
		held += (size_t)MAX(got, 0);
		code = got < 0 ? fail_errno(error, "cannot read the launcher's output") :
				 take_lines(&sorter, buffer, &held, !got, error);
		if (!code && held == LONGEST_LINE)
			code = fail(error, -E2BIG, "a line is longer than the limit of 1 MiB");
	}
	for (size_t i = 0; i < sorter.count; i++)
		if (!sorter.senders[i]->done)
			finish(&sorter, sorter.senders[i], code ? "not read" : NULL);
	fleet_free_tree(sorter.tree);
	arena_free(&sorter.arena);
	free(buffer);
	return code;
}
