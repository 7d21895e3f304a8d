// SPDX-License-Identifier: GPL-2.0
/*
 * Filling the socket's queues from frozen rings. TCP may have taken segments
 * since the freeze, so this adds to its state and moves none of it back.
 */
#include <linux/sched/mm.h>

#include "core/charge.h"
#include "path/flow.h"
#include "tcp/tcp.h"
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
static int ss_tcp_write_run(struct sock *sk, struct ss_slot *slot, u32 pos, u32 len, int flags)
{
	struct msghdr msg = { .msg_flags = flags | MSG_DONTWAIT | MSG_NOSIGNAL };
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
	if (!(flags & MSG_EOR) && pos + msg_data_left(&msg) != slot->tx.head)
		msg.msg_flags |= MSG_MORE;
	return ss_tcp_write(sk, &msg);
}

/* Only the lack of a page can hold this up, and it waits for that as __GFP_NOFAIL would. */
static void ss_tcp_requeue(struct sock *sk, struct ss_slot *slot, u32 pos, u32 end, int flags)
{
	while (pos != end && sk->sk_state != TCP_CLOSE) {
		u32 len = min(end - pos, SS_IMPORT_BUFFERS * max_t(u16, tcp_sk(sk)->gso_segs, 1) *
					 tcp_sk(sk)->mss_cache);
		int ret = ss_tcp_write_run(sk, slot, pos, len, flags);

		if (ret > 0)
			pos += ret;
		else
			memalloc_retry_wait(GFP_KERNEL);
	}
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
static bool ss_tcp_import_in_flight(struct sock *sk, struct ss_slot *slot)
{
	struct tcp_sock *tp = tcp_sk(sk);
	u32 snd_nxt = tp->snd_nxt;
	bool done;

	WRITE_ONCE(tp->snd_nxt, tp->snd_una);
	WRITE_ONCE(tp->write_seq, tp->snd_una);
	tp->repair = 1;
	tp->repair_queue = TCP_SEND_QUEUE;
	ss_tcp_requeue(sk, slot, slot->tx.tail, slot->sent, MSG_EOR);
	tp->repair_queue = TCP_NO_QUEUE;
	tp->repair = 0;
	done = tp->snd_nxt == snd_nxt || sk->sk_state == TCP_CLOSE;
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

static bool ss_tcp_import_unacked(struct ss_session *s, struct ss_slot *slot)
{
	struct sock *sk = s->sk;
	struct tcp_sock *tp = tcp_sk(sk);
	u32 notsent_lowat = tp->notsent_lowat;
	int sndbuf = sk->sk_sndbuf, soft_error = READ_ONCE(sk->sk_err_soft);
	bool done;

	/* Only an untrapped caller can have written; its bytes cannot be put in order with ours. */
	if (!tcp_rtx_and_write_queues_empty(sk) || sk->sk_shutdown & SEND_SHUTDOWN)
		return false;

	/* The route of a link that has gone down gives the least MTU there is. */
	inet_csk(sk)->icsk_af_ops->rebuild_header(sk);
	WRITE_ONCE(sk->sk_err_soft, soft_error);
	WRITE_ONCE(tp->notsent_lowat, U32_MAX);
	done = ss_tcp_import_in_flight(sk, slot);
	if (done)
		ss_tcp_requeue(sk, slot, slot->sent, slot->tx.head, 0);
	WRITE_ONCE(tp->notsent_lowat, notsent_lowat);
	WRITE_ONCE(sk->sk_sndbuf, sndbuf);
	if (ss_tcp_in_flight(slot))
		ss_tcp_backdate_timer(sk, ss_tcp(s)->progress_at);
	return done;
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

	ss_tcp(s)->recalled_una = tp->snd_una;
	tp->snd_up = tp->snd_una;
	tp->pushed_seq = tp->snd_una;
	tp->rcv_ssthresh = max(tp->rcv_ssthresh, ss_tcp_full_window(sk, slot));
	if (slot->channel && !ss_tcp_import_channel(s, slot->channel))
		return false;
	ss_tcp_import_unread(sk, &slot->rx);
	ss_tcp_keep_window(sk, tp->rcv_nxt);
	ss_tcp_read_clock(tp);	/* or the peer would refuse an older timestamp than our last */
	if (sk->sk_state == TCP_ESTABLISHED && (ss_tcp_owes_ack(tp) || ss_tcp_owes_window(sk)))
		ss_send_ack(sk, tp->rcv_nxt);
	return !ss_ring_used(&slot->tx) || sk->sk_state == TCP_CLOSE ||
	       ss_tcp_import_unacked(s, slot);
}

void ss_tcp_import(struct ss_session *s)
{
	struct sock *sk = s->sk;

	WRITE_ONCE(sk->sk_backlog_rcv, sk->sk_prot->backlog_rcv);
	ss_flow_remove(s);
	ss_charge_set(s, 0);
	ss_ring_frag_put(&sk->sk_frag);
	/* It may have been closed behind the traps: see socket/untrapped.c. */
	if (!sock_flag(sk, SOCK_DEAD) && !ss_tcp_import_rings(s, ss_session_slot(s)))
		ss_tcp_reset(s);
	ss_chunks_clear(&ss_session_slot(s)->chunks);
	sk_mem_reclaim(sk);
}
