/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The data in flight: a record of each burst, which stands for the buffer that TCP would have
 * kept for retransmission. Acknowledgments are measured against it, and a recall makes that buffer.
 */
#ifndef SS_TCP_FLIGHT_H
#define SS_TCP_FLIGHT_H

#include "tcp/tcp.h"

bool ss_tcp_flight_create(struct ss_session *s);
void ss_tcp_flight_destroy(struct ss_session *s);
bool ss_tcp_flight_grow(struct ss_session *s);
void ss_tcp_flight_time(struct ss_session *s, struct ss_tcp_burst *burst);
u32 ss_tcp_flight_repeat_last(struct ss_session *s);
void ss_tcp_flight_release(struct ss_session *s);
void ss_tcp_flight_export(struct ss_session *s, const struct sk_buff *skb);
void ss_tcp_flight_import(struct ss_session *s, struct ss_slot *slot);

/* Has it as many bursts as the send buffer would have had room for? */
static inline bool ss_tcp_flight_is_full(const struct ss_session *s)
{
	return ss_tcp(s)->flight_charge >= READ_ONCE(s->sk->sk_sndbuf);
}

/* The record for a burst that is about to leave, or NULL if there is no memory. */
static __always_inline struct ss_tcp_burst *ss_tcp_flight_add(struct ss_session *s)
{
	struct ss_tcp_flight *flight = ss_tcp_flight(s);

	if (flight->oldest)
		return ss_tcp_flight_grow(s) ? flight->newest : NULL;
	flight->first.next = NULL;
	flight->oldest = &flight->first;
	flight->newest = &flight->first;
	return &flight->first;
}

/* Takes in what snd_una has passed. A lone burst that was not timed usually teaches nothing. */
static __always_inline void ss_tcp_flight_acked(struct ss_session *s)
{
	struct ss_tcp_flight *flight = ss_tcp_flight(s);
	struct tcp_sock *tp = tcp_sk(s->sk);

	if (!flight->oldest)
		return;
	if (ss_tcp(s)->flight_charge || flight->first.timed || flight->first.end != tp->snd_una ||
	    tcp_is_cwnd_limited(s->sk)) {
		ss_tcp_flight_release(s);
		return;
	}
	tp->delivered += ss_tcp(s)->packets_out;
	ss_tcp(s)->packets_out = 0;
	flight->oldest = NULL;
}

#endif
