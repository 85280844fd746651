/* SPDX-License-Identifier: MIT */
/*
 * What trials are made of. A trial is a process: the first thing that goes wrong ends it, and it
 * frees nothing.
 */
#pragma once

#include <errno.h>

#include "query/library.h"
#include "verify/verify.h"

/* Memory has two halves: operations go from one to the other. */
enum { HALF_SIZE = 16384 };

struct trial {
	struct place place;
	struct finding_of_trial *finding;
	struct library library;
	struct ibv_context *context;
	struct ibv_pd *pd;
	struct ibv_cq *cq;
	struct ibv_mr *mr;
	uint8_t *near, *far;
	struct ibv_qp *requester, *responder;
	struct ibv_srq *srq; /* with XRC */
};

/* verify.c */
__attribute__((noreturn)) void trial_end(const struct trial *trial, enum verdict verdict,
					 const char *format, ...) PRINTF(3);
void trial_require(const struct trial *trial, bool succeeded, int error, const char *what);

/* For calls that give an object or set errno, and for those that return the error. */
#define MADE(trial, function, ...)                                      \
	({                                                              \
		__auto_type made_ = (errno = 0, function(__VA_ARGS__)); \
                                                                        \
		trial_require(trial, made_, errno, #function);          \
		made_;                                                  \
	})
#define DONE(trial, function, ...)                              \
	({                                                      \
		int code_ = function(__VA_ARGS__);              \
                                                                \
		trial_require(trial, !code_, code_, #function); \
	})

/* installed.c: makes the verbs of this program those of the installed libraries. */
void trial_open(struct trial *trial);

/* loopback.c */
void trial_register(struct trial *trial, unsigned int more_access);
struct ibv_qp_init_attr_ex trial_qp_attributes(const struct trial *trial, enum ibv_qp_type type);
/* Makes the RC QPs that the trial has not made itself, and connects the two. */
void trial_connect(struct trial *trial);
void trial_connect_xrc(struct trial *trial);
void trial_wait(const struct trial *trial, struct ibv_cq *cq, const char *what);
/* A send, write or read of a pattern, which must arrive whole. */
void trial_transfer(struct trial *trial, enum ibv_wr_opcode opcode);
/* On the first word of the far half. Returns what was there. */
uint64_t trial_atomic(struct trial *trial, enum ibv_wr_opcode opcode, uint64_t compare_add,
		      uint64_t swap);

/* trials.c and striding.c */
void try_send(struct trial *trial);
void try_write(struct trial *trial);
void try_read(struct trial *trial);
void try_atomics(struct trial *trial);
void try_xrc(struct trial *trial);
void try_odp(struct trial *trial);
void try_dynamic_bfregs(struct trial *trial);
void try_striding_rq(struct trial *trial);
void try_pci_atomics(struct trial *trial);
void try_xrc_odp(struct trial *trial);
void try_credit_mode(struct trial *trial);
