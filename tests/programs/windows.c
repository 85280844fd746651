/* SPDX-License-Identifier: MIT */
/* Windows and indirect keys: what one opens, to whom, and until when. `b` binds, and `a` uses. */
#include "rig.h"

enum { START = 1000, LENGTH = 200 };

static enum ibv_wc_status write_at(size_t offset, uint32_t length, uint32_t rkey)
{
	return rig_do(rig_request(IBV_WR_RDMA_WRITE, rig.far + offset, rkey),
		      rig_buffer(rig.near, length));
}

static enum ibv_wc_status on_b(struct ibv_send_wr request)
{
	request.send_flags = IBV_SEND_SIGNALED;
	rig_post(rig.b, request, rig_buffer(NULL, 0));
	return rig_wait(rig.cq).status;
}

/* The region itself grants nothing to a peer. */
static struct ibv_mw_bind_info opening(uint64_t length)
{
	struct ibv_mr *region = MADE(
		ibv_reg_mr(rig.pd, rig.far, HALF, IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_MW_BIND));

	return (struct ibv_mw_bind_info){ region, (uintptr_t)rig.far + START, length,
					  IBV_ACCESS_REMOTE_WRITE };
}

static uint32_t bind_type_1(struct ibv_mw *window, uint64_t length)
{
	struct ibv_mw_bind bind = { .send_flags = IBV_SEND_SIGNALED, .bind_info = opening(length) };

	EQUAL(ibv_bind_mw(rig.b, window, &bind), 0);
	EQUAL(rig_wait(rig.cq).status, IBV_WC_SUCCESS);
	return window->rkey;
}

static enum ibv_wc_status bind_type_2(struct ibv_mw *window)
{
	window->rkey = ibv_inc_rkey(window->rkey);
	return on_b((struct ibv_send_wr){ .opcode = IBV_WR_BIND_MW,
					  .bind_mw = { window, window->rkey, opening(LENGTH) } });
}

static struct ibv_mw *bound_window(enum ibv_mw_type type)
{
	struct ibv_mw *window;

	rig_pair();
	window = MADE(ibv_alloc_mw(rig.pd, type));
	if (type == IBV_MW_TYPE_1)
		bind_type_1(window, LENGTH);
	else
		EQUAL(bind_type_2(window), IBV_WC_SUCCESS);
	EQUAL(write_at(START, LENGTH, window->rkey), IBV_WC_SUCCESS);
	CHECK(!memcmp(rig.far + START, rig.near, LENGTH));
	memset(rig.far + START, 0, LENGTH);
	return window;
}

static void expect_refusal(size_t offset, uint32_t length, uint32_t rkey)
{
	static const uint8_t untouched[2 * START];

	EQUAL(write_at(offset, length, rkey), IBV_WC_REM_ACCESS_ERR);
	CHECK(!memcmp(rig.far, untouched, sizeof(untouched)));
	rig_fresh_pair();
}

CASE(a_window_has_its_own_bounds_and_rights, "")
{
	uint32_t rkey = bound_window(IBV_MW_TYPE_1)->rkey;

	expect_refusal(START - 1, 2, rkey);
	expect_refusal(START, LENGTH + 1, rkey);
	EQUAL(rig_do(rig_request(IBV_WR_RDMA_READ, rig.far + START, rkey),
		     rig_buffer(rig.near, 100)),
	      IBV_WC_REM_ACCESS_ERR);
}

CASE(type_1_serves_any_qp_until_it_is_bound_again, "")
{
	struct ibv_mw *window = bound_window(IBV_MW_TYPE_1);
	uint32_t first = window->rkey;

	CHECK(bind_type_1(window, LENGTH) != first);
	expect_refusal(START, 1, first);
	EQUAL(write_at(START, 1, window->rkey), IBV_WC_SUCCESS);
	rig.far[START] = 0;
	expect_refusal(START, 1, bind_type_1(window, 0));
}

CASE(type_2_serves_only_the_qp_that_bound_it, "")
{
	struct ibv_mw *window = bound_window(IBV_MW_TYPE_2);

	rig_fresh_pair();
	expect_refusal(START, 1, window->rkey);
}

CASE(type_2_is_invalidated_before_it_is_bound_again, "")
{
	struct ibv_mw *window = bound_window(IBV_MW_TYPE_2);

	EQUAL(on_b((struct ibv_send_wr){ .opcode = IBV_WR_LOCAL_INV,
					 .invalidate_rkey = window->rkey }),
	      IBV_WC_SUCCESS);
	expect_refusal(START, 1, window->rkey);
	EQUAL(bind_type_2(window), IBV_WC_SUCCESS);
	EQUAL(bind_type_2(window), IBV_WC_MW_BIND_ERR);
}

CASE(a_send_invalidates_type_2, "")
{
	struct ibv_mw *window = bound_window(IBV_MW_TYPE_2);
	struct ibv_wc completion;

	rig_receive(rig.b, rig_buffer(rig.near + HALF / 2, 100));
	rig_post(rig.a,
		 (struct ibv_send_wr){ .opcode = IBV_WR_SEND_WITH_INV,
				       .invalidate_rkey = window->rkey },
		 rig_buffer(rig.near, 100));
	completion = rig_wait(rig.cq);
	CHECK(completion.wc_flags & IBV_WC_WITH_INV && completion.invalidated_rkey == window->rkey);
	expect_refusal(START, 1, window->rkey);
}

CASE(a_freed_window_opens_nothing, "")
{
	struct ibv_mw *window = bound_window(IBV_MW_TYPE_1);
	uint32_t rkey = window->rkey;

	EQUAL(ibv_dealloc_mw(window), 0);
	expect_refusal(START, 1, rkey);
}

CASE(without_the_capability_there_are_none, "--set general.imaicl=0")
{
	rig_open();
	REFUSED(ibv_alloc_mw(rig.pd, IBV_MW_TYPE_1), EOPNOTSUPP);
}

/* Gives `b` the calls that change an indirect key, and returns such a key. */
static struct mlx5dv_mkey *indirect_key(void)
{
	struct ibv_qp_init_attr_ex attributes = rig_qp_attributes(IBV_QPT_RC);
	struct mlx5dv_qp_init_attr vendor = { MLX5DV_QP_INIT_ATTR_MASK_SEND_OPS_FLAGS,
					      .send_ops_flags = MLX5DV_QP_EX_WITH_MR_LIST |
								MLX5DV_QP_EX_WITH_MR_INTERLEAVED };

	attributes.comp_mask |= IBV_QP_INIT_ATTR_SEND_OPS_FLAGS;
	attributes.send_ops_flags = IBV_QP_EX_WITH_LOCAL_INV;
	rig.b = MADE(mlx5dv_create_qp(rig.context, &attributes, &vendor));
	rig_pair();
	return MADE(mlx5dv_create_mkey(&(struct mlx5dv_mkey_init_attr){
		rig.pd, MLX5DV_MKEY_INIT_ATTR_FLAGS_INDIRECT, 4 }));
}

static struct mlx5dv_qp_ex *start_change(void)
{
	struct ibv_qp_ex *qp = ibv_qp_to_qp_ex(rig.b);

	ibv_wr_start(qp);
	qp->wr_flags = IBV_SEND_SIGNALED | IBV_SEND_INLINE;
	return mlx5dv_qp_ex_from_ibv_qp_ex(qp);
}

static void finish_change_and_write(uint32_t rkey, uint32_t length)
{
	EQUAL(ibv_wr_complete(ibv_qp_to_qp_ex(rig.b)), 0);
	EQUAL(rig_wait(rig.cq).status, IBV_WC_SUCCESS);
	memset(rig.far, 0, HALF);
	EQUAL(rig_do(rig_request(IBV_WR_RDMA_WRITE, NULL, rkey), rig_buffer(rig.near, length)),
	      IBV_WC_SUCCESS);
}

CASE(an_indirect_key_takes_a_list_and_then_a_pattern, "")
{
	struct mlx5dv_mkey *key = indirect_key();
	struct ibv_sge list[] = { rig_buffer(rig.far + 500, 30), rig_buffer(rig.far, 70) };
	struct mlx5dv_mr_interleaved pattern[] = { { (uintptr_t)rig.far, 8, 4, rig.mr->lkey },
						   { (uintptr_t)rig.far + 500, 2, 0,
						     rig.mr->lkey } };

	mlx5dv_wr_mr_list(start_change(), key, ALL_ACCESS, 2, list);
	finish_change_and_write(key->rkey, 100);
	CHECK(!memcmp(rig.far + 500, rig.near, 30) && !memcmp(rig.far, rig.near + 30, 70));
	CHECK(!rig.far[70] && !rig.far[530]);
	EQUAL(on_b((struct ibv_send_wr){ .opcode = IBV_WR_LOCAL_INV,
					 .invalidate_rkey = key->rkey }),
	      IBV_WC_SUCCESS);
	mlx5dv_wr_mr_interleaved(start_change(), key, ALL_ACCESS, 5, 2, pattern);
	finish_change_and_write(key->rkey, 50);
	for (size_t i = 0; i < 5; i++) {
		CHECK(!memcmp(rig.far + 12 * i, rig.near + 10 * i, 8) && !rig.far[12 * i + 8]);
		CHECK(!memcmp(rig.far + 500 + 2 * i, rig.near + 10 * i + 8, 2));
	}
	EQUAL(rig_do(rig_request(IBV_WR_RDMA_WRITE, NULL, key->rkey), rig_buffer(rig.near, 51)),
	      IBV_WC_REM_ACCESS_ERR);
}
