/* SPDX-License-Identifier: GPL-2.0 */
/* Telling the program of TCP's state, through the control block. */
#ifndef SS_TCP_PUBLISH_H
#define SS_TCP_PUBLISH_H

#include "tcp/tcp.h"

/*
 * A peer with two segments in flight probes for loss after two round trips (RFC
 * 8985, section 7.2), so their acknowledgment cannot wait for a reply. That of one
 * segment in mid-stream has to wait for the next: a sender that hears of each never
 * bursts, and so leaves the drops of a full queue to its rivals.
 */
static inline bool ss_tcp_ack_can_wait(const struct ss_session *s)
{
	return (inet_csk_in_pingpong_mode(s->sk) && ss_tcp(s)->debt == SS_DEBT_PLAIN) ||
	       ss_tcp(s)->debt == SS_DEBT_UNPUSHED || (s->flags & SPLITSTACK_MIGRATE_ACK_LATE);
}

static inline void ss_tcp_publish_limit(const struct sock *sk, struct ss_slot *slot)
{
	/* A program that sees this limit sees the tx.acked that it starts from. */
	smp_store_release(&slot->control->tx.limit,
			  slot->tx.tail + ss_tcp_send_limit(sk, ss_tcp_in_flight(slot), false));
}

static inline void ss_tcp_publish_window(const struct sock *sk, struct ss_slot *slot)
{
	const struct tcp_sock *tp = tcp_sk(sk);
	u32 acked = slot->rx.head - (tp->rcv_nxt - tp->rcv_wup);

	WRITE_ONCE(slot->control->rx.acked, acked);
	WRITE_ONCE(slot->control->rx.edge, acked + tp->rcv_wnd);
}

static inline void ss_tcp_publish_sent(const struct ss_session *s, struct ss_slot *slot)
{
	WRITE_ONCE(slot->control->tx.small, tcp_sk(s->sk)->snd_sml - ss_tcp(s)->tx_base);
	WRITE_ONCE(slot->control->tx.sent, slot->sent);
}

static inline void ss_tcp_set_debt(struct ss_session *s, struct ss_slot *slot,
				   enum ss_tcp_debt debt)
{
	if (likely(ss_tcp(s)->debt == debt))
		return;
	ss_tcp(s)->debt = debt;
	ss_tcp_publish_flags(s, slot);
}

#endif
