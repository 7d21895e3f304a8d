// SPDX-License-Identifier: MIT
/* The output of "splitstack compare". */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "compare.h"
#include "row.h"
#include "util.h"

/* About the most that the traps and packet filters, which stay, add to a service that is off. */
#define HOOKS_PERCENT	9

enum verdict { NOISY, GAINS, LOSES, UNJUDGED };

static const char *const verdict_words[] = { "too noisy to tell", "gains", "loses", "-" };
static const char *const verdict_keys[] = { "\"noisy\"", "\"gains\"", "\"loses\"", "null" };

/* Only the kernel's calls can be counted, so their mean size turns bytes into messages. */
static double messages(const struct round *sum, enum side side)
{
	return sum->of[side][BYTES] * sum->of[OFF][KERNEL_CALLS] / sum->of[OFF][KERNEL_BYTES];
}

static double work(const struct round *sum, enum side side)
{
	return sum->of[side][BUSY] - sum->of[side][SPIN];
}

static double work_per_message(const struct round *sum, enum side side)
{
	return work(sum, side) / messages(sum, side);
}

static double work_per_byte(const struct round *sum, enum side side)
{
	return work(sum, side) / sum->of[side][BYTES];
}

static double spin_per_message(const struct round *sum, enum side side)
{
	return sum->of[side][SPIN] / messages(sum, side);
}

static double busy_per_message(const struct round *sum, enum side side)
{
	return sum->of[side][BUSY] / messages(sum, side);
}

static double message_rate(const struct round *sum, enum side side)
{
	return 1e9 * messages(sum, side) / sum->of[side][TIME];
}

enum { PER_MESSAGE, PER_BYTE, SPINNING, WITH_SPINNING, RATE, FIGURES };

static const struct {
	const char *key;
	const char *label;
	figure_fn *figure;
	int better;	/* the sign of a change that is a gain; 0 if the change means nothing */
} figures[FIGURES] = {
	[PER_MESSAGE] = { "cpu_ns_per_message", "CPU ns per message", work_per_message, -1 },
	[PER_BYTE] = { "cpu_ns_per_byte", "CPU ns per byte", work_per_byte, -1 },
	[SPINNING] = { "spin_ns_per_message", "spinning, ns per message", spin_per_message, 0 },
	[WITH_SPINNING] = { "total_ns_per_message", "both, ns per message", busy_per_message, -1 },
	[RATE] = { "messages_per_second", "messages per second", message_rate, 1 },
};

struct result {
	struct comparison is;
	enum verdict verdict;
};

static bool estimate_is_known(struct estimate e)
{
	return isfinite(e.value) && isfinite(e.error);
}

static struct result compare_judge(const struct outcome *outcome, int id)
{
	struct result r = { rounds_compare(outcome->rounds, outcome->count, figures[id].figure),
			    NOISY };
	double gain = figures[id].better * r.is.change.value;

	if (!figures[id].better) {
		r.is.change = (struct estimate) { NAN, NAN };
		r.verdict = UNJUDGED;
	} else if (estimate_is_known(r.is.change) && fabs(gain) > r.is.change.error) {
		r.verdict = gain > 0 ? GAINS : LOSES;
	}
	return r;
}

static double carried_percent(const struct outcome *outcome, enum side side)
{
	struct round sum = rounds_sum(outcome->rounds, outcome->count);
	double carried = sum.of[side][CARRIED], bytes = sum.of[side][BYTES];

	/* TCP counts a byte as it arrives, and the module as it is read. */
	return carried < bytes ? 100 * carried / bytes : carried ? 100 : 0;
}

static char *format_estimate(struct estimate e)
{
	int decimals = e.value >= 100 || !e.value ? 0 : e.value >= 10 ? 1 : 3;

	return estimate_is_known(e) ? xasprintf("%.*f +/- %.*f", decimals, e.value, decimals,
						e.error) : xasprintf("-");
}

static char *format_change(struct estimate e)
{
	return estimate_is_known(e) ? xasprintf("%+.1f%% +/- %.1f", e.value, e.error) :
				      xasprintf("-");
}

static void compare_print_table(const struct outcome *outcome)
{
	struct libscols_table *table = rows_create("figures", false);

	for (int id = 0; id < FIGURES; id++) {
		struct result r = compare_judge(outcome, id);
		struct row row = { .count = 0 };

		row_add_text(&row, "FIGURE", figures[id].label);
		row_add(&row, "OFF", SCOLS_JSON_NUMBER, format_estimate(r.is.of[OFF]));
		row_add(&row, "ON", SCOLS_JSON_NUMBER, format_estimate(r.is.of[ON]));
		row_add(&row, "CHANGE", SCOLS_JSON_NUMBER, format_change(r.is.change));
		row_add_text(&row, "VERDICT", verdict_words[r.verdict]);
		rows_add(table, &row);
	}
	rows_finish(table);
}

static void compare_print_verdict(struct result r)
{
	double size = fabs(r.is.change.value), error = r.is.change.error;

	if (!estimate_is_known(r.is.change))
		puts("Too noisy to tell: most intervals had no traffic. Try a longer --interval.");
	else if (r.verdict == NOISY)
		printf("Too noisy to tell: the change in CPU time is from %+.1f%% to %+.1f%%. %s\n",
		       r.is.change.value - error, r.is.change.value + error,
		       "More --rounds would narrow that.");
	else
		printf("The service %s: the host needs %.1f%% to %.1f%% %s CPU time %s.\n",
		       verdict_words[r.verdict], size - error, size + error,
		       r.verdict == GAINS ? "less" : "more", "for its traffic");
}

void compare_print(const struct outcome *outcome)
{
	struct result cpu = compare_judge(outcome, PER_BYTE);

	compare_print_table(outcome);
	printf("\n%zu rounds; +/- is at 95%% confidence. While on, %.0f%% was carried.\n",
	       outcome->count, carried_percent(outcome, ON));
	compare_print_verdict(cpu);
	if (outcome->unsettled)
		puts("Sessions were slow to come back, which may hide a gain. Raise --interval.");
	if (cpu.verdict == LOSES)
		puts("'splitstack doctor --pid' may say why. If not, run it without splitstack.");
	if (cpu.verdict == GAINS && -cpu.is.change.value < HOOKS_PERCENT)
		puts("Even off it pays a little for splitstack, so a gain this small may be none.");
	if (cpu.verdict != LOSES && compare_judge(outcome, WITH_SPINNING).verdict == LOSES)
		puts("With spinning it takes more, though only of idle CPUs; --spin 0 ends that.");
}

static void json_print_estimate(const char *key, struct estimate e)
{
	if (estimate_is_known(e))
		printf("\"%s\": %.6g, \"%s_error\": %.6g, ", key, e.value, key, e.error);
	else
		printf("\"%s\": null, \"%s_error\": null, ", key, key);
}

void compare_print_json(const struct outcome *outcome)
{
	printf("{\n  \"verdict\": %s,\n  \"rounds\": %zu,\n  \"settled\": %s,\n",
	       verdict_keys[compare_judge(outcome, PER_BYTE).verdict], outcome->count,
	       outcome->unsettled ? "false" : "true");
	printf("  \"carried_percent\": { \"off\": %.1f, \"on\": %.1f }",
	       carried_percent(outcome, OFF), carried_percent(outcome, ON));
	for (int id = 0; id < FIGURES; id++) {
		struct result r = compare_judge(outcome, id);

		printf(",\n  \"%s\": { ", figures[id].key);
		json_print_estimate("off", r.is.of[OFF]);
		json_print_estimate("on", r.is.of[ON]);
		json_print_estimate("change", r.is.change);
		printf("\"verdict\": %s }", verdict_keys[r.verdict]);
	}
	puts("\n}");
}
