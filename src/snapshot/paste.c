/* SPDX-License-Identifier: MIT */
/* Sorting a paste's values into devices and ports. */
#include "snapshot/paste.h"

#include <stdlib.h>

#include "abi/verbs.h"
#include "snapshot/paste_finish.h"
#include "snapshot/paste_scan.h"

#define UNNAMED "unknown"

/* Where the next value belongs. The first fault stops the reading. */
struct reader {
	struct snapshot *snapshot;
	struct paste_items items;
	const struct paste_item *item;
	struct paste_word name; /* of the device, which is made when its first value comes */
	struct device *device;
	struct port *port;
	bool device_named, port_numbered; /* by a line of their own */
	struct error *error;
	int code;
};

static struct device *the_device(struct reader *reader)
{
	struct snapshot *snapshot = reader->snapshot;

	if (!reader->device) {
		const char *name = arena_text(&snapshot->arena, "%s", reader->name.text);

		for (size_t i = 0; i < snapshot->device_count; i++)
			if (streq(snapshot->devices[i]->name, name))
				return reader->device = snapshot->devices[i];
		reader->device = snapshot_add_device(snapshot, reader->name.text);
	}
	return reader->device;
}

static void choose_device(struct reader *reader, const char *name, bool own_line)
{
	size_t length = strcspn(name, " \t'\"`|;");

	text_copy(reader->name.text, MIN(length + 1, 65), name);
	if (!length || (reader->item && reader->item->may_be_cut && !name[length]))
		text_copy(reader->name.text, sizeof(reader->name.text), UNNAMED);
	reader->device = NULL;
	reader->port = NULL;
	reader->device_named = own_line;
	reader->port_numbered = false;
	if (own_line && !streq(reader->name.text, UNNAMED))
		the_device(reader);
}

static void choose_port(struct reader *reader, uint32_t number)
{
	struct device *device = the_device(reader);

	for (size_t i = 0; device && i < device->port_count; i++) {
		reader->port = device->ports[i];
		if (reader->port->number == number)
			return;
	}
	reader->port = device ? snapshot_add_port(reader->snapshot, device, number) : NULL;
}

static void read_port_line(struct reader *reader, const char *after)
{
	struct paste_word word = paste_word(reader->item);
	char *end;
	unsigned long number = strtoul(word.text, &end, 10);

	if (end == word.text || number > UINT8_MAX || !strchr(after, *end))
		return;
	choose_port(reader, (uint32_t)number);
	reader->port_numbered = true;
}

/* The command line names the device where grep dropped hca_id. */
static void read_command(struct reader *reader)
{
	struct paste_word word = paste_word(reader->item);
	const char *option = strstr(word.text, "-d");

	if (option && option < strchrnul(word.text, '|'))
		choose_device(reader, option + 2 + strspn(option + 2, " "), false);
}

static struct value *slot_of(struct reader *reader, enum cap_id id)
{
	if (catalog[id].scope != SCOPE_PORT)
		return the_device(reader) ? &reader->device->layer[LAYER_LIBRARY].of[id] : NULL;
	if (!reader->port)
		choose_port(reader, 1);
	/* Where grep dropped the port lines, a key that comes again starts the next port. */
	else if (reader->device_named && !reader->port_numbered &&
		 value_known(reader->port->layer[LAYER_LIBRARY].of[id]))
		choose_port(reader, reader->port->number + 1);
	return reader->port ? &reader->port->layer[LAYER_LIBRARY].of[id] : NULL;
}

static void record(struct reader *reader, enum cap_id id, struct value value)
{
	struct value *slot = value_known(value) ? slot_of(reader, id) : NULL;

	if (!slot)
		return;
	if (!value_differs(*slot, value)) {
		*slot = value;
		return;
	}
	/* ibstat reads this word from sysfs, which gives one of its bits another meaning. */
	if (id == CAP_port_port_cap_flags &&
	    (slot->number ^ value.number) == IBV_PORT_IP_BASED_GIDS) {
		*slot = reader->item->key->kind == KEY_ROW ? value : *slot;
		return;
	}
	reader->code = fail(reader->error, -EINVAL,
			    "line %zu: %s is %.64s here, but %.64s above. %s", reader->item->line,
			    catalog[id].name, CAP_FORMAT(id, value), CAP_FORMAT(id, *slot),
			    reader->device_named ? "The text shows one device name twice, of two "
						   "hosts or two times; give each its own file" :
						   "No hca_id line says which device is meant; "
						   "keep those lines when you filter");
}

static enum cap_id neighbour(const struct reader *reader, ptrdiff_t step)
{
	size_t index = (size_t)(reader->item - reader->items.of + step);

	return index < reader->items.count ? reader->items.of[index].key->cap : CAP_NONE;
}

/* Tag matching has a max_sge of its own, which is 1 on the only driver that has it. */
static bool is_of_tag_matching(const struct reader *reader, struct value value)
{
	return text_after(catalog[neighbour(reader, -1)].name ?: "", "tm_caps.") ||
	       neighbour(reader, 1) == CAP_tm_caps_flags ||
	       (value_is(value, 1) && reader->device &&
		reader->device->layer[LAYER_LIBRARY].of[CAP_max_sge].number > 1);
}

/* Three lists are headed "supported_qp:", and the row before tells them apart. */
static const struct devinfo_row *list_row(const struct reader *reader)
{
	const struct devinfo_row *row = reader->item->key->row;

	if (row->cap != CAP_tso_caps_supported_qpts)
		return row;
	for (; row->lead; row++)
		if (streq(row->lead, reader->item->key->row->lead) &&
		    row[-1].cap == neighbour(reader, -1))
			return row;
	return NULL;
}

/* A list counts only if it is seen to end, and is not merely a heading that grep kept. */
static void read_list(struct reader *reader)
{
	const struct paste_item *next = reader->item + 1;
	const struct paste_item *end = reader->items.of + reader->items.count;
	const struct devinfo_row *row = list_row(reader);
	struct paste_list list;
	bool ends;

	if (!row)
		return;
	list = paste_list(row, reader->item->value);
	if (next < end && next->key->kind == KEY_UNKNOWN_BITS)
		list.mask |= strtoull(paste_word(next++).text, NULL, 16);
	ends = next < end && next->key->kind <= KEY_OTHER && !paste_has_gap(next[-1].value);
	if (list.muddled || !(list.says_none || (list.mask && ends)))
		return;
	record(reader, row->cap, value_number(list.mask));
	if (row->cap != CAP_rc_odp_caps || !list.says_none ||
	    neighbour(reader, -1) != CAP_odp_caps_general_caps)
		return;
	/* That list has no word for being empty. */
	if (!paste_list(reader->item[-1].key->row, reader->item[-1].value).mask)
		record(reader, CAP_odp_caps_general_caps, value_number(0));
}

static void read_row(struct reader *reader)
{
	struct value value = paste_value(&reader->snapshot->arena, reader->item);
	enum cap_id id = reader->item->key->cap;

	if (id == CAP_max_sge && is_of_tag_matching(reader, value))
		id = CAP_tm_caps_max_sge;
	record(reader, id, value);
}

static void read_range(struct reader *reader)
{
	char *end;
	unsigned long least = strtoul(reader->item->value, &end, 10);

	if (!text_after(end, " - ") || reader->item->may_be_cut)
		return;
	record(reader, reader->item->key->cap, value_number(least));
	record(reader, reader->item->key->cap + 1, value_number(strtoul(end + 3, NULL, 10)));
}

static void read_gid(struct reader *reader)
{
	struct gid gid, *slot;

	if (!paste_gid(reader->item, &gid)) {
		if (reader->port)
			reader->port->all_gids = false;
		return;
	}
	if (!reader->port)
		choose_port(reader, 1);
	if (!reader->port || (reader->port->gid_count &&
			      reader->port->gids[reader->port->gid_count - 1].index >= gid.index))
		return;
	slot = snapshot_add_gid(reader->snapshot, reader->port);
	if (slot)
		*slot = gid;
}

/* The table is whole if it follows a whole port, and something other than a gap follows it. */
static void note_end_of_gids(struct reader *reader)
{
	const struct paste_item *item = reader->item;
	const char *next_line = strchr(item->value, '\n');
	bool last = item + 1 == reader->items.of + reader->items.count;

	if (!reader->port)
		return;
	if (item->key->kind != KEY_GID)
		reader->port->all_gids = value_known(
			reader->port->layer[LAYER_LIBRARY].of[CAP_port_init_type_reply]);
	if (paste_has_gap(item->value) || (last && !(next_line && strpbrk(next_line + 1, "\n`"))))
		reader->port->all_gids = false;
}

static void read_item(struct reader *reader)
{
	const struct paste_key *key = reader->item->key;

	switch (key->kind) {
	case KEY_ROW:
		if (key->row->style == STYLE_LIST)
			read_list(reader);
		else
			read_row(reader);
		break;
	case KEY_ZERO:
	case KEY_ONE:
		record(reader, key->cap, value_number(key->kind == KEY_ONE));
		break;
	case KEY_RANGE:
		read_range(reader);
		break;
	case KEY_COMMAND:
		read_command(reader);
		break;
	case KEY_DEVICE:
	case KEY_IBSTAT_DEVICE:
		choose_device(reader, paste_word(reader->item).text, true);
		break;
	case KEY_PORT:
	case KEY_IBSTAT_PORT:
		read_port_line(reader, key->kind == KEY_PORT ? " \t" : ":");
		break;
	case KEY_GID:
		read_gid(reader);
		break;
	case KEY_IBSTAT_ROW:
		record(reader, key->cap,
		       paste_ibstat_value(&reader->snapshot->arena, reader->item));
		break;
	default:
		break;
	}
	if (key->kind == KEY_GID || (key->kind == KEY_ROW && (key->cap == CAP_port_active_speed ||
							      key->cap == CAP_port_phys_state)))
		note_end_of_gids(reader);
}

static int read_items(struct reader *reader)
{
	struct snapshot *snapshot = reader->snapshot;

	snapshot->pasted = true;
	choose_device(reader, UNNAMED, false);
	for (size_t i = 0; i < reader->items.count && !reader->code &&
			   snapshot->device_count <= SNAPSHOT_MAX_DEVICES;
	     i++) {
		reader->item = &reader->items.of[i];
		read_item(reader);
	}
	if (reader->code)
		return reader->code;
	if (!snapshot->device_count && !snapshot->arena.failed)
		return fail(reader->error, -ENOMSG,
			    "neither a snapshot nor the output of ibv_devinfo or ibstat");
	if (reader->items.host)
		snapshot->host.of[CAP_host_name] =
			value_text(arena_text(&snapshot->arena, "%s", reader->items.host));
	for (size_t i = 0; i < snapshot->device_count; i++)
		paste_finish_device(snapshot->devices[i]);
	return snapshot_finish(snapshot, reader->error);
}

int snapshot_from_paste(char *text, struct snapshot **snapshot, struct error *error)
{
	struct reader reader = { .snapshot = snapshot_new(), .error = error };
	bool no_devices = strstr(text, "No IB devices found") && !strstr(text, "hca_id");
	struct arena arena = { 0 };
	int code;

	*snapshot = NULL;
	if (!reader.snapshot)
		return fail_memory(error);
	code = paste_scan(&arena, text, &reader.items, error) ?: read_items(&reader);
	arena_free(&arena);
	if (code && !(code == -ENOMSG && no_devices)) {
		snapshot_free(reader.snapshot);
		return code;
	}
	*snapshot = reader.snapshot;
	return 0;
}
