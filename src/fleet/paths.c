/* SPDX-License-Identifier: MIT */
/* Walking the files and folders that hold a fleet. */
#include <fcntl.h>
#include <fts.h>
#include <stdlib.h>
#include <unistd.h>

#include "fleet/intake.h"
#include "util/input.h"

/* The start of the input. A pipe is read up to the limit, since a launcher's banners can be long.
 */
static char *read_head(int fd, size_t size, size_t *length)
{
	char *head = malloc(size + 1);
	ssize_t got = 0;

	*length = 0;
	while (head && *length < size && (got = read(fd, head + *length, size - *length)) > 0)
		*length += (size_t)got;
	if (head && got >= 0) {
		head[*length] = '\0';
		return head;
	}
	free(head);
	return NULL;
}

/* Takes `text`, which is all of the input. */
static int take_whole(struct intake *intake, const char *label, char *text, size_t length,
		      struct error *error)
{
	int code = 0;

	if (input_decode(&text, length, error)) {
		fleet_add_fault(intake->fleet, label, error->text);
	} else if (labelled_looks_so(text)) {
		code = labelled_read(intake, text, strlen(text), -1, error);
	} else {
		intake_submit(intake, (struct job){ strdup(label), NULL, text, strlen(text) });
		return 0;
	}
	free(text);
	return code;
}

static int take_stream(struct intake *intake, int fd, const char *label, struct error *error)
{
	size_t length;
	char *head = read_head(fd, INPUT_LIMIT + 1, &length);
	int code = 0;

	if (!head)
		return fail_errno(error, "%s", label);
	if (length && length <= INPUT_LIMIT)
		return take_whole(intake, label, head, length, error);
	if (length)
		code = labelled_looks_so(head) ?
			       labelled_read(intake, head, length, fd, error) :
			       fail(error, -EFBIG,
				    "%s is larger than the limit of %d MiB for one host", label,
				    INPUT_LIMIT >> 20);
	free(head);
	return code;
}

/* A host's own file is left to the workers. Only a launcher's output, or UTF-16, is read here. */
static int take_file(struct intake *intake, const char *path, const char *label,
		     struct error *error)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC), code = 0;
	char head[4096];
	ssize_t got = fd < 0 ? 0 : pread(fd, head, sizeof(head) - 1, 0);

	head[MAX(got, 0)] = '\0';
	if (got < 0 || (uint8_t)head[0] >= 0xfe || (head[0] != '{' && labelled_looks_so(head)))
		code = take_stream(intake, fd, label, error);
	else
		intake_submit(intake, (struct job){ strdup(label), strdup(path) });
	if (fd >= 0)
		close(fd);
	return code;
}

/* gpu017.json, and in a folder of folders gpu017/caps.json, give gpu017 and gpu017/caps. */
static void label_of(char *label, size_t size, const FTSENT *entry, const char *root)
{
	static const char *const endings[] = { ".json", ".txt", ".out", ".log" };
	const char *below = entry->fts_path + strlen(root);
	char *dot;

	text_copy(label, size, entry->fts_level ? below + strspn(below, "/") : basename(root));
	dot = strrchr(label, '.');
	for (size_t i = 0; dot && i < ARRAY_SIZE(endings); i++)
		if (!strcasecmp(dot, endings[i]))
			*dot = '\0';
}

int intake_path(struct intake *intake, const char *path, struct error *error)
{
	FTS *walk;
	int code = 0;

	if (streq(path, "-"))
		return take_stream(intake, STDIN_FILENO, input_name(path), error);
	if (access(path, F_OK))
		return fail_errno(error, "%s", path);
	walk = fts_open((char *[]){ (char *)path, NULL }, FTS_LOGICAL | FTS_NOCHDIR, NULL);
	if (!walk)
		return fail_errno(error, "%s", path);
	for (FTSENT *entry; !code && (entry = fts_read(walk));) {
		char label[256];

		label_of(label, sizeof(label), entry, path);
		if (entry->fts_level && entry->fts_name[0] == '.')
			fts_set(walk, entry, FTS_SKIP);
		else if (entry->fts_info == FTS_F ||
			 (entry->fts_info == FTS_DEFAULT && !entry->fts_level))
			code = take_file(intake, entry->fts_path, label, error);
		else if (entry->fts_info != FTS_D && entry->fts_info != FTS_DP)
			fleet_add_fault(intake->fleet, label,
					entry->fts_errno ? strerror(entry->fts_errno) :
							   "not a plain file");
	}
	fts_close(walk);
	return code;
}
