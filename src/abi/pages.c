/* SPDX-License-Identifier: MIT */
/* The tables of pages and fields, and looking names up in them. */
#include "abi/pages.h"

const struct fw_page_info fw_pages[FW_PAGE_COUNT] = {
#define X(name, type) { #name, type },
	FW_PAGES(X)
#undef X
};

const struct fw_field_info fw_fields[FW_FIELD_COUNT] = {
#define FIELD(page, name, offset, width) { #name, PAGE_##page, { offset, width } },
#define MEMBER(page, group, name, offset, width) \
	{ #group "." #name, PAGE_##page, { offset, width } },
#define ELEMENT(page, name, index, offset, width) \
	{ #name "[" #index "]", PAGE_##page, { offset, width } },
#include "abi/fields.def"
};

const char *const fw_mode_names[FW_MODE_COUNT] = { [FW_MAX] = "max", [FW_CURRENT] = "current" };

int fw_page_by_type(uint64_t type)
{
	for (int page = 0; page < FW_PAGE_COUNT; page++)
		if (fw_pages[page].type == type)
			return page;
	return -1;
}

struct fw_field_name fw_field_name(enum fw_field field)
{
	struct fw_field_name name;

	snprintf(name.text, sizeof(name.text), "%s.%s", fw_pages[fw_fields[field].page].name,
		 fw_fields[field].name);
	return name;
}

bool fw_field_is_alias(enum fw_field field)
{
	return field > 0 && fw_fields[field].page == fw_fields[field - 1].page &&
	       fw_fields[field].bits.offset == fw_fields[field - 1].bits.offset;
}

/* What follows "PAGE." or "PAGE:MODE.", or NULL. */
static const char *after_page(const char *text, enum fw_page page, struct fw_name *name)
{
	const char *rest = text_after(text, fw_pages[page].name);

	if (!rest)
		return NULL;
	*name = (struct fw_name){ .mode = FW_CURRENT };
	for (int mode = 0; mode < FW_MODE_COUNT && *rest == ':'; mode++) {
		const char *behind = text_after(rest + 1, fw_mode_names[mode]);

		if (behind) {
			*name = (struct fw_name){ .mode = mode, .has_mode = true };
			return text_after(behind, ".");
		}
	}
	return text_after(rest, ".");
}

bool fw_name_parse(const char *text, struct fw_name *name)
{
	for (enum fw_page page = 0; page < FW_PAGE_COUNT; page++) {
		const char *rest = after_page(text, page, name);

		for (enum fw_field field = 0; rest && field < FW_FIELD_COUNT; field++) {
			if (fw_fields[field].page == page && streq(fw_fields[field].name, rest)) {
				name->field = field;
				return true;
			}
		}
	}
	return false;
}

void fw_name_offer_all(struct nearest *nearest)
{
	const char *colon = strchr(nearest->typed, ':');
	const char *mode = !colon ? "" : colon[1] == 'c' ? ":current" : ":max";

	for (enum fw_field field = 0; field < FW_FIELD_COUNT; field++)
		nearest_offer(nearest, "%s%s.%s", fw_pages[fw_fields[field].page].name, mode,
			      fw_fields[field].name);
}
