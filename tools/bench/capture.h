/* SPDX-License-Identifier: MIT */
#ifndef TOOLS_BENCH_CAPTURE_H
#define TOOLS_BENCH_CAPTURE_H

/*
 * The capture benchmark. Each stack has one worker, which is this executable run again: a sending
 * thread and a receiving one, on either side of a veth pair. The coordinator asks for trials.
 */
#include "bench.h"

#define CAPTURE_BATCH 32
#define CAPTURE_SIZE_MIN 8	/* a sequence number */
#define CAPTURE_SIZE_MAX 8972
#define CAPTURE_PAUSE_MS 100

enum capture_stack { CAPTURE_KERNEL, CAPTURE_TUNED, CAPTURE_LIBRARY, CAPTURE_STACKS };

struct capture_trial {
	unsigned int size;
	unsigned int rate;	/* datagrams a second; 0 for as fast as the sender can */
	unsigned int ms;
	bool pause;		/* the reader stops once */
	bool one_thread;	/* then only median_ns and the counts are measured */
};

struct capture_outcome {
	uint64_t sent;
	uint64_t received;
	uint64_t counted;	/* drops that the socket reported */
	uint64_t carried;	/* datagrams that the library read */
	uint64_t elapsed_ns;	/* until the last was read */
	uint64_t send_ns;	/* in sendmmsg */
	uint64_t receive_ns;	/* of CPU time */
	uint64_t median_ns;	/* to send and receive a batch */
};

struct capture_result {
	unsigned int size;
	unsigned int offered;	/* the rate of @steady */
	struct {
		struct capture_outcome best;	/* the fastest without loss; empty if none was */
		struct capture_outcome steady;
		struct capture_outcome paused;	/* at the rate of @best */
	} stacks[CAPTURE_STACKS];
};

struct capture_options {
	unsigned int sizes[BENCH_SIZES_MAX];
	size_t size_count;
	unsigned int rate;
	unsigned int ms;
	bool one_thread;
	bool json;
};

extern const char *const capture_stack_names[CAPTURE_STACKS];

int capture_main(int argc, char **argv);
int capture_worker_main(int argc, char **argv);
void capture_report(const struct capture_options *options, const struct capture_result *results);

static inline unsigned int capture_rate(const struct capture_outcome *outcome)
{
	return outcome->elapsed_ns ? outcome->sent * 1000000000 / outcome->elapsed_ns : 0;
}

#endif
