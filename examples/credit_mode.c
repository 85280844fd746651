/* SPDX-License-Identifier: MIT */
/* Packet-based credit mode: for RC only, and only with the capability. */
#include <endian.h>

#include "rig.h"

static struct ibv_qp *in_credit_mode(enum ibv_qp_type type)
{
	struct ibv_qp_init_attr_ex attributes = rig_qp_attributes(type);
	struct mlx5dv_qp_init_attr mode = { MLX5DV_QP_INIT_ATTR_MASK_QP_CREATE_FLAGS,
					    MLX5DV_QP_CREATE_PACKET_BASED_CREDIT_MODE };

	return mlx5dv_create_qp(rig.context, &attributes, &mode);
}

/* req_e2e_credit_mode, by the firmware's QUERY_QP. */
static uint32_t mode_of(struct ibv_qp *qp)
{
	uint32_t in[4] = { htobe32(0x50b << 16), 0, htobe32(qp->qp_num) }, out[68];

	EQUAL(mlx5dv_devx_qp_query(qp, in, sizeof(in), out, sizeof(out)), 0);
	return be32toh(out[6]) >> 8 & 3;
}

static void send_one(void)
{
	rig_pair();
	rig_receive(rig.b, rig_buffer(rig.far, HALF));
	EQUAL(rig_do(rig_request(IBV_WR_SEND, NULL, 0), rig_buffer(rig.near, HALF)),
	      IBV_WC_SUCCESS);
	CHECK(!memcmp(rig.near, rig.far, HALF));
}

CASE(the_flag_reaches_the_firmware, "")
{
	rig.a = MADE(in_credit_mode(IBV_QPT_RC));
	rig.b = MADE(in_credit_mode(IBV_QPT_RC));
	EQUAL(mode_of(rig.a), 1);
	EQUAL(mode_of(MADE(rig_qp(IBV_QPT_RC))), 0);
	send_one();
}

/* The software device warns of it. What a card does is unspecified. */
CASE(a_mismatch_leaves_the_traffic_alone, "")
{
	rig.a = MADE(in_credit_mode(IBV_QPT_RC));
	send_one();
}

CASE(other_transports_are_refused, "")
{
	REFUSED(in_credit_mode(IBV_QPT_UC), EINVAL);
	REFUSED(in_credit_mode(IBV_QPT_UD), EINVAL);
}

CASE(without_the_capability, "--set general.qp_packet_based=0")
{
	REFUSED(in_credit_mode(IBV_QPT_RC), EINVAL);
}

CASE(before_linux_5_8_the_error_differs, "--set general.qp_packet_based=0 --kernel 5.4")
{
	REFUSED(in_credit_mode(IBV_QPT_RC), EOPNOTSUPP);
}
