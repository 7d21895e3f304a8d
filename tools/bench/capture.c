// SPDX-License-Identifier: MIT
/* splitstack bench capture: how fast datagrams may come before one is lost. */
#include <getopt.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "capture.h"
#include "process.h"
#include "tools/device.h"
#include "tools/preload.h"
#include "tools/settings.h"
#include "tools/util.h"

#define BISECTIONS 4
#define WARM_UP_MS 100
#define WARM_UP_RATE 4000
#define RATE_MAX 100000000

const char *const capture_stack_names[CAPTURE_STACKS] = { "kernel", "tuned", "library" };

static const char usage[] =
	"Usage: splitstack bench capture [OPTION]...\n"
	"Send numbered datagrams over veth in batches of 32, to a kernel socket, to one with a\n"
	"12 MiB buffer, and to the library with a 256 MiB ring. It takes root and two CPUs.\n\n"
	"  --sizes BYTES[,BYTES]...  from 8 to 8972 (default 64,512,1472,8972)\n"
	"  --rate N                  datagrams a second for the loss ratio and the CPU load\n"
	"                            (default: the highest at which the tuned socket loses none)\n"
	"  --time MS                 length of each trial, from 200 to 60000 (default 500)\n"
	"  --instructions            time a datagram in one thread instead; under QEMU's\n"
	"                            -icount shift=0 the nanoseconds are guest instructions\n"
	"  --json                    print JSON instead of a table\n";

static void parse_sizes(struct capture_options *options, char *list)
{
	for (options->size_count = 0; list; options->size_count++) {
		if (options->size_count == BENCH_SIZES_MAX)
			die_usage("--sizes takes %d sizes at most", BENCH_SIZES_MAX);
		options->sizes[options->size_count] =
			parse_number("each of --sizes", strsep(&list, ","), CAPTURE_SIZE_MIN,
				     CAPTURE_SIZE_MAX);
	}
}

static void parse_options(struct capture_options *options, int argc, char **argv)
{
	static const struct option known[] = {
		{ "sizes", required_argument, NULL, 's' },
		{ "rate", required_argument, NULL, 'r' },
		{ "time", required_argument, NULL, 't' },
		{ "instructions", no_argument, NULL, 'i' },
		{ "json", no_argument, NULL, 'j' },
		{ "help", no_argument, NULL, 'h' },
		{}
	};
	int option;

	while ((option = getopt_long(argc, argv, "+:h", known, NULL)) != -1) {
		switch (option) {
		case 's':
			parse_sizes(options, optarg);
			break;
		case 'r':
			options->rate = parse_number("--rate", optarg, 1000, RATE_MAX);
			break;
		case 't':
			options->ms = parse_number("--time", optarg, 2 * CAPTURE_PAUSE_MS, 60000);
			break;
		case 'i':
			options->one_thread = true;
			break;
		case 'j':
			options->json = true;
			break;
		case 'h':
			fputs(usage, stdout);
			exit(finish(EXIT_SUCCESS));
		default:
			die_option("bench capture", option, argv);
		}
	}
	if (optind < argc)
		die_usage("bench capture takes no argument, not '%s'", argv[optind]);
}

static void link_create_jumbo(int *namespaces)
{
	const char *const command[] = { "ip", "link", "set", BENCH_DEVICE, "mtu", "9000", NULL };

	bench_local_link(namespaces);
	for (enum role role = ROLE_CLIENT; role <= ROLE_SERVER; role++) {
		if (setns(namespaces[role], CLONE_NEWNET))
			die("cannot enter a network namespace: %m");
		process_run_tool("iproute2", command);
	}
}

static struct bench_worker worker_start(enum capture_stack stack)
{
	int namespaces[2], pair[2];
	pid_t pid;

	link_create_jumbo(namespaces);
	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair))
		die("cannot make a channel to a worker: %m");
	pid = process_fork();
	if (pid) {
		close(pair[1]);
		return (struct bench_worker){ .channel = pair[0], .pid = pid };
	}
	if (stack == CAPTURE_LIBRARY)
		preload_add();
	dup2(pair[1], STDIN_FILENO);
	execl("/proc/self/exe", "splitstack", "capture-worker", xasprintf("%u", stack),
	      xasprintf("%d", namespaces[ROLE_CLIENT]), xasprintf("%d", namespaces[ROLE_SERVER]),
	      NULL);
	die("cannot start a worker: %m");
}

static struct capture_outcome trial_ask(const struct bench_worker *worker,
					struct capture_trial trial)
{
	struct capture_outcome outcome;

	if (send(worker->channel, &trial, sizeof(trial), MSG_NOSIGNAL) < 0 ||
	    recv(worker->channel, &outcome, sizeof(outcome), 0) != sizeof(outcome))
		die("a worker has failed");
	return outcome;
}

static void trial_warm_up(const struct bench_worker *worker, unsigned int size)
{
	const struct capture_trial trial = { .size = size, .rate = WARM_UP_RATE, .ms = WARM_UP_MS };

	trial_ask(worker, trial);
}

/* Tries the sender's highest rate, and bisects if that loses datagrams. */
static struct capture_outcome trial_search(const struct bench_worker *worker,
					   struct capture_trial trial)
{
	struct capture_outcome best = trial_ask(worker, trial);
	unsigned int low = 0, high = best.sent * 1000 / trial.ms;

	if (best.received == best.sent)
		return best;
	best = (struct capture_outcome){};
	for (int i = 0; i < BISECTIONS; i++) {
		struct capture_outcome outcome;

		trial.rate = (low + high) / 2 + 1;
		outcome = trial_ask(worker, trial);
		if (outcome.received < outcome.sent) {
			high = trial.rate;
		} else {
			low = trial.rate;
			best = outcome;
		}
	}
	return best;
}

static void measure_rates(const struct bench_worker *workers, const struct capture_options *options,
			  struct capture_result *result)
{
	struct capture_trial trial = { .size = result->size, .ms = options->ms };

	for (int i = 0; i < CAPTURE_STACKS; i++) {
		trial_warm_up(&workers[i], trial.size);
		result->stacks[i].best = trial_search(&workers[i], trial);
	}
	result->offered = options->rate ?: capture_rate(&result->stacks[CAPTURE_TUNED].best) ?:
			  WARM_UP_RATE;
	for (int i = 0; i < CAPTURE_STACKS; i++) {
		trial.rate = result->offered;
		trial.pause = false;
		result->stacks[i].steady = trial_ask(&workers[i], trial);
		trial.rate = capture_rate(&result->stacks[i].best) ?: result->offered;
		trial.pause = true;
		result->stacks[i].paused = trial_ask(&workers[i], trial);
	}
}

/* The default buffer does not hold a batch of every size, and costs the same as the tuned one. */
static void measure_costs(const struct bench_worker *workers, struct capture_result *result)
{
	const struct capture_trial trial = { .size = result->size, .one_thread = true };

	for (int i = CAPTURE_TUNED; i < CAPTURE_STACKS; i++) {
		trial_warm_up(&workers[i], trial.size);
		trial_ask(&workers[i], trial);
		result->stacks[i].steady = trial_ask(&workers[i], trial);
	}
}

int capture_main(int argc, char **argv)
{
	struct capture_options options = {
		.sizes = { 64, 512, 1472, CAPTURE_SIZE_MAX },
		.size_count = 4,
		.ms = 500,
	};
	static struct capture_result results[BENCH_SIZES_MAX];
	struct bench_worker workers[CAPTURE_STACKS];

	parse_options(&options, argc, argv);
	settings_check();
	close(device_require("The benchmark would only compare the kernel with itself."));
	preload_check();
	if (!options.one_thread && process_cpu_count() < 2)
		die("bench capture needs two CPUs, and only one is available");
	for (int i = 0; i < CAPTURE_STACKS; i++)
		workers[i] = worker_start(i);
	for (size_t i = 0; i < options.size_count; i++) {
		results[i].size = options.sizes[i];
		if (options.one_thread)
			measure_costs(workers, &results[i]);
		else
			measure_rates(workers, &options, &results[i]);
	}
	for (int i = 0; i < CAPTURE_STACKS; i++)
		process_stop_worker(&workers[i]);
	capture_report(&options, results);
	return EXIT_SUCCESS;
}
