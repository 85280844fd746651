/* SPDX-License-Identifier: MIT */
/* Finding the devices that are alike, and keeping one copy of each. */
#include <search.h>
#include <stdlib.h>

#include "abi/verbs.h"
#include "analysis/compare.h"
#include "fleet/fleet.h"

struct keyed_shape {
	struct shape_key key;
	struct shape shape;
};

static void write_values(FILE *out, const struct values *values)
{
	for_each_cap(id) {
		const struct value *value = &values->of[id];
		uint16_t tag = id;

		if (!value_known(*value) || catalog[id].identity)
			continue;
		fwrite_unlocked(&tag, sizeof(tag), 1, out);
		if (value->text)
			fwrite_unlocked(value->text, strlen(value->text) + 1, 1, out);
		else
			fwrite_unlocked(&value->number, sizeof(value->number), 1, out);
	}
	fwrite_unlocked(&(uint16_t){ CAP_NONE }, sizeof(uint16_t), 1, out);
}

static void write_device(FILE *out, const struct device *device)
{
	fwrite_unlocked(&device->port_count, sizeof(device->port_count), 1, out);
	for (enum layer layer = 0; layer < LAYER_COUNT; layer++) {
		write_values(out, &device->layer[layer]);
		for (size_t i = 0; i < device->port_count; i++) {
			fwrite_unlocked(&device->ports[i]->number, sizeof(uint32_t), 1, out);
			write_values(out, &device->ports[i]->layer[layer]);
		}
	}
	for (enum fw_page page = 0; page < FW_PAGE_COUNT; page++) {
		for (enum fw_mode mode = 0; mode < FW_MODE_COUNT; mode++) {
			const struct page *hex = &device->pages[page][mode];

			fwrite_unlocked(&(size_t){ hex->bytes ? hex->length + 1 : 0 },
					sizeof(size_t), 1, out);
			if (hex->bytes)
				fwrite_unlocked(hex->bytes, hex->length, 1, out);
		}
	}
}

struct shape_key shape_key(struct place place)
{
	struct shape_key key = { 0 };
	FILE *out = open_memstream(&key.bytes, &key.length);

	if (!out)
		return key;
	fputc(place.device != NULL, out);
	if (place.device)
		write_device(out, place.device);
	else
		write_values(out, &place.snapshot->host);
	if (ferror(out) | fclose(out)) {
		free(key.bytes);
		key.bytes = NULL;
	}
	return key;
}

static int compare_keys(const void *left, const void *right)
{
	const struct shape_key *a = left, *b = right;

	if (a->length != b->length)
		return a->length < b->length ? -1 : 1;
	return memcmp(a->bytes, b->bytes, a->length);
}

static void *copy(struct arena *arena, const void *from, size_t size)
{
	void *to = arena_alloc(arena, size + 1);

	return to ? memcpy(to, from, size) : NULL;
}

static void copy_texts(struct arena *arena, struct values *values)
{
	for_each_cap(id) {
		struct value *value = &values->of[id];

		value->text = value->text ? arena_text(arena, "%s", value->text) : NULL;
		value->reason = NULL;
	}
}

static struct device *copy_device(struct arena *arena, const struct device *from)
{
	struct device *to = copy(arena, from, sizeof(*from));

	if (!to)
		return NULL;
	to->name = to->profile = to->no_pages = NULL;
	to->ports = arena_alloc(arena, (from->port_count + 1) * sizeof(void *));
	for (size_t i = 0; !arena->failed && i < from->port_count; i++)
		to->ports[i] = copy(arena, from->ports[i], sizeof(struct port));
	for (enum layer layer = 0; !arena->failed && layer < LAYER_COUNT; layer++) {
		copy_texts(arena, &to->layer[layer]);
		for (size_t i = 0; i < to->port_count; i++) {
			copy_texts(arena, &to->ports[i]->layer[layer]);
			to->ports[i]->gid_count = 0;
		}
	}
	for (enum fw_page page = 0; page < FW_PAGE_COUNT; page++)
		for (struct page *hex = to->pages[page]; hex < to->pages[page] + FW_MODE_COUNT;
		     hex++)
			hex->bytes = hex->bytes ? copy(arena, hex->bytes, hex->length) : NULL;
	return to;
}

static struct place copy_place(struct arena *arena, struct place from)
{
	static const struct snapshot no_host;
	struct snapshot *host = from.device ? NULL : arena_alloc(arena, sizeof(*host));

	if (!host)
		return (struct place){ &no_host,
				       from.device ? copy_device(arena, from.device) : NULL };
	host->host = from.snapshot->host;
	copy_texts(arena, &host->host);
	return (struct place){ host };
}

static struct group *find_group(struct fleet *fleet, struct place place)
{
	struct value model = place_cap(place, CAP_model),
		     part = place_cap(place, CAP_vendor_part_id);
	struct value link = place_cap(place, CAP_port_link_layer);
	struct arena *arena = &fleet->arena;
	const char *name = model.text ?: "unknown model";
	struct group **slot;

	if (!model.text && value_known(part))
		name = arena_text(arena, "part %s of vendor %s",
				  CAP_FORMAT(CAP_vendor_part_id, part),
				  CAP_FORMAT(CAP_vendor_id, place_cap(place, CAP_vendor_id)));
	if (value_known(link))
		name = arena_text(arena, "%s (%s)", name,
				  link.number == IBV_LINK_LAYER_ETHERNET   ? "Ethernet" :
				  link.number == IBV_LINK_LAYER_INFINIBAND ? "InfiniBand" :
									     "other link");
	for (size_t i = 0; i < fleet->group_count; i++)
		if (streq(fleet->groups[i]->name, name))
			return fleet->groups[i];
	slot = ARENA_APPEND(arena, fleet->groups, fleet->group_count);
	if (!slot || !(*slot = arena_alloc(arena, sizeof(**slot))))
		return NULL;
	**slot = (struct group){ arena_text(arena, "%s", name),
				 value_known(part) && value_known(link) };
	return *slot;
}

struct shape *shape_find(struct fleet *fleet, struct place place, struct shape_key key)
{
	struct keyed_shape **found = key.bytes ? tfind(&key, &fleet->shapes, compare_keys) : NULL,
			   *entry;
	struct arena *arena = &fleet->arena;
	struct shape **slot;
	struct group *group;

	if (found)
		return &(*found)->shape;
	arena->failed |= !key.bytes;
	entry = arena_alloc(arena, sizeof(*entry));
	group = arena->failed ? NULL : place.device ? find_group(fleet, place) : &fleet->host_group;
	slot = group ? ARENA_APPEND(arena, group->shapes, group->shape_count) : NULL;
	if (!entry || !slot || !key.bytes)
		return NULL;
	entry->key = (struct shape_key){ copy(arena, key.bytes, key.length), key.length };
	entry->shape = (struct shape){ copy_place(arena, place), group, group->shape_count - 1 };
	arena->failed = arena->failed || !tsearch(entry, &fleet->shapes, compare_keys);
	return *slot = &entry->shape;
}
