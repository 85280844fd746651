/* SPDX-License-Identifier: MIT */
/* The rows of `ibv_devinfo -v`, as rdma-core 44 to 65 print them. */
#include "catalog/devinfo.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>

#define ROW(text, id, ...)                                   \
	{                                                    \
		.lead = (text), .cap = CAP_##id, __VA_ARGS__ \
	}
#define HEADING(text, ...)                                          \
	{                                                           \
		.lead = (text), .style = STYLE_HEADING, __VA_ARGS__ \
	}
#define HEX(width) .format = "0x%" #width PRIx64
#define HEX_UPPER .format = "0x%" PRIX64
#define ODP_LIST .style = STYLE_LIST, .prefix = "SUPPORT_", .otherwise = "\t\t\t\t\tNO SUPPORT"
#define QP_LIST(id, with)                                                       \
	ROW("\t\tsupported_qp:", id, .style = STYLE_LIST, .prefix = "SUPPORT_", \
	    .only_with = CAP_##with)
#define TAGS .only_with = CAP_tm_caps_max_num_tags
#define MODERATION .only_with = CAP_cq_mod_caps_max_cq_count

const struct devinfo_row devinfo_device_rows[] = {
	ROW("\ttransport:\t\t\t", transport, .style = STYLE_ENUM),
	ROW("\tfw_ver:\t\t\t\t", fw_ver, .style = STYLE_TEXT, .only_with = CAP_fw_ver),
	ROW("\tnode_guid:\t\t\t", node_guid, .style = STYLE_GUID),
	ROW("\tsys_image_guid:\t\t\t", sys_image_guid, .style = STYLE_GUID),
	ROW("\tvendor_id:\t\t\t", vendor_id, HEX(04)),
	ROW("\tvendor_part_id:\t\t\t", vendor_part_id),
	ROW("\thw_ver:\t\t\t\t", hw_ver, HEX_UPPER),
	ROW("\tboard_id:\t\t\t", board_id, .style = STYLE_TEXT, .only_with = CAP_board_id),
	ROW("\tphys_port_cnt:\t\t\t", phys_port_cnt),
	ROW("\tmax_mr_size:\t\t\t", max_mr_size, HEX()),
	ROW("\tpage_size_cap:\t\t\t", page_size_cap, HEX()),
	ROW("\tmax_qp:\t\t\t\t", max_qp),
	ROW("\tmax_qp_wr:\t\t\t", max_qp_wr),
	ROW("\tdevice_cap_flags:\t\t", device_cap_flags, .style = STYLE_FLAGS, HEX(08)),
	ROW("\tmax_sge:\t\t\t", max_sge),
	ROW("\tmax_sge_rd:\t\t\t", max_sge_rd),
	ROW("\tmax_cq:\t\t\t\t", max_cq),
	ROW("\tmax_cqe:\t\t\t", max_cqe),
	ROW("\tmax_mr:\t\t\t\t", max_mr),
	ROW("\tmax_pd:\t\t\t\t", max_pd),
	ROW("\tmax_qp_rd_atom:\t\t\t", max_qp_rd_atom),
	ROW("\tmax_ee_rd_atom:\t\t\t", max_ee_rd_atom),
	ROW("\tmax_res_rd_atom:\t\t", max_res_rd_atom),
	ROW("\tmax_qp_init_rd_atom:\t\t", max_qp_init_rd_atom),
	ROW("\tmax_ee_init_rd_atom:\t\t", max_ee_init_rd_atom),
	ROW("\tatomic_cap:\t\t\t", atomic_cap, .style = STYLE_ENUM),
	ROW("\tmax_ee:\t\t\t\t", max_ee),
	ROW("\tmax_rdd:\t\t\t", max_rdd),
	ROW("\tmax_mw:\t\t\t\t", max_mw),
	ROW("\tmax_raw_ipv6_qp:\t\t", max_raw_ipv6_qp),
	ROW("\tmax_raw_ethy_qp:\t\t", max_raw_ethy_qp),
	ROW("\tmax_mcast_grp:\t\t\t", max_mcast_grp),
	ROW("\tmax_mcast_qp_attach:\t\t", max_mcast_qp_attach),
	ROW("\tmax_total_mcast_qp_attach:\t", max_total_mcast_qp_attach),
	ROW("\tmax_ah:\t\t\t\t", max_ah),
	ROW("\tmax_fmr:\t\t\t", max_fmr),
	ROW("\tmax_map_per_fmr:\t\t", max_map_per_fmr, .only_with = CAP_max_fmr),
	ROW("\tmax_srq:\t\t\t", max_srq),
	ROW("\tmax_srq_wr:\t\t\t", max_srq_wr, .only_with = CAP_max_srq),
	ROW("\tmax_srq_sge:\t\t\t", max_srq_sge, .only_with = CAP_max_srq),
	ROW("\tmax_pkeys:\t\t\t", max_pkeys),
	ROW("\tlocal_ca_ack_delay:\t\t", local_ca_ack_delay),
	ROW("\tgeneral_odp_caps:", odp_caps_general_caps, .style = STYLE_LIST, .prefix = "ODP_"),
	ROW("\trc_odp_caps:", rc_odp_caps, ODP_LIST),
	ROW("\tuc_odp_caps:", uc_odp_caps, ODP_LIST),
	ROW("\tud_odp_caps:", ud_odp_caps, ODP_LIST),
	ROW("\txrc_odp_caps:", xrc_odp_caps, ODP_LIST),
	ROW("\tcompletion timestamp_mask:\t\t\t", completion_timestamp_mask, HEX(016),
	    .only_with = CAP_completion_timestamp_mask,
	    .otherwise = "\tcompletion_timestamp_mask not supported"),
	ROW("\thca_core_clock:\t\t\t", hca_core_clock, .format = "%" PRIu64 "kHZ",
	    .only_with = CAP_hca_core_clock, .otherwise = "\tcore clock not supported"),
	ROW("\traw packet caps:", raw_packet_caps, .style = STYLE_LIST,
	    .only_with = CAP_raw_packet_caps),
	ROW("\tdevice_cap_flags_ex:\t\t", device_cap_flags_ex, .style = STYLE_FLAGS, HEX_UPPER),
	HEADING("\ttso_caps:"),
	ROW("\t\tmax_tso:\t\t\t", tso_caps_max_tso),
	QP_LIST(tso_caps_supported_qpts, tso_caps_max_tso),
	HEADING("\trss_caps:"),
	ROW("\t\tmax_rwq_indirection_tables:\t\t\t", rss_caps_max_rwq_indirection_tables),
	ROW("\t\tmax_rwq_indirection_table_size:\t\t\t", rss_caps_max_rwq_indirection_table_size),
	ROW("\t\trx_hash_function:\t\t\t\t", rss_caps_rx_hash_function, HEX()),
	ROW("\t\trx_hash_fields_mask:\t\t\t\t", rss_caps_rx_hash_fields_mask, HEX_UPPER),
	QP_LIST(rss_caps_supported_qpts, rss_caps_supported_qpts),
	ROW("\tmax_wq_type_rq:\t\t\t", max_wq_type_rq),
	HEADING("\tpacket_pacing_caps:"),
	ROW("\t\tqp_rate_limit_min:\t", packet_pacing_caps_qp_rate_limit_min,
	    .format = "%" PRIu64 "kbps"),
	ROW("\t\tqp_rate_limit_max:\t", packet_pacing_caps_qp_rate_limit_max,
	    .format = "%" PRIu64 "kbps"),
	QP_LIST(packet_pacing_caps_supported_qpts, packet_pacing_caps_qp_rate_limit_max),
	ROW("\tmax_rndv_hdr_size:\t\t", tm_caps_max_rndv_hdr_size, TAGS),
	ROW("\tmax_num_tags:\t\t\t", tm_caps_max_num_tags, TAGS,
	    .otherwise = "\ttag matching not supported"),
	ROW("\tmax_ops:\t\t\t", tm_caps_max_ops, TAGS),
	ROW("\tmax_sge:\t\t\t", tm_caps_max_sge, TAGS),
	ROW("\tflags:", tm_caps_flags, .style = STYLE_LIST, .prefix = "IBV_TM_CAP_", TAGS),
	HEADING("\n\tcq moderation caps:", MODERATION),
	ROW("\t\tmax_cq_count:\t", cq_mod_caps_max_cq_count, MODERATION),
	ROW("\t\tmax_cq_period:\t", cq_mod_caps_max_cq_period, .format = "%" PRIu64 " us\n",
	    MODERATION),
	ROW("\tmaximum available device memory:\t", max_dm_size, .format = "%" PRIu64 "Bytes\n",
	    .only_with = CAP_max_dm_size),
	ROW("\tnum_comp_vectors:\t\t", num_comp_vectors),
	{ 0 },
};

const struct devinfo_row devinfo_port_rows[] = {
	ROW("\t\t\tstate:\t\t\t", port_state, .style = STYLE_ENUM),
	ROW("\t\t\tmax_mtu:\t\t", port_max_mtu, .style = STYLE_MTU),
	ROW("\t\t\tactive_mtu:\t\t", port_active_mtu, .style = STYLE_MTU),
	ROW("\t\t\tsm_lid:\t\t\t", port_sm_lid),
	ROW("\t\t\tport_lid:\t\t", port_lid),
	ROW("\t\t\tport_lmc:\t\t", port_lmc, HEX(02)),
	ROW("\t\t\tlink_layer:\t\t", port_link_layer, .style = STYLE_LABEL),
	ROW("\t\t\tmax_msg_sz:\t\t", port_max_msg_sz, HEX()),
	ROW("\t\t\tport_cap_flags:\t\t", port_port_cap_flags, HEX(08)),
	ROW("\t\t\tport_cap_flags2:\t", port_port_cap_flags2, HEX(04)),
	ROW("\t\t\tmax_vl_num:\t\t", port_max_vl_num, .style = STYLE_LANES),
	ROW("\t\t\tbad_pkey_cntr:\t\t", port_bad_pkey_cntr, HEX()),
	ROW("\t\t\tqkey_viol_cntr:\t\t", port_qkey_viol_cntr, HEX()),
	ROW("\t\t\tsm_sl:\t\t\t", port_sm_sl),
	ROW("\t\t\tpkey_tbl_len:\t\t", port_pkey_tbl_len),
	ROW("\t\t\tgid_tbl_len:\t\t", port_gid_tbl_len),
	ROW("\t\t\tsubnet_timeout:\t\t", port_subnet_timeout),
	ROW("\t\t\tinit_type_reply:\t", port_init_type_reply),
	ROW("\t\t\tactive_width:\t\t", port_active_width, .style = STYLE_ENUM),
	ROW("\t\t\tactive_speed:\t\t", port_active_speed, .style = STYLE_ENUM),
	ROW("\t\t\tphys_state:\t\t", port_phys_state, .style = STYLE_ENUM),
	{ 0 },
};

uint64_t devinfo_listed_bits(const struct devinfo_row *row)
{
	/* The low half stands under device_cap_flags. */
	return row->cap == CAP_device_cap_flags_ex ? ~(uint64_t)UINT32_MAX : UINT64_MAX;
}

struct devinfo_label devinfo_bit_label(const struct devinfo_row *row, const struct cap_name *bit)
{
	struct devinfo_label label;

	if (bit->label) {
		text_copy(label.text, sizeof(label.text), bit->label);
		return label;
	}
	snprintf(label.text, sizeof(label.text), "%s%s", row->prefix ?: "", bit->name);
	for (char *at = label.text; *at; at++)
		*at = (char)toupper((unsigned char)*at);
	return label;
}

const char *devinfo_enum_label(enum cap_id id, uint64_t value)
{
	const struct cap_name *entry = catalog[id].names;

	/* The list's last entry has the word for every other value. */
	while (entry->name && (entry->value != value || !entry->label))
		entry++;
	return entry->label;
}
