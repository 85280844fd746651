/* SPDX-License-Identifier: MIT */
/* Reading the values that `ibv_devinfo` and `ibstat` print. */
#include <arpa/inet.h>
#include <ctype.h>
#include <stdlib.h>
#include <strings.h>

#include "abi/link.h"
#include "abi/verbs.h"
#include "snapshot/paste_scan.h"

#define HEX_DIGITS "0123456789abcdefABCDEF"

static const struct value nothing;

static struct paste_word first_line(const char *text)
{
	struct paste_word word;

	text += strspn(text, " \t");
	/* A mail program may have wrapped the line. */
	if (*text == '\n')
		text += strspn(text, "\n> \t");
	text_copy(word.text, MIN(sizeof(word.text), strcspn(text, "\n") + 1), text);
	text_trim(word.text);
	return word;
}

struct paste_word paste_word(const struct paste_item *item)
{
	return first_line(item->value);
}

/* "..." marks a cut, and "131,072" is not 131. */
static bool ends_cleanly(const char *rest)
{
	return !*rest || strchr(" \t`\"|<", *rest);
}

/* "0x%08lx" has a width, and "%lukHZ" a unit; either shows that the number is whole. */
static struct value read_number(const char *text, const char *format, bool may_be_cut)
{
	const char *conversion = strchr(format, '%') + 1, *unit = strpbrk(conversion, "uxX") + 1;
	const char *digits = text_after(text, "0x") ?: text, *rest;
	size_t width = strtoul(conversion, NULL, 10);
	size_t length = strspn(digits, digits == text ? "0123456789" : HEX_DIGITS);
	bool has_unit = *unit && !strncasecmp(digits + length, unit, strcspn(unit, "\n"));
	uint64_t number;

	rest = digits + length;
	if (!length || length < width || (!has_unit && !ends_cleanly(rest)) ||
	    (may_be_cut && !*rest && width < 8))
		return nothing;
	errno = 0;
	number = strtoull(digits, NULL, digits == text ? 10 : 16);
	return errno ? nothing : value_number(number);
}

/* The N of "LABEL (N)". */
static struct value read_code(const char *text)
{
	const char *open = strchr(text, '(');
	size_t length = open ? strspn(open + 1, "0123456789") : 0;

	if (!length || length > 9 || open[length + 1] != ')')
		return nothing;
	return value_number(strtoul(open + 1, NULL, 10));
}

/* ibv_devinfo's "LINK_UP" and ibstat's "LinkUp" or "Initializing" start with our name. */
static struct value read_name(enum cap_id id, const char *text)
{
	struct value found = nothing;

	for_each_cap_name(entry, catalog[id].names) {
		const char *ours = entry->name, *theirs = text;

		while (*ours && (*ours == '_' || *ours == tolower((unsigned char)*theirs))) {
			theirs += *ours != '_' || *theirs == '_';
			ours++;
		}
		if (!*ours)
			found = value_number(entry->value);
	}
	return found;
}

static struct value read_text(struct arena *arena, const struct paste_item *item, char *text)
{
	if (catalog[item->key->cap].type == TYPE_VERSION)
		text[strcspn(text, " \t`\"")] = '\0';
	if (!*text || item->may_be_cut || strstr(text, "...") || streq(text, "unknown") ||
	    item->value[strspn(item->value, " \t")] == '\n')
		return nothing;
	return value_text(arena_text(arena, "%s", text));
}

static struct value read_guid(char *text)
{
	uint64_t guid;

	if (strspn(text, HEX_DIGITS ":") != strlen("0002:c903:00c0:ffee"))
		return nothing;
	text[strspn(text, HEX_DIGITS ":")] = '\0';
	return text_to_guid(text, &guid) ? value_number(guid) : nothing;
}

/* The bit whose label is the longest that starts `text`, or NULL. */
static const struct cap_name *label_at(const struct devinfo_row *row, const char *text,
				       size_t *length)
{
	const struct cap_name *found = NULL;

	*length = 1;
	if (!isupper((unsigned char)*text))
		return NULL;
	for_each_cap_name(bit, catalog[row->cap].names) {
		struct devinfo_label label = devinfo_bit_label(row, bit);

		/* MLNX_OFED's first name is the others' prefix. */
		if (streq(label.text, "SW_PARSING_SW_PARSING"))
			label.text[strlen("SW_PARSING")] = '\0';
		if (strlen(label.text) > *length && text_after(text, label.text)) {
			*length = strlen(label.text);
			found = bit;
		}
	}
	return found;
}

struct value paste_value(struct arena *arena, const struct paste_item *item)
{
	const struct devinfo_row *row = item->key->row;
	struct paste_word word = paste_word(item);
	struct value code = read_code(word.text);
	size_t length;

	switch (row->style) {
	case STYLE_TEXT:
		return read_text(arena, item, word.text);
	case STYLE_GUID:
		return read_guid(word.text);
	case STYLE_ENUM:
	case STYLE_LANES:
		return code;
	case STYLE_MTU:
		code.number = link_mtu_bytes(code.number);
		return code;
	case STYLE_LABEL:
		return read_name(row->cap, word.text);
	case STYLE_FLAGS:
		/* Without its line break, 0x…36 runs into BAD_PKEY_CNTR. */
		for (char *at = word.text; *at; at++)
			if (label_at(row, at, &length))
				*at = ' ';
		break;
	default:
		break;
	}
	return read_number(word.text, row->format ?: "%u", item->may_be_cut);
}

struct value paste_ibstat_value(struct arena *arena, const struct paste_item *item)
{
	struct paste_word word = paste_word(item);
	enum cap_id id = item->key->cap;
	char hex[sizeof(word.text) + 2];

	if (catalog[id].type == TYPE_ENUM)
		return streq(word.text, "IB") ? value_number(IBV_LINK_LAYER_INFINIBAND) :
						read_name(id, word.text);
	if (id == CAP_fw_ver)
		return read_text(arena, item, word.text);
	if (id == CAP_vendor_part_id)
		return read_number(text_after(word.text, "MT") ?: "", "%u", item->may_be_cut);
	if (catalog[id].type == TYPE_GUID || catalog[id].type == TYPE_MASK)
		return read_number(word.text, catalog[id].type == TYPE_GUID ? "%016x" : "%08x",
				   false);
	if (id != CAP_hw_ver)
		return read_number(word.text, "%u", item->may_be_cut);
	snprintf(hex, sizeof(hex), "0x%s", text_after(word.text, "0x") ?: word.text);
	return read_number(hex, "%x", item->may_be_cut);
}

struct paste_list paste_list(const struct devinfo_row *row, const char *text)
{
	enum { LONGEST = 8192 };
	struct paste_list list = { .says_none = strstr(text, "NO SUPPORT") != NULL };
	size_t length;

	for (const char *at = text; *at && at < text + LONGEST; at += length) {
		const struct cap_name *bit = label_at(row, at, &length);

		list.muddled |= bit && (list.says_none || list.mask & bit->value);
		list.mask |= bit ? bit->value : 0;
	}
	return list;
}

bool paste_has_gap(const char *text)
{
	return strstr(text, "--") || strstr(text, "...") || strcasestr(text, "snip");
}

bool paste_gid(const struct paste_item *item, struct gid *gid)
{
	char *end, *text;
	unsigned long index = strtoul(item->value, &end, 10);
	struct paste_word word = first_line(text_after(end, "]:") ?: "");
	size_t length = strspn(word.text, HEX_DIGITS ":.");

	text = word.text + length;
	*gid = (struct gid){ (uint32_t)index, GID_UNTYPED };
	if (text_after(text, ", RoCE v2"))
		gid->type = GID_ROCE_V2;
	else if (text_after(text, ", RoCE v1") || text_after(text, ", IB/RoCE v1"))
		gid->type = GID_ROCE_V1;
	else if (length != strlen("fe80:0000:0000:0000:0002:c903:00c0:ffee"))
		return false;
	*text = '\0';
	return index <= UINT16_MAX && inet_pton(AF_INET6, word.text, gid->address) == 1;
}
