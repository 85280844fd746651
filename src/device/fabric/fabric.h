/* SPDX-License-Identifier: MIT */
/* A fabric: a folder with the shared segment and a tree that stands for sysfs and /dev. */
#pragma once

#include <limits.h>

#include "device/fabric/layout.h"

/* The variable that leads a program to its fabric's folder. */
#define FABRIC_VARIABLE "RDMACAPS_FABRIC"

enum { FABRIC_PATH_SIZE = 256 };

struct fabric {
	char folder[FABRIC_PATH_SIZE];
	struct fabric_segment *shared;
	size_t size;
};

/* Makes the segment in an empty folder, with room for `capacity` devices. */
int fabric_create(const char *folder, uint32_t capacity, struct fabric *fabric,
		  struct error *error);

int fabric_attach(const char *folder, struct fabric *fabric, struct error *error);
void fabric_detach(struct fabric *fabric);

/* Adds a device, assigning the names, GUIDs and LIDs that `spec` leaves open. */
int fabric_add_device(struct fabric *fabric, const struct device_spec *spec,
		      struct fabric_device **device, struct error *error);

void fabric_lock(const struct fabric *fabric);
void fabric_unlock(const struct fabric *fabric);

struct fabric_path {
	char text[PATH_MAX];
};

/* Where a path such as /sys/class/infiniband lies in the fabric's tree. */
struct fabric_path fabric_path(const struct fabric *fabric, const char *format, ...) PRINTF(2);

/* The file that stands for the device's uverbs node. */
struct fabric_path fabric_node_path(const struct fabric *fabric, uint32_t device);
