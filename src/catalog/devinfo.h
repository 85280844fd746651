/* SPDX-License-Identifier: MIT */
/* The layout of `ibv_devinfo -v`: one table, for printing it and for reading it. */
#pragma once

#include "catalog/catalog.h"

enum devinfo_style {
	STYLE_NUMBER, /* by the row's printf format */
	STYLE_TEXT,
	STYLE_GUID,
	STYLE_ENUM, /* LABEL (number) */
	STYLE_LABEL, /* LABEL alone */
	STYLE_MTU,
	STYLE_LANES, /* max_vl_num */
	STYLE_FLAGS, /* the number, then a line for each bit */
	STYLE_LIST, /* only the lines */
	STYLE_HEADING,
};

struct devinfo_row {
	/* The line up to its value, with the tabs before and after the key. */
	const char *lead;
	enum cap_id cap;
	enum devinfo_style style;
	const char *format; /* of a uint64_t; decimal when NULL */
	const char *prefix; /* of the bits' labels */
	enum cap_id only_with; /* the row is left out when this is 0 */
	const char *otherwise; /* and this stands in its place; for a list, when it is empty */
};

/* Both end with a NULL `lead`. */
extern const struct devinfo_row devinfo_device_rows[], devinfo_port_rows[];

/* The bits that a row lists by name. */
uint64_t devinfo_listed_bits(const struct devinfo_row *row);

struct devinfo_label {
	char text[48];
};

/* Empty for a bit that ibv_devinfo cannot name. */
struct devinfo_label devinfo_bit_label(const struct devinfo_row *row, const struct cap_name *bit);

/* ibv_devinfo's word for an enum's value. */
const char *devinfo_enum_label(enum cap_id id, uint64_t value);
