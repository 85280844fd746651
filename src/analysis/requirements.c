/* SPDX-License-Identifier: MIT */
/* The format of requirement files, and telling presets, files and expressions apart. */
#include "analysis/requirements.h"

#include <libgen.h>
#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

#include "util/input.h"

struct source {
	struct requirements *requirements;
	struct error *error;
	const char *name;
	bool builtin;
	int depth;
};

/* What follows a keyword and its spaces, or NULL. */
static const char *after_word(const char *text, const char *word)
{
	const char *rest = text_after(text, word);

	return rest && *rest && strchr(" \t(", *rest) ? rest + strspn(rest, " \t") : NULL;
}

static int refuse_at(struct error *error, const char *line, const char *at, const char *message)
{
	error_set(error, "%s", message);
	error_point(error, line, (size_t)(at - line));
	return -EINVAL;
}

/* [optional] [if CONDITION then] EXPRESSION [# REASON] */
static int add_requirement(struct requirements *requirements, const char *line, const char *where,
			   struct error *error)
{
	struct arena *arena = &requirements->arena;
	const char *start = where ? after_word(line, "optional") : NULL, *at, *rest;
	struct requirement made = { .source = where, .optional = start != NULL }, *slot;
	int length;

	at = start = start ?: line;
	if (where && (rest = after_word(at, "if"))) {
		if (expression_parse(arena, line, &rest, &made.condition, error))
			return -EINVAL;
		at = after_word(rest, "then");
		if (!at)
			return refuse_at(error, line, rest, "expected 'then' and a requirement");
	}
	if (expression_parse(arena, line, &at, &made.expression, error))
		return -EINVAL;
	if (*at && *at != '#')
		return refuse_at(error, line, at, "'then' belongs to an 'if', in a file");
	for (length = (int)(at - start); length && strchr(" \t\n", start[length - 1]);)
		length--;
	made.text = arena_text(arena, "%.*s", length, start);
	at += strspn(at, "# \t");
	made.reason = *at ? arena_text(arena, "%s", at) : NULL;
	if (requirements->count == REQUIREMENTS_MAX)
		return fail(error, -E2BIG, "more than the limit of %d requirements",
			    REQUIREMENTS_MAX);
	slot = ARENA_APPEND(arena, requirements->of, requirements->count);
	if (!slot)
		return fail_memory(error);
	*slot = made;
	return 0;
}

/* NOLINTBEGIN(misc-no-recursion): the depth of includes is limited */
static int read_text(const struct source *source, const char *text);

static int read_file(struct source source, const char *path)
{
	char *text;
	int code;

	source.name = input_name(path);
	code = input_read_file(path, &text, source.error) ?: read_text(&source, text);
	free(text);
	return code;
}

/* A preset, or a file whose path counts from the file that names it. */
static int include(const struct source *outer, char *name)
{
	struct source inner = { outer->requirements, outer->error, name, true, outer->depth + 1 };
	char folder[PATH_MAX], path[2 * PATH_MAX];
	const struct embedded *preset;

	name[strcspn(name, "#")] = '\0';
	text_trim(name);
	if (outer->depth == REQUIREMENTS_MAX_INCLUDES)
		return fail(outer->error, -ELOOP,
			    "includes nest deeper than the limit of %d; do they form a loop?",
			    REQUIREMENTS_MAX_INCLUDES);
	preset = outer->builtin || !embedded_is_hidden(name) ?
			 embedded_find(builtin_presets, name) :
			 NULL;
	if (preset) {
		/* A preset's parts count as that preset. */
		inner.name = outer->builtin ? outer->name : preset->name;
		return read_text(&inner, preset->text);
	}
	inner.builtin = false;
	text_copy(folder, sizeof(folder), outer->name);
	snprintf(path, sizeof(path), "%s/%s", name[0] == '/' ? "" : dirname(folder),
		 name + (name[0] == '/'));
	return read_file(inner, path);
}

static int read_text(const struct source *source, const char *text)
{
	struct requirements *requirements = source->requirements;
	char *copy = strdup(text), *cursor = copy, *line;
	int code = copy ? 0 : fail_memory(source->error);
	size_t before = requirements->count;

	for (size_t number = 1; !code && (line = input_next_line(&cursor)); number++) {
		const char *name;

		line = text_trim(line);
		if (!*line || input_is_comment(line))
			continue;
		name = after_word(line, "include");
		code = name ? include(source, line + (name - line)) :
			      add_requirement(requirements, line,
					      arena_text(&requirements->arena,
							 source->builtin ? "%s" : "%s:%zu",
							 source->name, number),
					      source->error);
		if (code && (code != -ELOOP || !source->depth))
			error_prefix(source->error, "%s:%zu", source->name, number);
	}
	free(copy);
	/* An empty file that passed every host would be found out late. */
	if (!code && requirements->count == before)
		return fail(source->error, -EINVAL, "%s holds no requirement", source->name);
	return code;
}
/* NOLINTEND(misc-no-recursion) */

int requirements_add(struct requirements *requirements, const char *argument, struct error *error)
{
	const struct embedded *preset =
		embedded_is_hidden(argument) ? NULL : embedded_find(builtin_presets, argument);
	struct source source = { requirements, error, argument };
	bool is_file = !access(argument, F_OK);
	int code;

	if (strchr(argument, '/') || streq(argument, "-"))
		return read_file(source, argument);
	source.builtin = preset != NULL;
	code = preset ? read_text(&source, preset->text) :
			add_requirement(requirements, argument, NULL, error);
	if (code == -ENOMEM || requirements->arena.failed)
		return fail_memory(error);
	if (!code && is_file)
		return fail(error, -EINVAL,
			    "'%s' is both %s and a file here; write ./%s for the file", argument,
			    preset ? "a preset" : "an expression", argument);
	if (is_file)
		return read_file(source, argument);
	if (code && !argument[strspn(argument, "abcdefghijklmnopqrstuvwxyz0123456789-_")]) {
		struct nearest nearest = { .typed = argument };

		for_each_embedded(other, builtin_presets)
			nearest_offer(&nearest, "%s", other->name);
		/* A word with a dash in it can only have been meant as a preset. */
		if (nearest.distance <= 2 || strchr(argument, '-')) {
			error_set(error, "'%s' is neither a preset, a capability nor a file",
				  argument);
			nearest_suggest(&nearest, error);
		}
	}
	return code;
}
