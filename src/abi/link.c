/* SPDX-License-Identifier: MIT */
/* The tables of link widths, speeds and Ethernet modes. */
#include "abi/link.h"

/* In the order of the PTYS register's bits. */
static const struct {
	uint8_t width, lanes;
} widths[] = {
	{ WIDTH_1X, 1 }, { WIDTH_2X, 2 }, { WIDTH_4X, 4 }, { WIDTH_8X, 8 }, { WIDTH_12X, 12 },
};

/* In the order of their bits, which verbs and PTYS share. */
static const struct {
	const char *name;
	unsigned int mbps;
} speeds[] = {
	{ "SDR", 2500 },  { "DDR", 5000 },  { "QDR", 10000 },  { "FDR10", 10000 }, { "FDR", 14000 },
	{ "EDR", 25000 }, { "HDR", 50000 }, { "NDR", 100000 }, { "XDR", 200000 },
};

static const struct ethernet_mode ethernet_modes[] = {
	{ 1, WIDTH_1X, SPEED_SDR, KERNEL_ALWAYS },
	{ 3, WIDTH_1X, SPEED_DDR, KERNEL_ALWAYS },
	{ 4, WIDTH_1X, SPEED_QDR, KERNEL_ALWAYS },
	{ 5, WIDTH_4X, SPEED_QDR, KERNEL_ALWAYS },
	{ 6, WIDTH_1X, SPEED_EDR, KERNEL_ALWAYS },
	{ 7, WIDTH_2X, SPEED_EDR, KERNEL_ALWAYS },
	{ 8, WIDTH_1X, SPEED_HDR, KERNEL_ALWAYS },
	{ 9, WIDTH_4X, SPEED_EDR, KERNEL_ALWAYS },
	{ 10, WIDTH_2X, SPEED_HDR, KERNEL_ALWAYS },
	{ 11, WIDTH_1X, SPEED_NDR, KERNEL_ALWAYS },
	{ 12, WIDTH_4X, SPEED_HDR, KERNEL_ALWAYS },
	{ 13, WIDTH_2X, SPEED_NDR, KERNEL_ALWAYS },
	{ 14, WIDTH_1X, SPEED_XDR, KERNEL_ETHERNET_XDR },
	{ 15, WIDTH_8X, SPEED_HDR, KERNEL_ALWAYS },
	{ 16, WIDTH_4X, SPEED_NDR, KERNEL_ALWAYS },
	{ 17, WIDTH_2X, SPEED_XDR, KERNEL_ETHERNET_XDR },
	{ 19, WIDTH_8X, SPEED_NDR, KERNEL_XDR },
	{ 20, WIDTH_4X, SPEED_XDR, KERNEL_ETHERNET_XDR },
};

unsigned int link_lanes(uint64_t width)
{
	for (size_t i = 0; i < ARRAY_SIZE(widths); i++)
		if (widths[i].width == width)
			return widths[i].lanes;
	return 0;
}

unsigned int link_virtual_lanes(uint64_t max_vl_num)
{
	static const uint8_t lanes[] = { 0, 1, 2, 4, 8, 15 };

	return max_vl_num < ARRAY_SIZE(lanes) ? lanes[max_vl_num] : 0;
}

uint64_t link_width_to_ptys(uint64_t width)
{
	for (size_t i = 0; i < ARRAY_SIZE(widths); i++)
		if (widths[i].width == width)
			return BIT(i);
	return 0;
}

uint64_t link_width_from_ptys(uint64_t ptys)
{
	for (size_t i = 0; i < ARRAY_SIZE(widths); i++)
		if (ptys & BIT(i))
			return widths[i].width;
	return 0;
}

unsigned int link_lane_mbps(uint64_t speed)
{
	for (size_t i = 0; i < ARRAY_SIZE(speeds); i++)
		if (speed == BIT(i))
			return speeds[i].mbps;
	return 0;
}

const char *link_speed_name(uint64_t speed)
{
	return speeds[link_lane_mbps(speed) ? __builtin_ctzll(speed) : 0].name;
}

unsigned int link_mtu_bytes(uint64_t mtu)
{
	return mtu >= 1 && mtu <= 5 ? 128U << mtu : 0;
}

uint8_t link_mtu_from_bytes(int64_t bytes)
{
	uint8_t mtu = 5;

	while (mtu && link_mtu_bytes(mtu) > bytes)
		mtu--;
	return mtu;
}

const struct ethernet_mode *ethernet_mode_by_link(uint64_t width, uint64_t speed)
{
	for (size_t i = 0; i < ARRAY_SIZE(ethernet_modes); i++)
		if (ethernet_modes[i].width == width && ethernet_modes[i].speed == speed)
			return &ethernet_modes[i];
	return NULL;
}

const struct ethernet_mode *ethernet_mode_by_ptys(uint64_t ptys)
{
	for (size_t i = 0; i < ARRAY_SIZE(ethernet_modes); i++)
		if (BIT(ethernet_modes[i].bit) == ptys)
			return &ethernet_modes[i];
	return NULL;
}
