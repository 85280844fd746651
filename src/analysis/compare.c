/* SPDX-License-Identifier: MIT */
/* Comparing like layers. */
#include "analysis/compare.h"

#include <inttypes.h>

/* Whether a field numbers the functions of a card, and so differs between those that are alike. */
static bool field_is_identity(enum fw_field field)
{
	return field == FW_general_vhca_id || field == FW_general_native_port_num ||
	       field == FW_general_sf_base_id || field == FW_general2_sw_vhca_id;
}

static void add_aspect(struct arena *arena, struct aspects *aspects, struct aspect aspect)
{
	struct aspect *slot = ARENA_APPEND(arena, aspects->of, aspects->count);

	if (slot)
		*slot = aspect;
}

static void add_caps(struct arena *arena, struct aspects *aspects, enum cap_scope scope,
		     uint32_t port, bool with_identity)
{
	for_each_cap(id) {
		if (catalog[id].scope != scope || (catalog[id].identity && !with_identity))
			continue;
		for (enum layer layer = 0; layer < (scope == SCOPE_HOST ? 1 : LAYER_COUNT); layer++)
			add_aspect(arena, aspects,
				   (struct aspect){ { .cap = id, .layer = layer }, port });
	}
}

struct aspects aspects_of(struct arena *arena, struct place place, bool with_identity)
{
	struct aspects aspects = { 0 };

	add_caps(arena, &aspects, place.device ? SCOPE_DEVICE : SCOPE_HOST, 0, with_identity);
	if (!place.device)
		return aspects;
	for (size_t i = 0; i < place.device->port_count; i++)
		add_caps(arena, &aspects, SCOPE_PORT, place.device->ports[i]->number,
			 with_identity);
	for (enum fw_field field = 0; field < FW_FIELD_COUNT; field++) {
		if (fw_field_is_alias(field) || (field_is_identity(field) && !with_identity))
			continue;
		add_aspect(arena, &aspects,
			   (struct aspect){ .name.firmware = { field, FW_CURRENT } });
		add_aspect(arena, &aspects, (struct aspect){ .name.firmware = { field, FW_MAX } });
	}
	return aspects;
}

struct value aspect_value(struct place place, const struct aspect *aspect)
{
	const struct name *name = &aspect->name;
	struct value kernel, value;

	if (!name->cap)
		return place_field(place, name->firmware.field, name->firmware.mode);
	place.port = NULL;
	for (size_t i = 0; place.device && i < place.device->port_count; i++)
		if (place.device->ports[i]->number == aspect->port)
			place.port = place.device->ports[i];
	kernel = place_layer(place, LAYER_KERNEL, name->cap);
	value = place_layer(place, name->layer, name->cap);
	/* The library leaves 0 in what it could not ask either. */
	return kernel.state == VALUE_UNKNOWN && !value_set(value) ? kernel : value;
}

static bool says_the_same(struct place place, const struct aspect *one, const struct aspect *other)
{
	struct value value = aspect_value(place, other);

	return value_known(value) && !value_differs(value, aspect_value(place, one));
}

/* `base` becomes the aspect that is reported first: the kernel's, or the current page's. */
static bool has_base(const struct aspect *aspect, struct aspect *base)
{
	*base = *aspect;
	base->name.layer = LAYER_KERNEL;
	base->name.firmware.mode = FW_CURRENT;
	if (aspect->name.cap == CAP_port_active_speed_ex)
		base->name.cap = CAP_port_active_speed;
	return aspect->name.cap ?
		       aspect->name.layer != LAYER_KERNEL || base->name.cap != aspect->name.cap :
		       aspect->name.firmware.mode != FW_CURRENT;
}

/* "library:" is needed only where a bare name would mean the kernel's value. */
static const char *spelling(struct arena *arena, const struct aspect *aspect, bool beside_base)
{
	const struct fw_field_info *field = &fw_fields[aspect->name.firmware.field];

	if (aspect->name.cap)
		return arena_text(arena, "%s%s",
				  beside_base && aspect->name.layer ? "library:" : "",
				  catalog[aspect->name.cap].name);
	return arena_text(arena, "%s%s.%s", fw_pages[field->page].name,
			  aspect->name.firmware.mode == FW_MAX ? ":max" : "", field->name);
}

static void add(struct arena *arena, struct differences *differences, struct difference difference)
{
	struct difference *slot = ARENA_APPEND(arena, differences->of, differences->count);

	if (slot)
		*slot = difference;
}

static void add_bits(struct arena *arena, struct differences *differences, struct difference whole,
		     uint64_t changed)
{
	for_each_cap_name(bit, catalog[whole.type.cap].names) {
		if (!(changed & bit->value))
			continue;
		changed &= ~bit->value;
		add(arena, differences,
		    (struct difference){ arena_text(arena, "%s.%s", whole.name, bit->name),
					 whole.port,
					 { whole.type.cap, bit },
					 value_number((whole.a.number & bit->value) != 0),
					 value_number((whole.b.number & bit->value) != 0) });
	}
	if (!changed)
		return;
	whole.name = arena_text(arena, "%s & %#" PRIx64, whole.name, changed);
	whole.a.number &= changed;
	whole.b.number &= changed;
	add(arena, differences, whole);
}

void aspect_compare(struct arena *arena, const struct aspect *aspect, struct place a,
		    struct place b, struct differences *differences)
{
	struct difference whole = { NULL, aspect->port, aspect->name, aspect_value(a, aspect),
				    aspect_value(b, aspect) };
	struct aspect base, low = { { CAP_device_cap_flags, .layer = aspect->name.layer } };
	uint64_t changed = whole.a.number ^ whole.b.number;
	bool second = has_base(aspect, &base);

	if (!value_differs(whole.a, whole.b) ||
	    (second && says_the_same(a, aspect, &base) && says_the_same(b, aspect, &base)))
		return;
	whole.name = spelling(arena, aspect,
			      second && value_known(aspect_value(a, &base)) &&
				      value_known(aspect_value(b, &base)));
	if (aspect->name.cap == CAP_device_cap_flags_ex && value_known(aspect_value(a, &low)) &&
	    value_known(aspect_value(b, &low)))
		changed &= ~(uint64_t)UINT32_MAX;
	if (name_type(&aspect->name) == TYPE_MASK && catalog[aspect->name.cap].names)
		add_bits(arena, differences, whole, changed);
	else
		add(arena, differences, whole);
}

size_t places_compare(struct arena *arena, struct place a, struct place b, bool with_identity,
		      struct differences *differences)
{
	struct arena scratch = { 0 };
	struct aspects aspects = aspects_of(&scratch, a, with_identity);
	size_t known = 0;

	for (size_t i = 0; i < aspects.count; i++) {
		const struct aspect *aspect = &aspects.of[i];

		known += value_known(aspect_value(a, aspect)) &&
			 value_known(aspect_value(b, aspect));
		aspect_compare(arena, aspect, a, b, differences);
	}
	arena->failed |= scratch.failed;
	arena_free(&scratch);
	return known;
}
