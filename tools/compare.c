// SPDX-License-Identifier: MIT
/*
 * splitstack compare: turns a service's sessions off and on, and measures it either way. They are
 * off only while our descriptor of the device says so, and so come back however this ends.
 */
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <time.h>
#include <unistd.h>

#include "commands.h"
#include "compare.h"
#include "device.h"
#include "target.h"
#include "util.h"

#define ROUNDS_DEFAULT		10
#define ROUNDS_MAX		10000
#define INTERVAL_DEFAULT	2.0
#define INTERVAL_MIN		0.01
/* In intervals: a look at whether the sessions are back, and the longest wait for anything. */
#define STEP			0.1
#define PATIENCE		10
/* They are back when the share of the bytes that they carry is this near to the usual. */
#define SHARE_SLACK		0.05

enum {
	OPTION_ROUNDS = TARGET_OPTION_END,
	OPTION_INTERVAL,
	OPTION_JSON,
};

static const struct option compare_options[] = {
	{ "pid", required_argument, NULL, TARGET_OPTION_PID },
	{ "cgroup", required_argument, NULL, TARGET_OPTION_CGROUP },
	{ "unit", required_argument, NULL, TARGET_OPTION_UNIT },
	{ "rounds", required_argument, NULL, OPTION_ROUNDS },
	{ "interval", required_argument, NULL, OPTION_INTERVAL },
	{ "json", no_argument, NULL, OPTION_JSON },
	{ "help", no_argument, NULL, 'h' },
	{}
};

static const char compare_usage[] =
	"Usage: splitstack compare --pid PID | --cgroup PATH | --unit NAME [OPTION]...\n"
	"Measure whether a running service gains, by turning its sessions off and on.\n"
	"Connections stay open. Interrupt it for the result so far.\n\n"
	TARGET_HELP
	"\n"
	"  --rounds N          of one interval on and one off (default 10)\n"
	"  --interval SECONDS  the length of each (default 2)\n"
	"  --json              print JSON\n";

struct trial {
	struct target target;
	int device;
	unsigned int rounds;
	double interval;
	enum side side;
	double usual[COUNTS];	/* what it did before it was first turned off */
	bool has_ended;		/* the service has */
};

static volatile sig_atomic_t interrupted;

static void compare_interrupt(int signal)
{
	interrupted = signal;
}

static bool trial_goes_on(const struct trial *t)
{
	return !interrupted && !t->has_ended;
}

static const char *trial_explain(int error)
{
	switch (error) {
	case ENOTTY:
		return "the loaded module is older than this command, or has no attachments";
	case EBUSY:
		return "this user is running another comparison, or too many others are";
	default:
		return target_explain(error);
	}
}

static struct splitstack_trial trial_turn(struct trial *t, enum side side)
{
	struct splitstack_trial now = {
		.target = t->target.kind,
		.pid = t->target.pid,
		.cgroup = t->target.cgroup,
		.flags = side == OFF ? SPLITSTACK_TRIAL_OFF : 0,
	};

	if (ioctl(t->device, SPLITSTACK_IOC_TRIAL, &now))
		die("cannot compare %s: %s", t->target.name, trial_explain(errno));
	t->side = side;
	t->has_ended |= !now.processes;
	return now;
}

static void trial_sleep(const struct trial *t, double intervals)
{
	long long ns = (long long)(intervals * t->interval * 1e9);

	if (trial_goes_on(t))
		nanosleep(&(struct timespec) { ns / 1000000000, ns % 1000000000 }, NULL);
}

static void trial_measure(struct trial *t, double intervals, double *counts)
{
	struct splitstack_trial then = trial_turn(t, t->side), now;

	trial_sleep(t, intervals);
	now = trial_turn(t, t->side);
	counts[TIME] = (double)(now.time_ns - then.time_ns);
	/* This goes back if a CPU is taken offline. */
	counts[BUSY] = (double)(int64_t)(now.busy_ns - then.busy_ns);
	counts[SPIN] = (double)(now.spin_ns - then.spin_ns);
	counts[BYTES] = (double)(now.bytes - then.bytes);
	counts[CARRIED] = (double)(now.carried - then.carried);
	counts[SHORTCUT] = (double)(now.shortcut - then.shortcut);
	counts[KERNEL_CALLS] = (double)(now.kernel_calls - then.kernel_calls);
	counts[KERNEL_BYTES] = (double)(now.kernel_bytes - then.kernel_bytes);
}

/* With nothing carried, off and on would be the same. */
static void trial_learn_usual(struct trial *t)
{
	bool is_busy = false;

	for (int i = 0; i < PATIENCE && trial_goes_on(t) && !t->usual[CARRIED]; i++) {
		trial_measure(t, 1, t->usual);
		is_busy |= t->usual[BYTES] > 0;
	}
	if (t->usual[CARRIED] || !trial_goes_on(t))
		return;
	if (is_busy)
		die("splitstack carries none of the traffic of %s; %s", t->target.name,
		    "'splitstack doctor --pid' says why");
	die("%s has no traffic to measure; compare it while it is under load", t->target.name);
}

static bool trial_has_usual_share(const struct trial *t, const double *now, enum count part)
{
	return now[BYTES] &&
	       now[part] / now[BYTES] >= t->usual[part] / t->usual[BYTES] - SHARE_SLACK;
}

/*
 * A session comes back after some number of its own calls, and has its rings within as many
 * more. So wait until the usual share is carried, and as long again. False if it never is.
 */
static bool trial_await_sessions(struct trial *t)
{
	double now[COUNTS];

	for (int steps = 1; steps * STEP <= PATIENCE && trial_goes_on(t); steps++) {
		trial_measure(t, STEP, now);
		if (trial_has_usual_share(t, now, CARRIED) &&
		    trial_has_usual_share(t, now, SHORTCUT)) {
			trial_sleep(t, steps * STEP);
			return true;
		}
	}
	return false;
}

/* Returns whether the sessions were back for it. */
static bool trial_run_round(struct trial *t, struct round *round)
{
	bool settled;

	trial_turn(t, OFF);
	/* Pauses of random length keep the rounds out of step with a load that pulses. */
	trial_sleep(t, STEP * (1 + 2 * drand48()));
	trial_measure(t, 1, round->of[OFF]);
	trial_turn(t, ON);
	settled = trial_await_sessions(t);
	trial_sleep(t, STEP * 2 * drand48());
	trial_measure(t, 1, round->of[ON]);
	return settled;
}

/* A terminal gets one line, which is cleared at the end. */
static void trial_show_progress(const struct trial *t, size_t done, time_t start)
{
	bool is_terminal = isatty(STDERR_FILENO);

	fprintf(stderr, "%ssplitstack: round %zu of %u", is_terminal ? "\r\033[K" : "", done + 1,
		t->rounds);
	if (done)
		fprintf(stderr, ", about %.0f s left",
			difftime(time(NULL), start) * (double)(t->rounds - done) / (double)done);
	fputs(is_terminal ? "" : "\n", stderr);
}

static void trial_run(struct trial *t, struct outcome *outcome)
{
	time_t start;

	trial_learn_usual(t);
	start = time(NULL);
	srand48(start ^ getpid());
	while (outcome->count < t->rounds && trial_goes_on(t)) {
		bool settled;

		trial_show_progress(t, outcome->count, start);
		settled = trial_run_round(t, &outcome->rounds[outcome->count]);
		if (!trial_goes_on(t))
			break;
		outcome->unsettled |= !settled;
		outcome->count++;
	}
	fputs(isatty(STDERR_FILENO) ? "\r\033[K" : "", stderr);
}

/* Returns whether to print JSON. */
static bool compare_parse(int argc, char **argv, struct trial *t)
{
	bool json = false;
	int option;

	while ((option = next_option(argv[0], argc, argv, compare_options, compare_usage)) != -1) {
		if (option == OPTION_ROUNDS)
			t->rounds = parse_number("--rounds", optarg, ROUNDS_MIN, ROUNDS_MAX);
		else if (option == OPTION_INTERVAL)
			t->interval = parse_interval(optarg, INTERVAL_MIN);
		else if (!target_take(&t->target, argv[0], option, optarg))
			json = true;
	}
	target_require(&t->target, argv[0]);
	refuse_arguments(argv[0], argc, argv);
	return json;
}

int compare_main(int argc, char **argv)
{
	struct trial t = { .rounds = ROUNDS_DEFAULT, .interval = INTERVAL_DEFAULT, .side = ON };
	bool json = compare_parse(argc, argv, &t);
	struct outcome outcome = { .rounds = xcalloc(t.rounds, sizeof(struct round)) };

	target_find(&t.target);
	t.device = device_require(NULL);
	if (!device_host(t.device, 0).enabled)
		die("cannot compare: splitstack is disabled on this host");
	signal(SIGINT, compare_interrupt);
	/* Stopped, it would keep the service off for as long as it was forgotten. */
	signal(SIGTSTP, compare_interrupt);
	trial_run(&t, &outcome);
	close(t.device);

	if (t.has_ended)
		say("%s %s", t.target.name, t.target.pid ? "has ended" : "has no process left");
	if (outcome.count < ROUNDS_MIN)
		die("no result: %zu rounds were done, and it takes %d", outcome.count, ROUNDS_MIN);
	(json ? compare_print_json : compare_print)(&outcome);
	free(outcome.rounds);
	return EXIT_SUCCESS;
}
