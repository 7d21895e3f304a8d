// SPDX-License-Identifier: GPL-2.0
/*
 * Filling the socket's queues from frozen rings. TCP may have taken segments
 * since the freeze, so this adds to its state and moves none of it back.
 */
#include <linux/sched/mm.h>

#include "core/charge.h"
#include "path/flow.h"
#include "tcp/flight.h"
#include "trace.h"

/* Puts the ring's unread bytes in front of the receive queue, the last first. */
static void ss_tcp_import_unread(struct sock *sk, const struct ss_ring *ring)
{
	struct tcp_sock *tp = tcp_sk(sk);
	struct page_frag frag = {};
	u32 end, len;

	for (end = ring->head; end != ring->tail; end -= len) {
		struct sk_buff *skb;

		len = min_t(u32, end - ring->tail, SS_IMPORT_CHUNK);
		skb = ss_ring_skb_nofail(ring, end - len, len, 0, &frag);
		TCP_SKB_CB(skb)->end_seq = tp->copied_seq;
		TCP_SKB_CB(skb)->seq = tp->copied_seq - len;
		ss_charge_force(sk, skb->truesize);
		skb_set_owner_r(skb, sk);
		__skb_queue_head(&sk->sk_receive_queue, skb);
		WRITE_ONCE(tp->copied_seq, TCP_SKB_CB(skb)->seq);
		cond_resched();
	}
	ss_ring_frag_put(&frag);
	/* Autotuning measures from here, not across all that the library read. */
	tp->rcvq_space.seq = tp->copied_seq;
	tp->rcv_rtt_est.time = 0;
}

/* A pending error would fail the call, which would consume it. */
static int ss_tcp_write(struct sock *sk, struct msghdr *msg)
{
	int pending = xchg(&sk->sk_err, 0), len = msg_data_left(msg), ret;

	/* These bytes were accepted long ago, so no limit may refuse them now. */
	ss_charge_force(sk, len + 2 * SS_IMPORT_BUFFERS * SKB_TRUESIZE(SZ_1K));
	WRITE_ONCE(sk->sk_sndbuf, INT_MAX);
	ret = tcp_sendmsg_locked(sk, msg, len);
	if (ret < 0 && sk->sk_state == TCP_CLOSE)
		pending = -ret;		/* a reset in the backlog, which the call took in */
	if (pending && !cmpxchg(&sk->sk_err, 0, pending))
		sk_error_report(sk);
	return ret;
}

/* Writes from @pos, to the end of the ring's bytes or of a chunk, and up to @len of them. */
static int ss_tcp_write_run(struct sock *sk, struct ss_slot *slot, u32 pos, u32 len)
{
	struct msghdr msg = { .msg_flags = MSG_DONTWAIT | MSG_NOSIGNAL };
	u32 ring_end = slot->chunks.count ? ss_chunks_first(&slot->chunks)->pos : slot->tx.head;
	struct bio_vec shared;
	struct kvec copied;

	if (before(pos, ring_end)) {
		copied = (struct kvec) { ss_ring_at(&slot->tx, pos), min(len, ring_end - pos) };
		iov_iter_kvec(&msg.msg_iter, ITER_SOURCE, &copied, 1, copied.iov_len);
	} else {
		const struct ss_chunk *chunk = ss_chunks_find(&slot->chunks, pos);

		shared = (struct bio_vec) {
			.bv_page = chunk->page,
			.bv_len = min(len, ss_chunk_end(chunk) - pos),
			.bv_offset = chunk->offset + pos - chunk->pos,
		};
		iov_iter_bvec(&msg.msg_iter, ITER_SOURCE, &shared, 1, shared.bv_len);
		msg.msg_flags |= MSG_SPLICE_PAGES;
	}
	if (pos + msg_data_left(&msg) != slot->tx.head)
		msg.msg_flags |= MSG_MORE;
	return ss_tcp_write(sk, &msg);
}

/*
 * The stream is open for sending. So only the lack of a page can hold this up, and it waits for
 * that as __GFP_NOFAIL would.
 */
static void ss_tcp_import_unsent(struct sock *sk, struct ss_slot *slot)
{
	struct tcp_sock *tp = tcp_sk(sk);
	u32 pos = slot->sent, notsent_lowat = tp->notsent_lowat, app_limited = tp->app_limited;
	int sndbuf = sk->sk_sndbuf;
	bool repair = tp->repair;	/* an untrapped caller's doing, since they were accepted */

	tp->repair = false;
	WRITE_ONCE(tp->notsent_lowat, U32_MAX);
	while (pos != slot->tx.head && sk->sk_state != TCP_CLOSE) {
		u32 len = min(slot->tx.head - pos, SS_IMPORT_BUFFERS * ss_tcp_buffer_size(sk));
		int ret = ss_tcp_write_run(sk, slot, pos, len);

		if (ret > 0)
			pos += ret;
		else
			memalloc_retry_wait(GFP_KERNEL);
	}
	tp->repair = repair;
	WRITE_ONCE(tp->notsent_lowat, notsent_lowat);
	WRITE_ONCE(sk->sk_sndbuf, sndbuf);
	tp->app_limited = app_limited;	/* the empty queue was not the program's doing */
}

/* If a router has found the flight too big, TCP had none of it to repeat then. Tells it again. */
static void ss_tcp_import_mtu(struct ss_session *s)
{
	struct inet_connection_sock *icsk = inet_csk(s->sk);
	const struct ss_tcp_flight *flight = ss_tcp_flight(s);
	struct tcp_sock *tp = tcp_sk(s->sk);

	if (!READ_ONCE(tp->mtu_info) || !flight->oldest || tp->mss_cache >= flight->newest->mss)
		return;
	WRITE_ONCE(tp->mss_cache, flight->newest->mss);
	icsk->icsk_pmtu_cookie = tcp_mss_to_mtu(s->sk, tp->mss_cache);
	icsk->icsk_af_ops->mtu_reduced(s->sk);
}

/* If the timer should have run out, it does as the socket is unlocked. */
static void ss_tcp_import_timer(struct sock *sk, int what, unsigned long deadline)
{
	long left = max_t(long, deadline - jiffies, 0);

	inet_csk_reset_xmit_timer(sk, what, left, TCP_RTO_MAX);
	if (!left && !test_and_set_bit(TCP_WRITE_TIMER_DEFERRED, &sk->sk_tsq_flags))
		sock_hold(sk);
}

/*
 * TCP holds back while the host has many of the socket's packets, and would not hear of ours
 * leaving. So its pacing timer has it look again when they should have; acknowledgments
 * come no later than a round trip from now.
 */
static void ss_tcp_import_pacing(struct ss_session *s)
{
	u64 left_ns = div64_ul((u64)sk_wmem_alloc_get(s->sk) * NSEC_PER_SEC,
			       READ_ONCE(s->sk->sk_pacing_rate) ?: 1);
	struct hrtimer *timer = &tcp_sk(s->sk)->pacing_timer;

	if (!left_ns || !ss_tcp_flight(s)->oldest || hrtimer_is_queued(timer))
		return;
	left_ns = min_t(u64, left_ns, (u64)tcp_sk(s->sk)->srtt_us * (NSEC_PER_USEC / 8));
	sock_hold(s->sk);
	hrtimer_start(timer, max(ss_tcp_flight(s)->newest->left_ns, tcp_clock_ns() + left_ns),
		      HRTIMER_MODE_ABS_PINNED_SOFT);
}

static bool ss_tcp_import_unacked(struct ss_session *s, struct ss_slot *slot)
{
	unsigned long deadline = ss_tcp_repeat_deadline(s);
	struct sock *sk = s->sk;
	int soft_error = READ_ONCE(sk->sk_err_soft);

	/* Only an untrapped caller can have written, or ended the stream, ahead of our bytes. */
	if (!tcp_rtx_and_write_queues_empty(sk) || sk->sk_shutdown & SEND_SHUTDOWN ||
	    tcp_sk(sk)->snd_nxt != ss_tcp(s)->tx_base + slot->sent)
		return false;

	/* The route of a link that has gone down gives the least MTU there is. */
	inet_csk(sk)->icsk_af_ops->rebuild_header(sk);
	WRITE_ONCE(sk->sk_err_soft, soft_error);
	ss_tcp_flight_import(s, slot);
	ss_tcp_import_pacing(s);
	if (tcp_sk(sk)->packets_out)
		ss_tcp_import_timer(sk, ss_tcp_probes_for_loss(sk) ? ICSK_TIME_LOSS_PROBE :
								     ICSK_TIME_RETRANS, deadline);
	ss_tcp_import_unsent(sk, slot);
	if (inet_csk(sk)->icsk_pending == ICSK_TIME_PROBE0)
		ss_tcp_import_timer(sk, ICSK_TIME_PROBE0, deadline);
	ss_tcp_import_mtu(s);
	return true;
}

/* Neither end may take a stream with a gap for a whole one. */
static void ss_tcp_reset(struct ss_session *s)
{
	struct sock *sk = s->sk;

	ss_trace(reset, s, s->reason);
	sk->sk_disconnects++;	/* for a thread that sleeps on the socket */
	sk->sk_prot->disconnect(sk, 0);
	WRITE_ONCE(sk->sk_err, ECONNRESET);
	sk_error_report(sk);
	this_cpu_inc(s->net->stats->resets);
}

static bool ss_tcp_import_channel(struct ss_session *s, struct ss_channel *channel)
{
	const struct ss_ring *unread = channel->ops->import(s, channel);

	if (unread)
		ss_tcp_import_unread(s->sk, unread);
	return unread;
}

/* The buffer may exceed the ring, or a doorbell have come late. */
static bool ss_tcp_owes_window(const struct sock *sk)
{
	int room = min_t(int, tcp_space(sk), tcp_sk(sk)->rcv_ssthresh);
	u32 full = ss_tcp_buffer_window(sk);

	return room >= min_t(int, inet_csk(sk)->icsk_ack.rcv_mss, full / 2) &&
	       ss_tcp_window_has_opened(sk, room, full);
}

/* False if the stream has a gap, which only a misbehaving program can cause. */
static bool ss_tcp_import_rings(struct ss_session *s, struct ss_slot *slot)
{
	struct sock *sk = s->sk;
	struct tcp_sock *tp = tcp_sk(sk);

	/* After an untrapped disconnect, the socket may listen or have another stream. */
	if (sk->sk_disconnects != ss_tcp(s)->disconnects)
		return false;
	ss_tcp(s)->recalled_una = tp->snd_una;
	tp->snd_up = tp->snd_una;
	tp->rcv_ssthresh = max(tp->rcv_ssthresh, ss_tcp_full_window(sk, slot));
	if (slot->channel && !ss_tcp_import_channel(s, slot->channel))
		return false;
	ss_tcp_import_unread(sk, &slot->rx);
	ss_tcp_keep_window(sk, tp->rcv_nxt);
	if (sk->sk_state == TCP_ESTABLISHED && (ss_tcp_owes_ack(tp) || ss_tcp_owes_window(sk))) {
		ss_tcp_read_clock(tp);
		ss_send_ack(sk, tp->rcv_nxt);
	}
	return !ss_ring_used(&slot->tx) || sk->sk_state == TCP_CLOSE ||
	       ss_tcp_import_unacked(s, slot);
}

void ss_tcp_import(struct ss_session *s)
{
	struct sock *sk = s->sk;

	ss_tcp_stop_waiting(sk);
	ss_flow_remove(s);
	ss_charge_set(s, 0);
	ss_ring_frag_put(&sk->sk_frag);
	/* It may have been closed behind the traps: see socket/untrapped.c. */
	if (!sock_flag(sk, SOCK_DEAD) && !ss_tcp_import_rings(s, ss_session_slot(s)))
		ss_tcp_reset(s);
	ss_tcp_flight_destroy(s);
	ss_chunks_clear(&ss_session_slot(s)->chunks);
	sk_mem_reclaim(sk);
}
