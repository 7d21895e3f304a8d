// SPDX-License-Identifier: GPL-2.0
#include <net/busy_poll.h>

#include "tcp/publish.h"

void ss_tcp_publish_flags(const struct ss_session *s, struct ss_slot *slot)
{
	bool queued = slot->serves && !skb_queue_empty(&s->sk->sk_receive_queue);

	WRITE_ONCE(slot->control->rx.flags,
		   slot->rx_flags | (sk_can_busy_loop(s->sk) ? SPLITSTACK_RX_ASK : 0) |
		   (queued ? SPLITSTACK_RX_ASK | SPLITSTACK_RX_QUEUED : 0) |
		   (ss_tcp_ack_can_wait(s) ? SPLITSTACK_RX_INTERACTIVE : 0));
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
	WRITE_ONCE(control->rx.mss, ss_tcp_awaited_window(s->sk, ss_tcp_full_window(s->sk, slot)));
	ss_tcp_publish_flags(s, slot);
}
