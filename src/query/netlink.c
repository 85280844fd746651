/* SPDX-License-Identifier: MIT */
/* One request and its replies, through libmnl. */
#include "query/netlink.h"

#include <errno.h>

#include "abi/uverbs.h"
#include "query/sysfs.h"

struct mnl_socket *netlink_open(void)
{
	struct mnl_socket *socket;

	/* Without this check, asking for the socket would make the kernel load ib_core. */
	if (!sysfs_exists(SYSFS_DEVICES))
		return NULL;
	socket = mnl_socket_open2(NETLINK_RDMA, SOCK_CLOEXEC);
	if (socket && mnl_socket_bind(socket, 0, MNL_SOCKET_AUTOPID)) {
		mnl_socket_close(socket);
		return NULL;
	}
	return socket;
}

static int keep_attribute(const struct nlattr *attr, void *data)
{
	struct netlink_reply *reply = data;

	if (mnl_attr_get_type(attr) < ARRAY_SIZE(reply->attr))
		reply->attr[mnl_attr_get_type(attr)] = attr;
	return MNL_CB_OK;
}

static int handle_message(const struct nlmsghdr *message, void *data)
{
	const struct netlink_request *request = data;
	struct netlink_reply reply = { 0 };

	mnl_attr_parse(message, 0, keep_attribute, &reply);
	errno = -request->handle(&reply, request->data);
	if (errno)
		return MNL_CB_ERROR;
	return request->dump ? MNL_CB_OK : MNL_CB_STOP;
}

int netlink_ask(struct mnl_socket *socket, const struct netlink_request *request)
{
	_Alignas(struct nlmsghdr) char buffer[32 * 1024];
	struct nlmsghdr *message = mnl_nlmsg_put_header(buffer);
	struct netlink_request copy = *request;
	int result = MNL_CB_OK;

	message->nlmsg_type = RDMA_NL_GET_TYPE(RDMA_NL_NLDEV, request->command);
	message->nlmsg_flags = NLM_F_REQUEST | (request->dump ? NLM_F_DUMP : 0);
	if (request->device_index)
		mnl_attr_put_u32(message, RDMA_NLDEV_ATTR_DEV_INDEX, *request->device_index);
	if (request->chardev_type)
		mnl_attr_put_strz(message, RDMA_NLDEV_ATTR_CHARDEV_TYPE, request->chardev_type);
	if (mnl_socket_sendto(socket, message, message->nlmsg_len) < 0)
		return -errno;
	while (result == MNL_CB_OK) {
		ssize_t length = mnl_socket_recvfrom(socket, buffer, sizeof(buffer));

		if (length < 0 && errno == EINTR)
			continue;
		result = length < 0 ?
				 MNL_CB_ERROR :
				 mnl_cb_run(buffer, (size_t)length, 0, 0, handle_message, &copy);
	}
	return result == MNL_CB_STOP ? 0 : -errno;
}

uint64_t netlink_number(const struct netlink_reply *reply, unsigned int type, uint64_t otherwise)
{
	const struct nlattr *attr = reply->attr[type];

	switch (attr ? mnl_attr_get_payload_len(attr) : 0) {
	case sizeof(uint8_t):
		return mnl_attr_get_u8(attr);
	case sizeof(uint32_t):
		return mnl_attr_get_u32(attr);
	case sizeof(uint64_t):
		return mnl_attr_get_u64(attr);
	default:
		return otherwise;
	}
}

const char *netlink_text(const struct netlink_reply *reply, unsigned int type)
{
	const struct nlattr *attr = reply->attr[type];

	return attr && !mnl_attr_validate(attr, MNL_TYPE_NUL_STRING) ? mnl_attr_get_str(attr) : "";
}
