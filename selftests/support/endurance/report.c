// SPDX-License-Identifier: GPL-2.0
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "report.h"

static const char *const reasons[SPLITSTACK_REASON_SLOTS] = {
#define SPLITSTACK_REASON(suffix, name, ...) \
	[SPLITSTACK_REASON_##suffix] = name,
#include "uapi/splitstack_reasons.h"
#undef SPLITSTACK_REASON
};

static const char *const faults[FAULT_COUNT] = {
	[FAULT_NONE] = "finished",
	[FAULT_BYTES] = "a wrong byte, or a stream of the wrong length",
	[FAULT_ERROR] = "a call failed",
	[FAULT_EDGE] = "bytes came with no event",
	[FAULT_READY] = "FIONREAD or epoll reported what is not there",
	[FAULT_KILL] = "killed for want of memory",
	[FAULT_CRASH] = "the workload died",
	[FAULT_HANG] = "a wait that never ended",
	[FAULT_SPIN] = "the workload kept a CPU busy and did not finish",
	[FAULT_WAIT] = "a wait much longer than the kernel's",
};

static const char *const styles[STYLE_COUNT] = {
	[STYLE_NGINX] = "nginx",
	[STYLE_LIBUV] = "libuv",
	[STYLE_SHORT] = "libuv with edges",
	[STYLE_GO] = "Go",
	[STYLE_THREAD] = "blocking thread",
};

static double seconds(int64_t time)
{
	return (double)time / SECOND;
}

void report_plan(const struct plan *plan)
{
	printf("seed %" PRIu64 ": %u connections, %" PRIu64 " bytes, %s, %s, IPv%d, ", plan->seed,
	       plan->connection_count, plan->bytes, plan->shortcut ? "shortcut" : "packets",
	       plan->veth ? "veth" : "loopback", plan->ipv6 ? 6 : 4);
	if (plan->limit == LIMIT_CGROUP_ROOMY)
		printf("a cgroup of %u%% of the kernel's peak\n", plan->amount);
	else if (plan->limit == LIMIT_CGROUP_TIGHT)
		printf("a cgroup that leaves %u KiB for queues\n", plan->amount);
	else if (plan->limit == LIMIT_TCP_MEM)
		printf("tcp_mem leaves %u KiB\n", plan->amount);
	else if (plan->limit == LIMIT_TCP_SQUEEZE)
		printf("tcp_mem is full for %u ms from %u ms\n", plan->amount, plan->squeeze_at_ms);
	else
		printf("no limit\n");
}

void report_outcome(const char *who, const struct plan *plan, const struct outcome *outcome)
{
	const struct splitstack_stats *stats = &outcome->stats;
	int64_t longest = 0;

	for (uint32_t i = 0; i < plan->step_count; i++)
		longest = MAX(longest, outcome->waited[i]);
	printf("  %s, variation %u: %s after %.3f s; longest wait %.3f s; peak %ld KiB\n", who,
	       outcome->variation, faults[outcome->failure.fault], seconds(outcome->elapsed),
	       seconds(longest), outcome->peak >> 10);
	if (!stats->migrations)
		return;
	printf("    %llu migrations, %llu bytes sent (%llu by shortcut), %llu resets; recalls:",
	       stats->migrations, stats->tx_bytes, stats->tx_shortcut, stats->resets);
	for (int reason = 0; reason < SPLITSTACK_REASON_COUNT; reason++)
		if (stats->recalled[reason])
			printf(" %s %llu", reasons[reason], stats->recalled[reason]);
	printf("\n");
}

static void report_step(const struct plan *plan, const struct connection *connection,
			uint32_t index)
{
	const struct step *step = &plan->steps[index];

	printf("  step %u: after %u ms end %u writes %u bytes, %u at a time",
	       index - connection->first_step, step->think_ms, step->from, step->size,
	       step->write_size);
	if (step->pause_ms)
		printf("; the reader pauses %u ms at byte %u", step->pause_ms, step->pause_at);
	printf("\n");
}

static void report_end(const struct connection *connection, const struct sighting *sighting,
		       int side)
{
	const struct splitstack_session *session = &sighting->sessions[side];
	const struct manner *manner = &connection->ends[side];
	const struct progress *end = &sighting->ends[side];

	printf("  end %d: %s, reads of %u, SO_RCVBUF %d, SO_SNDBUF %d, TCP_NODELAY %d\n", side,
	       styles[manner->style], manner->read_size, manner->rcvbuf, manner->sndbuf,
	       manner->nodelay);
	if (!sighting->seen)
		return;
	printf("    at %.3f s: step %u, sent %" PRIu64 ", read %" PRIu64 "; ",
	       seconds(sighting->elapsed), end->step - connection->first_step, end->sent,
	       end->received);
	if (session->cookie)
		printf("%s, %llu recalls, last reason: %s\n",
		       session->peer ? "paired" : session->migrated ? "migrated" : "in the kernel",
		       session->recalls, reasons[session->reason] ?: "unknown");
	else
		printf("no session\n");
}

void report_failure(const struct plan *plan, const struct oracle *oracle,
		    const struct outcome *outcome, const struct failure *failure)
{
	const struct connection *connection = &plan->connections[failure->connection];
	uint32_t step = failure->step;

	printf("FAILED ");
	report_plan(plan);
	printf("  %s", faults[failure->fault]);
	if (failure->fault == FAULT_KILL) {
		printf("; the kernel's peak was %ld KiB\n", oracle->peak >> 10);
		return;
	}
	if (failure->fault == FAULT_CRASH) {
		printf(", with wait status %#x\n", failure->error);
		return;
	}
	if (failure->error)
		printf(" (%s)", strerror(failure->error));
	printf(": connection %u, end %u, step %u\n", failure->connection, failure->side,
	       step - connection->first_step);
	printf("  waited %.3f s, allowed %.3f; in %u kernel runs: %.3f here, %.3f anywhere\n",
	       seconds(outcome->waited[step]), seconds(oracle_allowance(oracle, plan, step)),
	       oracle->runs, seconds(oracle->waited[step]), seconds(oracle->longest));
	for (uint32_t i = MAX(step, connection->first_step + 2) - 2; i <= step; i++)
		report_step(plan, connection, i);
	for (int side = 0; side < 2; side++)
		report_end(connection, &outcome->sightings[failure->connection], side);
}
