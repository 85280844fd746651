/* SPDX-License-Identifier: MIT */
/*
 * The verbs that trials call. rdmacaps links no RDMA library, so each is defined here under its
 * own name, and passes the call to the library that is installed.
 */
#include <dlfcn.h>

#include "verify/trial.h"

#undef ibv_reg_mr

static const struct trial *running;

static void *find(void *library, const char *name)
{
	void *function = library ? dlsym(library, name) : NULL;

	if (!function)
		trial_end(running, VERDICT_NOT_TRIED, "the installed rdma-core has no %s", name);
	return function;
}

#define FROM(from, type, name, arguments, ...)                               \
	type name(__VA_ARGS__)                                               \
	{                                                                    \
		return ((typeof(&(name)))find(running->library.from, #name)) \
			arguments; /* NOLINT(bugprone-macro-parentheses) */  \
	}

FROM(verbs, struct ibv_pd *, ibv_alloc_pd, (context), struct ibv_context *context)
FROM(verbs, struct ibv_mr *, ibv_reg_mr, (pd, addr, length, access), struct ibv_pd *pd, void *addr,
     size_t length, int access)
FROM(verbs, struct ibv_cq *, ibv_create_cq, (context, cqe, cq_context, channel, comp_vector),
     struct ibv_context *context, int cqe, void *cq_context, struct ibv_comp_channel *channel,
     int comp_vector)
FROM(verbs, struct ibv_srq *, ibv_create_srq, (pd, srq_init_attr), struct ibv_pd *pd,
     struct ibv_srq_init_attr *srq_init_attr)
FROM(verbs, struct ibv_qp *, ibv_create_qp, (pd, qp_init_attr), struct ibv_pd *pd,
     struct ibv_qp_init_attr *qp_init_attr)
FROM(verbs, int, ibv_modify_qp, (qp, attr, attr_mask), struct ibv_qp *qp, struct ibv_qp_attr *attr,
     int attr_mask)
FROM(verbs, const char *, ibv_wc_status_str, (status), enum ibv_wc_status status)
FROM(mlx5, struct ibv_qp *, mlx5dv_create_qp, (context, qp_attr, mlx5_qp_attr),
     struct ibv_context *context, struct ibv_qp_init_attr_ex *qp_attr,
     struct mlx5dv_qp_init_attr *mlx5_qp_attr)
FROM(mlx5, struct ibv_wq *, mlx5dv_create_wq, (context, wq_init_attr, mlx5_wq_attr),
     struct ibv_context *context, struct ibv_wq_init_attr *wq_init_attr,
     struct mlx5dv_wq_init_attr *mlx5_wq_attr)
FROM(mlx5, int, mlx5dv_init_obj, (obj, obj_type), struct mlx5dv_obj *obj, uint64_t obj_type)

void trial_open(struct trial *trial)
{
	enum { CQ_SIZE = 16 };
	struct error error;

	running = trial;
	if (library_load(&trial->library, &error) ||
	    library_open(&trial->library, trial->place.device->name, &trial->context, &error))
		trial_end(trial, VERDICT_NOT_TRIED, "%s", error.text);
	trial->pd = MADE(trial, ibv_alloc_pd, trial->context);
	trial->cq = ibv_create_cq(trial->context, CQ_SIZE, NULL, NULL, 0);
	if (!trial->cq && errno == EINVAL)
		trial_end(trial, VERDICT_NOT_TRIED,
			  "no CQ can be made; with mlx5, the UARs or their memory have run out");
	trial_require(trial, trial->cq, errno, "ibv_create_cq");
}
