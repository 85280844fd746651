/* SPDX-License-Identifier: MIT */
/* The range syntax that Slurm, pdsh and ClusterShell share. */
#include "util/hosts.h"

#include <stdlib.h>

#include "util/text.h"

struct expansion {
	struct arena *arena;
	struct host_list *list;
	struct error *error;
	const char *ranges;
	char name[256];
};

static int refuse(const struct expansion *expansion, const char *at, const char *message)
{
	error_set(expansion->error, "%s", message);
	error_point(expansion->error, expansion->ranges, (size_t)(at - expansion->ranges));
	return -EINVAL;
}

static int add_name(struct expansion *expansion, size_t length)
{
	const char **slot;

	if (expansion->list->count == HOSTS_MAX)
		return fail(expansion->error, -E2BIG, "more than the limit of %d hosts", HOSTS_MAX);
	slot = ARENA_APPEND(expansion->arena, expansion->list->names, expansion->list->count);
	if (!slot)
		return fail_memory(expansion->error);
	*slot = arena_text(expansion->arena, "%.*s", (int)length, expansion->name);
	return 0;
}

/* NOLINTNEXTLINE(misc-no-recursion): each level adds to a name, whose length is limited */
static int expand(struct expansion *expansion, const char *at, size_t length, const char **end)
{
	enum { MOST_DIGITS = 9 };
	size_t plain = strspn(at, TEXT_HOST_CHARACTERS);
	const char *close = strchr(at, ']');
	int code = 0;

	if (length + plain + MOST_DIGITS >= sizeof(expansion->name))
		return refuse(expansion, at, "the name is too long");
	memcpy(expansion->name + length, at, plain);
	length += plain;
	*end = at += plain;
	if (*at != '[')
		return length ? add_name(expansion, length) :
				refuse(expansion, at, "expected a host name");
	if (!close)
		return refuse(expansion, at, "this bracket is not closed");
	while (!code && at < close) {
		int width = (int)strspn(++at, "0123456789");
		const char *upper = at[width] == '-' ? at + width + 1 : at;
		size_t digits = strspn(upper, "0123456789");
		unsigned long first = strtoul(at, NULL, 10), last = strtoul(upper, NULL, 10);

		if (!width || !digits || MAX(digits, (size_t)width) > MOST_DIGITS || last < first ||
		    !strchr(",]", upper[digits]))
			return refuse(expansion, at,
				      "expected a number or a range such as 001-128");
		for (at = upper + digits; !code && first <= last; first++)
			code = expand(expansion, close + 1,
				      length + (size_t)sprintf(expansion->name + length, "%0*lu",
							       width, first),
				      end);
	}
	return code;
}

int hosts_expand(struct arena *arena, const char *ranges, struct host_list *list,
		 struct error *error)
{
	struct expansion expansion = { arena, list, error, ranges };
	const char *at = ranges;
	int code;

	*list = (struct host_list){ 0 };
	while (!(code = expand(&expansion, at, 0, &at)) && *at) {
		if (!strchr(", \n", *at))
			return refuse(&expansion, at, "a host name cannot hold this");
		at += strspn(at, ", \n");
		if (!*at)
			break;
	}
	return code;
}
