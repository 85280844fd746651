/* SPDX-License-Identifier: MIT */
/* One capability on one device, while its layers are being questioned. */
#pragma once

#include "analysis/explain.h"

struct inquiry {
	struct arena *arena;
	struct place place;
	struct name name;
	const struct capability *cap;
	struct explanation *result;
	/* The row's, or the bit's own. */
	const struct expression *needs;
	enum kernel_feature kernel;
	bool never_on_mlx5;
};

#define SAY(inquiry, ...) arena_text((inquiry)->arena, __VA_ARGS__)
#define VALUE_OF(inquiry, id) place_cap((inquiry)->place, CAP_##id)

#define REMEDY_FIRMWARE "it takes other firmware or another card"
#define REMEDY_SWITCH_ON "it takes a driver that asks for it with SET_HCA_CAP when it loads"

/* A layer keeps its first cause. */
void blame(const struct inquiry *inquiry, enum culprit culprit, const char *evidence,
	   const char *remedy);

enum truth kernel_offers(const struct inquiry *inquiry, enum kernel_feature feature);

/* "Linux 5.4", or "the kernel" where the version is not known. The same for rdma-core. */
const char *kernel_name(const struct inquiry *inquiry);
const char *library_name(const struct inquiry *inquiry);

/* explain_firmware.c: fills in the result's firmware values and fields. */
void read_firmware(const struct inquiry *inquiry);
/* Blames the firmware for what neither page has, and the kernel for what is only in the maximum. */
void blame_missing_fields(const struct inquiry *inquiry);
/* What changes a field, where that is known. */
const char *field_remedy(enum fw_field field);
/* For a count that the kernel takes from the firmware and may lower: what the firmware offers. */
struct value firmware_count(const struct inquiry *inquiry);

/* explain_present.c: what there is to say of a value that is not 0. */
void explain_present(const struct inquiry *inquiry);
/* Blames the kernel for lowering such a count. */
void blame_lowered_count(const struct inquiry *inquiry);
