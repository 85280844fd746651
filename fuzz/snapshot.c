/* SPDX-License-Identifier: MIT */
/* Snapshots, and whatever surrounds them in a file. */
#include "snapshot/load.h"
#include "text.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	char *text = text_of(data, size, false);
	struct snapshot *snapshot;
	struct error error;

	if (text && !snapshot_parse(text, &snapshot, &error))
		use_snapshot(snapshot, size);
	free(text);
	return 0;
}
