/* SPDX-License-Identifier: MIT */
/* Cross-checks of a pasted device. */
#include "snapshot/paste_finish.h"

#include "abi/commands.h"
#include "abi/verbs.h"
#include "snapshot/paste.h"

/* Unless udev renames it, a device is called after its driver. */
static const char *provider_by_name(const char *name)
{
	static const char *const providers[] = { "bnxt_re", "cxgb4", "efa",   "erdma", "hfi1",
						 "hns",	    "i40iw", "ionic", "irdma", "mana",
						 "mlx4",    "mlx5",  "qedr",  "rxe",   "siw" };

	for (size_t i = 0; i < ARRAY_SIZE(providers); i++)
		if (text_after(name, providers[i]))
			return providers[i];
	return NULL;
}

static void identify(struct device *device)
{
	struct value *of = device->layer[LAYER_LIBRARY].of;
	const char *provider = provider_by_name(device->name);
	uint64_t part = of[CAP_vendor_part_id].number;
	const char *model = catalog_model(IEEE_VENDOR_MELLANOX, part);

	/* ibstat does not print the vendor. */
	if (!value_known(of[CAP_vendor_id]) && model &&
	    (!provider || text_after(provider, "mlx"))) {
		of[CAP_model] = value_text(model);
		provider = catalog_is_mlx5(IEEE_VENDOR_MELLANOX, part) ? "mlx5" : "mlx4";
	}
	if (provider && !catalog_is_mlx5(of[CAP_vendor_id].number, part))
		of[CAP_provider] = value_text(provider);
}

static void check_lists(struct value *of)
{
	static const enum cap_id lists[] = { CAP_rc_odp_caps, CAP_ud_odp_caps, CAP_xrc_odp_caps,
					     CAP_dc_odp_caps };
	struct value *general = &of[CAP_odp_caps_general_caps];

	/* A filter that took this name away may have taken others. */
	if (general->number && !(general->number & IBV_ODP_SUPPORT))
		*general = (struct value){ 0 };
	/* And so may one that left a list without even its NO SUPPORT. */
	if (!value_known(of[CAP_uc_odp_caps]) && value_known(of[CAP_ud_odp_caps]) &&
	    value_known(of[CAP_rc_odp_caps]))
		for (size_t i = 0; i < ARRAY_SIZE(lists); i++)
			of[lists[i]] = (struct value){ 0 };
}

void paste_finish_device(struct device *device)
{
	struct value *of = device->layer[LAYER_LIBRARY].of, *wide = &of[CAP_device_cap_flags_ex];

	if (value_known(*wide) &&
	    value_differs(of[CAP_device_cap_flags], value_number((uint32_t)wide->number)))
		*wide = value_unknown("it contradicts device_cap_flags, so someone has changed it");
	identify(device);
	check_lists(of);
	for (size_t i = 0; i < device->port_count; i++) {
		struct port *port = device->ports[i];
		struct value link = port->layer[LAYER_LIBRARY].of[CAP_port_link_layer];

		for (size_t j = 0; j < port->gid_count; j++)
			if (value_is(link, IBV_LINK_LAYER_INFINIBAND))
				port->gids[j].type = GID_IB;
	}
}

bool paste_is_cut_short(const struct snapshot *snapshot)
{
	struct place first, last;

	if (!snapshot->pasted || !snapshot->device_count)
		return false;
	first = place_first(snapshot, snapshot->devices[0]);
	last = place_first(snapshot, snapshot->devices[snapshot->device_count - 1]);
	/* Hardly anyone's filter keeps this row. */
	if (!value_known(place_cap(first, CAP_transport)))
		return false;
	last.port = last.port ? last.device->ports[last.device->port_count - 1] : NULL;
	return !value_known(place_cap(last, value_known(place_cap(first, CAP_max_qp)) ?
						    CAP_port_active_speed :
						    CAP_port_link_layer));
}
