/* SPDX-License-Identifier: MIT */
/*
 * A small rig for testing RDMA code in loopback, on the first device. It knows only stock rdma-
 * core, so a program on it runs on a card as it does under `rdmacaps run`.
 *
 * A program is a list of cases, and runs the one that its argument names.
 */
#pragma once

#include <errno.h>
#include <infiniband/mlx5dv.h>
#include <infiniband/verbs.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/types.h>

/* `device` has the options of `rdmacaps run` for a device on which the case must pass. */
#define CASE(name, device)                                        \
	static void name(void);                                   \
	__attribute__((constructor)) static void add_##name(void) \
	{                                                         \
		rig_add_case(#name, device, name);                \
	}                                                         \
	static void name(void)

void rig_add_case(const char *name, const char *device, void (*run)(void));
__attribute__((noreturn)) void rig_fail(const char *file, int line, const char *what, long got);

static inline void rig_equal(const char *file, int line, const char *what, long got, long wanted)
{
	if (got != wanted)
		rig_fail(file, line, what, got);
}

static inline void *rig_made(const char *file, int line, const char *what, void *object)
{
	if (!object)
		rig_fail(file, line, what, errno);
	return object;
}

#define CHECK(condition) ((condition) ? (void)0 : rig_fail(__FILE__, __LINE__, #condition, errno))
#define EQUAL(value, wanted) \
	rig_equal(__FILE__, __LINE__, #value " == " #wanted, (long)(value), (long)(wanted))
#define MADE(call) ((typeof(call))rig_made(__FILE__, __LINE__, #call, call))
#define REFUSED(call, error) (errno = 0, CHECK(!(call)), EQUAL(errno, error))

enum {
	HALF = 32768,
	ALL_ACCESS = IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_WRITE |
		     IBV_ACCESS_REMOTE_ATOMIC,
};

/* One region covers both halves of the memory. `a` and `b` are set by rig_pair(). */
extern struct rig {
	struct ibv_context *context;
	struct ibv_pd *pd;
	struct ibv_cq *cq;
	struct ibv_mr *mr;
	uint8_t *near, *far;
	struct ibv_qp *a, *b;
	struct ibv_qp_attr path; /* what rig_connect() sets; a case may change it first */
	uint32_t srq_number; /* for XRC */
} rig;

struct ibv_context *rig_context(void);
void rig_open(void);
void *rig_map(size_t size);
double rig_seconds(void);
/* Never returns -1, which kill() would take for every process. */
pid_t rig_fork(void);

struct ibv_qp_init_attr_ex rig_qp_attributes(enum ibv_qp_type type);
struct ibv_qp *rig_qp(enum ibv_qp_type type);
void rig_connect(struct ibv_qp *qp, uint32_t peer);
/* Opens the rig, makes the RC QPs that are missing, and connects the two. */
void rig_pair(void);
/* Two new ones, as after an error. */
void rig_fresh_pair(void);

struct ibv_sge rig_buffer(const void *start, uint32_t length);
void rig_receive(struct ibv_qp *qp, struct ibv_sge buffer);
/* Signalled. `remote` is in the rig's region, unless `rkey` is given. */
struct ibv_send_wr rig_request(enum ibv_wr_opcode opcode, const void *remote, uint32_t rkey);
void rig_post(struct ibv_qp *qp, struct ibv_send_wr request, struct ibv_sge buffer);
struct ibv_wc rig_wait(struct ibv_cq *cq);
/* Posts on `a`, and returns the status of that request. */
enum ibv_wc_status rig_do(struct ibv_send_wr request, struct ibv_sge buffer);

/* Ethernet: a raw packet QP in RTS, in a context of its own, and sending from it. */
struct ibv_qp *rig_raw_qp(struct ibv_qp_init_attr_ex attributes);
void rig_send_frame(const void *frame, uint32_t length, unsigned int flags);
/* A QP that hashes over these queues. */
struct ibv_qp *rig_hashing_qp(struct ibv_wq **queues, uint32_t log_count, uint64_t fields);
