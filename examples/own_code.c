/* SPDX-License-Identifier: MIT */
/*
 * Code that picks its path from a capability, as github-actions.yml tests it on several devices.
 * It says which path it took, so that the workflow can tell that each one ran.
 */
#include "rig.h"

static bool pages_on_demand(void)
{
	struct ibv_device_attr_ex device;

	EQUAL(ibv_query_device_ex(rig.context, NULL, &device), 0);
	return device.odp_caps.general_caps & IBV_ODP_SUPPORT_IMPLICIT &&
	       device.odp_caps.per_transport_caps.rc_odp_caps & IBV_ODP_SUPPORT_WRITE;
}

CASE(write_from_any_buffer, "")
{
	char message[] = "from the stack";
	struct ibv_mr *mr;

	rig_pair();
	if (pages_on_demand())
		mr = MADE(ibv_reg_mr(rig.pd, NULL, SIZE_MAX, IBV_ACCESS_ON_DEMAND));
	else
		mr = MADE(ibv_reg_mr(rig.pd, message, sizeof(message), 0));
	EQUAL(rig_do(rig_request(IBV_WR_RDMA_WRITE, rig.far, 0),
		     (struct ibv_sge){ (uintptr_t)message, sizeof(message), mr->lkey }),
	      IBV_WC_SUCCESS);
	CHECK(!strcmp((char *)rig.far, message));
	puts(pages_on_demand() ? "path: on-demand" : "path: pinned");
}
