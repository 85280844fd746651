/* SPDX-License-Identifier: MIT */
/* The firmware's capability pages and the names of their fields. */
#pragma once

#include "abi/bits.h"
#include "util/text.h"

enum { FW_PAGE_SIZE = 4096 };

/* Name, and the type that QUERY_HCA_CAP's op_mod carries. */
#define FW_PAGES(X)            \
	X(general, 0x00)       \
	X(general2, 0x20)      \
	X(ethernet, 0x01)      \
	X(odp, 0x02)           \
	X(atomic, 0x03)        \
	X(roce, 0x04)          \
	X(flow_table, 0x07)    \
	X(qos, 0x0c)           \
	X(device_memory, 0x0f) \
	X(crypto, 0x1a)        \
	X(ipoib, 0x06)         \
	X(debug, 0x0d)         \
	X(vdpa, 0x13)          \
	X(port_selection, 0x25)

enum fw_page {
#define X(name, type) PAGE_##name,
	FW_PAGES(X)
#undef X
		FW_PAGE_COUNT
};

/* The values are the low bit of op_mod. */
enum fw_mode { FW_MAX, FW_CURRENT, FW_MODE_COUNT };

enum fw_field {
#define FIELD(page, name, offset, width) FW_##page##_##name,
#define MEMBER(page, group, name, offset, width) FW_##page##_##group##_##name,
#define ELEMENT(page, name, index, offset, width) FW_##page##_##name##_##index,
#include "abi/fields.def"
#undef FIELD
#undef MEMBER
#undef ELEMENT
	FW_FIELD_COUNT
};

struct fw_page_info {
	const char *name;
	uint16_t type;
};

struct fw_field_info {
	const char *name; /* without the page */
	enum fw_page page;
	struct bits bits;
};

extern const struct fw_page_info fw_pages[FW_PAGE_COUNT];
extern const struct fw_field_info fw_fields[FW_FIELD_COUNT];
extern const char *const fw_mode_names[FW_MODE_COUNT];

/* One of each page. */
struct fw_caps {
	uint8_t page[FW_PAGE_COUNT][FW_PAGE_SIZE];
};

static inline uint64_t fw_get(const struct fw_caps *caps, enum fw_field field)
{
	return bits_get(caps->page[fw_fields[field].page], fw_fields[field].bits);
}

static inline void fw_set(struct fw_caps *caps, enum fw_field field, uint64_t value)
{
	bits_set(caps->page[fw_fields[field].page], fw_fields[field].bits, value);
}

static inline uint16_t fw_op_mod(enum fw_page page, enum fw_mode mode)
{
	return (uint16_t)(fw_pages[page].type << 1 | mode);
}

/* The page of this type, or -1. */
int fw_page_by_type(uint64_t type);

struct fw_field_name {
	char text[96];
};

/* PAGE.FIELD */
struct fw_field_name fw_field_name(enum fw_field field);

/* Whether the field is only another name for the one before it. */
bool fw_field_is_alias(enum fw_field field);

/* PAGE.FIELD, PAGE:current.FIELD or PAGE:max.FIELD. */
struct fw_name {
	enum fw_field field;
	enum fw_mode mode; /* current, unless the name says otherwise */
	bool has_mode;
};

bool fw_name_parse(const char *text, struct fw_name *name);

/* Offers every field's name, with the mode that the mistyped one has. */
void fw_name_offer_all(struct nearest *nearest);
