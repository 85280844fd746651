/* SPDX-License-Identifier: MIT */
/* Folding names into ranges. */
#include "util/ranges.h"

#include <ctype.h>
#include <stdlib.h>

#include "util/text.h"

/* A name around its last number. `digits` is 0 when it has none. */
struct parts {
	const char *name;
	int prefix, digits;
	unsigned long number;
};

static struct parts split(const char *name)
{
	enum { MOST_DIGITS = 18 };
	int end = (int)strlen(name), start;

	while (end && !isdigit((unsigned char)name[end - 1]))
		end--;
	for (start = end;
	     start && end - start < MOST_DIGITS && isdigit((unsigned char)name[start - 1]);)
		start--;
	return (struct parts){ name, start, end - start,
			       end ? strtoul(name + start, NULL, 10) : 0 };
}

static const char *suffix(struct parts parts)
{
	return parts.name + parts.prefix + parts.digits;
}

static int compare_pattern(struct parts a, struct parts b)
{
	return strncmp(a.name, b.name, (size_t)MIN(a.prefix, b.prefix)) ?:
		       a.prefix - b.prefix				?:
		       !a.digits - !b.digits				?:
		       strcmp(suffix(a), suffix(b));
}

static int compare(const void *left, const void *right)
{
	struct parts a = split(*(const char *const *)left), b = split(*(const char *const *)right);

	return compare_pattern(a, b)	   ?:
		       a.digits - b.digits ?:
					     (a.number > b.number) - (a.number < b.number);
}

/* 9 and 10 continue a run, and so do 09 and 10; 9 and 010 do not. */
static bool follows(struct parts before, struct parts next)
{
	return next.number == before.number + 1 &&
	       (next.digits == before.digits ||
		(before.name[before.prefix] != '0' && next.name[next.prefix] != '0'));
}

static void print_number(FILE *out, const char *lead, struct parts parts)
{
	fprintf(out, "%s%.*s", lead, parts.digits, parts.name + parts.prefix);
}

static void print_group(FILE *out, const char **names, size_t count)
{
	struct parts first = split(names[0]);

	if (count == 1 || !first.digits) {
		fputs(names[0], out);
		return;
	}
	fprintf(out, "%.*s", first.prefix, first.name);
	for (size_t start = 0, end; start < count; start = end) {
		for (end = start + 1;
		     end < count && follows(split(names[end - 1]), split(names[end]));)
			end++;
		print_number(out, start ? "," : "[", split(names[start]));
		if (end - start > 1)
			print_number(out, "-", split(names[end - 1]));
	}
	fprintf(out, "]%s", suffix(first));
}

const char *ranges_fold(struct arena *arena, const char **names, size_t count)
{
	const char *result = "";
	char *text = NULL;
	size_t size, kept = 0;
	FILE *out = count ? open_memstream(&text, &size) : NULL;

	if (!out) {
		arena->failed |= count != 0;
		return result;
	}
	qsort(names, count, sizeof(*names), compare);
	for (size_t i = 0; i < count; i++)
		if (!kept || !streq(names[kept - 1], names[i]))
			names[kept++] = names[i];
	for (size_t start = 0, end; start < kept; start = end) {
		for (end = start + 1;
		     end < kept && !compare_pattern(split(names[start]), split(names[end]));)
			end++;
		fputs(start ? "," : "", out);
		print_group(out, names + start, end - start);
	}
	if (fclose(out))
		arena->failed = true;
	else
		result = arena_text(arena, "%s", text);
	free(text);
	return result;
}
