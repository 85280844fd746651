/* SPDX-License-Identifier: MIT */
/* Log lines, each in one write so that processes do not interleave within them. */
#include "util/log.h"

#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/uio.h>
#include <unistd.h>

#include "util/text.h"

enum { LINE_SIZE = 512 };

void log_line(const char *format, ...)
{
	int saved = errno;
	char line[LINE_SIZE];

	FORMAT_ARGUMENTS(line, format);
	/* Not stdio: this runs under the fabric's lock, which forbids malloc, and in traps. */
	writev(STDERR_FILENO,
	       (struct iovec[]){ { "rdmacaps: ", sizeof("rdmacaps: ") - 1 },
				 { line, strlen(line) },
				 { "\n", 1 } },
	       3);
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
	static const char *_Atomic wanted;
	const char *list = wanted;

	/* Read once, since the data path asks for each request. */
	if (!list)
		wanted = list = getenv("RDMACAPS_LOG") ?: "";
	while (list && *list) {
		const char *rest = text_after(list, topic);

		if (rest && (!*rest || *rest == ','))
			return true;
		list = strchr(list, ',');
		list += list != NULL;
	}
	return false;
}
