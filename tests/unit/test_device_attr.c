/* SPDX-License-Identifier: MIT */
/* From the kernel's reply to the caller's struct, for every pair of lengths. */
#include "unit.h"

#include "query/device_attr.h"

enum { FILLED = 0x5a, UNTOUCHED = 0xaa };

#define MEMBER(name, reply_name)                                                       \
	{                                                                              \
		offsetof(struct ibv_device_attr_ex, name),                             \
			offsetofend(struct ibv_device_attr_ex, name),                  \
			offsetofend(struct ib_uverbs_ex_query_device_resp, reply_name) \
	}

/* The members that come whole from the core reply and have no padding. */
static const struct {
	size_t start, end, reply_end;
} members[] = {
	MEMBER(completion_timestamp_mask, timestamp_mask),
	MEMBER(hca_core_clock, hca_core_clock),
	MEMBER(device_cap_flags_ex, device_cap_flags_ex),
	MEMBER(max_wq_type_rq, max_wq_type_rq),
	MEMBER(raw_packet_caps, raw_packet_caps),
	MEMBER(tm_caps, tm_caps),
	MEMBER(cq_mod_caps, cq_moderation_caps),
	MEMBER(max_dm_size, max_dm_size),
	MEMBER(xrc_odp_caps, xrc_odp_caps),
};

static void check(const struct ibv_device_attr_ex *full, size_t size, size_t reply_length)
{
	uint8_t result[sizeof(*full) + 32];

	memset(result, UNTOUCHED, sizeof(result));
	device_attr_copy(result, size, full);
	for (size_t i = size; i < sizeof(result); i++)
		assert_int_equal(result[i], UNTOUCHED);
	for (size_t m = 0; m < ARRAY_SIZE(members); m++) {
		bool whole = members[m].end <= size && members[m].reply_end <= reply_length;

		for (size_t i = members[m].start; i < MIN(members[m].end, size); i++)
			assert_int_equal(result[i], whole ? FILLED : 0);
	}
}

static void a_member_is_whole_or_zero(void **state)
{
	struct node node = { .driver_id = RDMA_DRIVER_MLX5 };
	struct ibv_device_attr_ex full;
	struct device_reply reply;

	(void)state;
	memset(&reply, FILLED, sizeof(reply));
	for (uint32_t length = 0; length <= sizeof(reply.core) + 8; length++) {
		reply.core.response_length = length;
		device_attr_from_reply(&node, &reply, &full);
		assert_int_equal(full.odp_caps.per_transport_caps.rc_odp_caps != 0,
				 length >= offsetofend(typeof(reply.core), odp_caps));
		assert_int_equal(full.rss_caps.supported_qpts != 0,
				 length >= offsetofend(typeof(reply.core), rss_caps));
		for (size_t size = sizeof(full.orig_attr); size <= sizeof(full) + 16; size++)
			check(&full, size, length);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(a_member_is_whole_or_zero) };

	return cmocka_run_group_tests(tests, NULL, NULL);
}
