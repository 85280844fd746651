/* SPDX-License-Identifier: MIT */
/*
 * Compares librdmacaps' three calls with stock rdma-core's on the first device, for every
 * attr_size and comp_mask. It prints what differs, and exits 1 if anything does.
 */
#include <errno.h>
#include <infiniband/mlx5dv.h>
#include <rdmacaps/rdmacaps.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

enum { UNTOUCHED = 0xaa, ROOM = 4200, MASK_BITS = 17 };

/* The flag that rdma-core 58 adds. */
#define BLUEFLAME_FLAG (1ULL << 8)

static struct rdmacaps_device *ours;
static struct ibv_context *stock;
static int differences;

static union buffer {
	struct ibv_device_attr_ex attr;
	struct mlx5dv_context dv;
	unsigned char bytes[ROOM];
} mine, theirs;

static void prepare(void)
{
	memset(&mine, UNTOUCHED, sizeof(mine));
	memset(&theirs, UNTOUCHED, sizeof(theirs));
}

static void expect(bool holds, const char *what, size_t argument)
{
	if (!holds && differences++ < 10)
		printf("%s differs for 0x%zx\n", what, argument);
}

static void compare(const char *what, size_t argument, int our_code, int their_code, size_t length)
{
	expect(our_code == -their_code && !memcmp(mine.bytes, theirs.bytes, length), what,
	       argument);
}

static void extended_query(void)
{
	for (size_t size = 0; size <= sizeof(mine.attr) + 16; size++) {
		int our_code, their_code;

		prepare();
		our_code = rdmacaps_query_device_ex(ours, &mine.attr, size);
		their_code = verbs_get_ctx(stock)->query_device_ex(stock, NULL, &theirs.attr, size);
		/* rdma-core 65 raises this where there are PCI atomics, and 44 does not. */
		if (!our_code && mine.attr.orig_attr.atomic_cap == IBV_ATOMIC_GLOB)
			theirs.attr.orig_attr.atomic_cap = IBV_ATOMIC_GLOB;
		compare("the extended query", size, our_code, their_code, sizeof(mine));
	}
}

static void direct_verbs_query(uint64_t mask)
{
	int our_code, their_code;

	prepare();
	mine.dv.comp_mask = theirs.dv.comp_mask = mask;
	our_code = rdmacaps_mlx5dv_query_device(ours, &mine.dv, sizeof(mine.dv));
	their_code = mlx5dv_query_device(stock, &theirs.dv);
	if (!our_code) {
		theirs.dv.flags |= mine.dv.flags & BLUEFLAME_FLAG;
		if (mask & MLX5DV_CONTEXT_MASK_DYN_BFREGS && !theirs.dv.max_dynamic_bfregs)
			theirs.dv.max_dynamic_bfregs = mine.dv.max_dynamic_bfregs;
		/* Each has its own mapping of the page. */
		if (theirs.dv.comp_mask & mine.dv.comp_mask & MLX5DV_CONTEXT_MASK_HCA_CORE_CLOCK)
			theirs.dv.hca_core_clock = mine.dv.hca_core_clock;
	}
	compare("the direct-verbs query", mask, our_code, their_code, sizeof(mine));
}

/* libmlx5 takes no size, so a short struct is held against our own full answer. */
static void short_direct_verbs_queries(void)
{
	for (size_t size = offsetof(struct mlx5dv_context, cqe_comp_caps); size <= 256; size++) {
		prepare();
		mine.dv.comp_mask = UINT64_MAX;
		expect(!rdmacaps_mlx5dv_query_device(ours, &mine.dv, size),
		       "a short struct's result", size);
		theirs.dv.comp_mask = mine.dv.comp_mask;
		rdmacaps_mlx5dv_query_device(ours, &theirs.dv, ROOM);
		compare("a short struct", size, 0, 0, sizeof(mine));
		for (size_t i = size; i < ROOM; i++)
			expect(mine.bytes[i] == UNTOUCHED, "what lies past a short struct", size);
	}
}

static void general_command(void)
{
	static const size_t lengths[] = { 0, 8, 15, 16, 17, 4111, 4112, 4113, 70000 };

	for (unsigned int op_mod = 0; op_mod < 0x50; op_mod++) {
		for (size_t i = 0; i < sizeof(lengths) / sizeof(lengths[0]); i++) {
			unsigned char in[16] = { 0x01, 0x00, [7] = (unsigned char)op_mod };
			int our_code, their_code;

			prepare();
			our_code =
				rdmacaps_devx_general_cmd(ours, in, sizeof(in), &mine, lengths[i]);
			their_code =
				mlx5dv_devx_general_cmd(stock, in, sizeof(in), &theirs, lengths[i]);
			compare("the firmware command", op_mod << 20 | lengths[i], our_code,
				their_code, sizeof(mine));
		}
	}
}

int main(int argc, char **argv)
{
	/* With --quick, only every 97th mask. */
	uint64_t step = argc > 1 && !strcmp(argv[1], "--quick") ? 97 : 1;
	struct ibv_device **devices = ibv_get_device_list(NULL);
	struct rdmacaps *handle = rdmacaps_new();

	stock = devices && devices[0] ? ibv_open_device(devices[0]) : NULL;
	if (!stock || !handle || rdmacaps_open(handle, NULL, &ours)) {
		fputs("three_calls: cannot open a device\n", stderr);
		return 2;
	}
	extended_query();
	if (mlx5dv_is_supported(devices[0])) {
		for (uint64_t mask = 0; mask < 1U << MASK_BITS; mask += step)
			direct_verbs_query(mask);
		direct_verbs_query(UINT64_MAX);
		short_direct_verbs_queries();
		general_command();
	} else {
		expect(rdmacaps_mlx5dv_query_device(ours, &mine.dv, ROOM) == -EOPNOTSUPP,
		       "not mlx5", 0);
	}
	printf("%d differences\n", differences);
	rdmacaps_close(ours);
	rdmacaps_free(handle);
	ibv_close_device(stock);
	ibv_free_device_list(devices);
	return differences != 0;
}
