/* SPDX-License-Identifier: GPL-2.0 */
#ifndef SS_UDP_STATE_H
#define SS_UDP_STATE_H

#include <linux/types.h>

/* What IPv4's input route depends on, apart from the socket's own port. */
struct ss_udp_origin {
	__be32 saddr;
	__be32 daddr;
	int ifindex;
	int genid;
	u32 mark;
	__be16 sport;
	u8 tos;
	u8 rp_filter;
};

static inline bool ss_udp_origin_equal(const struct ss_udp_origin *a, const struct ss_udp_origin *b)
{
	return a->saddr == b->saddr && a->daddr == b->daddr && a->ifindex == b->ifindex &&
	       a->genid == b->genid && a->mark == b->mark && a->sport == b->sport &&
	       a->tos == b->tos && a->rp_filter == b->rp_filter;
}

/* A UDP session's own part. */
struct ss_udp {
	/* Has the datagrams that a recall has left in its ring. Under the socket lock. */
	struct ss_slot *rest;

	/* Under the session's lock. */
	u64 cost;			/* of the unread datagrams, were they in the queue */
	unsigned long flags;		/* these two as of the last rx.controls */
	u32 tsflags;
	u32 drops;			/* the socket's, that the counters have */
	struct ss_udp_origin routed;	/* the last that was found to be for this host */

	/*
	 * A datagram that was left to IP may wait in the device's batch. None may
	 * overtake it on the direct path, until one has come through the queue.
	 */
	bool declined;
};

#endif
