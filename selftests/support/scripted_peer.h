/* SPDX-License-Identifier: GPL-2.0 */
/* The peer of scripted.h and its path. All of the delay is on the way to the peer. */
#ifndef SELFTESTS_SCRIPTED_PEER_H
#define SELFTESTS_SCRIPTED_PEER_H

#include "scripted_link.h"

#define PEER_FLIGHT_MAX	8192
#define PEER_HOLES_MAX	512
#define PEER_NEVER	INT64_MAX

struct travelling {
	int64_t arrival;
	struct segment segment;
	int too_big_for;	/* an MTU: it is a router's message that arrives */
};

struct peer {
	struct tun_link link;
	const struct round *round;
	int64_t now, epoch;

	/* The path. */
	struct travelling travelling[PEER_FLIGHT_MAX];	/* a ring, in order of arrival */
	unsigned int head, tail;
	int64_t busy_until;
	int mtu, fresh_segments;
	uint32_t highest;	/* that the socket has sent */

	/* Receiving. */
	uint32_t rcv_nxt, edge, read, ts_recent;
	struct block held[PEER_HOLES_MAX];	/* beyond a hole; the latest first */
	int holes, buffer, unacked;
	int64_t ack_due, read_due;
	bool echoes;
	struct segment last_ack;

	/* Sending, over a way that loses nothing. */
	uint32_t snd_una, snd_nxt, snd_end, snd_edge, cwnd;
	int scale;
	int64_t send_due;
};

/* The caller has opened the link, and keeps @now current. */
void peer_connect(struct peer *peer);
void peer_begin(struct peer *peer, const struct round *round);
/* The socket has just sent @segment, which starts where @repeats earlier ones have. */
void peer_carry(struct peer *peer, const struct segment *segment, int repeats);
/* When there is next something to do. peer_act() does one such thing. */
int64_t peer_next(const struct peer *peer);
void peer_act(struct peer *peer);

#endif
