/* SPDX-License-Identifier: MIT */
/*
 * Striding RQ: many frames in one receive request.
 *
 * ibv_poll_cq() knows nothing of strides, so this posts and polls with direct verbs, as DPDK does.
 */
#include <endian.h>
#include <sys/wait.h>
#include <unistd.h>

#include "rig.h"

enum { STRIDE = 64, STRIDES = 8, FILLER = 1 << 15 };

static struct mlx5dv_cq cq;

static struct ibv_wq *make_queue(uint32_t log_bytes, uint32_t log_strides, bool shift)
{
	struct ibv_wq_init_attr attributes = { .max_wr = 2, .max_sge = 1 };
	struct mlx5dv_wq_init_attr striding = { MLX5DV_WQ_INIT_ATTR_MASK_STRIDING_RQ,
						{ log_bytes, log_strides, shift } };

	rig_open();
	attributes.pd = rig.pd;
	attributes.cq = rig.cq;
	return mlx5dv_create_wq(rig.context, &attributes, &striding);
}

/* Posts two requests, one behind the other in the far half, and steers every frame to them. */
static void listen_with(bool shift)
{
	struct ibv_wq *wq = MADE(make_queue(6, 3, shift));
	struct ibv_flow_attr all = { .type = IBV_FLOW_ATTR_ALL_DEFAULT,
				     .size = sizeof(all),
				     .port = 1 };
	struct mlx5dv_rwq ring = { 0 };
	struct mlx5dv_obj objects = { .cq = { rig.cq, &cq }, .rwq = { wq, &ring } };

	EQUAL(mlx5dv_init_obj(&objects, MLX5DV_OBJ_CQ | MLX5DV_OBJ_RWQ), 0);
	MADE(ibv_create_flow(rig_hashing_qp(&wq, 0, 0), &all));
	for (size_t i = 0; i < 2; i++)
		mlx5dv_set_data_seg(&((struct mlx5_mprq_wqe *)ring.buf)[i].dseg, STRIDE * STRIDES,
				    rig.mr->lkey, (uintptr_t)rig.far + i * STRIDE * STRIDES);
	__atomic_store_n(ring.dbrec, htobe32(2), __ATOMIC_RELEASE);
}

static void send_from_another_process(const uint32_t *lengths)
{
	pid_t child = rig_fork();
	int status;

	for (; !child && *lengths; lengths++)
		rig_send_frame(rig.near, *lengths, 0);
	if (!child)
		_exit(0);
	CHECK(waitpid(child, &status, 0) == child && !status);
}

static const struct mlx5_cqe64 *entry(size_t index)
{
	return (const struct mlx5_cqe64 *)cq.buf + index;
}

static void expect(size_t index, uint16_t request, uint16_t first_stride, uint32_t strides,
		   uint32_t length)
{
	EQUAL(entry(index)->op_own >> 4, MLX5_CQE_RESP_SEND);
	EQUAL(be16toh(entry(index)->wqe_id), request);
	EQUAL(be16toh(entry(index)->wqe_counter), first_stride);
	EQUAL(be32toh(entry(index)->byte_cnt), strides << 16 | length);
}

CASE(frames_share_a_request_and_a_filler_ends_it, "--profile connectx7-roce")
{
	listen_with(false);
	send_from_another_process((const uint32_t[]){ 64, 65, 200, 130, 0 });
	expect(0, 0, 0, 1, 64);
	expect(1, 0, 1, 2, 65);
	expect(2, 0, 3, 4, 200);
	expect(3, 0, 7, FILLER | 1, 0);
	expect(4, 1, 0, 3, 130);
	CHECK(!memcmp(rig.far + 3L * STRIDE, rig.near, 200));
	CHECK(!memcmp(rig.far + 8L * STRIDE, rig.near, 130));
}

CASE(the_two_byte_shift_can_cost_a_stride, "--profile connectx7-roce")
{
	listen_with(true);
	send_from_another_process((const uint32_t[]){ 62, 64, 0 });
	expect(0, 0, 0, 1, 62);
	expect(1, 0, 1, 2, 64);
	CHECK(!rig.far[STRIDE] && !memcmp(rig.far + STRIDE + 2, rig.near, 64));
}

CASE(frames_without_room_are_dropped, "--profile connectx7-roce")
{
	listen_with(false);
	send_from_another_process((const uint32_t[]){ 513, 512, 512, 60, 0 });
	expect(0, 0, 0, 8, 512);
	expect(1, 1, 0, 8, 512);
	EQUAL(entry(2)->op_own >> 4, MLX5_CQE_INVALID);
}

static void check_ranges(uint32_t fewest)
{
	MADE(make_queue(6, fewest, false));
	MADE(make_queue(13, 16, false));
	REFUSED(make_queue(5, 9, false), EINVAL);
	REFUSED(make_queue(14, 9, false), EINVAL);
	REFUSED(make_queue(6, fewest - 1, false), EINVAL);
	REFUSED(make_queue(6, 17, false), EINVAL);
}

CASE(sizes_outside_the_ranges_are_refused, "--profile connectx7-roce")
{
	check_ranges(3);
}

CASE(an_old_kernel_has_the_narrow_range, "--profile connectx7-roce --kernel 5.4")
{
	check_ranges(9);
}

CASE(without_the_capability, "--profile connectx7-roce --set general.striding_rq=0")
{
	REFUSED(make_queue(6, 9, false), EINVAL);
}
