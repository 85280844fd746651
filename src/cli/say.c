/* SPDX-License-Identifier: MIT */
/* Messages on standard error. */
#include <unistd.h>

#include "cli/cli.h"
#include "util/text.h"

void say(const char *format, ...)
{
	char line[2048], escaped[4 * sizeof(line)];

	FORMAT_ARGUMENTS(line, format);
	text_escape(escaped, sizeof(escaped), line);
	fprintf(stderr, "rdmacaps: %s\n", escaped);
}

enum exit_status say_error(const struct error *error, enum exit_status status)
{
	say("%s", error->text);
	if (error->excerpt[0])
		fprintf(stderr, "    %s\n    %*s^\n", error->excerpt, error->caret, "");
	return status;
}

void exit_out_of_memory(void)
{
	/* Not exit(): this may be inside stdio, or in one of several threads. */
	say("out of memory");
	_exit(EXIT_USAGE);
}
