/* SPDX-License-Identifier: MIT */
/* The driver model: the kernel's side of a software device. Results are 0 or a negative errno. */
#pragma once

#include <sys/types.h>

#include "device/fabric/fabric.h"

/* The PCI domain of software devices, and so the start of their paths in sysfs. */
#define SOFTWARE_PCI_DOMAIN "c0de"

/* Brings the firmware up as mlx5_core and mlx5_ib do, and adds the device to the fabric's tree. */
int driver_load(const struct fabric *fabric, struct fabric_device *device, struct error *error);

/* The device whose node is the file with these numbers, or NULL. */
struct fabric_device *driver_find_node(const struct fabric *fabric, uint64_t file_device,
				       uint64_t inode);

/* The node's major and minor number. */
dev_t driver_node_number(const struct fabric_device *device);

/* The file operations of a node. `fd` is a descriptor of the file that stands for it. */
int driver_open(const struct fabric *fabric, struct fabric_device *device, int fd);
int driver_ioctl(const struct fabric *fabric, struct fabric_device *device, int fd, void *argument);
int driver_write(const struct fabric *fabric, struct fabric_device *device, int fd,
		 const void *buffer, size_t length);

struct mapping {
	size_t length;
	int protection, flags;
	off_t offset;
};

/* Says whether the mapping is allowed. The caller then maps the file itself. */
int driver_mmap(const struct fabric *fabric, struct fabric_device *device, int fd,
		const struct mapping *mapping);

/* Where the replies to one netlink datagram go. */
struct netlink_sink {
	void (*send)(const struct netlink_sink *sink, const void *datagram, size_t length);
	int fd;
	uint32_t port_id;
};

void driver_netlink(const struct fabric *fabric, const void *datagram, size_t length,
		    const struct netlink_sink *sink);
