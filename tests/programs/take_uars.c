/* SPDX-License-Identifier: MIT */
/*
 * Takes BlueFlame UARs through stock libmlx5 until it has N or is refused, and prints how many
 * pages it got and the errno. With a second argument it then holds them until its input ends.
 */
#include <errno.h>
#include <infiniband/mlx5dv.h>
#include <stdio.h>
#include <stdlib.h>

int main(int argc, char **argv)
{
	struct ibv_device **devices = ibv_get_device_list(NULL);
	struct ibv_context *context = devices && devices[0] ? ibv_open_device(devices[0]) : NULL;
	long wanted = argc > 1 ? strtol(argv[1], NULL, 10) : 0, pages = 0;
	uint32_t last = 0;
	int error = context ? 0 : errno;

	while (!error && pages < wanted) {
		const struct mlx5dv_devx_uar *uar =
			mlx5dv_devx_alloc_uar(context, MLX5DV_UAR_ALLOC_TYPE_BF);

		/* A page has two registers, which come one after the other. */
		if (!uar)
			error = errno;
		else if (uar->page_id != last)
			pages++;
		last = uar ? uar->page_id : last;
	}
	printf("%ld %d\n", pages, error);
	fflush(stdout);
	while (argc > 2 && getchar() != EOF)
		;
	return 0;
}
