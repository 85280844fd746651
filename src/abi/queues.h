/* SPDX-License-Identifier: MIT */
/* The queues that a card shares with its driver: how commands describe them, and their entries. */
#pragma once

#include "abi/bits.h"

/* The page addresses that follow the input of a command that makes a queue. */
enum { QUEUE_PAGES_START = 272, QUEUE_LOG_BASE_PAGE = 12 };

#define EQ_NUMBER BITS(0x58, 8)
#define EQ_LOG_SIZE BITS(0xe3, 5)
#define EQ_VECTOR BITS(0x134, 12)
#define EQ_LOG_PAGE_SIZE BITS(0x143, 5)
#define EQ_EVENT_MASK BITS(0x2c0, 64)

#define CQ_ENTRY_SIZE BITS(0x88, 3) /* 0 for 64 bytes, else 128 */
#define CQ_LOG_SIZE BITS(0xe3, 5)
#define CQ_EQ BITS(0x120, 32)
#define CQ_LOG_PAGE_SIZE BITS(0x143, 5)

#define SQ_CQ BITS(0x148, 24)
#define SQ_DOORBELL BITS(0x300, 64)
#define SQ_LOG_PAGE_SIZE BITS(0x393, 5)
#define SQ_LOG_SIZE BITS(0x39b, 5)

#define QP_LOG_RQ_SIZE BITS(0x109, 4)
#define QP_LOG_RQ_STRIDE BITS(0x10d, 3) /* in units of 16 bytes */
#define QP_NO_SQ BITS(0x110, 1)
#define QP_LOG_SQ_SIZE BITS(0x111, 4)
#define QP_LOG_PAGE_SIZE BITS(0x163, 5)
#define QP_SEND_CQ BITS(0x4a8, 24)
#define QP_DOORBELL BITS(0x5c0, 64)
#define QP_RQ_TYPE BITS(0x625, 3) /* 0 for a receive queue of its own */

/* Work requests are made of blocks of this size, and events and completions have it. */
enum { QUEUE_ENTRY_SIZE = 64 };

/* A doorbell record: the counters of posted receives and sends. */
#define DOORBELL_SEND_COUNTER BITS(0x30, 16)

/* A send WQE's control segment. Its first 8 bytes are also what rings the doorbell. */
enum { WQE_CONTROL_SIZE = 16, WQE_SEGMENT_SIZE = 16 };
#define WQE_OPCODE BITS(0x18, 8)
#define WQE_QUEUE BITS(0x20, 24)
#define WQE_SEGMENTS BITS(0x3a, 6)
#define WQE_SIGNALLED BITS(0x5c, 1)
enum { WQE_NOP = 0x00, WQE_UMR = 0x25 };

/* The last bit of an entry flips with each pass through the ring, and hands the entry over. */
#define ENTRY_OWNER BITS(0x1ff, 1)

#define CQE_SYNDROME BITS(0x1b8, 8)
#define CQE_WQE_OPCODE BITS(0x1c0, 8)
#define CQE_QUEUE BITS(0x1c8, 24)
#define CQE_WQE_COUNTER BITS(0x1e0, 16)
#define CQE_KIND BITS(0x1f8, 4)
enum { CQE_SENT = 0, CQE_SEND_FAILED = 13, SYNDROME_LOCAL_QP_OPERATION = 2 };

#define EQE_TYPE BITS(0x08, 8)
#define EQE_COMMAND_SLOTS BITS(0x100, 32)
#define EQE_CQ BITS(0x1c8, 24)
enum { EVENT_COMPLETION = 0x00, EVENT_COMMAND = 0x0a };

/* Within a UAR page. */
enum { UAR_SIZE = 4096, UAR_CQ_ARM = 0x20, UAR_BLUEFLAME = 0x800, UAR_BLUEFLAME_STEP = 0x100 };
#define CQ_ARM_CONSUMER BITS(0x08, 24)
#define CQ_ARM_NUMBER BITS(0x28, 24)
