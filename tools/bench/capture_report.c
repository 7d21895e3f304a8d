// SPDX-License-Identifier: MIT
/* The capture benchmark's figures. One list of columns makes the table and the JSON. */
#include <stdio.h>
#include <string.h>

#include "capture.h"

#define COLUMNS_MAX 10

struct column {
	const char *name;
	double value;
	int decimals;
};

struct row {
	struct column columns[COLUMNS_MAX];	/* up to one with no name */
};

static double share(uint64_t part, uint64_t whole)
{
	return whole ? (double)part / (double)whole : 0;
}

static double loss(const struct capture_outcome *outcome)
{
	return share(outcome->sent - outcome->received, outcome->sent);
}

static double uncounted(const struct capture_outcome *outcome)
{
	return (double)(int64_t)(outcome->sent - outcome->received - outcome->counted);
}

static struct row row_of_rates(const struct capture_result *result, enum capture_stack stack)
{
	const struct capture_outcome *steady = &result->stacks[stack].steady;
	const struct capture_outcome *paused = &result->stacks[stack].paused;
	unsigned int rate = capture_rate(&result->stacks[stack].best);

	return (struct row){ {
		{ "lossless_rate", rate, 0 },
		{ "ratio", share(rate, capture_rate(&result->stacks[CAPTURE_TUNED].best)), 2 },
		{ "pause_loss", loss(paused), 5 },
		{ "rate", capture_rate(steady), 0 },
		{ "loss", loss(steady), 5 },
		{ "send_load", share(steady->send_ns, steady->elapsed_ns), 2 },
		{ "receive_load", share(steady->receive_ns, steady->elapsed_ns), 2 },
		{ "uncounted", uncounted(steady) + uncounted(paused), 0 },
		{ "carried", share(steady->carried, steady->received), 2 },
	} };
}

static struct row row_of_costs(const struct capture_result *result, enum capture_stack stack)
{
	const struct capture_outcome *outcome = &result->stacks[stack].steady;
	uint64_t tuned_ns = result->stacks[CAPTURE_TUNED].steady.median_ns;

	return (struct row){ {
		{ "datagram_ns", share(outcome->median_ns, CAPTURE_BATCH), 0 },
		{ "ratio", share(tuned_ns, outcome->median_ns), 2 },
		{ "carried", share(outcome->carried, outcome->received), 2 },
	} };
}

static int column_width(const struct column *column)
{
	return strlen(column->name) < 8 ? 8 : (int)strlen(column->name);
}

static void print_line(const struct row *row, unsigned int size, const char *stack, bool first)
{
	if (first) {
		printf("%5s  %-7s", "size", "stack");
		for (const struct column *c = row->columns; c->name; c++)
			printf(" %*s", column_width(c), c->name);
		putchar('\n');
	}
	printf("%5u  %-7s", size, stack);
	for (const struct column *c = row->columns; c->name; c++)
		printf(" %*.*f", column_width(c), c->decimals, c->value);
	putchar('\n');
}

static void print_object(const struct row *row, unsigned int size, const char *stack, bool first)
{
	puts(first ? "{\"results\": [" : ",");
	printf("  {\"size\": %u, \"stack\": \"%s\"", size, stack);
	for (const struct column *c = row->columns; c->name; c++)
		printf(", \"%s\": %.9g", c->name, c->value);
	putchar('}');
}

void capture_report(const struct capture_options *options, const struct capture_result *results)
{
	enum capture_stack first = options->one_thread ? CAPTURE_TUNED : CAPTURE_KERNEL;

	for (size_t i = 0; i < options->size_count; i++) {
		for (enum capture_stack stack = first; stack < CAPTURE_STACKS; stack++) {
			struct row row = options->one_thread ? row_of_costs(&results[i], stack) :
							       row_of_rates(&results[i], stack);

			(options->json ? print_object : print_line)(&row, results[i].size,
								    capture_stack_names[stack],
								    !i && stack == first);
		}
	}
	if (options->json)
		puts("\n]}");
}
