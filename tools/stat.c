// SPDX-License-Identifier: MIT
/* splitstack stat: the counters of the caller's network namespace. */
#include <getopt.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>

#include "commands.h"
#include "device.h"
#include "uapi/splitstack.h"
#include "util.h"

struct counter {
	const char *name;
	size_t offset;
	const char *meaning;
};

#define COUNTER(name, meaning) { #name, offsetof(struct splitstack_stats, name), meaning }

static const struct counter counters[] = {
	COUNTER(sessions, "sessions that are migrated now"),
	COUNTER(migrations, "moves from the kernel to a library"),
	COUNTER(returns, "moves back that a program asked for"),
	COUNTER(recalls, "moves back that the module made"),
	COUNTER(refusals, "migrations that the module refused"),
	COUNTER(resizes, "moves into larger rings"),
	COUNTER(tx_bytes, "payload sent while migrated"),
	COUNTER(rx_bytes, "payload read from rings"),
	COUNTER(tx_packets, "segments and datagrams sent while migrated"),
	COUNTER(rx_packets, "packets taken in while migrated"),
	COUNTER(resets, "connections that a recall had to abort"),
	COUNTER(drops, "datagrams that a recall had to drop"),
};

static const struct {
	const char *name;
	const char *meaning;
} reasons[] = {
#define SPLITSTACK_REASON(suffix, name, meaning) \
	[SPLITSTACK_REASON_##suffix] = { name, meaning },
#include "uapi/splitstack_reasons.h"
#undef SPLITSTACK_REASON
};

static unsigned long long counter_value(const struct splitstack_stats *stats, size_t index)
{
	return *(const __u64 *)((const char *)stats + counters[index].offset);
}

static void print_reasons_text(const char *heading, const __u64 *counts)
{
	for (size_t i = 1; i < ARRAY_SIZE(reasons); i++) {
		if (!counts[i])
			continue;
		if (heading)
			printf("\n%s\n", heading);
		heading = NULL;
		printf("%-11s %14llu  %s\n", reasons[i].name, counts[i], reasons[i].meaning);
	}
}

static void print_text(const struct splitstack_stats *stats)
{
	for (size_t i = 0; i < ARRAY_SIZE(counters); i++)
		printf("%-11s %14llu  %s\n", counters[i].name, counter_value(stats, i),
		       counters[i].meaning);
	print_reasons_text("Recalled because:", stats->recalled);
	print_reasons_text("Refused because:", stats->refused);
}

static void print_reasons_json(const char *key, const __u64 *counts)
{
	printf("\"%s\": {", key);
	for (size_t i = 1; i < ARRAY_SIZE(reasons); i++)
		printf("%s\"%s\": %llu", i > 1 ? ", " : "", reasons[i].name, counts[i]);
	putchar('}');
}

static void print_json(const struct splitstack_stats *stats)
{
	putchar('{');
	for (size_t i = 0; i < ARRAY_SIZE(counters); i++)
		printf("\"%s\": %llu, ", counters[i].name, counter_value(stats, i));
	print_reasons_json("recalled", stats->recalled);
	fputs(", ", stdout);
	print_reasons_json("refused", stats->refused);
	puts("}");
}

int stat_main(int argc, char **argv)
{
	static const struct option options[] = {
		{ "json", no_argument, NULL, 'j' },
		{ "help", no_argument, NULL, 'h' },
		{ 0 },
	};
	struct splitstack_stats stats;
	bool json = false;
	int option;

	while ((option = getopt_long(argc, argv, "+:h", options, NULL)) != -1) {
		if (option == 'h') {
			puts("Usage: splitstack stat [--json]\n\n"
			     "Prints the counters of this network namespace.");
			return EXIT_SUCCESS;
		}
		if (option != 'j')
			die_option("stat", option, argv);
		json = true;
	}
	if (optind < argc)
		die_usage("stat takes no argument, but got '%s'", argv[optind]);

	if (ioctl(device_require(NULL), SPLITSTACK_IOC_STATS, &stats))
		die("cannot read the counters: %m");
	if (json)
		print_json(&stats);
	else
		print_text(&stats);
	return EXIT_SUCCESS;
}
