/* SPDX-License-Identifier: MIT */
/* The public functions on snapshots. It runs under `rdmacaps run`, on two default devices. */
#include "unit.h"

#include <errno.h>
#include <rdmacaps/rdmacaps.h>
#include <string.h>
#include <unistd.h>

static struct rdmacaps *handle;
static struct rdmacaps_snapshot *snapshot;

static int capture(void **state)
{
	(void)state;
	handle = rdmacaps_new();
	return rdmacaps_capture(handle, NULL, &snapshot);
}

static int release(void **state)
{
	(void)state;
	rdmacaps_snapshot_free(snapshot);
	rdmacaps_free(handle);
	return 0;
}

static void values_come_as_text_and_as_numbers(void **state)
{
	uint64_t number;
	char text[16];

	(void)state;
	assert_string_equal(rdmacaps_device_name(snapshot, 1), "mlx5_1");
	assert_null(rdmacaps_device_name(snapshot, 2));
	assert_int_equal(rdmacaps_get(snapshot, NULL, 0, "port.state", text, sizeof(text)), 0);
	assert_string_equal(text, "active");
	assert_int_equal(rdmacaps_get_number(snapshot, "mlx5_1", 1, "max_qp", &number), 0);
	assert_int_equal(number, 131072);
}

static void each_failure_has_its_errno_and_message(void **state)
{
	uint64_t number;
	char text[4];

	(void)state;
	assert_int_equal(rdmacaps_get(snapshot, NULL, 0, "max_qp", text, sizeof(text)), -ERANGE);
	assert_int_equal(rdmacaps_get_number(snapshot, NULL, 0, "fw_ver", &number), -EDOM);
	assert_int_equal(rdmacaps_get_number(snapshot, "mlx5_9", 0, "max_qp", &number), -ENODEV);
	assert_int_equal(rdmacaps_get_number(snapshot, NULL, 2, "port.lid", &number), -ENODEV);
	assert_int_equal(rdmacaps_get_number(snapshot, NULL, 0, "library:max_qp", &number),
			 -ENODATA);
	assert_non_null(strstr(rdmacaps_message(handle), "--probe"));
	assert_int_equal(rdmacaps_get_number(snapshot, NULL, 0, "max_pq", &number), -ENOENT);
	assert_non_null(strstr(rdmacaps_message(handle), "did you mean"));
}

static void a_saved_snapshot_loads(void **state)
{
	char path[] = "/tmp/rdmacaps-test.XXXXXX";
	struct rdmacaps_snapshot *loaded;
	uint64_t number;

	(void)state;
	close(mkstemp(path));
	assert_int_equal(rdmacaps_save(snapshot, path), 0);
	assert_int_equal(rdmacaps_load(handle, path, &loaded), 0);
	assert_int_equal(
		rdmacaps_get_number(loaded, "mlx5_1", 0, "general:max.log_max_qp", &number), 0);
	assert_int_equal(number, 17);
	rdmacaps_snapshot_free(loaded);
	unlink(path);
	assert_int_equal(rdmacaps_load(handle, path, &loaded), -ENOENT);
	assert_null(loaded);
}

static void options_may_be_older_or_newer(void **state)
{
	struct {
		struct rdmacaps_capture_options known;
		uint64_t future;
	} options = { { .size = sizeof(options), .device = "mlx5_1", .flags = RDMACAPS_PROBE }, 1 };
	struct rdmacaps_snapshot *one;
	uint64_t number;

	(void)state;
	assert_int_equal(rdmacaps_capture(handle, &options.known, &one), -E2BIG);
	options.future = 0;
	assert_int_equal(rdmacaps_capture(handle, &options.known, &one), 0);
	assert_null(rdmacaps_device_name(one, 1));
	assert_int_equal(rdmacaps_get_number(one, NULL, 0, "library:max_qp", &number), 0);
	rdmacaps_snapshot_free(one);
	options.known.size = sizeof(size_t);
	assert_int_equal(rdmacaps_capture(handle, &options.known, &one), 0);
	assert_non_null(rdmacaps_device_name(one, 1));
	rdmacaps_snapshot_free(one);
}

static void a_check_gives_its_verdict_and_report(void **state)
{
	char *report;

	(void)state;
	assert_int_equal(rdmacaps_check(snapshot, NULL, 0, "xrc_odp", 0, NULL), RDMACAPS_MET);
	assert_int_equal(rdmacaps_check(snapshot, NULL, 0, "nccl", 0, NULL), RDMACAPS_UNKNOWN);
	assert_int_equal(rdmacaps_check(snapshot, "mlx5_1", 1, "pci_atomics", 0, &report),
			 RDMACAPS_UNMET);
	assert_non_null(strstr(report, "PCI_ATOMIC_MODE"));
	free(report);
	assert_int_equal(rdmacaps_check(snapshot, NULL, 0, "device_name == \"mlx5_1\"", 0, NULL),
			 RDMACAPS_UNMET);
	assert_int_equal(rdmacaps_check(snapshot, NULL, 0, "device_name == \"mlx5_1\"",
					RDMACAPS_ANY, NULL),
			 RDMACAPS_MET);
	assert_int_equal(rdmacaps_check(snapshot, NULL, 0, "max_qp >", 0, &report), -EINVAL);
	assert_null(report);
	assert_int_equal(rdmacaps_check(snapshot, "mlx5_9", 0, "odp", 0, NULL), -ENODEV);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(values_come_as_text_and_as_numbers),
		cmocka_unit_test(each_failure_has_its_errno_and_message),
		cmocka_unit_test(a_saved_snapshot_loads),
		cmocka_unit_test(a_check_gives_its_verdict_and_report),
		cmocka_unit_test(options_may_be_older_or_newer),
	};

	return cmocka_run_group_tests(tests, capture, release);
}
