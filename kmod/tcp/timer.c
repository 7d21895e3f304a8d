// SPDX-License-Identifier: GPL-2.0
/* TCP's deadlines: the delayed acknowledgment, the cork's ceiling, and overdue data. */
#include "tcp/tcp.h"

/* True if @deadline has come; otherwise the watchdog will be back for it. */
bool ss_tcp_is_due(struct ss_session *s, unsigned long deadline)
{
	if (time_after_eq(jiffies, deadline))
		return true;
	ss_watchdog_arm(s, deadline);
	return false;
}

/* A loss probe's timeout (RFC 8985, section 7.2), allowing for a delayed acknowledgment. */
static unsigned long ss_tcp_patience(const struct sock *sk)
{
	return usecs_to_jiffies(tcp_sk(sk)->srtt_us >> 2) + TCP_DELACK_MIN + TCP_DELACK_MIN / 2;
}

static enum splitstack_reason ss_tcp_expire_sending(struct ss_session *s,
						    const struct ss_slot *slot)
{
	struct sock *sk = s->sk;

	if (ss_tcp_in_flight(slot))
		return ss_tcp_is_due(s, ss_tcp(s)->progress_at + ss_tcp_patience(sk)) ?
		       SPLITSTACK_REASON_OVERDUE : SPLITSTACK_REASON_NONE;
	if (!ss_ring_used(&slot->tx) ||
	    !ss_tcp_is_due(s, ss_tcp(s)->progress_at + inet_csk(sk)->icsk_rto))
		return SPLITSTACK_REASON_NONE;
	if (!ss_tcp_send_room(s, slot))
		return SPLITSTACK_REASON_WINDOW;
	ss_tcp(s)->flush = true;
	return SPLITSTACK_REASON_NONE;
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
	if (reason) {
		ss_session_freeze(s, reason);
		return;
	}
	if (ss_tcp_owes_ack(tcp_sk(s->sk)) &&
	    ss_tcp_is_due(s, ss_tcp(s)->owed_at + TCP_DELACK_MIN)) {
		/* No reply came to carry it, so the next should not wait for one. */
		inet_csk_exit_pingpong_mode(s->sk);
		__NET_INC_STATS(sock_net(s->sk), LINUX_MIB_DELAYEDACKS);
		flags |= MSG_SPLITSTACK_ACK;
	}
	ss_tcp_service(s, flags);
}
