/* SPDX-License-Identifier: MIT */
/* Profiles: reading one, and loading and asking the device that it describes. */
#include "card.h"
#include "text.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static struct device_spec spec;
	static struct card card;
	char *text = text_of(data, size, true);
	struct error error;

	profile_defaults(&spec);
	/* A device takes a hundred times as long as its profile. */
	if (text && !profile_read("/nowhere/profile", text, &spec, &error) &&
	    !profile_check(&spec, &error) && size % 4 == 0) {
		if (card_make(&card, &spec, true)) {
			card_open(&card, CARD_QUERIES);
			card_close(&card);
		}
		card_remove(&card);
	}
	free(text);
	return 0;
}
