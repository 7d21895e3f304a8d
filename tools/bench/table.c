// SPDX-License-Identifier: MIT
/* The benchmark's results for people: a table for each test and mode. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/utsname.h>

#include "bench.h"
#include "tools/commands.h"
#include "tools/text.h"
#include "tools/util.h"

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
		printf("over %s%s%s\n", options->loopback ? "loopback" : "veth",
		       options->firewall ? ", nftables filter" : "",
		       options->conntrack ? " with connection tracking" : "");
}

static void table_print_part(const struct mirror_part *part)
{
	char *line = part->failure ? xasprintf("left out: %s (%s)", part->name, part->failure) :
				     xasprintf("copied:   %s", part->name);
	char *safe = escape_for_utf8(line);

	puts(safe);
	free(safe);
	free(line);
}

static void table_print_mirror(const struct mirror *mirror)
{
	if (!mirror->parts)
		puts("This host has no firewall rule, packet socket or qdisc to copy.");
	for (const struct mirror_part *part = mirror->parts; part; part = part->next)
		table_print_part(part);
	if (!mirror->loopback)
		puts("left out: the network card and its driver (--client measures with them)");
}

static void table_print_heading(const struct bench_case *what)
{
	const char *columns = "   median";

	if (what->test == TEST_BULK) {
		printf("\n%d MiB in %d KiB writes, MiB/s\n", BENCH_BULK_BYTES / MIB,
		       BENCH_BULK_WRITE / 1024);
	} else if (what->test == TEST_SEND) {
		printf("\nTime in send, with one every %d microseconds\n",
		       BENCH_SEND_PERIOD_NS / 1000);
		columns = "   median       p99     p99.9";
	} else {
		fputs("\nRound trip", stdout);
		if (what->burst > 1)
			printf(" of %u messages", what->burst);
		if (what->mode == MODE_ONE_THREAD) {
			puts(", one thread driving both ends, nanoseconds");
			puts("(guest instructions only if this is QEMU with -icount shift=0)");
		} else {
			printf(", both ends %s, microseconds\n", mode_names[what->mode]);
			columns = "   median       p99     p99.9";
		}
	}
	printf("%10s  %-10s %s %7s %7s\n", what->test == TEST_BULK ? "" : "bytes", "stack", columns,
	       "ratio", "carried");
}

static void table_print_row(const struct bench_result *result, enum stack stack)
{
	const struct bench_figures *figures = &result->figures[stack];
	const struct bench_case *what = &result->what;

	if (stack != STACK_KERNEL)
		printf("%10s", "");
	else if (what->test == TEST_BULK)
		printf("%-10s", mode_names[what->mode]);
	else
		printf("%-3s %6u", protocol_names[what->protocol], what->size);
	printf("  %-10s", bench_stacks[stack].name);
	if (what->test == TEST_BULK)
		printf(" %9.1f", bench_bytes_per_second(figures) / MIB);
	else if (what->mode == MODE_ONE_THREAD)
		printf(" %9" PRIu64, figures->median_ns);
	else
		printf(" %9.1f %9.1f %9.1f", (double)figures->median_ns / 1e3,
		       (double)figures->p99_ns / 1e3, (double)figures->p999_ns / 1e3);
	if (stack != STACK_KERNEL)
		printf(" %6.2fx", bench_ratio(result, stack));
	if (bench_stack_carries(stack))
		printf(" %6.1f%%", bench_share(figures) * 100);
	if (figures->lost)
		printf("  (%" PRIu64 " lost and not timed)", figures->lost);
	putchar('\n');
}

static void table_print_profile(const struct bench_result *result)
{
	static const char *const directions[DIRECTION_COUNT] = { "send:", "receive:" };
	static const char *const layers[LAYER_COUNT] = {
		"entry and copy", "transport", "IP and device", "filter", "wake-up",
	};
	const struct bench_figures *figures = result->figures;

	printf("\n%s %s, %u B: nanoseconds in each layer, at both ends\n%-27s",
	       protocol_names[result->what.protocol], test_names[result->what.test],
	       result->what.size, "");
	for (enum stack stack = 0; stack_seek(result->stacks, &stack); stack++)
		printf(" %10s", bench_stacks[stack].name);
	printf("\n%-27s", "user space and system calls");
	for (enum stack stack = 0; stack_seek(result->stacks, &stack); stack++)
		printf(" %10" PRIu64, bench_part_ns(&figures[stack], figures[stack].profile.user));
	for (enum direction way = 0; way < DIRECTION_COUNT; way++) {
		for (enum layer layer = 0; layer < LAYER_COUNT; layer++) {
			printf("\n%-8s %-18s", layer ? "" : directions[way], layers[layer]);
			for (enum stack stack = 0; stack_seek(result->stacks, &stack); stack++)
				printf(" %10" PRIu64,
				       bench_part_ns(&figures[stack],
						     figures[stack].profile.layers[way][layer]));
		}
	}
	putchar('\n');
}

static bool table_is_shared(const struct bench_case *a, const struct bench_case *b)
{
	return a->test == b->test && (a->test == TEST_BULK || a->mode == b->mode);
}

void bench_table_print(const struct bench_rig *rig, const struct bench_options *options,
		       const struct bench_result *results, size_t count)
{
	table_print_setting(rig, options);
	if (!options->host)
		table_print_mirror(&rig->mirror);
	for (size_t i = 0; i < count; i++) {
		if (!i || !table_is_shared(&results[i - 1].what, &results[i].what))
			table_print_heading(&results[i].what);
		for (enum stack stack = 0; stack_seek(results[i].stacks, &stack); stack++)
			table_print_row(&results[i], stack);
	}
	for (size_t i = 0; options->breakdown && i < count; i++)
		table_print_profile(&results[i]);
	puts("\nratio: the kernel's median time over this stack's; above 1, this one wins");
	puts("carried: the share of the payload, at both ends, that the library carried");
	if (rig->stacks & MEMBER(STACK_SHORTCUT))
		puts("         (for shortcut, the share that went through shared memory)");
	puts("These ends do nothing but send and receive, so a real program gains less.");
	puts("'splitstack compare' measures a running service.");
}
