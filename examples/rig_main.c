/* SPDX-License-Identifier: MIT */
/* The list of a program's cases, and main(). */
#include "rig.h"

static struct {
	const char *name, *device;
	void (*run)(void);
} cases[64];
static size_t case_count;

void rig_add_case(const char *name, const char *device, void (*run)(void))
{
	cases[case_count++] = (typeof(*cases)){ name, device, run };
}

int main(int argc, char **argv)
{
	for (size_t i = 0; i < case_count; i++) {
		if (argc == 1) {
			printf("%s %s\n", cases[i].name, cases[i].device);
		} else if (!strcmp(argv[1], cases[i].name)) {
			cases[i].run();
			puts("passed");
			return 0;
		}
	}
	return argc == 1 ? 0 : 2;
}
