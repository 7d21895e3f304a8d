/* SPDX-License-Identifier: MIT */
#ifndef TOOLS_BENCH_CONTROL_H
#define TOOLS_BENCH_CONTROL_H

/*
 * The control protocol between the coordinator and a worker, the same over a socket pair and
 * over TCP. A message is BENCH_MAGIC and then its fields, each 64 bits and big-endian. Every
 * request gets one reply. No message holds an address: a server talks only to its client's.
 */
#include "bench.h"

/* "splitst" and the protocol's version. */
#define BENCH_MAGIC 0x73706c6974737402ULL

enum operation {
	OPERATION_HELLO,	/* TCP only: start a worker for @stack. The reply has @busy */
	OPERATION_OPEN,		/* replace the socket with one for a case. The reply has @port */
	OPERATION_CONNECT,	/* join it to the other end's @port */
	OPERATION_ROUND,	/* a server replies first; a client last, with @samples */
	OPERATION_TOTALS,	/* the reply has the last round's @lost, @moved and @carried */
	OPERATION_COUNT,
};

struct bench_request {
	enum operation operation;
	enum stack stack;
	struct bench_case what;
	unsigned int trips;
	uint16_t port;
};

struct bench_reply {
	bool busy;
	uint16_t port;
	size_t samples;		/* this many times follow, in nanoseconds */
	uint64_t lost;
	uint64_t moved;
	uint64_t carried;
};

/*
 * These give 0 or -errno: -EPIPE if the other end has gone, -ETIMEDOUT if it is silent, -EPROTO
 * for a message that is not this protocol's or has a field out of range.
 */
int control_send_request(int channel, const struct bench_request *request);
int control_receive_request(int channel, struct bench_request *request);
int control_send_reply(int channel, const struct bench_reply *reply, const uint64_t *samples);

/* @samples has room for @room of them. */
int control_receive_reply(int channel, struct bench_reply *reply, uint64_t *samples, size_t room);

const char *control_strerror(int error);

#endif
