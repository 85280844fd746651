/* SPDX-License-Identifier: MIT */
/*
 * Finding the keys in pasted text.
 *
 * The text is searched for keys and not read by lines, so prompts, quoting and lost line breaks
 * need no rules of their own.
 */
#pragma once

#include "catalog/devinfo.h"
#include "snapshot/snapshot.h"

enum key_kind {
	KEY_ROW, /* a row of ibv_devinfo, with its value */
	KEY_ZERO, /* a sentence that says that the value is 0 */
	KEY_ONE,
	KEY_RANGE, /* "LEAST - MOST", for a capability and the one after it */
	KEY_OTHER, /* it ends what came before, and says nothing that the catalog has */
	KEY_UNKNOWN_BITS,
	KEY_COMMAND,
	KEY_DEVICE,
	KEY_PORT,
	KEY_GID,
	KEY_IBSTAT_DEVICE,
	KEY_IBSTAT_PORT,
	KEY_IBSTAT_ROW,
};

struct paste_key {
	char text[48];
	enum key_kind kind;
	enum cap_id cap;
	const struct devinfo_row *row;
};

/* A key, and all the text up to the next one. */
struct paste_item {
	const struct paste_key *key;
	const char *value;
	size_t line;
	bool may_be_cut; /* the text ends on this value's line, without a line end */
};

struct paste_items {
	struct paste_item *of;
	size_t count;
	const char *host; /* of a "host:" before the lines, or NULL */
};

/* Cuts `text` into items, which live in it and in `arena`. */
int paste_scan(struct arena *arena, char *text, struct paste_items *items, struct error *error);

/* The value's own line, without the space around it. */
struct paste_word {
	char text[128];
};

struct paste_word paste_word(const struct paste_item *item);

/* What a row's value says: VALUE_ABSENT if it is no such value, or may have been cut. */
struct value paste_value(struct arena *arena, const struct paste_item *item);
struct value paste_ibstat_value(struct arena *arena, const struct paste_item *item);

/* The names under a list's heading. */
struct paste_list {
	uint64_t mask;
	bool says_none; /* NO SUPPORT */
	bool muddled; /* it runs into another list whose heading was filtered out */
};

struct paste_list paste_list(const struct devinfo_row *row, const char *text);

/* Whether grep or the author marked that lines are left out here. */
bool paste_has_gap(const char *text);

bool paste_gid(const struct paste_item *item, struct gid *gid);
