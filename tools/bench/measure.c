// SPDX-License-Identifier: MIT
/* Measuring one case: the stacks take turns at short rounds, so that drift cancels. */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "control.h"
#include "tools/util.h"

#define BULK_ROUNDS 5
/* Unless --count is given, a stack sends no more than this in a case. */
#define CASE_BYTES (256U << 20)
/* For each timed one. */
#define PROFILE_ROUNDS 3

/* One stack's part in a case. */
struct lane {
	enum stack stack;
	const struct bench_worker *client;
	const struct bench_worker *server;
	struct bench_figures *figures;
	uint64_t *samples;
};

/* Any samples in the reply go after those that the lane has. */
static struct bench_reply lane_ask(const struct lane *lane, const struct bench_worker *worker,
				   const struct bench_request *request)
{
	size_t room = worker == lane->client ? request->trips : 0;
	struct bench_reply reply = {};
	int error;

	if (worker->channel < 0)
		return reply;
	error = control_send_request(worker->channel, request);
	if (!error)
		error = control_receive_reply(worker->channel, &reply,
					      lane->samples + lane->figures->samples, room);
	if (error)
		die("the %s %s failed: %s%s", bench_stacks[lane->stack].name,
		    worker == lane->client ? "client" : "server", control_strerror(error),
		    worker->pid ? "" : "; the server's own output may say why");
	return reply;
}

static void lane_connect(const struct lane *lane, const struct bench_case *what)
{
	const struct bench_request open = { .operation = OPERATION_OPEN, .what = *what };
	struct bench_request connect = { .operation = OPERATION_CONNECT };

	connect.port = lane_ask(lane, lane->client, &open).port;
	lane_ask(lane, lane->server, &open);
	lane_ask(lane, lane->client, &connect);
	lane_ask(lane, lane->server, &connect);
}

static void lane_add_totals(const struct lane *lane, const struct bench_worker *worker)
{
	const struct bench_request request = { .operation = OPERATION_TOTALS };
	struct bench_reply reply = lane_ask(lane, worker, &request);

	lane->figures->lost += reply.lost;
	lane->figures->moved += reply.moved;
	lane->figures->carried += reply.carried;
}

static void lane_round(const struct lane *lane, unsigned int trips)
{
	const struct bench_request request = { .operation = OPERATION_ROUND, .trips = trips };
	struct bench_reply reply;

	lane_ask(lane, lane->server, &request);
	reply = lane_ask(lane, lane->client, &request);
	lane->figures->samples += reply.samples;
	lane_add_totals(lane, lane->client);
	lane_add_totals(lane, lane->server);
}

static void lane_warm_up(const struct lane *lane)
{
	/* A worker is attached after its first round. */
	for (int i = 0; i <= bench_stacks[lane->stack].attached; i++)
		lane_round(lane, BENCH_ROUND_TRIPS);
	*lane->figures = (struct bench_figures){};
}

/* Sampling slows the workers, so it has rounds of its own, whose times are dropped. */
static void lane_profile(const struct lane *lane, unsigned int trips)
{
	size_t samples = lane->figures->samples;

	for (int i = 0; i < PROFILE_ROUNDS; i++) {
		bench_profile_start();
		lane_round(lane, trips);
		bench_profile_stop(&lane->figures->profile, lane->client->pid, lane->server->pid);
		lane->figures->samples = samples;
	}
}

static int sample_compare(const void *left, const void *right)
{
	uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;

	return (a > b) - (a < b);
}

/* By nearest rank: the smallest sample that @per_mille of them do not exceed. */
static uint64_t lane_percentile(const struct lane *lane, uint64_t per_mille)
{
	return lane->samples[(lane->figures->samples * per_mille + 999) / 1000 - 1];
}

static void lane_summarize(const struct lane *lane)
{
	struct bench_figures *figures = lane->figures;

	if (!figures->samples)
		die("%s lost every timed round trip", bench_stacks[lane->stack].name);
	qsort(lane->samples, figures->samples, sizeof(*lane->samples), sample_compare);
	figures->median_ns = lane_percentile(lane, 500);
	figures->p99_ns = lane_percentile(lane, 990);
	figures->p999_ns = lane_percentile(lane, 999);
	if (!figures->median_ns)
		die("the clock is too coarse to time a round trip");
}

/* A terminal gets one line that is rewritten, with the cursor left where an error would start. */
static void progress_show(const char *label, unsigned int done, unsigned int total)
{
	static unsigned int shown;
	unsigned int percent = done * 100 / total;

	if (!isatty(STDERR_FILENO)) {
		if (!done)
			fprintf(stderr, "%s\n", label);
	} else if (done == total) {
		fputs("\033[K", stderr);
	} else if (!done || percent / 10 != shown / 10) {
		fprintf(stderr, "%s: %u%%\033[K\r", label, percent);
		shown = percent;
	}
}

static unsigned int trips_count(const struct bench_options *options, unsigned int size)
{
	if (options->count_is_given || options->count < CASE_BYTES / size)
		return options->count;
	return CASE_BYTES / size;
}

void bench_measure(const struct bench_rig *rig, const struct bench_options *options,
		   struct bench_result *result, const char *label)
{
	bool bulk = result->what.test == TEST_BULK;
	unsigned int count = bulk ? BULK_ROUNDS : trips_count(options, result->what.size);
	unsigned int per_round = bulk ? 1 : BENCH_ROUND_TRIPS;
	struct lane lanes[STACK_COUNT];
	unsigned int lane_count = 0;

	progress_show(label, 0, count);
	for (enum stack stack = 0; stack_seek(result->stacks, &stack); stack++) {
		struct lane *lane = &lanes[lane_count++];

		*lane = (struct lane){
			.stack = stack,
			.client = &rig->clients[stack],
			.server = &rig->servers[stack],
			.figures = &result->figures[stack],
			.samples = xcalloc(count + BENCH_ROUND_TRIPS, sizeof(uint64_t)),
		};
		lane_connect(lane, &result->what);
		lane_warm_up(lane);
	}
	for (unsigned int done = 0, round = 0; done < count; round++) {
		unsigned int trips = count - done < per_round ? count - done : per_round;

		/* Each goes first in turn, or a steady drift would favour one. */
		for (unsigned int i = 0; i < lane_count; i++) {
			lane_round(&lanes[(round + i) % lane_count], trips);
			if (options->breakdown)
				lane_profile(&lanes[(round + i) % lane_count], trips);
		}
		done += trips;
		progress_show(label, done, count);
	}
	for (unsigned int i = 0; i < lane_count; i++) {
		lane_summarize(&lanes[i]);
		if (options->breakdown && !lanes[i].figures->profile.total)
			die("the run was too short to sample; raise --count");
		free(lanes[i].samples);
	}
}
