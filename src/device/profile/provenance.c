/* SPDX-License-Identifier: MIT */
/* Flattening a built-in profile. */
#include "device/profile/provenance.h"

struct gathering {
	struct arena *arena;
	struct provenance *provenance;
};

static int gather(const struct profile_line *line, void *data, struct error *error)
{
	const struct gathering *gathering = data;
	struct provenance *provenance = gathering->provenance;
	struct profile_line *added;
	size_t kept = 0;

	for (size_t i = 0; i < provenance->count; i++)
		if (!streq(provenance->lines[i].key, line->key))
			provenance->lines[kept++] = provenance->lines[i];
	provenance->count = kept;
	added = ARENA_APPEND(gathering->arena, provenance->lines, provenance->count);
	if (!added)
		return fail_memory(error);
	*added = (struct profile_line){ arena_text(gathering->arena, "%s", line->key),
					arena_text(gathering->arena, "%s", line->value),
					arena_text(gathering->arena, "%s", line->heading) };
	return 0;
}

int provenance_read(struct arena *arena, const struct embedded *profile,
		    struct provenance *provenance, struct error *error)
{
	struct profile_visitor visitor = { gather, &(struct gathering){ arena, provenance } };
	int code;

	*provenance = (struct provenance){
		.summary = embedded_summary(arena, profile),
		.source = "",
	};
	code = profile_walk(profile->name, NULL, &visitor, error);
	for (size_t i = 0; i < provenance->count; i++) {
		const struct profile_line *line = &provenance->lines[i];

		provenance->seen += profile_line_seen(line);
		if (streq(line->key, "device.fw_ver"))
			provenance->source = text_after(line->heading, "Seen in ") ?: "";
	}
	return code;
}
