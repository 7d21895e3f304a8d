// SPDX-License-Identifier: GPL-2.0
/*
 * Filling the socket's queues from frozen rings. TCP may have taken segments
 * since the freeze, so this adds to its state and moves none of it back.
 */
#include "tcp.h"
#include "trace.h"

#define SS_IMPORT_CHUNK		SZ_32K

/* Puts the last of the ring's unread bytes in front of the receive queue. */
static bool ss_tcp_prepend(struct sock *sk, const struct ss_ring *ring, u32 pos, u32 len)
{
	struct sk_buff *skb = ss_ring_skb(ring, pos, len, 0, GFP_KERNEL | __GFP_NOWARN);
	struct tcp_sock *tp = tcp_sk(sk);

	if (!skb || !sk_rmem_schedule(sk, skb, skb->truesize)) {
		kfree_skb(skb);
		return false;
	}
	TCP_SKB_CB(skb)->end_seq = tp->copied_seq;
	TCP_SKB_CB(skb)->seq = tp->copied_seq - len;
	skb_set_owner_r(skb, sk);
	__skb_queue_head(&sk->sk_receive_queue, skb);
	WRITE_ONCE(tp->copied_seq, TCP_SKB_CB(skb)->seq);
	return true;
}

static bool ss_tcp_import_unread(struct sock *sk, const struct ss_ring *ring)
{
	struct tcp_sock *tp = tcp_sk(sk);
	unsigned int attempts = 0;
	u32 end = ring->head;

	while (end != ring->tail) {
		u32 len = min_t(u32, end - ring->tail, SS_IMPORT_CHUNK);

		if (ss_tcp_prepend(sk, ring, end - len, len))
			end -= len;
		else if (!ss_session_may_retry(&attempts))
			return false;
	}
	/* Autotuning measures from here, not across all that the library read. */
	tp->rcvq_space.seq = tp->copied_seq;
	tp->rcv_rtt_est.time = 0;
	return true;
}

/* A pending error would fail the call, which would consume it. */
static int ss_tcp_write(struct sock *sk, void *data, u32 len, int flags)
{
	struct msghdr msg = { .msg_flags = flags | MSG_DONTWAIT | MSG_NOSIGNAL };
	struct kvec vec = { .iov_base = data, .iov_len = len };
	int pending = xchg(&sk->sk_err, 0), sndbuf = sk->sk_sndbuf, ret;

	iov_iter_kvec(&msg.msg_iter, ITER_SOURCE, &vec, 1, len);
	ret = tcp_sendmsg_locked(sk, &msg, len);
	/* A failed allocation shrinks the send buffer, which would refuse every retry. */
	WRITE_ONCE(sk->sk_sndbuf, sndbuf);
	if (ret < 0 && sk->sk_state == TCP_CLOSE)
		pending = -ret;		/* a reset in the backlog, which the call took in */
	if (pending && !cmpxchg(&sk->sk_err, 0, pending))
		sk_error_report(sk);
	return ret;
}

static bool ss_tcp_requeue(struct sock *sk, const struct ss_ring *ring, u32 pos, u32 end, int flags)
{
	unsigned int attempts = 0;

	while (pos != end && sk->sk_state != TCP_CLOSE) {
		/* A longer call would take in the backlog while the queues are incomplete. */
		u32 len = min(end - pos, 8U * max_t(u16, tcp_sk(sk)->gso_segs, 1) *
					 tcp_sk(sk)->mss_cache);
		int ret = ss_tcp_write(sk, ss_ring_at(ring, pos), len, flags);

		if (ret > 0)
			pos += ret;
		else if (sk->sk_state != TCP_CLOSE && !ss_session_may_retry(&attempts))
			return false;
	}
	return true;
}

/*
 * Loss detection ignores the SACK of a repaired buffer that seems to have left
 * less than a round trip ago (RFC 8985, section 6.2), and repair stamps it now.
 */
static void ss_tcp_backdate_flight(struct sock *sk)
{
	const struct tcp_sock *tp = tcp_sk(sk);
	u64 age_us = max(tp->srtt_us >> 3, min(tcp_min_rtt(tp), tp->srtt_us));
	struct sk_buff *skb;

	skb_rbtree_walk(skb, &sk->tcp_rtx_queue)
		skb->skb_mstamp_ns -= min(skb->skb_mstamp_ns, age_us * NSEC_PER_USEC);
}

/* Repair mode queues bytes as sent; MSG_EOR keeps autocorking from holding the last. */
static bool ss_tcp_import_in_flight(struct sock *sk, const struct ss_slot *slot)
{
	struct tcp_sock *tp = tcp_sk(sk);
	u32 snd_nxt = tp->snd_nxt;
	bool done;

	WRITE_ONCE(tp->snd_nxt, tp->snd_una);
	WRITE_ONCE(tp->write_seq, tp->snd_una);
	tp->repair = 1;
	tp->repair_queue = TCP_SEND_QUEUE;
	done = ss_tcp_requeue(sk, &slot->tx, slot->tx.tail, slot->sent, MSG_EOR);
	tp->repair_queue = TCP_NO_QUEUE;
	tp->repair = 0;
	done = done && (tp->snd_nxt == snd_nxt || sk->sk_state == TCP_CLOSE);
	WRITE_ONCE(tp->snd_nxt, snd_nxt);
	ss_tcp_backdate_flight(sk);
	return done;
}

/* TCP has timed the flight from now, but the peer has been silent since @since. */
static void ss_tcp_backdate_timer(struct sock *sk, unsigned long since)
{
	const struct inet_connection_sock *icsk = inet_csk(sk);
	long left = tcp_timeout_expires(sk) - jiffies - (jiffies - since);

	if (icsk->icsk_pending == ICSK_TIME_RETRANS || icsk->icsk_pending == ICSK_TIME_LOSS_PROBE)
		inet_csk_reset_xmit_timer(sk, icsk->icsk_pending, max(left, 1L), TCP_RTO_MAX);
}

static bool ss_tcp_import_unacked(struct ss_session *s, const struct ss_slot *slot)
{
	struct sock *sk = s->sk;
	int sndbuf = sk->sk_sndbuf, needed = 4 * ss_ring_used(&slot->tx) + SKB_TRUESIZE(PAGE_SIZE);
	struct tcp_sock *tp = tcp_sk(sk);
	u32 notsent_lowat = tp->notsent_lowat;
	bool done;

	/* Only a stray caller can have written; its bytes cannot be put in order with ours. */
	if (!tcp_rtx_and_write_queues_empty(sk) || sk->sk_shutdown & SEND_SHUTDOWN)
		return false;

	/* These bytes were accepted long ago, so no limit may refuse them now. */
	WRITE_ONCE(sk->sk_sndbuf, max(sndbuf, needed));
	WRITE_ONCE(tp->notsent_lowat, U32_MAX);
	done = ss_tcp_import_in_flight(sk, slot) &&
	       ss_tcp_requeue(sk, &slot->tx, slot->sent, slot->tx.head, 0);
	WRITE_ONCE(tp->notsent_lowat, notsent_lowat);
	WRITE_ONCE(sk->sk_sndbuf, sndbuf);
	if (ss_tcp_in_flight(slot))
		ss_tcp_backdate_timer(sk, s->tcp.progress_at);
	return done;
}

/* Neither end may take a stream with a gap for a whole one. */
static void ss_tcp_reset(struct ss_session *s)
{
	struct sock *sk = s->sk;

	trace_splitstack_reset(sk, s->reason);
	sk->sk_prot->disconnect(sk, 0);
	WRITE_ONCE(sk->sk_err, ECONNRESET);
	sk_error_report(sk);
	this_cpu_inc(s->net->stats->resets);
}

static bool ss_tcp_import_lanes(struct ss_session *s, struct ss_slot *slot)
{
	const struct ss_lane *lane = slot->lane;

	if (!lane)
		return true;
	if (lane->corrupt || lane->back->corrupt)
		return false;
	ss_lane_settle(s, slot->lane);
	return ss_tcp_import_unread(s->sk, &lane->back->received);
}

void ss_tcp_import(struct ss_session *s)
{
	struct ss_slot *slot = ss_session_slot(s);
	struct sock *sk = s->sk;
	struct tcp_sock *tp = tcp_sk(sk);

	sk->sk_backlog_rcv = sk->sk_prot->backlog_rcv;
	atomic_dec(&s->net->filtered);
	if (sock_flag(sk, SOCK_DEAD))	/* closed behind the traps: see stray.c */
		return;

	s->tcp.recalled_una = tp->snd_una;
	tp->snd_up = tp->snd_una;
	tp->pushed_seq = tp->snd_una;
	if (sk->sk_state == TCP_ESTABLISHED && ss_tcp_owes_ack(tp))
		ss_tcp_send_ack(s);
	if (!ss_tcp_import_lanes(s, slot) || !ss_tcp_import_unread(sk, &slot->rx) ||
	    (ss_ring_used(&slot->tx) && sk->sk_state != TCP_CLOSE &&
	     !ss_tcp_import_unacked(s, slot)))
		ss_tcp_reset(s);
}
