/* SPDX-License-Identifier: MIT */
/*
 * The shared segment. It holds indices and no pointers, since each process maps it at its own
 * address, and all zeros is the empty state, so that unused parts take no memory.
 */
#pragma once

#include <pthread.h>

#include "device/fabric/spec.h"

/* Raise it with every change to the structs on this page or in spec.h. */
enum { FABRIC_LAYOUT = 1 };

enum { FABRIC_MAX_DEVICES = 256, FABRIC_MAX_OWNERS = 16384 };

/* Name and room. A device's own limits, from its profile, can be lower. Queues come first. */
#define OBJECT_KINDS(X)             \
	X(EQ, 256)                  \
	X(CQ, 2048)                 \
	X(QP, 2048)                 \
	X(UAR, SPEC_MAX_UARS + 256) \
	X(UCTX, 16384)              \
	X(PD, 16384)                \
	X(MKEY, 65536)              \
	X(XRCD, 1024)               \
	X(SRQ, 1024)                \
	X(TRANSPORT_DOMAIN, 16384)  \
	X(TIR, 1024)                \
	X(TIS, 1024)                \
	X(RQT, 1024)                \
	X(Q_COUNTER, 256)           \
	X(FLOW_TABLE, 1024)         \
	X(FLOW_GROUP, 4096)

enum object_kind {
#define X(name, room) OBJECT_##name,
	OBJECT_KINDS(X)
#undef X
		OBJECT_KIND_COUNT
};

enum {
#define X(name, room) OBJECT_BASE_##name, OBJECT_LAST_##name = OBJECT_BASE_##name + (room)-1,
	OBJECT_KINDS(X)
#undef X
		OBJECT_ROOM
};

/* The owner of what the driver makes for itself. */
enum { OWNER_KERNEL = 0 };

struct object {
	bool live;
	uint32_t owner;
};

enum { QUEUE_ROOM = OBJECT_LAST_QP + 1, QUEUE_MAX_PAGES = 128 };

/* A ring in the driver's memory: of events, of completions, or of a QP's or SQ's sends. */
struct queue {
	uint8_t log_size, log_page_size;
	uint16_t stride; /* 0 for a queue that sends nothing */
	uint32_t start; /* within its pages */
	uint32_t counter; /* of the entries that the card has produced or consumed */
	uint32_t target; /* an EQ's vector, a CQ's EQ, a send queue's CQ */
	uint64_t events; /* that an EQ takes */
	bool armed; /* a CQ */
	/* A send queue: */
	bool ethernet, silent_nop;
	uint16_t last_index;
	uint64_t doorbell;
	uint32_t page_count;
	uint64_t pages[QUEUE_MAX_PAGES];
};

/* The hints are safe in any state that a dying process can leave, so nothing needs repair. */
struct pool {
	uint32_t first_free; /* none below it is free */
	uint32_t end; /* none from it on is live */
};

struct firmware_state {
	bool enabled, initialized;
	bool roce_enabled;
	uint16_t issi, vport_mtu;
	uint32_t port_cap_flags;
	uint32_t last_rung; /* the send queue that a BlueFlame register is taking a WQE for */
	struct fw_caps current;
};

struct driver_state {
	struct fw_caps caps; /* the current pages that it read at load; the others are 0 */
	bool multiport, write_combining;
	bool ethernet, roce;
	uint32_t port_count;
	uint32_t vendor_id, dump_fill_mkey;
	uint64_t node_guid, sys_image_guid, mac;
	char board_id[ADAPTER_PSID_SIZE + 1];
	uint16_t devx_uid; /* for contexts without their own; 0 without DEVX */
	/* The network interface of an Ethernet port, as it was at load. */
	uint32_t ifindex, netdev_mtu;
	bool netdev_running;
	struct gid_slot gids[SPEC_MAX_PORTS][SPEC_MAX_GIDS];
	uint64_t node_device, node_inode; /* of the file that stands for /dev/infiniband/uverbsN */
};

struct fabric_device {
	uint32_t index;
	struct device_spec spec;
	struct firmware_state firmware;
	struct driver_state driver;
	struct pool pools[OBJECT_KIND_COUNT];
	struct object objects[OBJECT_ROOM];
	struct queue queues[QUEUE_ROOM]; /* in step with the first objects */
};

enum { CONTEXT_STATIC_PAGES = 256, CONTEXT_DYNAMIC_PAGES = 512 };

/* What the driver knows of one uverbs context. */
struct user_context {
	bool created;
	bool uar_objects; /* else it has the pool of registers below */
	uint8_t cqe_version;
	uint16_t devx_uid;
	uint16_t bfregs_per_page, static_pages, dynamic_pages;
	uint16_t uars[CONTEXT_STATIC_PAGES + CONTEXT_DYNAMIC_PAGES]; /* 0 until allocated */
};

/* One open file of a device's node, shared by every descriptor that refers to it. */
struct owner {
	bool live;
	uint32_t device;
	struct user_context context;
};

struct fabric_segment {
	char magic[8];
	uint32_t layout;
	uint32_t device_count;
	pthread_mutex_t lock; /* robust; guards all but the specs, which never change */
	struct pool owner_pool;
	struct owner owners[FABRIC_MAX_OWNERS];
	struct fabric_device devices[];
};
