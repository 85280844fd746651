/* SPDX-License-Identifier: MIT */
/*
 * Sends the first mlx5 device raw uverbs requests, with every buffer length and with broken ones,
 * and prints what comes back. The real driver and the model must make it print the same.
 *
 * It shares no code with rdmacaps.
 */
#include <errno.h>
#include <fcntl.h>
#include <rdma/ib_user_ioctl_cmds.h>
#include <rdma/ib_user_ioctl_verbs.h>
#include <rdma/ib_user_verbs.h>
#include <rdma/mlx5-abi.h>
#include <rdma/mlx5_user_ioctl_cmds.h>
#include <rdma/rdma_user_ioctl_cmds.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

enum { UNTOUCHED = 0xaa, ROOM = 4200, PAGE = 4096 };
#define QUERY_EX (IB_USER_VERBS_CMD_FLAG_EXTENDED | IB_USER_VERBS_EX_CMD_QUERY_DEVICE)
#define ATTR(id, length, value)                                                     \
	{                                                                           \
		.attr_id = (id), .len = (length), .flags = UVERBS_ATTR_F_MANDATORY, \
		.data = (uintptr_t)(value)                                          \
	}
#define CALL(fd, object, method, ...)                                      \
	call(fd, object, method, (struct ib_uverbs_attr[]){ __VA_ARGS__ }, \
	     sizeof((struct ib_uverbs_attr[]){ __VA_ARGS__ }))

static _Alignas(8) unsigned char core[ROOM], vendor[ROOM];

static int call(int fd, uint16_t object, uint16_t method, const void *attrs, size_t size)
{
	static _Alignas(8) char request[512];
	struct ib_uverbs_ioctl_hdr header = {
		.length = (uint16_t)(sizeof(header) + size),
		.object_id = object,
		.method_id = method,
		.num_attrs = (uint16_t)(size / sizeof(struct ib_uverbs_attr)),
		.driver_id = RDMA_DRIVER_MLX5
	};

	memcpy(mempcpy(request, &header, sizeof(header)), attrs, size);
	memset(core, UNTOUCHED, sizeof(core));
	memset(vendor, UNTOUCHED, sizeof(vendor));
	return ioctl(fd, RDMA_VERBS_IOCTL, request) ? errno : 0;
}

/* The errno, how far the buffer was written, its response_length if it has one, and a checksum. */
static void report(const char *what, size_t length, int error, const unsigned char *buffer,
		   size_t at)
{
	uint32_t sum = 0, response_length = 0;
	size_t end = ROOM;

	while (end && buffer[end - 1] == UNTOUCHED)
		end--;
	for (size_t i = 0; i < end; i++)
		sum = sum * 31 + buffer[i];
	if (at && at + sizeof(response_length) <= end)
		memcpy(&response_length, buffer + at, sizeof(response_length));
	printf("%s %zu: errno %d, wrote %zu, response_length %u, sum %08x\n", what, length, error,
	       end, response_length, sum);
}

static int get_context(int fd, const struct mlx5_ib_alloc_ucontext_req_v2 *request, uint16_t in,
		       uint16_t out)
{
	uint64_t data = (uintptr_t)request;

	if (in <= sizeof(data))
		memcpy(&data, request, sizeof(data));
	return CALL(fd, UVERBS_OBJECT_DEVICE, UVERBS_METHOD_GET_CONTEXT,
		    ATTR(UVERBS_ATTR_UHW_IN, in, data), ATTR(UVERBS_ATTR_UHW_OUT, out, vendor));
}

static int open_node(void)
{
	return open("/dev/infiniband/uverbs0", O_RDWR | O_CLOEXEC);
}

static void contexts(void)
{
	static const struct {
		struct mlx5_ib_alloc_ucontext_req_v2 request;
		uint16_t in, out;
	} cases[] = {
		{ { .total_num_bfregs = 2 }, 8, 72 },
		{ { .total_num_bfregs = 2 }, 12, 72 },
		{ { .total_num_bfregs = 3, .max_cqe_version = 1 }, 32, 44 },
		{ { .total_num_bfregs = 2, .lib_caps = MLX5_LIB_CAP_DYN_UAR }, 32, 100 },
		{ { .total_num_bfregs = 2, .flags = MLX5_IB_ALLOC_UCTX_DEVX }, 32, 67 },
		{ { .total_num_bfregs = 0 }, 32, 72 },
		{ { .total_num_bfregs = 514 }, 32, 72 },
		{ { .total_num_bfregs = 2, .num_low_latency_bfregs = 2 }, 32, 72 },
		{ { .total_num_bfregs = 2, .flags = 2 }, 32, 72 },
		{ { .total_num_bfregs = 2, .comp_mask = 1 }, 32, 72 },
	};

	for (size_t i = 0; i < sizeof(cases) / sizeof(cases[0]); i++) {
		int fd = open_node();

		report("context", i, get_context(fd, &cases[i].request, cases[i].in, cases[i].out),
		       vendor, offsetof(struct mlx5_ib_alloc_ucontext_resp, response_length));
		close(fd);
	}
}

static int query(int fd, uint64_t in, uint16_t core_length, uint16_t vendor_length)
{
	return CALL(fd, UVERBS_OBJECT_DEVICE, UVERBS_METHOD_INVOKE_WRITE,
		    ATTR(UVERBS_ATTR_WRITE_CMD, 8, QUERY_EX), ATTR(UVERBS_ATTR_CORE_IN, 8, 0),
		    ATTR(UVERBS_ATTR_CORE_OUT, core_length, core), ATTR(UVERBS_ATTR_UHW_IN, 8, in),
		    ATTR(UVERBS_ATTR_UHW_OUT, vendor_length, vendor));
}

static void queries(int fd)
{
	for (uint16_t length = 0; length <= 312; length++)
		report("core", length, query(fd, 0, length, 0), core,
		       offsetof(struct ib_uverbs_ex_query_device_resp, response_length));
	for (uint16_t length = 0; length <= 112; length++)
		report("vendor", length, query(fd, 0, 304, length), vendor, 4);
	report("vendor input", 1, query(fd, 1, 304, 104), vendor, 4);
	for (uint16_t port = 0; port <= 2; port++)
		printf("port %u: errno %d\n", port,
		       CALL(fd, UVERBS_OBJECT_DEVICE, UVERBS_METHOD_QUERY_PORT,
			    ATTR(UVERBS_ATTR_QUERY_PORT_PORT_NUM, 8, port),
			    ATTR(UVERBS_ATTR_QUERY_PORT_RESP, 48, core)));
	printf("no attributes: errno %d\n",
	       call(fd, UVERBS_OBJECT_DEVICE, UVERBS_METHOD_QUERY_PORT, "", 0));
	printf("unknown attribute: errno %d\n",
	       CALL(fd, UVERBS_OBJECT_DEVICE, UVERBS_METHOD_QUERY_PORT, ATTR(9, 8, 0)));
	printf("unknown method: errno %d\n", call(fd, UVERBS_OBJECT_DEVICE, 29, "", 0));
}

static void writes(int fd)
{
	for (uint16_t words = 1; words <= 40; words++) {
		struct {
			struct ib_uverbs_cmd_hdr header;
			struct ib_uverbs_ex_cmd_hdr extended;
			struct ib_uverbs_ex_query_device body;
		} request = { { QUERY_EX, 1, words }, { (uintptr_t)core, 0, 13, 0 }, { 0 } };

		memset(core, UNTOUCHED, sizeof(core));
		report("write", 8 * (size_t)words,
		       write(fd, &request, sizeof(request)) < 0 ? errno : 0, core,
		       offsetof(struct ib_uverbs_ex_query_device_resp, response_length));
		if (words == 40)
			for (size_t length = 0; length < sizeof(request); length += 8)
				printf("short write %zu: errno %d\n", length,
				       write(fd, &request, length) < 0 ? errno : 0);
	}
}

static void firmware(int fd)
{
	static const struct {
		const char *what;
		unsigned char in[16];
		uint16_t in_length, out_length;
	} cases[] = {
		{ "general page", { 0x01, 0x00, [7] = 1 }, 16, 4112 },
		{ "bad op_mod", { 0x01, 0x00, [7] = 0xff }, 16, 4112 },
		{ "short output", { 0x01, 0x00, [7] = 1 }, 16, 64 },
		{ "shorter output", { 0x01, 0x00, [7] = 1 }, 16, 8 },
		{ "short input", { 0x01, 0x00, [7] = 1 }, 12, 4112 },
		{ "SET_HCA_CAP", { 0x01, 0x09 }, 16, 16 },
		{ "NOP", { 0x08, 0x0d }, 16, 16 },
	};

	for (size_t i = 0; i < sizeof(cases) / sizeof(cases[0]); i++)
		report(cases[i].what, cases[i].out_length,
		       CALL(fd, MLX5_IB_OBJECT_DEVX, MLX5_IB_METHOD_DEVX_OTHER,
			    ATTR(MLX5_IB_ATTR_DEVX_OTHER_CMD_IN, cases[i].in_length, cases[i].in),
			    ATTR(MLX5_IB_ATTR_DEVX_OTHER_CMD_OUT, cases[i].out_length, core)),
		       core, 0);
}

static void mappings(int fd)
{
	/* Page offsets: static UARs, the two clocks, dynamic UARs (one twice), and no object's. */
	static const off_t pages[] = { 0x0,   0x1,   0x200, 0x300,   0x500,   0x700,
				       0x701, 0x600, 0x600, 0x106ff, 0x20600, 0x9f0 };

	for (size_t i = 0; i < sizeof(pages) / sizeof(pages[0]); i++) {
		void *page = mmap(NULL, PAGE, PROT_READ, MAP_SHARED, fd, pages[i] * PAGE);

		printf("mmap 0x%lx: errno %d\n", pages[i], page == MAP_FAILED ? errno : 0);
		if (page != MAP_FAILED)
			munmap(page, PAGE);
	}
}

int main(void)
{
	struct mlx5_ib_alloc_ucontext_req_v2 request = { .total_num_bfregs = 2 };
	int fd = open_node();

	if (fd < 0) {
		perror("replies");
		return 1;
	}
	printf("query without a context: errno %d\n", query(fd, 0, 304, 104));
	printf("context: errno %d\n", get_context(fd, &request, sizeof(request), 72));
	printf("second context: errno %d\n", get_context(fd, &request, sizeof(request), 72));
	contexts();
	queries(fd);
	writes(fd);
	firmware(fd);
	mappings(fd);
	return close(fd);
}
