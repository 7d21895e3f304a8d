// SPDX-License-Identifier: GPL-2.0
/*
 * What to send, and when. The program supplies bytes and the moment; how much may
 * leave comes from the socket.
 */
#include "core/charge.h"
#include "core/table.h"
#include "path/direct.h"
#include "tcp/publish.h"

#define SS_TCP_GSO_MAX	(GSO_LEGACY_MAX_SIZE - MAX_TCP_HEADER - 1)

/* @acked bytes have been acknowledged and are about to be released from the ring. */
static __always_inline void ss_tcp_flight_acked(struct ss_session *s, const struct ss_slot *slot,
						u32 acked)
{
	u32 packets = ss_tcp(s)->packets_out;

	/* Segment boundaries are not kept, so a partial acknowledgment covers its share. */
	if (acked != ss_tcp_in_flight(slot))
		packets = div_u64((u64)packets * acked, ss_tcp_in_flight(slot));
	ss_tcp(s)->packets_out -= packets;
	tcp_sk(s->sk)->delivered += packets;
	if (ss_tcp(s)->rtt_start_us || tcp_is_cwnd_limited(s->sk))
		ss_tcp_learn(s, slot, acked, packets);
}

static noinline void ss_tcp_reclaim_chunks(struct ss_session *s, struct ss_slot *slot)
{
	ss_chunks_release(&slot->chunks, slot->tx.tail);
	/* As promptly as TCP gives memory back, unless the next slot has been charged for. */
	if (s->charged > ss_tcp_charge_needed(slot) + 2 * PAGE_SIZE && ss_session_is_live(s))
		ss_charge_set(s, ss_tcp_charge_needed(slot) + 1);
	if (!slot->chunks.count && !ss_slot_is_bare(slot))
		ss_slot_reopen_tx(slot);
}

/* Releases what the peer has acknowledged, and takes in what the program has written. */
static __always_inline void ss_tcp_reclaim_tx(struct ss_session *s, struct ss_slot *slot)
{
	struct tcp_sock *tp = tcp_sk(s->sk);
	u32 acked = min(tp->snd_una - ss_tcp(s)->tx_base - slot->tx.tail, ss_tcp_in_flight(slot));

	if (unlikely(slot->diverted))
		return;
	if (acked) {
		tp->snd_up = tp->snd_una;	/* or TCP would think it had urgent data to send */
		ss_tcp_flight_acked(s, slot, acked);
		sk_dst_confirm(s->sk);
		WRITE_ONCE(slot->tx.tail, slot->tx.tail + acked);
		smp_store_release(&slot->control->tx.acked, slot->tx.tail); /* (D) */
		ss_tcp_publish_limit(s->sk, slot);
		smp_mb(); /* (G); also pairs with ss_tcp_poll() setting SOCK_NOSPACE */
	}
	if (acked || !ss_ring_used(&slot->tx))
		ss_tcp(s)->progress_at = jiffies;
	if (slot->tx_closed)
		ss_tcp_reclaim_chunks(s, slot);
	if (!slot->tx_closed && unlikely(!ss_slot_read_produced(slot)))
		ss_session_freeze(s, SPLITSTACK_REASON_CORRUPT);
}

static __always_inline void ss_tcp_reclaim_rx(struct ss_session *s, struct ss_slot *slot)
{
	u32 consumed = slot->rx.tail;

	if (unlikely(!ss_slot_read_consumed(slot)))
		ss_session_freeze(s, SPLITSTACK_REASON_CORRUPT);
	/* The window might never open again. In the kernel the session needs no ring. */
	if (unlikely(slot->rx_lent > slot->rx.size / 2) && !ss_ring_used(&slot->rx))
		ss_session_freeze(s, SPLITSTACK_REASON_RING);
	ss_session_count_rx(s, slot->rx.tail - consumed);
}

void ss_tcp_reclaim_sent(struct ss_session *s)
{
	ss_tcp_reclaim_tx(s, ss_session_slot(s));
}

void ss_tcp_reclaim_read(struct ss_session *s)
{
	ss_tcp_reclaim_rx(s, ss_session_slot(s));
}

void ss_tcp_reclaim(struct ss_session *s)
{
	struct ss_slot *slot = ss_session_slot(s);

	ss_tcp_reclaim_tx(s, slot);
	ss_tcp_reclaim_rx(s, slot);
	if (unlikely(slot->channel))
		slot->channel->ops->count(s, slot->channel);
}

/* Never shrinks. */
static __always_inline u32 ss_tcp_choose_window(struct ss_session *s, struct ss_slot *slot)
{
	const struct tcp_sock *tp = tcp_sk(s->sk);
	u32 full = ss_tcp_full_window(s->sk, slot), window = tcp_receive_window(tp);
	u8 scale = tp->rx_opt.rcv_wscale;

	ss_tcp_reclaim_rx(s, slot);
	WRITE_ONCE(slot->control->rx.window, full);
	if (unlikely(slot->rx_lent))
		full = min_t(s32, full, max_t(s32, ss_tcp_ring_window(slot) - slot->rx_lent, 0));
	window = max(window, ss_tcp_receive_room(s->sk, slot, full));
	return min(ALIGN(window, 1U << scale), (u32)U16_MAX << scale);
}

/* Sends @len bytes as @packets segments, or a bare acknowledgment. Bottom halves are off. */
static __always_inline bool ss_tcp_transmit(struct ss_session *s, struct ss_slot *slot, u32 len,
					    u32 packets)
{
	u32 window = ss_tcp_choose_window(s, slot);
	struct sock *sk = s->sk;
	struct tcp_sock *tp = tcp_sk(sk);
	int err;

	/* No answer is taken before the socket is unlocked, so the records can follow. */
	if (unlikely(!ss_tcp_packet_send(s, len, packets, window, &err))) {
		ss_session_freeze(s, SPLITSTACK_REASON_MEMORY);
		return false;
	}
	tp->rcv_wup = tp->rcv_nxt;
	tp->rcv_wnd = window;
	tp->rcv_ssthresh = window;	/* see ss_tcp_export() */
	tcp_update_max_rcv_wnd_seq(tp);
	ss_tcp_publish_window(sk, slot);
	ss_tcp_set_debt(s, slot, SS_DEBT_PLAIN);
	tp->segs_out += packets;
	TCP_ADD_STATS(sock_net(sk), TCP_MIB_OUTSEGS, packets);
	if (unlikely(err)) {
		if (err > 0)	/* the host's own queue is congested */
			tcp_enter_cwr(sk);
		ss_session_freeze(s, SPLITSTACK_REASON_TRANSMIT);
	}
	if (unlikely(net_xmit_eval(err)))
		return false;
	ss_session_count_tx(s, len, packets);
	return true;
}

void ss_tcp_send_ack(struct ss_session *s)
{
	ss_tcp_read_clock(tcp_sk(s->sk));
	local_bh_disable();
	ss_tcp_transmit(s, ss_session_slot(s), 0, 1);
	local_bh_enable();
}

/* Notes how much of the congestion window is in use, which gates its growth. */
static void ss_tcp_note_flight(struct ss_session *s, struct tcp_sock *tp)
{
	bool full = ss_tcp(s)->packets_out >= tcp_snd_cwnd(tp);

	if (full || !before(tp->snd_una, tp->cwnd_usage_seq) ||
	    (!tp->is_cwnd_limited && ss_tcp(s)->packets_out > tp->max_packets_out)) {
		tp->is_cwnd_limited = full;
		tp->max_packets_out = ss_tcp(s)->packets_out;
		tp->cwnd_usage_seq = tp->snd_nxt;
	}
}

static bool ss_tcp_send_data(struct ss_session *s, struct ss_slot *slot, u32 len)
{
	struct tcp_sock *tp = tcp_sk(s->sk);
	u32 packets = len <= tp->mss_cache ? 1 : DIV_ROUND_UP(len, tp->mss_cache);

	if (unlikely(!ss_tcp_transmit(s, slot, len, packets)))
		return false;
	WRITE_ONCE(slot->sent, slot->sent + len);
	WRITE_ONCE(tp->snd_nxt, tp->snd_nxt + len);
	WRITE_ONCE(tp->write_seq, tp->snd_nxt);
	if (len < packets * tp->mss_cache)
		tp->snd_sml = tp->snd_nxt;
	tp->bytes_sent += len;
	tp->data_segs_out += packets;
	ss_tcp(s)->packets_out += packets;
	ss_tcp(s)->cpu = smp_processor_id();
	NET_ADD_STATS(sock_net(s->sk), LINUX_MIB_TCPORIGDATASENT, packets);
	ss_tcp_note_flight(s, tp);
	return true;
}

/* Corking, and Nagle's rule in Minshall's form: one short segment in flight. */
static bool ss_tcp_may_send_short(const struct ss_session *s, int flags)
{
	const struct tcp_sock *tp = tcp_sk(s->sk);

	if ((flags & MSG_MORE) || (tp->nonagle & TCP_NAGLE_CORK))
		return ss_tcp(s)->flush;
	return (tp->nonagle & TCP_NAGLE_OFF) || ss_tcp(s)->flush ||
	       tp->snd_sml - tp->snd_una - 1 >= tp->snd_nxt - tp->snd_una;
}

/* Leaves the device's queue to others, as TCP small queues do. */
static bool ss_tcp_queue_is_long(const struct sock *sk)
{
	return sk_wmem_alloc_get(sk) > max_t(unsigned long, 2 * GSO_LEGACY_MAX_SIZE,
					     READ_ONCE(sk->sk_pacing_rate) >>
					     READ_ONCE(sk->sk_pacing_shift));
}

/*
 * Loopback and veth queue packets for the CPU that sent them, so ours would pass
 * those that another CPU has yet to deliver, and the peer would take that for loss.
 * Waiting needs a prompt acknowledgment to go on from. More than two segments are
 * sure to bring one, and so is any to a peer that has joined a channel.
 */
static bool ss_tcp_would_overtake(const struct ss_session *s, const struct ss_slot *slot)
{
	const struct dst_entry *dst;

	if (ss_tcp(s)->cpu == smp_processor_id())
		return false;
	if (slot->channel && READ_ONCE(slot->channel->peer_joined))
		return true;
	if (ss_tcp_in_flight(slot) <= 2 * tcp_sk(s->sk)->mss_cache)
		return false;
	dst = __sk_dst_get(s->sk);
	/* Loopback disowns a packet before it is delivered. */
	return dst && ss_dev_is_local(dst->dev) &&
	       (sk_wmem_alloc_get(s->sk) || (dst->dev->flags & IFF_LOOPBACK));
}

/* How much of what waits should leave in one buffer now. */
static u32 ss_tcp_next_len(const struct ss_session *s, const struct ss_slot *slot, int flags)
{
	u32 waiting = slot->tx.head - slot->sent, mss = tcp_sk(s->sk)->mss_cache;
	u32 len = min(waiting, ss_tcp_send_room(s, slot));
	const struct sock *sk = s->sk;

	if (ss_tcp_in_flight(slot) && (ss_tcp_queue_is_long(sk) || ss_tcp_would_overtake(s, slot)))
		return 0;
	/* Segmenting in software would cost more than the direct path does, and sum afterwards. */
	if (len > mss && !s->tx_detour && ss_tcp_must_sum(s->sk, mss))
		len = mss;
	if (len > mss)
		len = min(len, max(mss, min3(sk->sk_gso_max_size, sk->sk_gso_max_segs * mss,
					     (u32)SS_TCP_GSO_MAX)));
	if (len == waiting && ss_tcp_may_send_short(s, flags))
		return len;
	/* With nothing in flight, no acknowledgment will come to widen a small window. */
	if (len < waiting && len < mss && !ss_tcp_in_flight(slot))
		return len;
	return rounddown(len, mss);
}

/*
 * What once a tick is often enough for, unless the window is growing: the clock,
 * a sample of the round trip, and the route's MTU. @len bytes are about to leave.
 */
static noinline bool ss_tcp_tick(struct ss_session *s, struct ss_slot *slot, u32 len)
{
	const struct dst_entry *dst = __sk_dst_get(s->sk);
	struct inet_connection_sock *icsk = inet_csk(s->sk);
	struct tcp_sock *tp = tcp_sk(s->sk);

	if (dst && dst_mtu(dst) != icsk->icsk_pmtu_cookie) {
		ss_session_freeze(s, SPLITSTACK_REASON_MTU);
		return false;
	}
	ss_tcp_read_clock(tp);
	if (!ss_tcp(s)->rtt_start_us) {
		ss_tcp(s)->rtt_start_us = tp->tcp_mstamp;
		ss_tcp(s)->rtt_end = slot->sent + len;
	}
	ss_tcp(s)->tick = tcp_jiffies32;
	s->active_at = jiffies;
	tp->lsndtime = tcp_jiffies32;
	return true;
}

/* Data that follows an arrival closely is a reply, and can carry its acknowledgment. */
static void ss_tcp_note_reply(struct ss_session *s)
{
	if (inet_csk_in_pingpong_mode(s->sk) || !tcp_sk(s->sk)->data_segs_in ||
	    tcp_jiffies32 - inet_csk(s->sk)->icsk_ack.lrcvtime >= TCP_DELACK_MIN)
		return;
	inet_csk_enter_pingpong_mode(s->sk);
	ss_tcp_publish_settings(s);
}

static noinline void ss_tcp_send_waiting(struct ss_session *s, struct ss_slot *slot, int flags)
{
	const struct tcp_sock *tp = tcp_sk(s->sk);
	u32 len;

	if (!ss_tcp_in_flight(slot) && tp->lsndtime != tcp_jiffies32)
		ss_tcp_flight_start(s);
	while ((len = ss_tcp_next_len(s, slot, flags))) {
		bool growing = tp->is_cwnd_limited && !ss_tcp(s)->rtt_start_us;

		if (slot->chunks.count > MAX_SKB_FRAGS)
			len = ss_chunks_reach(&slot->chunks, slot->sent, len);
		if ((ss_tcp(s)->tick != tcp_jiffies32 || growing) && !ss_tcp_tick(s, slot, len))
			break;
		if (!ss_tcp_in_flight(slot))
			ss_tcp(s)->progress_at = jiffies;
		if (!ss_tcp_send_data(s, slot, len))
			break;
		ss_tcp_note_reply(s);
		if (slot->sent == slot->tx.head || !ss_session_is_live(s))
			break;
	}
	ss_tcp_publish_sent(s, slot);
	if (slot->sent == slot->tx.head)
		ss_tcp(s)->flush = false;
	else if (ss_tcp_cwnd_room(s) <= 0 && ss_tcp_algorithm_needs_samples(s->sk))
		ss_session_freeze(s, SPLITSTACK_REASON_CONGESTION);
}

static noinline void ss_tcp_ack_if_news(struct ss_session *s, struct ss_slot *slot)
{
	const struct tcp_sock *tp = tcp_sk(s->sk);

	if (ss_tcp_owes_ack(tp) || ss_tcp_choose_window(s, slot) >
	    ALIGN(tcp_receive_window(tp), 1U << tp->rx_opt.rcv_wscale))
		ss_tcp_send_ack(s);
}

static __always_inline void ss_tcp_step(struct ss_session *s, struct ss_slot *slot, int flags)
{
	struct sock *sk = s->sk;

	ss_tcp_reclaim_tx(s, slot);
	if (unlikely(slot->channel))
		slot->channel->ops->step(s, slot->channel);
	if (slot->sent != slot->tx.head)
		ss_tcp_send_waiting(s, slot, flags);
	if (flags & MSG_SPLITSTACK_ACK)
		ss_tcp_ack_if_news(s, slot);
	/* No deadline is nearer than this; the watchdog works out the real one. */
	if (ss_ring_used(&slot->tx) || ss_tcp_owes_ack(tcp_sk(sk)))
		ss_watchdog_arm(s, jiffies + TCP_DELACK_MIN);
	if (unlikely(test_bit(SOCK_NOSPACE, &sk->sk_socket->flags)) &&
	    ss_tcp_has_room(sk, slot, true))
		sk->sk_write_space(sk);
}

/* The one step that every event ends with. There is no obstacle, and bottom halves are off. */
void ss_tcp_output(struct ss_session *s, int flags)
{
	ss_tcp_step(s, ss_session_slot(s), flags);
}

static __always_inline void ss_tcp_check_and_step(struct ss_session *s, int flags)
{
	enum splitstack_reason reason = ss_tcp_new_obstacle(s, ss_session_slot(s));

	if (unlikely(reason))
		ss_session_freeze(s, reason);
	else
		ss_tcp_step(s, ss_session_slot(s), flags);
}

/* A doorbell's work. The session is live, and bottom halves are off. */
void ss_tcp_send_committed(struct ss_session *s)
{
	ss_tcp_check_and_step(s, 0);
}

static __always_inline void ss_tcp_answer_doorbell(struct sock *sk, int flags)
{
	struct ss_session *s = __ss_table_find(sk);
	struct ss_channel *channel;

	if (unlikely(!s || !ss_session_is_live(s)))
		return;
	channel = ss_session_slot(s)->channel;
	if (unlikely(channel) && channel->ops->doorbell(channel, flags))
		return;
	if (unlikely(s->hear_doorbell) && !(flags & MSG_SPLITSTACK_ACK))
		s->hear_doorbell(s);
	ss_tcp_check_and_step(s, flags);
}

static noinline void ss_tcp_doorbell_slowly(struct sock *sk, int flags)
{
	lock_sock(sk);
	local_bh_disable();
	ss_tcp_answer_doorbell(sk, flags);
	local_bh_enable();
	release_sock(sk);
}

/* With bottom halves off. Leaves it to the watchdog if a thread has the socket locked. */
void ss_tcp_doorbell_soon(struct ss_session *s)
{
	bh_lock_sock(s->sk);
	if (likely(!sock_owned_by_user(s->sk))) {
		ss_tcp_answer_doorbell(s->sk, 0);
	} else if (ss_session_is_out(s)) {
		ss_tcp(s)->doorbell_owed = true;
		ss_watchdog_arm(s, jiffies);
	}
	bh_unlock_sock(s->sk);
}

void ss_tcp_answer_owed_doorbell(struct ss_session *s)
{
	ss_tcp(s)->doorbell_owed = false;
	ss_tcp_answer_doorbell(s->sk, 0);
}

/* Takes the socket's lock. */
void ss_tcp_doorbell(struct sock *sk, int flags)
{
	bool vacant;

	spin_lock_bh(&sk->sk_lock.slock);
	vacant = !sock_owned_by_user(sk);
	if (likely(vacant))
		ss_tcp_answer_doorbell(sk, flags);
	spin_unlock_bh(&sk->sk_lock.slock);
	if (unlikely(!vacant))
		ss_tcp_doorbell_slowly(sk, flags);
}
