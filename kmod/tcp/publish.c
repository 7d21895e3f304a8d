// SPDX-License-Identifier: GPL-2.0
#include <net/busy_poll.h>

#include "tcp/publish.h"

/*
 * A peer with two segments in flight probes for loss after two round trips (RFC
 * 8985, section 7.2), so their acknowledgment cannot wait for a reply. That of one
 * segment in mid-stream has to wait for the next: a sender that hears of each never
 * bursts, and so leaves the drops of a full queue to its rivals.
 */
void ss_tcp_publish_flags(const struct ss_session *s, struct ss_slot *slot)
{
	bool interactive = (inet_csk_in_pingpong_mode(s->sk) && ss_tcp(s)->debt == SS_DEBT_PLAIN) ||
			   ss_tcp(s)->debt == SS_DEBT_UNPUSHED ||
			   (s->flags & SPLITSTACK_MIGRATE_ACK_LATE);

	WRITE_ONCE(slot->control->rx.flags,
		   slot->rx_flags | (sk_can_busy_loop(s->sk) ? SPLITSTACK_RX_ASK : 0) |
		   (interactive ? SPLITSTACK_RX_INTERACTIVE : 0));
}

/* Everything, including what no packet changes. */
void ss_tcp_publish_settings(struct ss_session *s)
{
	struct ss_slot *slot = ss_session_slot(s);
	struct splitstack_control *control = slot->control;
	const struct tcp_sock *tp = tcp_sk(s->sk);

	smp_store_release(&control->tx.acked, slot->tx.tail); /* (D) */
	ss_tcp_publish_sent(s, slot);
	ss_tcp_publish_limit(s->sk, slot);
	ss_tcp_publish_window(s->sk, slot);
	WRITE_ONCE(control->tx.mss, tp->mss_cache);
	WRITE_ONCE(control->tx.flags, (tp->nonagle & TCP_NAGLE_OFF ? SPLITSTACK_TX_NODELAY : 0) |
				      (tp->nonagle & TCP_NAGLE_CORK ? SPLITSTACK_TX_CORK : 0) |
				      slot->tx_flags);
	WRITE_ONCE(control->rx.window, ss_tcp_full_window(s->sk, slot));
	WRITE_ONCE(control->rx.mss, tp->advmss);
	ss_tcp_publish_flags(s, slot);
}
