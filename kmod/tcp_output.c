// SPDX-License-Identifier: GPL-2.0
/*
 * From the TX ring to the IP layer. The program supplies bytes and the moment;
 * every field of the header, and how much may leave, comes from the socket.
 */
#include <net/busy_poll.h>
#include <net/inet_ecn.h>

#include "compat.h"
#include "egress.h"
#include "outboard.h"
#include "packet.h"
#include "table.h"
#include "tcp.h"
#include "watchdog.h"

#define SS_TCP_GSO_MAX	(GSO_LEGACY_MAX_SIZE - MAX_TCP_HEADER - 1)
/* Below this, a second pass over the payload costs less than asking the device. */
#define SS_TCP_SUM_MIN	128

static void ss_tcp_publish_limit(const struct sock *sk, struct ss_slot *slot)
{
	u64 limit = (u64)ss_tcp_in_flight(slot) + tcp_notsent_lowat(tcp_sk(sk));

	WRITE_ONCE(slot->control->tx.limit,
		   slot->tx.tail + min_t(u64, limit, READ_ONCE(sk->sk_sndbuf)));
}

static void ss_tcp_publish_window(const struct sock *sk, struct ss_slot *slot)
{
	const struct tcp_sock *tp = tcp_sk(sk);
	u32 acked = slot->rx.head - (tp->rcv_nxt - tp->rcv_wup);

	WRITE_ONCE(slot->control->rx.acked, acked);
	WRITE_ONCE(slot->control->rx.edge, acked + tp->rcv_wnd);
}

static void ss_tcp_publish_sent(const struct ss_session *s, struct ss_slot *slot)
{
	WRITE_ONCE(slot->control->tx.small, tcp_sk(s->sk)->snd_sml - s->tcp.tx_base);
	WRITE_ONCE(slot->control->tx.sent, slot->sent);
}

/*
 * A peer with two segments in flight probes for loss after two round trips (RFC
 * 8985, section 7.2), so their acknowledgment cannot wait for a reply.
 */
void ss_tcp_publish_flags(const struct ss_session *s, struct ss_slot *slot)
{
	bool interactive = (inet_csk_in_pingpong_mode(s->sk) && !s->tcp.owes_two) ||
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
				      (slot->polled ? SPLITSTACK_TX_POLLED : 0));
	WRITE_ONCE(control->rx.window, ss_tcp_full_window(s->sk, slot));
	WRITE_ONCE(control->rx.mss, tp->advmss);
	ss_tcp_publish_flags(s, slot);
}

/* Releases what the peer has acknowledged, and takes in what the program has written. */
static __always_inline void ss_tcp_reclaim_tx(struct ss_session *s, struct ss_slot *slot)
{
	struct tcp_sock *tp = tcp_sk(s->sk);
	u32 acked = min(tp->snd_una - s->tcp.tx_base - slot->tx.tail, ss_tcp_in_flight(slot));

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
		s->tcp.progress_at = jiffies;
	if (unlikely(!ss_slot_read_produced(slot)))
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

void ss_tcp_reclaim(struct ss_session *s)
{
	ss_tcp_reclaim_tx(s, ss_session_slot(s));
	ss_tcp_reclaim_rx(s, ss_session_slot(s));
}

/* Never shrinks, and avoids silly windows: RFC 9293, section 3.8.6.2.2. */
static __always_inline u32 ss_tcp_choose_window(struct ss_session *s, struct ss_slot *slot)
{
	const struct tcp_sock *tp = tcp_sk(s->sk);
	u32 full = ss_tcp_full_window(s->sk, slot), window = tcp_receive_window(tp);
	u8 scale = tp->rx_opt.rcv_wscale;

	ss_tcp_reclaim_rx(s, slot);
	WRITE_ONCE(slot->control->rx.window, full);
	if (unlikely(slot->rx_lent))
		full = min_t(s32, full, max_t(s32, ss_tcp_ring_window(slot) - slot->rx_lent, 0));
	if (ss_ring_used(&slot->rx) + min_t(u32, full / 2, tp->advmss) <= full)
		window = max(window, full - ss_ring_used(&slot->rx));
	return min(ALIGN(window, 1U << scale), (u32)U16_MAX << scale);
}

static __always_inline void ss_tcp_write_header(struct sock *sk, struct sk_buff *skb, u32 window,
						__be32 flags)
{
	struct tcp_sock *tp = tcp_sk(sk);
	u32 len = sizeof(struct tcphdr) + (tp->rx_opt.tstamp_ok ? SS_TIMESTAMP_LEN : 0);
	struct tcphdr *th = __skb_push(skb, len);
	__be32 *options = (__be32 *)(th + 1);

	skb_reset_transport_header(skb);
	th->source = inet_sk(sk)->inet_sport;
	th->dest = inet_sk(sk)->inet_dport;
	th->seq = htonl(tp->snd_nxt);
	th->ack_seq = htonl(tp->rcv_nxt);
	tcp_flag_word(th) = flags | htonl(len << 26 | window >> tp->rx_opt.rcv_wscale);
	th->check = 0;
	th->urg_ptr = 0;
	if (tp->rx_opt.tstamp_ok) {
		options[0] = htonl(SS_TIMESTAMP_PREFIX);
		options[1] = htonl(tcp_time_stamp_ts(tp) + tp->tsoffset);
		options[2] = htonl(tp->rx_opt.ts_recent);
	}
}

static bool ss_tcp_must_sum(const struct sock *sk, u32 len)
{
	const struct dst_entry *dst = len >= SS_TCP_SUM_MIN ? __sk_dst_get(sk) : NULL;

	return dst && !(dst->dev->features & NETIF_F_CSUM_MASK);
}

/* If the device cannot sum one short segment, that is done on the way and left in skb->csum. */
static struct sk_buff *ss_tcp_payload(const struct sock *sk, const struct ss_slot *slot, u32 len,
				      u32 packets)
{
	const void *data = ss_ring_at(&slot->tx, slot->sent);
	struct sk_buff *skb;

	if (len > SS_PACKET_SHORT_MAX)
		skb = ss_ring_skb(&slot->tx, slot->sent, len, SS_PACKET_HEADROOM,
				  GFP_ATOMIC | __GFP_NOWARN);
	else
		skb = ss_packet_alloc_short(len);
	if (unlikely(!skb))
		return NULL;
	skb->ip_summed = CHECKSUM_PARTIAL;
	if (skb->len)
		return skb;
	if (unlikely(ss_tcp_must_sum(sk, len)) && packets == 1) {
		skb->csum = csum_partial_copy_nocheck(data, __skb_put(skb, len), len);
		skb->ip_summed = CHECKSUM_NONE;
	} else {
		__skb_put_data(skb, data, len);
	}
	return skb;
}

/* @pseudo is the sum of the pseudo-header. */
static __always_inline void ss_tcp_write_checksum(struct sk_buff *skb, __wsum pseudo)
{
	struct tcphdr *th = (struct tcphdr *)skb->data;

	if (unlikely(skb->ip_summed == CHECKSUM_NONE)) {
		th->check = csum_fold(csum_partial(th, th->doff * 4, csum_add(skb->csum, pseudo)));
		return;
	}
	th->check = ~csum_fold(pseudo);
	skb->csum_start = skb->transport_header;
	skb->csum_offset = offsetof(struct tcphdr, check);
}

/* Only IP can renew a route or add options. */
static int ss_tcp_give_to_ip(struct ss_session *s, struct sk_buff *skb)
{
	WRITE_ONCE(s->tx_detour, SPLITSTACK_DETOUR_ROUTE);
	return inet_csk(s->sk)->icsk_af_ops->queue_xmit(s->sk, skb, &inet_sk(s->sk)->cork.fl);
}

static __always_inline int ss_tcp_send_ipv4(struct ss_session *s, struct sk_buff *skb, u32 packets)
{
	struct dst_entry *dst = __sk_dst_get(s->sk);
	struct inet_sock *inet = inet_sk(s->sk);

	ss_tcp_write_checksum(skb, ss_tcp_pseudo_sum(s->sk, true, skb->len));
	if (unlikely(!dst || !ss_dst_holds(dst, true, 0) || rcu_access_pointer(inet->inet_opt)))
		return ss_tcp_give_to_ip(s, skb);
	skb_dst_set_noref(skb, dst);
	return ss_egress_ipv4(s, skb, &inet->cork.fl.u.ip4, packets);
}

static noinline int ss_tcp_send_ipv6(struct ss_session *s, struct sk_buff *skb, u32 packets)
{
	struct dst_entry *dst = __sk_dst_get(s->sk);
	const struct ipv6_pinfo *np = inet6_sk(s->sk);
	struct sock *sk = s->sk;
	struct flowi6 fl6 = {
		.flowi6_proto = IPPROTO_TCP,
		.flowlabel = np->flow_label,
		.saddr = np->saddr,
		.daddr = sk->sk_v6_daddr,
		.fl6_sport = inet_sk(sk)->inet_sport,
		.fl6_dport = inet_sk(sk)->inet_dport,
	};

	ss_tcp_write_checksum(skb, ss_tcp_pseudo_sum(sk, false, skb->len));
	if (unlikely(!dst || !ss_dst_holds(dst, false, np->dst_cookie) ||
		     rcu_access_pointer(np->opt)))
		return ss_tcp_give_to_ip(s, skb);
	skb_dst_set_noref(skb, dst);
	return ss_egress_ipv6(s, skb, &fl6, packets);
}

/* Sends @len bytes as @packets segments, or a bare acknowledgment. Bottom halves are off. */
static bool ss_tcp_transmit(struct ss_session *s, struct ss_slot *slot, u32 len, u32 packets)
{
	bool push = len && (packets > 1 || slot->sent + len == slot->tx.head);
	u32 window = ss_tcp_choose_window(s, slot);
	struct sock *sk = s->sk;
	struct tcp_sock *tp = tcp_sk(sk);
	struct sk_buff *skb;
	int err;

	skb = ss_tcp_payload(sk, slot, len, packets);
	if (unlikely(!skb)) {
		ss_session_freeze(s, SPLITSTACK_REASON_MEMORY);
		return false;
	}
	ss_tcp_write_header(sk, skb, window, push ? TCP_FLAG_ACK | TCP_FLAG_PSH : TCP_FLAG_ACK);
	skb->ooo_okay = !ss_tcp_in_flight(slot);
	skb_shinfo(skb)->gso_type = sk->sk_gso_type;
	skb_shinfo(skb)->gso_segs = packets;
	skb_shinfo(skb)->gso_size = packets > 1 ? tp->mss_cache : 0;
	skb_set_dst_pending_confirm(skb, READ_ONCE(sk->sk_dst_pending_confirm));
	skb_set_owner_w(skb, sk);
	/* RFC 3168, section 6.1.4. */
	if (tcp_ecn_mode_any(tp) && (len || tcp_ca_needs_ecn(sk)))
		INET_ECN_xmit(sk);
	else if (tcp_ecn_mode_any(tp))
		INET_ECN_dontxmit(sk);

	/* No answer is taken before the socket is unlocked, so the records can follow. */
	rcu_read_lock();
	err = ss_sock_is_ipv4(sk) ? ss_tcp_send_ipv4(s, skb, packets) :
				    ss_tcp_send_ipv6(s, skb, packets);
	rcu_read_unlock();
	tp->rcv_wup = tp->rcv_nxt;
	tp->rcv_wnd = window;
	tcp_update_max_rcv_wnd_seq(tp);
	ss_tcp_publish_window(sk, slot);
	if (unlikely(s->tcp.owes_two)) {
		s->tcp.owes_two = false;
		ss_tcp_publish_flags(s, slot);
	}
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
	bool full = s->tcp.packets_out >= tcp_snd_cwnd(tp);

	if (full || !before(tp->snd_una, tp->cwnd_usage_seq) ||
	    (!tp->is_cwnd_limited && s->tcp.packets_out > tp->max_packets_out)) {
		tp->is_cwnd_limited = full;
		tp->max_packets_out = s->tcp.packets_out;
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
	s->tcp.packets_out += packets;
	s->tcp.cpu = smp_processor_id();
	NET_ADD_STATS(sock_net(s->sk), LINUX_MIB_TCPORIGDATASENT, packets);
	ss_tcp_note_flight(s, tp);
	return true;
}

/* Corking, and Nagle's rule in Minshall's form: one short segment in flight. */
static bool ss_tcp_may_send_short(const struct ss_session *s, int flags)
{
	const struct tcp_sock *tp = tcp_sk(s->sk);

	if ((flags & MSG_MORE) || (tp->nonagle & TCP_NAGLE_CORK))
		return s->tcp.flush;
	return (tp->nonagle & TCP_NAGLE_OFF) || s->tcp.flush ||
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
 * More than two segments are sure to bring a prompt acknowledgment to go on from.
 */
static bool ss_tcp_would_overtake(const struct ss_session *s, const struct ss_slot *slot)
{
	const struct dst_entry *dst;

	if (s->tcp.cpu == smp_processor_id() || !sk_wmem_alloc_get(s->sk) ||
	    ss_tcp_in_flight(slot) <= 2 * tcp_sk(s->sk)->mss_cache)
		return false;
	dst = __sk_dst_get(s->sk);
	return dst && ss_dev_is_local(dst->dev);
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
	if (len > mss && !s->tx_detour && ss_tcp_must_sum(sk, mss))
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
	if (!s->tcp.rtt_start_us) {
		s->tcp.rtt_start_us = tp->tcp_mstamp;
		s->tcp.rtt_end = slot->sent + len;
	}
	s->tcp.tick = tcp_jiffies32;
	s->active_at = jiffies;
	tp->lsndtime = tcp_jiffies32;
	return true;
}

/* Data that follows an arrival closely is a reply, and can carry its acknowledgment. */
static void ss_tcp_note_reply(struct ss_session *s)
{
	if (inet_csk_in_pingpong_mode(s->sk) ||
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
		bool growing = tp->is_cwnd_limited && !s->tcp.rtt_start_us;

		if ((s->tcp.tick != tcp_jiffies32 || growing) && !ss_tcp_tick(s, slot, len))
			break;
		if (!ss_tcp_in_flight(slot))
			s->tcp.progress_at = jiffies;
		if (!ss_tcp_send_data(s, slot, len))
			break;
		ss_tcp_note_reply(s);
		if (slot->sent == slot->tx.head || !ss_session_is_live(s))
			break;
	}
	ss_tcp_publish_sent(s, slot);
	if (slot->sent == slot->tx.head)
		s->tcp.flush = false;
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
	if (slot->sent != slot->tx.head)
		ss_tcp_send_waiting(s, slot, flags);
	if (flags & MSG_SPLITSTACK_ACK)
		ss_tcp_ack_if_news(s, slot);
	/* No deadline is nearer than this; the watchdog works out the real one. */
	if (ss_ring_used(&slot->tx) || ss_tcp_owes_ack(tcp_sk(sk)))
		ss_watchdog_arm(s, jiffies + TCP_DELACK_MIN);
	if (unlikely(test_bit(SOCK_NOSPACE, &sk->sk_socket->flags)) && ss_tcp_is_writable(sk, slot))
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

	if (unlikely(!s || !ss_session_is_live(s)))
		return;
	if (unlikely(s->outboard) && !(flags & MSG_SPLITSTACK_ACK))
		ss_outboard_wake(s);
	ss_tcp_check_and_step(s, flags);
}

/* Takes the socket's lock. */
void ss_tcp_doorbell(struct sock *sk, int flags)
{
	bool slow = lock_sock_fast(sk);

	if (unlikely(slow))
		local_bh_disable();
	ss_tcp_answer_doorbell(sk, flags);
	if (unlikely(slow))
		local_bh_enable();
	unlock_sock_fast(sk, slow);
}
