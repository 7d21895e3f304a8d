// SPDX-License-Identifier: GPL-2.0
/* TCP's deadlines: the delayed acknowledgment, the cork's ceiling, and overdue data. */
#include "tcp/tcp.h"

/* True if a timer for @deadline would have run out; otherwise the watchdog will be back for it. */
bool ss_tcp_is_due(struct ss_session *s, unsigned long deadline)
{
	if (time_after(jiffies, deadline))
		return true;
	ss_watchdog_arm(s, deadline);
	return false;
}

static unsigned long ss_tcp_later(unsigned long a, unsigned long b)
{
	return time_after(a, b) ? a : b;
}

/* RFC 8985, section 7.2. A lone segment's acknowledgment may be a delayed one. */
static unsigned long ss_tcp_probe_deadline(const struct ss_session *s)
{
	const struct ss_tcp_flight *flight = ss_tcp_flight(s);
	const struct ss_tcp *t = ss_tcp(s);
	u32 slack_us = t->packets_out == 1 ? tcp_rto_min_us(s->sk) : 2 * USEC_PER_MSEC;
	long rto = inet_csk(s->sk)->icsk_rto, wait;
	u32 srtt = tcp_sk(s->sk)->srtt_us;

	wait = srtt ? usecs_to_jiffies((srtt >> 2) + slack_us) : TCP_TIMEOUT_INIT;
	if (time_after(t->progress_at, flight->sent_at))
		return t->progress_at + min(wait, rto);
	/* Sending more does not put off the oldest burst's timeout. */
	if (flight->oldest != flight->newest)
		rto -= nsecs_to_jiffies(flight->newest->left_ns - flight->oldest->left_ns);
	return flight->sent_at + (rto > 0 ? min(wait, rto) : wait);
}

/* When TCP's retransmission timer would run out: for a window probe, a loss probe or a timeout. */
unsigned long ss_tcp_send_deadline(const struct ss_session *s)
{
	const struct ss_tcp_flight *flight = ss_tcp_flight(s);
	const struct ss_tcp *t = ss_tcp(s);

	if (!t->packets_out)
		return ss_tcp_later(ss_tcp_later(t->progress_at, flight->sent_at), s->active_at) +
		       tcp_probe0_base(s->sk);
	return ss_tcp_probes_for_loss(s->sk) ? ss_tcp_probe_deadline(s) :
					       t->progress_at + inet_csk(s->sk)->icsk_rto;
}

/* As in TCP, nothing is repeated that has yet to leave the host, short of a timeout. */
unsigned long ss_tcp_repeat_deadline(const struct ss_session *s)
{
	unsigned long deadline = ss_tcp_send_deadline(s);

	if (!time_after(jiffies, deadline) || !sk_wmem_alloc_get(s->sk))
		return deadline;
	return ss_tcp_later(ss_tcp(s)->progress_at, ss_tcp_flight(s)->sent_at) +
	       inet_csk(s->sk)->icsk_rto;
}

static enum splitstack_reason ss_tcp_expire_sending(struct ss_session *s, struct ss_slot *slot)
{
	if (!ss_ring_used(&slot->tx) || !ss_tcp_is_due(s, ss_tcp_repeat_deadline(s)))
		return SPLITSTACK_REASON_NONE;
	if (ss_tcp_in_flight(slot) && !ss_tcp_probes_for_loss(s->sk))
		return SPLITSTACK_REASON_OVERDUE;
	if (ss_tcp_in_flight(slot))
		ss_tcp_send_probe(s, slot);
	else if (ss_tcp_window_room(s->sk, slot))
		ss_tcp(s)->flush = true;
	else
		return SPLITSTACK_REASON_WINDOW;
	return SPLITSTACK_REASON_NONE;
}

/* The peer's timeout is taken to be as short as this route allows ours to be. */
static unsigned long ss_tcp_ack_delay(struct sock *sk)
{
	return min_t(u32, TCP_DELACK_MIN, max(tcp_rto_min(sk), 2U) - 1);
}

void ss_tcp_expire(struct ss_session *s)
{
	struct ss_channel *channel = ss_session_slot(s)->channel;
	enum splitstack_reason reason;
	int flags = MSG_MORE;

	if (ss_tcp(s)->doorbell_owed)
		ss_tcp_answer_owed_doorbell(s);
	reason = ss_tcp_obstacle(s->sk);
	if (!reason) {
		ss_tcp_reclaim(s);
		reason = ss_tcp_expire_sending(s, ss_session_slot(s));
	}
	if (!reason && channel)
		reason = channel->ops->expire(s, channel);
	if (reason)
		ss_session_freeze(s, reason);
	if (!ss_session_is_live(s))
		return;
	if (ss_tcp_owes_ack(tcp_sk(s->sk)) &&
	    ss_tcp_is_due(s, ss_tcp(s)->owed_at + ss_tcp_ack_delay(s->sk))) {
		/* No reply came to carry it, so the next should not wait for one. */
		inet_csk_exit_pingpong_mode(s->sk);
		__NET_INC_STATS(sock_net(s->sk), LINUX_MIB_DELAYEDACKS);
		flags |= MSG_SPLITSTACK_ACK;
	}
	ss_tcp_service(s, flags);
}
