// SPDX-License-Identifier: MIT
/* The benchmark is a program of its own, so that "splitstack run" does not load its libraries. */
#include <string.h>

#include "capture.h"
#include "tools/commands.h"
#include "tools/util.h"

int main(int argc, char **argv)
{
	if (argc > 1 && !strcmp(argv[1], "bench-worker"))
		return finish(bench_worker_main(argc - 1, argv + 1));
	if (argc > 1 && !strcmp(argv[1], "capture"))
		return finish(capture_main(argc - 1, argv + 1));
	if (argc > 1 && !strcmp(argv[1], "capture-worker"))
		return finish(capture_worker_main(argc - 1, argv + 1));
	return finish(bench_main(argc, argv));
}
