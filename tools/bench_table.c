// SPDX-License-Identifier: MIT
/* The benchmark's results for people: a table for each test and mode. */
#include <inttypes.h>
#include <stdio.h>
#include <sys/utsname.h>

#include "bench.h"
#include "commands.h"

#define MIB (1 << 20)

static void table_print_setting(const struct bench_rig *rig, const struct bench_options *options)
{
	struct utsname system = {};

	uname(&system);
	printf("splitstack %s on Linux %s, IPv%d ", COMMAND_VERSION, system.release,
	       rig->ipv6 ? 6 : 4);
	if (options->host)
		printf("to %s\n", rig->server_address.text);
	else
		printf("over veth, %s%s\n", options->firewall ? "nftables filter" : "no filter",
		       options->conntrack ? " with connection tracking" : "");
}

static void table_print_heading(const struct bench_case *what)
{
	if (what->test == TEST_BULK) {
		printf("\n%d MiB in %d KiB writes, MiB/s\n%-10s %9s %9s", BENCH_BULK_BYTES / MIB,
		       BENCH_BULK_WRITE / 1024, "", "kernel", "library");
	} else if (what->mode == MODE_ONE_THREAD) {
		puts("\nRound trip, one thread driving both ends, nanoseconds");
		puts("(guest instructions only if this is QEMU with -icount shift=0)");
		printf("%10s %9s %9s", "bytes", "kernel", "library");
	} else {
		printf("\nRound trip, both ends %s, microseconds\n", mode_names[what->mode]);
		printf("%10s %s %s\n%10s", "", " -------- kernel ---------",
		       " -------- library --------", "bytes");
		for (enum stack stack = 0; stack < STACK_COUNT; stack++)
			printf(" %8s %8s %8s", "median", "p99", "p99.9");
	}
	printf(" %7s %7s\n", "ratio", "carried");
}

static void table_print_figures(const struct bench_case *what, const struct bench_figures *figures)
{
	if (what->test == TEST_BULK)
		printf(" %9.1f", bench_bytes_per_second(figures) / MIB);
	else if (what->mode == MODE_ONE_THREAD)
		printf(" %9" PRIu64, figures->median_ns);
	else
		printf(" %8.1f %8.1f %8.1f", (double)figures->median_ns / 1e3,
		       (double)figures->p99_ns / 1e3, (double)figures->p999_ns / 1e3);
}

static void table_print_row(const struct bench_result *result)
{
	const struct bench_figures *kernel = &result->figures[STACK_KERNEL];
	const struct bench_figures *library = &result->figures[STACK_LIBRARY];
	const struct bench_case *what = &result->what;

	if (what->test == TEST_BULK)
		printf("%-10s", mode_names[what->mode]);
	else
		printf("%-4s %5u", protocol_names[what->protocol], what->size);
	table_print_figures(what, kernel);
	table_print_figures(what, library);
	printf(" %6.2fx %6.1f%%\n", bench_ratio(result), bench_share(result) * 100);
	if (kernel->lost || library->lost)
		printf("%10s lost and not timed: kernel %" PRIu64 ", library %" PRIu64 "\n", "",
		       kernel->lost, library->lost);
}

static bool table_is_shared(const struct bench_case *a, const struct bench_case *b)
{
	return a->test == b->test && (a->test == TEST_BULK || a->mode == b->mode);
}

void bench_table_print(const struct bench_rig *rig, const struct bench_options *options,
		       const struct bench_result *results, size_t count)
{
	table_print_setting(rig, options);
	for (size_t i = 0; i < count; i++) {
		if (!i || !table_is_shared(&results[i - 1].what, &results[i].what))
			table_print_heading(&results[i].what);
		table_print_row(&results[i]);
	}
	puts("\nratio: the kernel's median time over the library's; above 1, the library wins");
	puts("carried: the share of the payload, at both ends, that the library carried");
}
