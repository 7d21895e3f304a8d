// SPDX-License-Identifier: MIT
/* splitstack stat: the counters of the caller's network namespace. */
#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

#include "commands.h"
#include "device.h"
#include "userlib/base/names.h"
#include "util.h"

struct counter {
	const char *name;
	size_t offset;
	const char *meaning;
};

#define COUNTER(name, meaning) { #name, offsetof(struct splitstack_stats, name), meaning }

static const struct counter counters[] = {
	COUNTER(sessions, "sessions that are migrated now"),
	COUNTER(in_module, "those of them that the module carries, and no library"),
	COUNTER(migrations, "moves out of the kernel"),
	COUNTER(returns, "moves back to the kernel that a program asked for"),
	COUNTER(recalls, "moves back to the kernel that the module forced"),
	COUNTER(refusals, "migrations that the module refused"),
	COUNTER(resizes, "moves into larger rings"),
	COUNTER(tx_bytes, "payload sent while migrated"),
	COUNTER(rx_bytes, "payload read while migrated"),
	COUNTER(tx_packets, "segments and datagrams sent while migrated"),
	COUNTER(rx_packets, "packets taken in while migrated"),
	COUNTER(tx_direct, "packets sent on the direct path"),
	COUNTER(rx_direct, "packets taken in on the direct path"),
	COUNTER(shortcuts, "times that a session began to send by a same-host shortcut"),
	COUNTER(tx_shortcut, "payload sent by shortcuts"),
	COUNTER(rx_shortcut, "payload read from shortcuts"),
	COUNTER(resets, "connections that a recall had to abort"),
	COUNTER(drops, "datagrams that sessions' sockets have dropped"),
};

enum {
	OPTION_JSON = UCHAR_MAX + 1,
	OPTION_PROMETHEUS,
};

static const struct option stat_options[] = {
	{ "json", no_argument, NULL, OPTION_JSON },
	{ "prometheus", no_argument, NULL, OPTION_PROMETHEUS },
	{ "help", no_argument, NULL, 'h' },
	{}
};

static const char stat_usage[] =
	"Usage: splitstack stat [--json | --prometheus]\n"
	"Print the counters of this network namespace: as a table, as JSON, or in the text\n"
	"format of Prometheus.\n";

static unsigned long long counter_value(const struct splitstack_stats *stats, size_t index)
{
	return *(const __u64 *)((const char *)stats + counters[index].offset);
}

static void print_reasons_text(const char *heading, const __u64 *counts)
{
	for (uint32_t i = 1; i < SPLITSTACK_REASON_COUNT; i++) {
		if (!counts[i])
			continue;
		if (heading)
			printf("\n%s\n", heading);
		heading = NULL;
		printf("%-11s %14llu  %s\n", reason_name(i)->key, counts[i],
		       reason_name(i)->meaning);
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
	for (uint32_t i = 1; i < SPLITSTACK_REASON_COUNT; i++)
		printf("%s\"%s\": %llu", i > 1 ? ", " : "", reason_name(i)->key, counts[i]);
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

static void print_metric_heading(const char *name, const char *suffix, const char *meaning)
{
	printf("# HELP splitstack_%s%s %s\n", name, suffix, meaning);
	printf("# TYPE splitstack_%s%s %s\n", name, suffix, *suffix ? "counter" : "gauge");
}

static void print_reasons_prometheus(const char *name, const char *meaning, const __u64 *counts)
{
	print_metric_heading(name, "_total", meaning);
	for (uint32_t i = 1; i < SPLITSTACK_REASON_COUNT; i++)
		printf("splitstack_%s_total{reason=\"%s\"} %llu\n", name, reason_name(i)->key,
		       counts[i]);
}

static void print_prometheus(const struct splitstack_stats *stats)
{
	for (size_t i = 0; i < ARRAY_SIZE(counters); i++) {
		bool falls = counters[i].offset == offsetof(struct splitstack_stats, sessions) ||
			     counters[i].offset == offsetof(struct splitstack_stats, in_module);
		const char *suffix = falls ? "" : "_total";

		print_metric_heading(counters[i].name, suffix, counters[i].meaning);
		printf("splitstack_%s%s %llu\n", counters[i].name, suffix, counter_value(stats, i));
	}
	print_reasons_prometheus("recalled", "recalls, by reason", stats->recalled);
	print_reasons_prometheus("refused", "refusals, by reason", stats->refused);
}

int stat_main(int argc, char **argv)
{
	void (*print)(const struct splitstack_stats *stats) = print_text;
	struct splitstack_stats stats;
	int option;

	while ((option = next_option("stat", argc, argv, stat_options, stat_usage)) != -1) {
		if (print != print_text)
			die_usage("stat takes one of --json and --prometheus at most");
		print = option == OPTION_JSON ? print_json : print_prometheus;
	}
	refuse_arguments("stat", argc, argv);

	device_ask(device_require(NULL), SPLITSTACK_IOC_STATS, &stats, "read the counters");
	print(&stats);
	return EXIT_SUCCESS;
}
