// SPDX-License-Identifier: GPL-2.0
/*
 * Runs random sequences of socket calls on kernel sockets and under the library,
 * and compares all that a program can see.
 *
 * usage: differential [-p | -e | -j | -a] [-k KIND] [-s SEED] [-n CALLS] [-f FAILURES]
 *
 * The library has its default settings, but for these:
 *
 * -p	compare the kernel with itself throughout, to test the tester
 * -e	migrate eagerly, and keep to packets
 * -j	migrate eagerly, and have TCP's two ends join in a shortcut
 * -a	hide the device from the library, and have an eager attachment migrate
 *
 * -k	only the kinds whose names start so, such as "udp" or "tcp6-veth"
 * -s	the first seed; each further sequence takes the next
 * -n	the least number of calls for each kind; 1 runs a single sequence
 * -f	how many failed sequences end a kind
 */
#include <err.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <time.h>

#include "kselftest.h"
#include "selftests/support/sequence.h"
#include "uapi/splitstack.h"

/* Fewer calls than this say little about the share. */
#define SHARE_CALLS_MIN		2000
#define PROGRESS_SEEDS		100

static const struct named_kind {
	const char *name;
	struct sequence_kind kind;
} kinds[] = {
	{ "tcp4-loopback", { SOCK_STREAM, AF_INET, LINK_LOOPBACK } },
	{ "tcp6-loopback", { SOCK_STREAM, AF_INET6, LINK_LOOPBACK } },
	{ "tcp4-veth", { SOCK_STREAM, AF_INET, LINK_VETH } },
	{ "tcp6-veth", { SOCK_STREAM, AF_INET6, LINK_VETH } },
	{ "udp4-loopback", { SOCK_DGRAM, AF_INET, LINK_LOOPBACK } },
	{ "udp6-loopback", { SOCK_DGRAM, AF_INET6, LINK_LOOPBACK } },
	{ "udp4-veth", { SOCK_DGRAM, AF_INET, LINK_VETH } },
	{ "udp6-veth", { SOCK_DGRAM, AF_INET6, LINK_VETH } },
};

static const struct {
	const char *name, *option;
	unsigned int calls;		/* for each kind, in a run without arguments */
	unsigned int migrated_percent;	/* of the watched calls, at least */
	unsigned int calls_per_lane;	/* of TCP, at most; 0 asks for no shortcut */
} modes[] = {
	[MODE_DEFAULT] = { "default", "", 4000, 10, 200 },
	[MODE_PLAIN] = { "plain", " -p", 1000 },
	[MODE_PACKETS] = { "eager", " -e", 7000, 50 },
	[MODE_SHORTCUT] = { "shortcut", " -j", 8000, 50, 100 },
	[MODE_ATTACHED] = { "attached", " -a", 4000, 50, 200 },
};

/* Enough turns for a shortcut; for the module alone; and none, to migrate in mid-sequence. */
static const unsigned int warm_ups[] = { 192, 192, 24, 0 };

struct plan {
	enum sequence_mode mode;
	const char *prefix;
	uint64_t seed;
	uint64_t calls;
	unsigned int failures;
};

static struct network nets[2][2];
static struct sequence_runner runners[2];

static bool is_chosen(const struct plan *plan, const struct named_kind *named)
{
	return !strncmp(named->name, plan->prefix, strlen(plan->prefix)) &&
	       (plan->mode != MODE_SHORTCUT || named->kind.type == SOCK_STREAM);
}

static unsigned int count_chosen(const struct plan *plan)
{
	unsigned int chosen = 0;

	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++)
		chosen += is_chosen(plan, &kinds[i]);
	return chosen;
}

/* The counters of all the namespaces of one runner. */
static struct splitstack_stats count(int side)
{
	int device = open(SPLITSTACK_DEVICE, O_RDWR | O_CLOEXEC);
	struct splitstack_stats sum = { 0 }, one;

	for (int i = 1; i < 4; i++) {
		network_enter(&nets[side][i / 2], i % 2);
		if (ioctl(device, SPLITSTACK_IOC_STATS, &one))
			err(1, "read the counters");
		sum.migrations += one.migrations;
		sum.recalls += one.recalls;
		sum.tx_bytes += one.tx_bytes;
		sum.rx_bytes += one.rx_bytes;
		sum.shortcuts += one.shortcuts;
		sum.rx_shortcut += one.rx_shortcut;
	}
	close(device);
	return sum;
}

static void report_failure(const struct plan *plan, const char *name, struct sequence_trial *trial)
{
	ksft_print_msg("step %u differs; replay with: differential%s -k %s -s %" PRIu64 " -n 1\n",
		       trial->agreed + 1, modes[plan->mode].option, name, trial->seq.seed);
	sequence_shrink(runners, trial);
	sequence_print(trial);
}

static unsigned int warm_up_of(enum sequence_mode mode, uint64_t seed)
{
	unsigned int turns = warm_ups[seed / 2 % ARRAY_SIZE(warm_ups)];

	/* An eager attachment goes through the same stages, in far fewer calls. */
	return mode == MODE_DEFAULT ? turns : mode == MODE_ATTACHED ? turns / 12 : 0;
}

/* True if every sequence agreed. */
static bool run_sequences(const struct plan *plan, const struct named_kind *named,
			  struct sequence_tally *tally)
{
	static struct sequence_trial trial;
	unsigned int failures = 0;

	for (uint64_t seed = plan->seed; tally->calls < plan->calls && failures < plan->failures;) {
		sequence_generate(&trial.seq, &named->kind, seed++);
		trial.seq.warm_up = warm_up_of(plan->mode, trial.seq.seed);
		if (!sequence_compare(runners, &trial)) {
			report_failure(plan, named->name, &trial);
			failures++;
			continue;
		}
		if (seed % PROGRESS_SEEDS == 0)
			ksft_print_msg("%s: %" PRIu64 " calls so far\n", named->name, tally->calls);
		tally->calls += trial.traces[1].tally.calls;
		tally->watched += trial.traces[1].tally.watched;
		tally->migrated += trial.traces[1].tally.migrated;
	}
	return !failures;
}

/* Calls that the kernel carried on both sides would agree, and show nothing. */
static bool library_took_part(const struct plan *plan, const struct sequence_tally *tally,
			      const struct splitstack_stats *before)
{
	uint64_t percent = tally->watched ? 100 * tally->migrated / tally->watched : 0;
	struct splitstack_stats after = count(1);

	ksft_print_msg("%" PRIu64 "%% of %" PRIu64 " watched calls found their socket migrated\n",
		       percent, tally->watched);
	ksft_print_msg("%llu recalls; the library sent %llu bytes and received %llu\n",
		       after.recalls - before->recalls, after.tx_bytes - before->tx_bytes,
		       after.rx_bytes - before->rx_bytes);
	if (tally->calls < SHARE_CALLS_MIN)
		return after.migrations > before->migrations;
	return percent >= modes[plan->mode].migrated_percent &&
	       after.tx_bytes > before->tx_bytes && after.rx_bytes > before->rx_bytes;
}

static bool shortcut_took_part(const struct plan *plan, const struct sequence_tally *tally,
			       const struct splitstack_stats *before)
{
	struct splitstack_stats after = count(1);

	ksft_print_msg("%llu lanes opened, and %llu bytes were read from them\n",
		       after.shortcuts - before->shortcuts,
		       after.rx_shortcut - before->rx_shortcut);
	return after.shortcuts - before->shortcuts >=
	       tally->calls / modes[plan->mode].calls_per_lane &&
	       (tally->calls < SHARE_CALLS_MIN || after.rx_shortcut > before->rx_shortcut);
}

static void test_kind(const struct plan *plan, const struct named_kind *named)
{
	struct splitstack_stats before = count(1);
	struct sequence_tally tally = { 0 };
	time_t start = time(NULL);
	bool ok = run_sequences(plan, named, &tally);

	ksft_print_msg("%" PRIu64 " calls agreed in %ld s\n", tally.calls,
		       (long)(time(NULL) - start));
	if (plan->mode == MODE_PLAIN ? count(1).migrations != before.migrations :
				       !library_took_part(plan, &tally, &before))
		ok = false;
	if (named->kind.type == SOCK_STREAM && modes[plan->mode].calls_per_lane &&
	    !shortcut_took_part(plan, &tally, &before))
		ok = false;
	if (count(0).migrations) {
		ksft_print_msg("the oracle migrated a session\n");
		ok = false;
	}
	ksft_test_result(ok, "%s %s\n", named->name, modes[plan->mode].name);
}

static void test_kinds(const struct plan *plan)
{
	sequence_runner_start(&runners[1], nets[1], 1, plan->mode);
	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++)
		if (is_chosen(plan, &kinds[i]))
			test_kind(plan, &kinds[i]);
	sequence_runner_stop(&runners[1]);
}

static uint64_t parse_number(const char *text)
{
	char *end;
	uint64_t number = strtoull(text, &end, 0);

	if (end == text || *end)
		errx(2, "not a number: %s", text);
	return number;
}

static void parse_arguments(struct plan *plan, int argc, char **argv)
{
	int option;

	while ((option = getopt(argc, argv, "pejak:s:n:f:")) != -1) {
		if (option == 'p')
			plan->mode = MODE_PLAIN;
		else if (option == 'e')
			plan->mode = MODE_PACKETS;
		else if (option == 'j')
			plan->mode = MODE_SHORTCUT;
		else if (option == 'a')
			plan->mode = MODE_ATTACHED;
		else if (option == 'k')
			plan->prefix = optarg;
		else if (option == 's')
			plan->seed = parse_number(optarg);
		else if (option == 'n')
			plan->calls = parse_number(optarg);
		else if (option == 'f')
			plan->failures = parse_number(optarg);
		else
			errx(2, "options: [-peja] [-k KIND] [-s SEED] [-n CALLS] [-f FAILURES]");
	}
}

int main(int argc, char **argv)
{
	struct plan plan = { .prefix = "", .seed = 1, .calls = 10000, .failures = 1 };
	size_t plan_count = argc == 1 ? ARRAY_SIZE(modes) : 1;
	struct plan plans[ARRAY_SIZE(modes)];
	unsigned int cases = 0;

	sequence_runner_serve();
	parse_arguments(&plan, argc, argv);
	if (!count_chosen(&plan) || !plan.calls || !plan.failures)
		errx(2, "nothing to run");
	for (size_t i = 0; i < plan_count; i++) {
		plans[i] = plan;
		if (argc == 1) {
			plans[i].mode = i;
			plans[i].calls = modes[i].calls;
		}
		cases += count_chosen(&plans[i]);
	}
	setlinebuf(stdout);
	ksft_print_header();
	ksft_set_plan(cases);

	sequence_networks_create(nets[0]);
	sequence_networks_create(nets[1]);
	sequence_runner_start(&runners[0], nets[0], 0, MODE_PLAIN);
	for (size_t i = 0; i < plan_count; i++)
		test_kinds(&plans[i]);
	sequence_runner_stop(&runners[0]);
	ksft_finished();
}
