/* SPDX-License-Identifier: MIT */
/* Telling the forms of a snapshot apart. */
#include "snapshot/load.h"

#include <stdlib.h>

#include "snapshot/json.h"
#include "util/input.h"

int snapshot_parse(char *text, struct snapshot **snapshot, struct error *error)
{
	*snapshot = NULL;
	if (!snapshot_looks_like_json(text))
		return fail(error, -EINVAL, "not a snapshot; 'show --format json' writes one");
	return snapshot_from_json(text, snapshot, error);
}

int snapshot_load(const char *path, struct snapshot **snapshot, struct error *error)
{
	char *text;
	int code = input_read_file(path, &text, error);

	*snapshot = NULL;
	if (code)
		return code;
	code = snapshot_parse(text, snapshot, error);
	if (code)
		error_prefix(error, "%s", input_name(path));
	free(text);
	return code;
}
