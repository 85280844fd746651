/* SPDX-License-Identifier: MIT */
/* Cutting pasted text into keys and what follows them. */
#include "snapshot/paste_scan.h"

#include <ctype.h>

enum { MAX_KEYS = 192, MAX_ITEMS = 1 << 18 };

#define LIST(id, start)                                                 \
	.cap = CAP_##id, .row = &(const struct devinfo_row)             \
	{                                                               \
		.cap = CAP_##id, .style = STYLE_LIST, .prefix = (start) \
	}

/* Beside the rows of today's ibv_devinfo. */
static const struct paste_key further_keys[] = {
	{ "ibv_devinfo", KEY_COMMAND },
	{ "hca_id:", KEY_DEVICE },
	{ "port:", KEY_PORT },
	{ "GID[", KEY_GID },
	{ "Unknown flags:", KEY_UNKNOWN_BITS },

	/* MLNX_OFED up to version 4. */
	{ "dc_odp_caps:", LIST(dc_odp_caps, "SUPPORT_") },
	{ "sw_parsing_caps:", LIST(sw_parsing_caps_sw_parsing_offloads, "SW_PARSING_") },
	{ "tunnel_offloads_caps:", LIST(tunnel_offloads_caps, "TUNNEL_OFFLOADS_") },
	{ "Multi-Packet RQ supported", KEY_ONE, CAP_striding_rq },
	{ "Multi-Packet RQ is not supported", KEY_ZERO, CAP_striding_rq },
	{ "Log number of strides for single WQE:", KEY_RANGE,
	  CAP_striding_rq_caps_min_single_wqe_log_num_of_strides },
	{ "Log number of bytes in single stride:", KEY_RANGE,
	  CAP_striding_rq_caps_min_single_stride_log_num_of_bytes },
	{ "Device ports:", KEY_OTHER },
	{ "UMR fixed size:", KEY_OTHER },
	{ "device_cap_exp_flags:", KEY_OTHER },
	{ "max_dct:", KEY_OTHER },
	{ "max_klm_list_size:", KEY_OTHER },
	{ "max_size:", KEY_OTHER },
	{ "ooo_caps:", KEY_OTHER },
	{ "raw_eth_odp_caps:", KEY_OTHER },
	{ "support_burst_control:", KEY_OTHER },

	{ "CA '", KEY_IBSTAT_DEVICE },
	{ "CA type:", KEY_IBSTAT_ROW, CAP_vendor_part_id },
	{ "Number of ports:", KEY_IBSTAT_ROW, CAP_phys_port_cnt },
	{ "Firmware version:", KEY_IBSTAT_ROW, CAP_fw_ver },
	{ "Hardware version:", KEY_IBSTAT_ROW, CAP_hw_ver },
	{ "Node GUID:", KEY_IBSTAT_ROW, CAP_node_guid },
	{ "System image GUID:", KEY_IBSTAT_ROW, CAP_sys_image_guid },
	{ "Port GUID:", KEY_OTHER },
	{ "Port ", KEY_IBSTAT_PORT },
	{ "State:", KEY_IBSTAT_ROW, CAP_port_state },
	{ "Physical state:", KEY_IBSTAT_ROW, CAP_port_phys_state },
	{ "Rate:", KEY_IBSTAT_ROW, CAP_port_rate },
	{ "Base lid:", KEY_IBSTAT_ROW, CAP_port_lid },
	{ "LMC:", KEY_IBSTAT_ROW, CAP_port_lmc },
	{ "SM lid:", KEY_IBSTAT_ROW, CAP_port_sm_lid },
	{ "Capability mask:", KEY_IBSTAT_ROW, CAP_port_port_cap_flags },
	{ "Link layer:", KEY_IBSTAT_ROW, CAP_port_link_layer },
};

/* The keys are chained by their first two characters, in the order in which they were added. */
struct dictionary {
	struct paste_key keys[MAX_KEYS];
	uint8_t first[256], next[MAX_KEYS];
	uint8_t count; /* 0 is no key */
};

static uint8_t chain_of(const char *text)
{
	return (uint8_t)(text[0] * 31 + text[1]);
}

static void add_key(struct dictionary *dictionary, struct paste_key key)
{
	uint8_t *link = &dictionary->first[chain_of(key.text)];

	while (*link)
		link = &dictionary->next[*link];
	*link = ++dictionary->count;
	dictionary->keys[*link] = key;
}

static void add_rows(struct dictionary *dictionary, const struct devinfo_row *row)
{
	for (; row->lead; row++) {
		struct paste_key key = { .kind = row->cap ? KEY_ROW : KEY_OTHER, row->cap, row };
		const char *lead = row->lead + strspn(row->lead, "\n\t");

		text_copy(key.text, MIN(sizeof(key.text), strcspn(lead, "\t") + 1), lead);
		add_key(dictionary, key);
		if (!row->otherwise || row->style == STYLE_LIST)
			continue;
		key.kind = KEY_ZERO;
		text_copy(key.text, sizeof(key.text), row->otherwise + 1);
		add_key(dictionary, key);
	}
}

static const struct paste_key *key_at(const struct dictionary *dictionary, const char *text)
{
	for (uint8_t i = dictionary->first[chain_of(text)]; i; i = dictionary->next[i])
		if (text_after(text, dictionary->keys[i].text))
			return &dictionary->keys[i];
	return NULL;
}

/* "state:" could be what a cut left of "phys_state:". */
static bool ends_another(const struct dictionary *dictionary, const struct paste_key *key)
{
	for (size_t i = 1; i <= dictionary->count; i++)
		if (strstr(dictionary->keys[i].text + 1, key->text))
			return true;
	return false;
}

/* Undoes what web pages, Markdown, JSON strings and grep's colours do to text. */
static void remove_markup(char *text)
{
	static const char *const pairs[][2] = {
		{ "\\n", "\n" },   { "\\t", "\t" },   { "\\_", "_" },	   { "\\[", "[" },
		{ "\\]", "]" },	   { "&nbsp;", " " }, { "&gt;", ">" },	   { "<br>", "\n" },
		{ "\u2018", "'" }, { "\u2019", "'" }, { "\u2026", "..." },
	};
	char *out = text;

	for (const char *in = text, *rest; *in; in = rest) {
		rest = NULL;
		for (size_t i = 0; i < ARRAY_SIZE(pairs) && !rest; i++)
			if (*in == pairs[i][0][0] && (rest = text_after(in, pairs[i][0])))
				out = mempcpy(out, pairs[i][1], strlen(pairs[i][1]));
		if (!rest && (rest = text_after(in, "\033["))) {
			rest += strspn(rest, "0123456789;");
			rest += *rest != '\0';
		} else if (!rest) {
			*out++ = *in;
			rest = in + 1;
		}
	}
	*out = '\0';
}

/* Whether a key that is also a plain word, such as "port:", stands in a sentence. */
static bool is_prose(const struct paste_key *key, const char *line, const char *at)
{
	const char *end;

	if (strpbrk(key->text, "_["))
		return false;
	while (at > line && isblank((unsigned char)at[-1]))
		at--;
	for (end = at; at > line && isalpha((unsigned char)at[-1]);)
		at--;
	return at < end && (at == line || isblank((unsigned char)at[-1]));
}

/* The "host: " of pdsh and clush. Numbers are grep's, or the time. */
static int note_host(struct arena *arena, struct paste_items *items, const char *line,
		     const char *key, struct error *error)
{
	const char *name = line + strspn(line, "> \t");
	int length = (int)strspn(name, TEXT_HOST_CHARACTERS);

	if (name >= key || name + length >= key || !isalpha((unsigned char)*name) ||
	    name[length] != ':')
		return 0;
	items->host = items->host ?: arena_text(arena, "%.*s", length, name);
	if (strlen(items->host) == (size_t)length && text_after(name, items->host))
		return 0;
	return fail(error, -EINVAL,
		    "it holds the output of several hosts, such as %.64s and %.*s; 'rdmacaps "
		    "fleet' reads that",
		    items->host, MIN(length, 64), name);
}

int paste_scan(struct arena *arena, char *text, struct paste_items *items, struct error *error)
{
	struct dictionary *dictionary = arena_alloc(arena, sizeof(*dictionary));
	struct paste_item *item = NULL;
	size_t number = 1;
	char *line = text;

	*items = (struct paste_items){ 0 };
	if (!dictionary)
		return fail_memory(error);
	add_rows(dictionary, devinfo_device_rows);
	add_rows(dictionary, devinfo_port_rows);
	for (size_t i = 0; i < ARRAY_SIZE(further_keys); i++)
		add_key(dictionary, further_keys[i]);
	remove_markup(text);
	for (char *at = text; *at; at++) {
		const struct paste_key *key = key_at(dictionary, at);
		bool first = !item || item->line != number;

		if (*at == '\n') {
			line = at + 1;
			number++;
		}
		if (!key || (at == text ? ends_another(dictionary, key) : at[-1] == '_') ||
		    (first && is_prose(key, line, at)))
			continue;
		if (first && key->kind != KEY_COMMAND && note_host(arena, items, line, at, error))
			return -EINVAL;
		if (items->count == MAX_ITEMS)
			return fail(error, -E2BIG, "more than the limit of %d values", MAX_ITEMS);
		item = ARENA_APPEND(arena, items->of, items->count);
		if (!item)
			return fail_memory(error);
		*at = '\0';
		at += strlen(key->text) - 1;
		*item = (struct paste_item){ key, at + 1, number };
	}
	if (item)
		item->may_be_cut = item->line == number;
	return 0;
}
