// SPDX-License-Identifier: GPL-2.0
#include <err.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "scarcity.h"
#include "selftests/support/knob.h"
#include "selftests/support/listing.h"
#include "selftests/support/observe.h"
#include "trial.h"

#define LOOK_EVERY	SECOND
/* Several of TCP's longest timeouts, after the longest pause. */
#define HANG_AFTER	(600 * SECOND)
/* Well over what the largest plan needs. Busy time, unlike idle time, is slow to emulate. */
#define SPIN_AFTER	((knob_kernel_is_debug() ? 20 : 2) * SECOND)

static const char *program;
static struct network networks[2];
static struct ledger *ledger;
static int ledger_fd;

void trial_init(const char *workload)
{
	program = workload;
	scarcity_init();
	network_create(&networks[0], LINK_LOOPBACK);
	network_create(&networks[1], LINK_VETH);
	/* No run may learn from the one before it. */
	for (int i = 1; i < 4; i++)
		network_run(&networks[i / 2], i % 2,
			    "echo 1 >/proc/sys/net/ipv4/tcp_no_metrics_save");
	ledger_fd = memfd_create("ledger", MFD_CLOEXEC);
	if (ledger_fd < 0 || ftruncate(ledger_fd, sizeof(*ledger)))
		err(1, "make the ledger");
	/* Populated here, it is not charged to the workload. */
	ledger = mmap(NULL, sizeof(*ledger), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_POPULATE,
		      ledger_fd, 0);
	if (ledger == MAP_FAILED || prctl(PR_SET_CHILD_SUBREAPER, 1))
		err(1, "prepare for the workload");
}

/* Adds the namespaces' counters to @sum, or with a @sign of -1 takes them away. */
static void stats_add(struct splitstack_stats *sum, int sign)
{
	for (int side = 0; side <= ledger->plan.veth; side++) {
		struct splitstack_stats stats = observe_stats(&networks[ledger->plan.veth], side);

		sum->migrations += sign * stats.migrations;
		sum->resets += sign * stats.resets;
		sum->tx_bytes += sign * stats.tx_bytes;
		sum->tx_shortcut += sign * stats.tx_shortcut;
		for (int reason = 0; reason < SPLITSTACK_REASON_SLOTS; reason++)
			sum->recalled[reason] += sign * stats.recalled[reason];
	}
}

static void trial_attach(const struct plan *plan)
{
	struct splitstack_attachment request = {
		.flags = (plan->shortcut ? SPLITSTACK_MIGRATE_SHORTCUT : 0) |
			 (plan->seed % 2 ? 0 : SPLITSTACK_ATTACHMENT_EAGER),
	};

	if (listing_ioctl(SPLITSTACK_IOC_ATTACHMENT_ADD, &request))
		errx(1, "cannot attach the workload");
}

/* Returns a pipe that ends with the workload, and has a byte if that has failed. */
static int trial_start(const struct trial *trial)
{
	const char *library = trial->library;
	char preload[PATH_MAX + 16], *environment[3] = {};
	int notice[2];
	pid_t child;

	snprintf(preload, sizeof(preload), "LD_PRELOAD=%s", library ?: "");
	environment[0] = ledger->plan.shortcut ? "SPLITSTACK_SHORTCUT=1" : "SPLITSTACK_SHORTCUT=0";
	environment[1] = library ? preload : NULL;
	fflush(stdout);
	if (pipe2(notice, O_CLOEXEC))
		err(1, "pipe");
	child = fork();
	if (child < 0)
		err(1, "fork");
	if (!child) {
		if (trial->attached)
			trial_attach(&ledger->plan);
		scarcity_join();
		dup2(ledger_fd, STDIN_FILENO);
		ledger->notice = dup(notice[1]);
		for (int side = 0; side < 2; side++)
			ledger->ns[side] = dup(networks[ledger->plan.veth].ns[side]);
		execle(program, program, NULL, environment);
		err(1, "%s", program);
	}
	close(notice[1]);
	return notice[0];
}

static void trial_sight(struct outcome *outcome, uint32_t connection, int64_t waiting)
{
	struct sighting *sighting = &outcome->sightings[connection];

	*sighting = (struct sighting){ true, waiting, .elapsed = outcome->elapsed };
	for (int side = 0; side < 2; side++) {
		struct splitstack_list list = {
			.choice.cookie = ledger->ends[connection][side].cookie,
			.choice.flags = SPLITSTACK_CHOOSE_EVERYWHERE,
			.sessions = (uintptr_t)&sighting->sessions[side],
			.size = sizeof(sighting->sessions[side]),
			.capacity = 1,
		};

		sighting->ends[side] = ledger->ends[connection][side];
		if (listing_ioctl(SPLITSTACK_IOC_LIST, &list))
			errx(1, "cannot list a session");
	}
}

static void trial_look(struct outcome *outcome, int64_t now)
{
	for (uint32_t i = 0; i < ledger->plan.connection_count; i++) {
		for (uint32_t side = 0; side < 2; side++) {
			const struct progress *end = &ledger->ends[i][side];
			int64_t waiting = ledger_waiting(ledger, end, now);

			if (waiting > MAX(2 * outcome->sightings[i].waiting, LOOK_EVERY / 10))
				trial_sight(outcome, i, waiting);
			if (waiting > HANG_AFTER && !ledger->failure.fault)
				ledger->failure = (struct failure){
					FAULT_HANG, 0, i, side, end->step
				};
		}
	}
}

static void trial_watch(struct outcome *outcome, int notice)
{
	int64_t start = ledger_now(), now = start;
	bool ended = false;

	while (!ended && !ledger->failure.fault) {
		int64_t rest = MIN(scarcity_follow(&ledger->plan, now - start), LOOK_EVERY);

		ended = observe_events(notice, POLLIN, (rest + MS - 1) / MS);
		now = ledger_now();
		outcome->elapsed = now - start;
		trial_look(outcome, now);
		if (!ledger->failure.fault && scarcity_cpu_time() > SPIN_AFTER)
			ledger->failure.fault = FAULT_SPIN;
	}
	if (!ledger->failure.fault)
		return;
	trial_sight(outcome, ledger->failure.connection, 0);
	for (uint32_t i = 0; i < ledger->plan.connection_count; i++)
		for (struct progress *end = ledger->ends[i]; end < ledger->ends[i] + 2; end++)
			ledger->waited[end->step] += ledger_waiting(ledger, end, now);
}

/* A process that dies makes its peer fail too, so a death is the better explanation. */
static void trial_reap(struct outcome *outcome)
{
	bool stopping = ledger->failure.fault;
	int status;

	outcome->failure = ledger->failure;
	if (stopping)
		scarcity_kill_all();
	while (wait(&status) > 0)
		if (status && !(stopping && status == SIGKILL))
			outcome->failure = (struct failure){ FAULT_CRASH, .error = status };
	if (scarcity_has_killed())
		outcome->failure = (struct failure){ .fault = FAULT_KILL };
}

void trial_run(const struct trial *trial, struct outcome *outcome)
{
	const struct plan *plan = &ledger->plan;
	size_t times;
	int notice;

	plan_make(&ledger->plan, trial->seed, trial->variation);
	times = plan->step_count * sizeof(int64_t);
	ledger->failure = (struct failure){};
	memset(ledger->ends, 0, plan->connection_count * sizeof(*ledger->ends));
	memset(ledger->began, 0, times);
	memset(ledger->waited, 0, times);
	memset(outcome, 0, offsetof(struct outcome, sightings[plan->connection_count]));
	outcome->variation = trial->variation;

	stats_add(&outcome->stats, -1);
	scarcity_begin(plan, trial->kernel_peak);
	notice = trial_start(trial);
	trial_watch(outcome, notice);
	trial_reap(outcome);
	close(notice);
	outcome->peak = scarcity_peak();
	scarcity_end();
	stats_add(&outcome->stats, 1);
	memcpy(outcome->waited, ledger->waited, times);
}
