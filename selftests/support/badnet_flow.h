/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Checked traffic in both directions of a pair of sockets, driven by one thread.
 * A wrong byte, an error or a stall ends the test.
 */
#ifndef SELFTESTS_BADNET_FLOW_H
#define SELFTESTS_BADNET_FLOW_H

#include <stdint.h>

#include "pair.h"

#define FLOW_DATAGRAM_MAX	1000
#define FLOW_PATIENCE_MS	100000

/* Positions are indexed by the end that sends. */
struct flow {
	int fd[2];
	int family;
	int type;
	uint64_t goal[2];
	uint64_t sent[2];
	uint64_t received[2];
};

void flow_open(struct flow *flow, const struct network *net, int family, int type);
void flow_choose_algorithm(const struct flow *flow, const char *name);
void flow_close(struct flow *flow);
const char *flow_name(const struct flow *flow);

/* What @end sends at @position. */
const char *flow_bytes(const struct flow *flow, int end, uint64_t position);

/* One call each, which does not block. They return its result. */
ssize_t flow_send(struct flow *flow, int end);
ssize_t flow_receive(struct flow *flow, int end);

bool flow_is_delivered(const struct flow *flow);

/* Waits briefly for any of the flows to be ready, and moves those towards their goals. */
void flows_pump(struct flow *flows, int count);

/* Pumps until all that is to be sent has been received. */
void flows_deliver(struct flow *flows, int count);

/* @len bytes from @end to the other. */
void flow_transfer(struct flow *flow, int end, size_t len);

/* Waits until neither end has anything unacknowledged, and migrates both. */
void flow_migrate(struct flow *flow);

/* The same as flow_transfer(), repeated until the library has carried it at both ends. */
void flow_carry(struct flow *flow, int end, size_t len);

uint64_t flow_clock_ns(void);

/* For a loop that waits: pauses, or ends the test once FLOW_PATIENCE_MS have passed. */
void flow_wait(uint64_t since_ns, const char *what);

#endif
