/* SPDX-License-Identifier: MIT */
/* The program's buffers, and the open file that a request came through. */
#include "device/driver/request.h"

#include <sys/eventfd.h>

void buffer_put(struct buffer buffer, const void *data, size_t size)
{
	if (buffer.length)
		memcpy(buffer.data, data, MIN(size, buffer.length));
	if (buffer.attr)
		buffer.attr->flags |= UVERBS_ATTR_F_VALID_OUTPUT;
}

void buffer_fill(struct buffer buffer, const void *data, size_t size)
{
	if (buffer.length > size)
		memset((char *)buffer.data + size, 0, buffer.length - size);
	buffer_put(buffer, data, size);
}

void buffer_take(struct buffer buffer, void *data, size_t size)
{
	memset(data, 0, size);
	if (buffer.length)
		memcpy(data, buffer.data, MIN(size, buffer.length));
}

bool buffer_is_zero(struct buffer buffer, size_t from)
{
	for (size_t i = from; i < buffer.length; i++)
		if (((const char *)buffer.data)[i])
			return false;
	return true;
}

struct ib_uverbs_attr *request_attr(const struct request *request, uint16_t id)
{
	for (size_t i = 0; i < request->attr_count; i++)
		if (request->attrs[i].attr_id == id)
			return &request->attrs[i];
	return NULL;
}

struct buffer request_in(const struct request *request, uint16_t id)
{
	struct ib_uverbs_attr *attr = request_attr(request, id);

	if (!attr)
		return (struct buffer){ 0 };
	/* Up to 8 bytes travel in the attribute itself. */
	return (struct buffer){ .data = attr->len <= sizeof(attr->data) ?
						&attr->data :
						u64_to_pointer(attr->data),
				.length = attr->len };
}

struct buffer request_out(const struct request *request, uint16_t id)
{
	struct ib_uverbs_attr *attr = request_attr(request, id);

	return attr ? (struct buffer){ u64_to_pointer(attr->data), attr->len, attr } :
		      (struct buffer){ 0 };
}

uint64_t request_number(const struct request *request, uint16_t id)
{
	const struct ib_uverbs_attr *attr = request_attr(request, id);
	uint32_t narrow;

	if (!attr || attr->len != sizeof(narrow))
		return attr ? attr->data : 0;
	memcpy(&narrow, &attr->data, sizeof(narrow));
	return narrow;
}

int request_event_file(int *fd)
{
	*fd = eventfd(0, EFD_CLOEXEC);
	return *fd < 0 ? -errno : 0;
}

int request_serve(const struct fabric *fabric, struct fabric_device *device, int fd,
		  int (*run)(struct request *request, const void *data), const void *data)
{
	int code;

	fabric_lock(fabric);
	code = owner_of(fabric, device, fd);
	if (code > 0)
		code = run(&(struct request){ .driver =
						      driver_for(fabric, device, (uint32_t)code) },
			   data);
	fabric_unlock(fabric);
	return code;
}

int driver_open(const struct fabric *fabric, struct fabric_device *device, int fd)
{
	int owner;

	fabric_lock(fabric);
	owner = owner_new(fabric, device, fd);
	fabric_unlock(fabric);
	return MIN(owner, 0);
}
