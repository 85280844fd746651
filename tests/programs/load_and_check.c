/* SPDX-License-Identifier: MIT */
/* load_and_check FILE PRESET: saves the file's snapshot to standard output, and checks it. */
#include <rdmacaps/rdmacaps.h>
#include <stdio.h>
#include <stdlib.h>

int main(int argc, char **argv)
{
	struct rdmacaps *handle = rdmacaps_new();
	struct rdmacaps_snapshot *snapshot = NULL;
	char *report = NULL;
	int code = !handle || argc != 3 ? -1 : rdmacaps_load(handle, argv[1], &snapshot);

	code = code ?: rdmacaps_save(snapshot, "/dev/stdout");
	code = code ?: rdmacaps_check(snapshot, NULL, 0, argv[2], 0, &report);
	puts(code >= 0 ? report : handle ? rdmacaps_message(handle) : "out of memory");
	free(report);
	rdmacaps_snapshot_free(snapshot);
	rdmacaps_free(handle);
	return code < 0 ? 2 : code;
}
