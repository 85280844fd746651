/* SPDX-License-Identifier: MIT */
/*
 * rdma-core's structs as version 65 has them. Older headers lack their last members, and what we
 * report must not depend on the headers that built us.
 */
#pragma once

#include <infiniband/mlx5dv.h>
#include <infiniband/verbs.h>

#include "util/macros.h"

struct port_attr {
	uint32_t state;
	uint32_t max_mtu;
	uint32_t active_mtu;
	int32_t gid_tbl_len;
	uint32_t port_cap_flags;
	uint32_t max_msg_sz;
	uint32_t bad_pkey_cntr;
	uint32_t qkey_viol_cntr;
	uint16_t pkey_tbl_len;
	uint16_t lid;
	uint16_t sm_lid;
	uint8_t lmc;
	uint8_t max_vl_num;
	uint8_t sm_sl;
	uint8_t subnet_timeout;
	uint8_t init_type_reply;
	uint8_t active_width;
	uint8_t active_speed;
	uint8_t phys_state;
	uint8_t link_layer;
	uint8_t flags;
	uint16_t port_cap_flags2;
	uint32_t active_speed_ex;
};

_Static_assert(offsetof(struct port_attr, port_cap_flags2) ==
		       offsetof(struct ibv_port_attr, port_cap_flags2),
	       "struct ibv_port_attr");

struct dv_context {
	uint8_t version;
	uint64_t flags;
	uint64_t comp_mask;
	struct mlx5dv_cqe_comp_caps cqe_comp_caps;
	struct mlx5dv_sw_parsing_caps sw_parsing_caps;
	struct mlx5dv_striding_rq_caps striding_rq_caps;
	uint32_t tunnel_offloads_caps;
	uint32_t max_dynamic_bfregs;
	uint64_t max_clock_info_update_nsec;
	uint32_t flow_action_flags;
	uint32_t dc_odp_caps;
	void *hca_core_clock;
	uint8_t num_lag_ports;
	struct mlx5dv_sig_caps sig_caps;
	struct mlx5dv_dci_streams_caps dci_streams_caps;
	size_t max_wr_memcpy_length;
	struct mlx5dv_crypto_caps crypto_caps;
	uint64_t max_dc_rd_atom;
	uint64_t max_dc_init_rd_atom;
	struct {
		uint32_t value, mask;
	} reg_c0;
	struct {
		uint32_t max_rc, max_xrc, max_dct, max_ud, max_uc;
	} ooo_recv_wrs_caps;
};

_Static_assert(offsetof(struct dv_context, crypto_caps) ==
		       offsetof(struct mlx5dv_context, crypto_caps),
	       "struct mlx5dv_context");

enum {
	DV_MASK_MAX_DC_RD_ATOM = 1 << 14,
	DV_MASK_REG_C0 = 1 << 15,
	DV_MASK_OOO_RECV_WRS = 1 << 16,
	DV_MASK_ALL = (1 << 17) - 1,
	DV_FLAG_BLUEFLAME = 1 << 8,
};
