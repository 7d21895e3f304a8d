/* SPDX-License-Identifier: GPL-2.0 */
/* A capture on veth0 that holds each packet from end 0 to what its socket may send. */
#ifndef SELFTESTS_HOSTILE_AUDIT_H
#define SELFTESTS_HOSTILE_AUDIT_H

#include <stdint.h>
#include <stdio.h>

#include "pair.h"

struct audit_flow {
	struct audit_flow *older;
	int family;
	int protocol;
	uint16_t port[2];	/* of each end, in network order */
	bool may_end;		/* a FIN or a reset is in order */
	bool open;		/* end 1 has answered the SYN */
	unsigned int scale;	/* of end 1's window */
	uint32_t first;		/* end 0's initial sequence number */
	uint32_t next[2];	/* after the highest byte from each end */
	uint32_t edge;		/* the furthest that end 1's window has reached */
	bool acknowledged;	/* end 1 has acknowledged some data */
};

struct audit {
	int fd;
	FILE *devices;		/* end 0's /proc/net/dev */
	unsigned long sent;	/* by its device before the capture, or captured since */
	unsigned long gaps;	/* in the sequence numbers */
	struct audit_flow *newest;
	unsigned long packets;	/* of TCP and UDP from end 0 */
	unsigned long faults;	/* each of the first few is also printed */
};

void audit_start(struct audit *audit, const struct network *net);

/* Admits the packets of a new pair. Call it before the next audit_drain(). */
struct audit_flow *audit_admit(struct audit *audit, const int fd[2]);

/* Judges all that has been captured so far. */
void audit_drain(struct audit *audit);

/*
 * A packet that overflowed the capture counts as a fault. An injected failure can also keep
 * the capture from copying one that does leave; each such packet excuses one gap.
 */
void audit_finish(struct audit *audit);

#endif
