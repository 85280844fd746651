/* SPDX-License-Identifier: MIT */
/* The examination, from the PCI bus up to the GID table. */
#include "analysis/doctor.h"

#include <inttypes.h>

#include "abi/commands.h"
#include "abi/link.h"
#include "abi/uverbs.h"
#include "abi/verbs.h"
#include "analysis/check.h"
#include "query/system.h"

struct visit {
	struct arena *arena;
	const struct snapshot *snapshot;
	struct system system;
	struct findings *findings;
	const char *subject;
};

#define SAY(...) arena_text(visit->arena, __VA_ARGS__)

static struct finding *report(const struct visit *visit, enum severity severity, enum culprit layer,
			      const char *id, const char *message, const char *remedy)
{
	struct finding *finding =
		ARENA_APPEND(visit->arena, visit->findings->of, visit->findings->count);

	if (finding)
		*finding = (struct finding){ id, severity, layer, visit->subject, message, remedy };
	return finding;
}

#define problem(layer, ...) report(visit, SEVERITY_PROBLEM, BY_##layer, __VA_ARGS__)
#define note(layer, ...) report(visit, SEVERITY_NOTE, BY_##layer, __VA_ARGS__)
#define fine(id, message) report(visit, SEVERITY_OK, BY_ENVIRONMENT, id, message, NULL)

static void examine_function(struct visit *visit, const struct idle_function *function)
{
	const char *model = catalog_model(function->vendor, function->device) ?: "adapter";
	bool passed_through = streq(function->driver, "vfio-pci");
	/* Beside working devices, a bound function without one is mostly the second port of a bond.
	 */
	bool intended = visit->system.nodes.count && function->driver[0];

	visit->subject = function->address;
	report(visit, intended ? SEVERITY_NOTE : SEVERITY_PROBLEM, BY_KERNEL, "pci_without_rdma",
	       SAY("the PCI function %s (%s) has no RDMA device; %s", function->address, model,
		   function->driver[0] ? SAY("it is bound to %s", function->driver) :
					 "no driver is bound to it"),
	       passed_through ?
		       "bind it to its own driver, if it is not meant for a guest" :
	       !function->driver[0] ?
		       "load its driver (modprobe mlx5_core mlx5_ib); if that is loaded, "
		       "dmesg says why it let go" :
	       streq(function->driver, "mlx4_core") ?
		       "modprobe mlx4_ib" :
		       "modprobe mlx5_ib; if that is loaded, see devlink's enable_rdma, and dmesg");
}

static void examine_hardware(struct visit *visit)
{
	const struct system *system = &visit->system;

	/* In that mode other namespaces' devices are hidden, also under their PCI functions. */
	if (system->exclusive_namespaces && !system->nodes.count)
		problem(ENVIRONMENT, "exclusive_netns",
			"RDMA devices are exclusive to one network namespace each, and this one "
			"has none",
			"move one in with 'rdma dev set NAME netns NAMESPACE', or use 'rdma system "
			"set netns shared'");
	else if (!system->nodes.count && !system->idle_count)
		problem(ENVIRONMENT, "no_hardware", "this machine has no RDMA hardware",
			"use Soft-RoCE ('rdma link add rxe0 type rxe netdev NAME'), or a software "
			"ConnectX ('rdmacaps run -- COMMAND')");
	for (size_t i = 0; !system->exclusive_namespaces && i < system->idle_count; i++)
		examine_function(visit, &system->idle[i]);
	visit->subject = NULL;
}

static bool examine_node(const struct visit *visit, const char *name)
{
	int code = system_try_node(name);

	if (code == -ENOENT)
		problem(ENVIRONMENT, "node_missing", SAY(DEVICE_NODES "/%s is missing", name),
			"pass " DEVICE_NODES
			" into the container (docker run --device " DEVICE_NODES
			"); on a host, run 'udevadm trigger'");
	else if (code)
		problem(ENVIRONMENT, "node_denied",
			SAY(DEVICE_NODES "/%s cannot be opened: %s", name, strerror(-code)),
			"give it mode 0666, as rdma-core's udev rules do; in a container, allow "
			"the device too");
	return !code;
}

static void examine_modules(const struct visit *visit)
{
	if (!visit->system.ib_uverbs)
		problem(KERNEL, "uverbs_not_loaded",
			"ib_uverbs is not loaded, so programs cannot reach a device",
			"modprobe ib_uverbs");
	if (!visit->system.rdma_ucm)
		problem(KERNEL, "rdma_ucm_not_loaded",
			"rdma_ucm is not loaded, so librdmacm cannot connect", "modprobe rdma_ucm");
	else
		examine_node(visit, "rdma_cm");
}

static void examine_memlock(const struct visit *visit)
{
	/* Programs register gigabytes, and the defaults of 64 KiB to 64 MiB all fail under them. */
	const uint64_t enough = 1 << 30, limit = visit->snapshot->host.of[CAP_host_memlock].number;
	bool exempt = visit->system.may_lock_memory;

	if (limit < enough)
		report(visit, exempt ? SEVERITY_NOTE : SEVERITY_PROBLEM, BY_ENVIRONMENT,
		       "low_memlock",
		       SAY("the memlock limit is %" PRIu64
			   " KiB, so registering more memory fails%s",
			   limit >> 10,
			   exempt ? " in a process without this one's CAP_IPC_LOCK" : ""),
		       catalog[CAP_host_memlock].remedy);
}

/* The node opens and libibverbs loads, but it does not list the device. */
static void examine_provider(const struct visit *visit, const struct node *node)
{
	const char *name = node_provider(node);
	struct provider_files files = system_find_provider(visit->arena, name ?: "");
	const char *install = "install rdma-core's providers (Debian: ibverbs-providers)";

	if (!name)
		problem(LIBRARY, "provider_missing", "no provider of libibverbs claims it",
			install);
	else if (!files.has_library)
		problem(LIBRARY, "provider_missing", SAY("libibverbs has no %s provider", name),
			install);
	else if (!files.has_config)
		problem(LIBRARY, "driver_file_missing",
			SAY("%s/%s.driver is missing, so libibverbs does not load the provider",
			    files.config_folder, name),
			SAY("write the line 'driver %s' into that file, or reinstall the providers",
			    name));
	else
		problem(LIBRARY, "abi_mismatch",
			SAY("the %s provider is installed but rejects the device, whose kernel ABI "
			    "is "
			    "version %" PRIu64,
			    name, node->abi_version),
			"use an rdma-core that matches the host's driver; a vendor's driver needs "
			"the "
			"vendor's library, in containers too");
}

static void examine_gids(const struct visit *visit, struct place place)
{
	struct value index = place_cap(place, CAP_port_gid_index);
	bool roce = value_is(place_cap(place, CAP_port_link_layer), IBV_LINK_LAYER_ETHERNET);
	const struct gid *gid = place_best_gid(place);
	struct finding *finding;

	if (roce && value_is(place_cap(place, CAP_port_gid_tbl_len), 0))
		problem(FIRMWARE, "no_usable_gid", "RoCE is off, so the port has no GID table",
			"turn on devlink's enable_roce");
	else if (value_is(place_cap(place, CAP_port_valid_gids), 0))
		problem(ENVIRONMENT, "no_usable_gid", "the port has no GID",
			roce ? catalog[CAP_port_valid_gids].remedy :
			       "have the subnet manager assign its GUID");
	else if (roce && value_is(place_cap(place, CAP_port_roce_v2_gids), 0))
		problem(ENVIRONMENT, "no_usable_gid",
			"the port has no RoCE v2 GID that can be routed",
			catalog[CAP_port_valid_gids].remedy);
	else if (roce && gid &&
		 (finding = fine("gid", SAY("for RoCE v2 use GID index %u: %s on %s", gid->index,
					    gid_format(gid).text,
					    gid->netdev ?: "another namespace's interface"))))
		finding->gid_index = index;
}

static void examine_port(struct visit *visit, struct place place)
{
	struct value state = place_cap(place, CAP_port_state),
		     physical = place_cap(place, CAP_port_phys_state);
	bool infiniband =
		value_is(place_cap(place, CAP_port_link_layer), IBV_LINK_LAYER_INFINIBAND);

	visit->subject = place_label(visit->arena, place);
	if (!value_known(state))
		problem(KERNEL, "cannot_query", state.reason, "dmesg may say why");
	else if (state.number == IBV_PORT_ACTIVE)
		fine("port", "the port is active");
	else if (infiniband && value_is(physical, PHYS_LINK_UP))
		problem(ENVIRONMENT, "no_subnet_manager",
			SAY("the link is up, but no subnet manager has configured the port (state "
			    "%s)",
			    CAP_FORMAT(CAP_port_state, state)),
			"start one (opensm) on a host or a switch of the subnet");
	else
		problem(ENVIRONMENT, "port_down",
			SAY("the port is down (physical state %s)",
			    CAP_FORMAT(CAP_port_phys_state, physical)),
			infiniband ? "check the cable and the switch's port" :
				     "bring its network interface up, and check the cable and the "
				     "switch's port");
	if (infiniband && !visit->system.ib_umad && !place.device->profile)
		note(KERNEL, "umad_not_loaded",
		     "ib_umad is not loaded, which opensm and ibstat need", "modprobe ib_umad");
	if (value_is(place_cap(place, CAP_transport), IBV_TRANSPORT_IB))
		examine_gids(visit, place);
}

static void examine_library(const struct visit *visit, const struct node *node, struct place place)
{
	struct value opens = place_cap(place, CAP_probe_opens),
		     uar = place_cap(place, CAP_probe_uar_nc);
	struct value pages = place_cap(place, CAP_uar_pages);

	if (!value_set(place_cap(place, CAP_probe_libibverbs)))
		return;
	if (!value_set(place_cap(place, CAP_probe_provider)))
		examine_provider(visit, node);
	else if (streq(uar.reason ?: "", strerror(ENOMEM)) ||
		 strstr(place.device->error ?: "", "out of UARs"))
		problem(FIRMWARE, "out_of_uars",
			SAY("the card is out of UARs, of which each context takes some%s",
			    value_known(pages) ?
				    SAY("; its BAR has room for %" PRIu64, pages.number) :
				    ""),
			catalog[CAP_uar_pages].remedy);
	else if (!value_set(opens))
		problem(KERNEL, "cannot_open", opens.reason, "dmesg may say why");
	else
		fine("device", "it opens through libibverbs");
}

static void examine_device(struct visit *visit, const struct device *device)
{
	struct place place = place_first(visit->snapshot, device);

	visit->subject = device->name;
	for (size_t i = 0; i < visit->system.nodes.count; i++) {
		const struct node *node = &visit->system.nodes.of[i];

		if (streq(node->name, device->name) && node->uverbs[0] &&
		    examine_node(visit, node->uverbs))
			examine_library(visit, node, place);
		else if (streq(node->name, device->name) && !node->uverbs[0] &&
			 visit->system.ib_uverbs)
			note(KERNEL, "no_uverbs", "the device is for the kernel's own use", NULL);
	}
	for (size_t i = 0; i < device->port_count; i++)
		examine_port(visit, (struct place){ visit->snapshot, device, device->ports[i] });
}

int doctor_examine(struct arena *arena, const struct snapshot *snapshot, struct findings *findings,
		   struct error *error)
{
	struct visit *visit =
		&(struct visit){ .arena = arena, .snapshot = snapshot, .findings = findings };
	struct value library = snapshot->host.of[CAP_probe_libibverbs];
	int code = system_inspect(arena, &visit->system, error);

	*findings = (struct findings){ 0 };
	if (code)
		return code;
	examine_hardware(visit);
	if (!value_set(library))
		problem(LIBRARY, "no_libibverbs", library.reason,
			catalog[CAP_probe_libibverbs].remedy);
	if (snapshot->device_count) {
		examine_modules(visit);
		examine_memlock(visit);
	}
	for (size_t i = 0; i < snapshot->device_count; i++)
		examine_device(visit, snapshot->devices[i]);
	return arena->failed ? fail_memory(error) : 0;
}

const char *doctor_why_no_device(struct arena *arena)
{
	struct findings findings = { 0 };
	struct visit *visit = &(struct visit){ .arena = arena, .findings = &findings };
	struct error error;

	if (!system_inspect(arena, &visit->system, &error))
		examine_hardware(visit);
	return findings.count ? findings.of[0].message : "the kernel lists none";
}
