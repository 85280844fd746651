/* SPDX-License-Identifier: MIT */
/* Reading sysfs with few system calls. */
#include "query/sysfs.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <unistd.h>

#include "util/text.h"

struct sysfs_text sysfs_read(const char *path, ...)
{
	struct sysfs_text result = { 0 };
	char full[PATH_MAX];
	ssize_t length;
	int fd;

	FORMAT_ARGUMENTS(full, path);
	fd = open(full, O_RDONLY | O_CLOEXEC);
	if (fd < 0)
		return result;
	length = read(fd, result.text, sizeof(result.text) - 1);
	close(fd);
	result.found = length >= 0;
	if (length > 0 && result.text[length - 1] == '\n')
		result.text[length - 1] = '\0';
	return result;
}

struct sysfs_text sysfs_link(const char *path, ...)
{
	struct sysfs_text result = { 0 };
	char full[PATH_MAX], target[PATH_MAX];
	ssize_t length;

	FORMAT_ARGUMENTS(full, path);
	length = readlink(full, target, sizeof(target) - 1);
	if (length < 0)
		return result;
	target[length] = '\0';
	result.found = text_copy(result.text, sizeof(result.text), basename(target));
	return result;
}

bool sysfs_exists(const char *path, ...)
{
	char full[PATH_MAX];

	FORMAT_ARGUMENTS(full, path);
	return !access(full, F_OK);
}

int sysfs_list(const char *folder, int (*visit)(const char *name, void *data), void *data)
{
	DIR *stream = opendir(folder);
	const struct dirent *entry;
	int code = 0;

	if (!stream)
		return 0;
	while (!code && (entry = readdir(stream)))
		if (entry->d_name[0] != '.')
			code = visit(entry->d_name, data);
	closedir(stream);
	return code;
}
