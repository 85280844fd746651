/* SPDX-License-Identifier: MIT */
/* Recording ports and their GID tables, for either layer. */
#include <arpa/inet.h>
#include <net/if.h>

#include "query/record.h"
#include "query/sysfs.h"

void record_unknown(struct values *values, enum cap_origin origin, const char *reason)
{
	for_each_cap(id)
		if (catalog[id].origin == origin)
			values->of[id] = value_unknown(reason);
}

struct port *record_port(const struct recording *recording, uint32_t number)
{
	struct device *device = recording->device;

	if (number >= 1 && number <= device->port_count)
		return device->ports[number - 1];
	return snapshot_add_port(recording->snapshot, device, number);
}

static void gids_from_sysfs(const struct recording *recording, struct port *port)
{
	struct place place = { recording->snapshot, recording->device, port };
	bool ethernet = value_is(place_cap(place, CAP_port_link_layer), IBV_LINK_LAYER_ETHERNET);
	struct value length = place_cap(place, CAP_port_gid_tbl_len);
	const char *name = recording->device->name;

	port->all_gids = value_known(length);
	for (uint32_t index = 0; index < length.number; index++) {
#define READ(file) sysfs_read(SYSFS_DEVICES "/%s/ports/%u/" file "/%u", name, port->number, index)
		struct sysfs_text text = READ("gids");
		struct in6_addr address;
		struct gid *gid;

		port->all_gids &= text.found;
		if (inet_pton(AF_INET6, text.text, &address) != 1 ||
		    IN6_IS_ADDR_UNSPECIFIED(&address))
			continue;
		gid = snapshot_add_gid(recording->snapshot, port);
		if (!gid)
			return;
		gid->index = index;
		memcpy(gid->address, &address, sizeof(gid->address));
		if (!ethernet)
			continue;
		text = READ("gid_attrs/types");
		gid->type = !text.found			? GID_UNTYPED :
			    streq(text.text, "RoCE v2") ? GID_ROCE_V2 :
							  GID_ROCE_V1;
		text = READ("gid_attrs/ndevs");
		if (text.found)
			gid->netdev = arena_text(&recording->snapshot->arena, "%s", text.text);
#undef READ
	}
}

void record_gids(const struct recording *recording, const struct ib_uverbs_gid_entry *entries,
		 int count)
{
	const struct device *device = recording->device;
	const char *netdev = NULL;
	uint32_t ifindex = 0;

	for (size_t i = 0; i < device->port_count; i++) {
		device->ports[i]->all_gids = true;
		if (count < 0)
			gids_from_sysfs(recording, device->ports[i]);
	}
	for (int i = 0; i < count; i++) {
		const struct ib_uverbs_gid_entry *entry = &entries[i];
		char name[IF_NAMESIZE];
		struct gid *gid;

		if (entry->port_num < 1 || entry->port_num > device->port_count)
			continue;
		gid = snapshot_add_gid(recording->snapshot, device->ports[entry->port_num - 1]);
		if (!gid)
			return;
		/* Looking a name up takes three system calls, and neighbours mostly share it. */
		if (entry->netdev_ifindex != ifindex) {
			ifindex = entry->netdev_ifindex;
			netdev = if_indextoname(ifindex, name) ?
					 arena_text(&recording->snapshot->arena, "%s", name) :
					 NULL;
		}
		*gid = (struct gid){ .index = entry->gid_index,
				     .type = MIN(entry->gid_type, GID_UNTYPED),
				     .netdev = netdev };
		memcpy(gid->address, entry->gid, sizeof(gid->address));
	}
}
