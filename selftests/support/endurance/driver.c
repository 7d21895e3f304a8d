// SPDX-License-Identifier: GPL-2.0
/*
 * Runs each seed's workload on kernel sockets and under the library, and compares.
 * It needs virtual time: "vm/run --icount".
 *
 * usage: driver [-a | -k] [-v] WORKLOAD LIBRARY SEED|FIRST-LAST...
 *   -a  an attachment takes the library's place; for even seeds, an eager one
 *   -k  try the rules: kernel sockets take the library's place, and must pass
 *   -v  describe every run
 */
#include <err.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "report.h"
#include "selftests/support/pair.h"

/* Before a run is blamed, the kernel gets this many to do as badly. */
#define KERNEL_RUNS	12
/* Where chance decides who stalls or is killed, that must come again in most of these. */
#define LIBRARY_RERUNS	3
/* Fewer seeds than this say little about shares. */
#define SHARE_SEEDS	20
#define SHARE_PERCENT	5

struct share {
	uint64_t carried;
	uint64_t bytes;
};

static const char *library;
static bool attached, verbose;

static struct plan plan;
static struct oracle oracle;
static struct share shares[2];
static unsigned int seeds, failures, unfinished;

static void run_library(unsigned int variation, struct outcome *outcome)
{
	/* A kernel that stands in must not repeat one of the oracle's runs. */
	struct trial trial = {
		plan.seed, library ? variation : KERNEL_RUNS + variation, attached ? NULL : library,
		oracle.peak, attached
	};

	trial_run(&trial, outcome);
	if (verbose)
		report_outcome("library", &plan, outcome);
}

static bool limit_explains(enum fault fault)
{
	return plan_is_chancy(&plan) && (fault == FAULT_ERROR || fault == FAULT_KILL ||
					   fault == FAULT_HANG || fault == FAULT_SPIN);
}

/* False after what the kernel never does, which means that the test is wrong. */
static bool run_kernel(void)
{
	struct trial trial = { .seed = plan.seed, .variation = oracle.runs };
	static struct outcome outcome;
	enum fault fault;

	trial_run(&trial, &outcome);
	oracle_learn(&oracle, &plan, &outcome);
	if (verbose)
		report_outcome("kernel", &plan, &outcome);
	fault = outcome.failure.fault;
	if (!fault || limit_explains(fault))
		return true;
	report_failure(&plan, &oracle, &outcome, &outcome.failure);
	report_outcome("on kernel sockets", &plan, &outcome);
	return false;
}

static bool kernel_might_excuse(enum fault fault, const struct outcome *outcome)
{
	return !outcome->stats.resets && (fault == FAULT_WAIT || limit_explains(fault));
}

static bool may_be_chance(enum fault fault)
{
	return plan_is_chancy(&plan) && (fault == FAULT_WAIT || fault == FAULT_KILL ||
					   fault == FAULT_HANG || fault == FAULT_SPIN);
}

static bool failure_repeats(void)
{
	unsigned int failed = 0, passed = 0;
	static struct outcome outcome;

	while (2 * MAX(failed, passed) < LIBRARY_RERUNS) {
		run_library(1 + failed + passed, &outcome);
		if (oracle_judge(&oracle, &plan, &outcome).fault)
			failed++;
		else
			passed++;
	}
	return failed > passed;
}

static void share_count(const struct outcome *outcome)
{
	const struct splitstack_stats *stats = &outcome->stats;
	/* A card rules a shortcut out, as do the queue and the tap of an ordinary host's veth. */
	bool shortcut = plan.shortcut && network_may_skip_rules() &&
			!(plan.veth && (network_has_cards() || network_is_ordinary()));

	shares[shortcut].carried += shortcut ? stats->tx_shortcut :
					       stats->tx_bytes - stats->tx_shortcut;
	shares[shortcut].bytes += plan.bytes;
	if (!shortcut && stats->tx_shortcut)
		errx(1, "seed %llu took a forbidden shortcut", (unsigned long long)plan.seed);
}

static bool seed_passes(uint64_t seed)
{
	static struct outcome outcome;
	struct failure failure;

	plan_make(&plan, seed, 0);
	if (verbose)
		report_plan(&plan);
	oracle_reset(&oracle, &plan);
	if (!run_kernel())
		return false;
	unfinished += !oracle.had[FAULT_NONE];
	run_library(0, &outcome);
	share_count(&outcome);
	for (;;) {
		failure = oracle_judge(&oracle, &plan, &outcome);
		if (!kernel_might_excuse(failure.fault, &outcome) || oracle.runs == KERNEL_RUNS)
			break;
		if (!run_kernel())
			return false;
	}
	if (!failure.fault)
		return true;
	if (may_be_chance(failure.fault) && !failure_repeats()) {
		printf("seed %llu: a stall or a kill under a limit did not come again\n",
		       (unsigned long long)seed);
		return true;
	}
	report_failure(&plan, &oracle, &outcome, &failure);
	report_outcome("library", &plan, &outcome);
	return false;
}

static void seeds_run(const char *range)
{
	char *rest;
	uint64_t first = strtoull(range, &rest, 10);
	uint64_t last = *rest == '-' ? strtoull(rest + 1, &rest, 10) : first;

	if (*rest || !first || last < first)
		errx(2, "'%s' is not a seed or a range of seeds; they start at 1", range);
	for (uint64_t seed = first; seed <= last; seed++) {
		seeds++;
		failures += !seed_passes(seed);
	}
}

static bool share_is_real(const struct share *share, const char *how)
{
	unsigned int percent = 100 * share->carried / (share->bytes ?: 1);

	printf("%u%% of %llu bytes carried %s\n", percent, (unsigned long long)share->bytes, how);
	if (!library || seeds < SHARE_SEEDS || percent >= SHARE_PERCENT)
		return true;
	printf("FAILED: that is under %d%%\n", SHARE_PERCENT);
	return false;
}

/* While a guest waits for one of the host's files, its clock leaps. */
static void file_cache(const char *path)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC);
	static char bytes[1 << 16];

	if (fd < 0)
		err(2, "%s", path);
	while (read(fd, bytes, sizeof(bytes)) > 0)
		;
	close(fd);
}

int main(int argc, char **argv)
{
	bool kernel_only = false, good;
	int option;

	while ((option = getopt(argc, argv, "akv")) != -1 && option != '?') {
		attached |= option == 'a';
		kernel_only |= option == 'k';
		verbose |= option == 'v';
	}
	if (option != -1 || argc - optind < 3)
		errx(2, "usage: driver [-a | -k] [-v] WORKLOAD LIBRARY SEED|FIRST-LAST...");
	library = kernel_only ? NULL : argv[optind + 1];
	file_cache(argv[optind]);
	file_cache(argv[optind + 1]);
	trial_init(argv[optind]);
	for (int i = optind + 2; i < argc; i++)
		seeds_run(argv[i]);
	printf("%u of %u seeds failed; the kernel did not finish %u\n", failures, seeds,
	       unfinished);
	good = share_is_real(&shares[0], "as packets");
	if (network_may_skip_rules())
		good &= share_is_real(&shares[1], "by shortcut");
	return failures || !good;
}
