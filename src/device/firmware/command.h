/* SPDX-License-Identifier: MIT */
/* What the handlers of firmware commands share. */
#pragma once

#include "device/firmware/firmware.h"

struct fw_command {
	const struct firmware *firmware;
	struct fabric_device *device;
	const struct device_spec *spec;
	struct firmware_state *state;
	const struct fw_handler *handler;
	const uint8_t *in;
	uint8_t *out;
	size_t in_length, out_length;
};

/*
 * Why a command is refused: name, status and the log's words. A real card's syndromes are opaque
 * numbers that only its maker can look up; ours are SYNDROME_BASE plus the place in this list.
 */
#define FW_FAULTS(X)                                                          \
	X(NONE, OK, "done")                                                   \
	X(OPCODE, BAD_OP, "the opcode is unknown or not modelled")            \
	X(OP_MOD, BAD_PARAM, "the op_mod is not valid")                       \
	X(INPUT_LENGTH, BAD_INPUT_LEN, "the input is too short")              \
	X(OUTPUT_LENGTH, BAD_OUTPUT_LEN, "the output is too short")           \
	X(STATE, BAD_SYS_STATE, "the card is not in the state for this")      \
	X(PARAMETER, BAD_PARAM, "a parameter is out of range")                \
	X(OTHER_FUNCTION, BAD_PARAM, "other functions are not modelled")      \
	X(REGISTER, BAD_PARAM, "the register is unknown or not modelled")     \
	X(NO_CAPABILITY, BAD_OP, "the profile lacks the capability for this") \
	X(NO_OBJECT, BAD_RESOURCE, "there is no such object")                 \
	X(LIMIT, EXCEED_LIM, "the supply is used up")

enum fw_fault {
#define X(name, status, text) FAULT_##name,
	FW_FAULTS(X)
#undef X
};

enum { SYNDROME_BASE = 0xca0000 };

/* How far the card must have come. */
enum fw_stage { STAGE_POWERED, STAGE_ENABLED, STAGE_RUNNING };

/* The lengths are the least that a handler can rely on; 0 leaves the shortest that exist. */
struct fw_handler {
	enum cmd_opcode opcode;
	enum fw_fault (*run)(const struct fw_command *command);
	enum fw_stage stage;
	uint16_t in_length, out_length;
	uint16_t max_op_mod;
	/* For the handlers of objects: the kind, and where the input names one, if not in
	 * CMD_OBJECT. */
	enum object_kind kind;
	struct bits object;
};

#define RUNNING(name, function, ...)                                                        \
	{                                                                                   \
		.opcode = OP_##name, .run = (function), .stage = STAGE_RUNNING, __VA_ARGS__ \
	}

/* Each table ends with a NULL `run`. */
extern const struct fw_handler fw_lifecycle_handlers[], fw_capability_handlers[],
	fw_port_handlers[], fw_register_handlers[], fw_object_handlers[], fw_queue_handlers[];

static inline uint64_t fw_cap(const struct fw_command *command, enum fw_field field)
{
	return fw_get(&command->state->current, field);
}

/* For commands whose success has nothing to say and changes nothing that is modelled. */
enum fw_fault fw_acknowledge(const struct fw_command *command);

/* Makes an object, and puts its number into the output. */
enum fw_fault fw_create(const struct fw_command *command, enum object_kind kind);
