/* SPDX-License-Identifier: MIT */
/* uverbs requests: sound ones with changes, and any command or method that the driver has. */
#include "card.h"

static struct card card;

static void any_command(void)
{
	const struct write_command *all[128], *command;
	uint32_t count = 0;

	for (size_t i = 0; command_tables[i]; i++)
		for (command = command_tables[i]; command->run; command++)
			all[count++] = command;
	command = all[draw(count)];
	card_write(&card,
		   (struct verb){ command->id,
				  { NULL, command->in_size == ANY_LENGTH ? 8 * draw(32) :
									   command->in_size },
				  { NULL, (size_t)8 * draw(10) } },
		   true);
}

static struct ib_uverbs_attr draw_attr(const struct attr_rule *rule)
{
	struct ib_uverbs_attr attr = { rule->id, rule->min_length, UVERBS_ATTR_F_MANDATORY };
	void *buffer;

	if (rule->max_length > rule->min_length)
		attr.len += draw(MIN(rule->max_length - rule->min_length + 1U, 256U));
	if (rule->kind == ATTR_OBJECT || (rule->kind == ATTR_IN && attr.len <= sizeof(attr.data))) {
		attr.data = draw_word();
		return attr;
	}
	buffer = card_buffer(attr.len);
	if (rule->kind == ATTR_IN)
		draw_changes(buffer, attr.len, false);
	attr.data = (uintptr_t)buffer;
	return attr;
}

static void any_method(void)
{
	const struct ioctl_method *all[128], *method;
	struct ib_uverbs_attr attrs[METHOD_MAX_RULES];
	uint32_t count = 0;

	for (size_t i = 0; method_tables[i]; i++)
		for (method = method_tables[i]; method->run; method++)
			all[count++] = method;
	method = all[draw(count)];
	count = 0;
	for (const struct attr_rule *rule = method->rules; rule->kind; rule++)
		if (rule->required || draw(2))
			attrs[count++] = draw_attr(rule);
	if (draw(8) == 7)
		draw_changes(attrs, count * sizeof(*attrs), false);
	card_ioctl(&card, method->object, method->id, attrs, count);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	if (!card.fabric.shared)
		card_make_roomy(&card, "connectx7-roce", true);
	draw_from(data, size);
	if (!card_open(&card, card_verb_count - draw((uint32_t)card_verb_count + 1)))
		abort();
	for (int left = 32; left && draw_more(); left--) {
		switch (draw(4)) {
		case 0:
			card_write(&card, card_verbs[draw((uint32_t)card_verb_count)], true);
			break;
		case 1:
			any_command();
			break;
		case 2:
			any_method();
			break;
		default:
			driver_mmap(&card.fabric, card.node.device, card.node.fd,
				    &(struct mapping){ draw_word(), (int)draw(8), (int)draw(4),
						       (off_t)draw_word() * 4096 });
		}
	}
	card_close(&card);
	return 0;
}
