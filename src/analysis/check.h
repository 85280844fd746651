/* SPDX-License-Identifier: MIT */
/* Holding requirements against the ports of a snapshot. */
#pragma once

#include "analysis/explain.h"
#include "analysis/requirements.h"

/* One of the values that keep a requirement from being met. */
struct obstacle {
	const struct test *test;
	struct explanation explanation;
};

struct shortfall {
	const struct requirement *requirement;
	enum truth truth; /* no, or unknown */
	struct obstacle *obstacles;
	size_t obstacle_count;
};

struct port_result {
	struct place place;
	enum truth truth; /* of what is not optional */
	struct shortfall *shortfalls;
	size_t shortfall_count;
};

struct check {
	enum truth truth; /* no, if there is no device */
	struct port_result *ports;
	size_t port_count;
};

/* With `any`, one port that meets everything is enough. Results live in `arena`. */
void check_snapshot(struct arena *arena, const struct snapshot *snapshot,
		    const struct requirements *requirements, bool any, struct check *check);

/* "mlx5_0/1", or the device's name where it has no port. */
const char *place_label(struct arena *arena, struct place place);

/* One line: the value, then each layer at fault with its evidence and remedy. */
const char *obstacle_text(struct arena *arena, const struct obstacle *obstacle);
