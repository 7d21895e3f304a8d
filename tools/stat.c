// SPDX-License-Identifier: MIT
/* splitstack stat: the counters of the caller's network namespace, or of each one. */
#include <inttypes.h>
#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "commands.h"
#include "device.h"
#include "netns_walk.h"
#include "text.h"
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

struct sample {
	uint64_t netns;
	char *name;	/* printable; NULL for the caller's namespace alone */
	struct splitstack_stats stats;
};

struct samples {
	int device;
	bool everywhere;
	struct sample *at;
	size_t count;
	struct splitstack_stats sum;
};

enum {
	OPTION_JSON = UCHAR_MAX + 1,
	OPTION_PROMETHEUS,
	OPTION_EVERYWHERE,
};

static const struct option stat_options[] = {
	{ "json", no_argument, NULL, OPTION_JSON },
	{ "prometheus", no_argument, NULL, OPTION_PROMETHEUS },
	{ "everywhere", no_argument, NULL, OPTION_EVERYWHERE },
	{ "help", no_argument, NULL, 'h' },
	{}
};

static const char stat_usage[] =
	"Usage: splitstack stat [--everywhere] [--json | --prometheus]\n"
	"Print the counters of this network namespace: as a table, as JSON, or in the text\n"
	"format of Prometheus.\n\n"
	"  --everywhere  those of each network namespace on the host, which takes root\n";

static void samples_add(uint64_t netns, const char *name, void *data)
{
	struct samples *samples = data;
	struct sample *sample;

	samples->at = reallocarray(samples->at, samples->count + 1, sizeof(*sample));
	if (!samples->at)
		die("out of memory");
	sample = &samples->at[samples->count++];
	*sample = (struct sample){ .netns = netns, .name = name ? escape_for_utf8(name) : NULL };
	device_ask(samples->device, SPLITSTACK_IOC_STATS, &sample->stats, "read the counters");
	for (size_t i = 0; i < sizeof(sample->stats) / sizeof(__u64); i++)
		((__u64 *)&samples->sum)[i] += ((const __u64 *)&sample->stats)[i];
}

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

static void print_namespaces_text(const struct samples *samples)
{
	printf("%-10s %8s %10s %10s %10s %10s %10s  %s\n", "NETNS", "SESSIONS", "MIGRATIONS",
	       "RECALLS", "REFUSALS", "SENT", "READ", "NAME");
	for (const struct sample *s = samples->at; s < samples->at + samples->count; s++)
		printf("%-10" PRIu64 " %8llu %10llu %10llu %10llu %10s %10s  %s\n", s->netns,
		       s->stats.sessions, s->stats.migrations, s->stats.recalls, s->stats.refusals,
		       format_bytes(s->stats.tx_bytes).text, format_bytes(s->stats.rx_bytes).text,
		       s->name);
	puts("\nIn all:");
}

static void print_text(const struct samples *samples)
{
	const struct splitstack_stats *stats = &samples->sum;

	if (samples->everywhere)
		print_namespaces_text(samples);
	for (size_t i = 0; i < ARRAY_SIZE(counters); i++)
		printf("%-11s %14llu  %s\n", counters[i].name, counter_value(stats, i),
		       counters[i].meaning);
	print_reasons_text("Recalled because:", stats->recalled);
	print_reasons_text("Refused because:", stats->refused);
}

/* JSON and Prometheus quote printable text alike. */
static void print_quoted(const char *text)
{
	putchar('"');
	for (; *text; text++) {
		if (strchr("\"\\", *text))
			putchar('\\');
		putchar(*text);
	}
	putchar('"');
}

static void print_reasons_json(const char *key, const __u64 *counts)
{
	printf("\"%s\": {", key);
	for (uint32_t i = 1; i < SPLITSTACK_REASON_COUNT; i++)
		printf("%s\"%s\": %llu", i > 1 ? ", " : "", reason_name(i)->key, counts[i]);
	putchar('}');
}

static void print_counters_json(const struct splitstack_stats *stats)
{
	for (size_t i = 0; i < ARRAY_SIZE(counters); i++)
		printf("\"%s\": %llu, ", counters[i].name, counter_value(stats, i));
	print_reasons_json("recalled", stats->recalled);
	fputs(", ", stdout);
	print_reasons_json("refused", stats->refused);
}

static void print_namespaces_json(const struct samples *samples)
{
	fputs(", \"namespaces\": [", stdout);
	for (size_t i = 0; i < samples->count; i++) {
		printf("%s{\"netns\": %" PRIu64 ", \"name\": ", i ? ", " : "",
		       samples->at[i].netns);
		print_quoted(samples->at[i].name);
		fputs(", ", stdout);
		print_counters_json(&samples->at[i].stats);
		putchar('}');
	}
	putchar(']');
}

static void print_json(const struct samples *samples)
{
	putchar('{');
	print_counters_json(&samples->sum);
	if (samples->everywhere)
		print_namespaces_json(samples);
	puts("}");
}

static void print_metric_heading(const char *name, const char *suffix, const char *meaning)
{
	printf("# HELP splitstack_%s%s %s\n", name, suffix, meaning);
	printf("# TYPE splitstack_%s%s %s\n", name, suffix, *suffix ? "counter" : "gauge");
}

/* @reason may be NULL. */
static void print_labels(const struct sample *sample, const char *reason)
{
	if (!sample->name && !reason)
		return;
	putchar('{');
	if (sample->name) {
		printf("netns=\"%" PRIu64 "\",name=", sample->netns);
		print_quoted(sample->name);
	}
	if (reason)
		printf("%sreason=\"%s\"", sample->name ? "," : "", reason);
	putchar('}');
}

static void print_reasons_prometheus(const char *name, const struct sample *sample,
				     const __u64 *counts)
{
	for (uint32_t i = 1; i < SPLITSTACK_REASON_COUNT; i++) {
		printf("splitstack_%s_total", name);
		print_labels(sample, reason_name(i)->key);
		printf(" %llu\n", counts[i]);
	}
}

static void print_prometheus(const struct samples *samples)
{
	const struct sample *end = samples->at + samples->count;

	print_metric_heading("enabled", "", "whether sessions may migrate on this host");
	printf("splitstack_enabled %u\n", device_host(samples->device, 0).enabled);
	for (size_t i = 0; i < ARRAY_SIZE(counters); i++) {
		bool falls = counters[i].offset == offsetof(struct splitstack_stats, sessions) ||
			     counters[i].offset == offsetof(struct splitstack_stats, in_module);
		const char *suffix = falls ? "" : "_total";

		print_metric_heading(counters[i].name, suffix, counters[i].meaning);
		for (const struct sample *s = samples->at; s < end; s++) {
			printf("splitstack_%s%s", counters[i].name, suffix);
			print_labels(s, NULL);
			printf(" %llu\n", counter_value(&s->stats, i));
		}
	}
	print_metric_heading("recalled", "_total", "recalls, by reason");
	for (const struct sample *s = samples->at; s < end; s++)
		print_reasons_prometheus("recalled", s, s->stats.recalled);
	print_metric_heading("refused", "_total", "refusals, by reason");
	for (const struct sample *s = samples->at; s < end; s++)
		print_reasons_prometheus("refused", s, s->stats.refused);
}

int stat_main(int argc, char **argv)
{
	void (*print)(const struct samples *samples) = print_text;
	static struct samples samples;
	int option;

	while ((option = next_option("stat", argc, argv, stat_options, stat_usage)) != -1) {
		if (option == OPTION_EVERYWHERE)
			samples.everywhere = true;
		else if (print != print_text)
			die_usage("stat takes one of --json and --prometheus at most");
		else
			print = option == OPTION_JSON ? print_json : print_prometheus;
	}
	refuse_arguments("stat", argc, argv);

	samples.device = device_require(NULL);
	if (samples.everywhere)
		netns_walk(samples_add, &samples);
	else
		samples_add(0, NULL, &samples);
	print(&samples);
	return EXIT_SUCCESS;
}
