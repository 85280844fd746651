/* SPDX-License-Identifier: MIT */
/* The names of firmware commands and status codes. */
#include "abi/commands.h"

#include <errno.h>

static const struct {
	const char *name;
	uint8_t code;
	int error;
} statuses[] = {
#define X(name, code, error) { #name, code, error },
	CMD_STATUSES(X)
#undef X
};

const char *cmd_opcode_name(uint64_t opcode)
{
	switch (opcode) {
#define X(name, code) \
	case code:    \
		return #name;
		CMD_OPCODES(X)
#undef X
	default:
		return "an unknown command";
	}
}

const char *cmd_status_name(uint64_t status)
{
	for (size_t i = 0; i < ARRAY_SIZE(statuses); i++)
		if (statuses[i].code == status)
			return statuses[i].name;
	return "an unknown status";
}

int cmd_status_to_errno(uint64_t status)
{
	for (size_t i = 0; i < ARRAY_SIZE(statuses); i++)
		if (statuses[i].code == status)
			return -statuses[i].error;
	return -EIO;
}
