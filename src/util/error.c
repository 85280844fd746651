/* SPDX-License-Identifier: MIT */
/* Building error messages. */
#include "util/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static void format_at(struct error *error, size_t at, const char *format, va_list arguments)
{
	vsnprintf(error->text + at, sizeof(error->text) - at, format, arguments);
}

void error_set(struct error *error, const char *format, ...)
{
	va_list arguments;

	error->excerpt[0] = '\0';
	va_start(arguments, format);
	format_at(error, 0, format, arguments);
	va_end(arguments);
}

void error_append(struct error *error, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	format_at(error, strlen(error->text), format, arguments);
	va_end(arguments);
}

void error_prefix(struct error *error, const char *format, ...)
{
	struct error inner = *error;
	va_list arguments;

	va_start(arguments, format);
	format_at(error, 0, format, arguments);
	va_end(arguments);
	error_append(error, ": %s", inner.text);
}

void error_point(struct error *error, const char *line, size_t offset)
{
	enum { BEFORE = 60 };
	size_t start = offset > BEFORE ? offset - BEFORE : 0;

	error->caret = (int)(offset - start);
	snprintf(error->excerpt, sizeof(error->excerpt), "%s", line[start] ? line + start : " ");
	/* One column for each byte, whatever the byte is. */
	for (char *at = error->excerpt; *at; at++)
		if (*at < ' ' || *at > '~')
			*at = *at == '\t' || *at == '\n' ? ' ' : '?';
	error_prefix(error, "column %zu", offset + 1);
}

int fail_errno(struct error *error, const char *format, ...)
{
	int code = errno ?: EIO;
	va_list arguments;

	error->excerpt[0] = '\0';
	va_start(arguments, format);
	format_at(error, 0, format, arguments);
	va_end(arguments);
	error_append(error, ": %s", strerror(code));
	return -code;
}
