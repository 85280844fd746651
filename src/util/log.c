/* SPDX-License-Identifier: MIT */
/* Log lines, each in one write so that processes do not interleave within them. */
#include "util/log.h"

#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "util/text.h"

enum { LINE_SIZE = 512 };

void log_line(const char *format, ...)
{
	int saved = errno;
	char line[LINE_SIZE];

	FORMAT_ARGUMENTS(line, format);
	dprintf(STDERR_FILENO, "rdmacaps: %s\n", line);
	errno = saved;
}

void log_once(const char *format, ...)
{
	static _Atomic uint32_t seen[256];
	uint32_t hash = 1;
	char line[LINE_SIZE];

	FORMAT_ARGUMENTS(line, format);
	for (const char *at = line; *at; at++)
		hash = hash * 31 + (unsigned char)*at;
	if (atomic_exchange(&seen[hash % ARRAY_SIZE(seen)], hash) != hash)
		log_line("%s", line);
}

bool log_wants(const char *topic)
{
	const char *list = getenv("RDMACAPS_LOG");

	while (list) {
		const char *rest = text_after(list, topic);

		if (rest && (!*rest || *rest == ','))
			return true;
		list = strchr(list, ',');
		list += list != NULL;
	}
	return false;
}
