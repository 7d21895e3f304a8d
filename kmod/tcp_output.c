// SPDX-License-Identifier: GPL-2.0
/*
 * From the TX ring to the IP layer. The program supplies bytes and the moment;
 * every field of the header, and how much may leave, comes from the socket.
 */
#include <net/busy_poll.h>
#include <net/inet_ecn.h>

#include "compat.h"
#include "tcp.h"
#include "watchdog.h"

/* Less than MAX_TCP_HEADER, which keeps a short segment in the smallest buffer. */
#define SS_TCP_HEADROOM	\
	(MAX_HEADER + sizeof(struct ipv6hdr) + sizeof(struct tcphdr) + SS_TIMESTAMP_LEN)
#define SS_TCP_GSO_MAX	(GSO_LEGACY_MAX_SIZE - MAX_TCP_HEADER - 1)

static void ss_tcp_release_acked(struct ss_session *s, struct ss_slot *slot)
{
	struct tcp_sock *tp = tcp_sk(s->sk);
	u32 acked = min(tp->snd_una - s->tcp.tx_base - slot->tx.tail, ss_tcp_in_flight(slot));

	if (!acked)
		return;
	tp->snd_up = tp->snd_una;	/* or TCP would think it had urgent data to send */
	ss_tcp_flight_acked(s, slot, acked);
	s->tcp.progress_at = jiffies;
	sk_dst_confirm(s->sk);
	WRITE_ONCE(slot->tx.tail, slot->tx.tail + acked);
	smp_store_release(&slot->control->tx.acked, slot->tx.tail); /* (D) */
	smp_mb(); /* (G); also pairs with ss_tcp_poll() setting SOCK_NOSPACE */
}

void ss_tcp_reclaim(struct ss_session *s)
{
	struct ss_slot *slot = ss_session_slot(s);
	u32 consumed = slot->rx.tail;

	ss_tcp_release_acked(s, slot);
	if (!ss_ring_used(&slot->tx))
		s->tcp.progress_at = jiffies;
	if (unlikely(!ss_slot_read_produced(slot) | !ss_slot_read_consumed(slot)))
		ss_session_freeze(s, SPLITSTACK_REASON_CORRUPT);
	if (slot->rx.tail != consumed)
		ss_session_count_rx(s, slot->rx.tail - consumed);
}

/* Never shrinks, and avoids silly windows: RFC 9293, section 3.8.6.2.2. */
static u32 ss_tcp_choose_window(const struct sock *sk, const struct ss_slot *slot)
{
	u32 full = ss_tcp_full_window(sk, slot), unread = ss_ring_used(&slot->rx);
	const struct tcp_sock *tp = tcp_sk(sk);
	u32 window = tcp_receive_window(tp);
	u8 scale = tp->rx_opt.rcv_wscale;

	if (unread + min_t(u32, full / 2, tp->advmss) <= full)
		window = max(window, full - unread);
	return min(ALIGN(window, 1U << scale), (u32)U16_MAX << scale);
}

static void ss_tcp_write_header(struct sock *sk, struct sk_buff *skb, u32 window, __be32 flags)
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

/* Sends @len bytes as @packets segments, or a bare acknowledgement. */
static bool ss_tcp_transmit(struct ss_session *s, struct ss_slot *slot, u32 len, u32 packets)
{
	u32 window = ss_tcp_choose_window(s->sk, slot);
	struct sock *sk = s->sk;
	struct tcp_sock *tp = tcp_sk(sk);
	struct sk_buff *skb;
	int err;

	skb = ss_ring_skb(&slot->tx, slot->sent, len, SS_TCP_HEADROOM, GFP_ATOMIC | __GFP_NOWARN);
	if (unlikely(!skb)) {
		ss_session_freeze(s, SPLITSTACK_REASON_MEMORY);
		return false;
	}
	/* Pacing may have stamped the kernel's last segment ahead of the clock. */
	tp->tcp_mstamp = div_u64(max(tcp_clock_ns(), tp->tcp_wstamp_ns), NSEC_PER_USEC);
	ss_tcp_write_header(sk, skb, window, len && (packets > 1 || slot->sent + len == slot->tx.head) ?
			    TCP_FLAG_ACK | TCP_FLAG_PSH : TCP_FLAG_ACK);
	skb->ip_summed = CHECKSUM_PARTIAL;
	skb->ooo_okay = !ss_tcp_in_flight(slot);
	skb_shinfo(skb)->gso_type = sk->sk_gso_type;
	skb_shinfo(skb)->gso_segs = packets;
	skb_shinfo(skb)->gso_size = packets > 1 ? tp->mss_cache : 0;
	skb_set_dst_pending_confirm(skb, READ_ONCE(sk->sk_dst_pending_confirm));
	skb_set_owner_w(skb, sk);
	inet_csk(sk)->icsk_af_ops->send_check(sk, skb);
	/* RFC 3168, section 6.1.4. */
	if ((tp->ecn_flags & TCP_ECN_OK) && (len || tcp_ca_needs_ecn(sk)))
		INET_ECN_xmit(sk);
	else if (tp->ecn_flags & TCP_ECN_OK)
		INET_ECN_dontxmit(sk);

	/* No answer is taken before the socket is unlocked, so the records can follow. */
	err = inet_csk(sk)->icsk_af_ops->queue_xmit(sk, skb, &inet_sk(sk)->cork.fl);
	tp->rcv_wup = tp->rcv_nxt;
	tp->rcv_wnd = window;
	tp->segs_out += packets;
	TCP_ADD_STATS(sock_net(sk), TCP_MIB_OUTSEGS, packets);
	ss_session_count_tx(s, net_xmit_eval(err) ? 0 : len, packets);
	if (unlikely(err))
		ss_session_freeze(s, SPLITSTACK_REASON_TRANSMIT);
	return !net_xmit_eval(err);
}

void ss_tcp_send_ack(struct ss_session *s)
{
	ss_tcp_transmit(s, ss_session_slot(s), 0, 1);
}

static bool ss_tcp_send_data(struct ss_session *s, struct ss_slot *slot, u32 len)
{
	struct inet_connection_sock *icsk = inet_csk(s->sk);
	struct tcp_sock *tp = tcp_sk(s->sk);
	u32 packets = len <= tp->mss_cache ? 1 : DIV_ROUND_UP(len, tp->mss_cache);

	if (!ss_tcp_transmit(s, slot, len, packets))
		return false;
	WRITE_ONCE(slot->sent, slot->sent + len);
	WRITE_ONCE(tp->snd_nxt, tp->snd_nxt + len);
	WRITE_ONCE(tp->write_seq, tp->snd_nxt);
	if (len < packets * tp->mss_cache)
		tp->snd_sml = tp->snd_nxt;
	tp->bytes_sent += len;
	tp->data_segs_out += packets;
	tp->lsndtime = tcp_jiffies32;
	if (tp->lsndtime - icsk->icsk_ack.lrcvtime < TCP_DELACK_MIN)
		inet_csk_enter_pingpong_mode(s->sk);
	NET_ADD_STATS(sock_net(s->sk), LINUX_MIB_TCPORIGDATASENT, packets);
	s->active_at = jiffies;
	ss_tcp_flight_grown(s, slot, packets);
	return true;
}

/* Corking, and Nagle's rule in Minshall's form: one short segment in flight. */
static bool ss_tcp_may_send_short(const struct ss_session *s, int flags)
{
	const struct tcp_sock *tp = tcp_sk(s->sk);

	if (s->tcp.flush)
		return true;
	if ((flags & MSG_MORE) || (tp->nonagle & TCP_NAGLE_CORK))
		return false;
	return (tp->nonagle & TCP_NAGLE_OFF) || !between(tp->snd_sml - 1, tp->snd_una, tp->snd_nxt) ||
	       tp->snd_una == tp->snd_nxt;
}

/* How much of what waits should leave in one buffer now. */
static u32 ss_tcp_next_len(const struct ss_session *s, const struct ss_slot *slot, int flags)
{
	u32 waiting = slot->tx.head - slot->sent, mss = tcp_sk(s->sk)->mss_cache;
	u32 len = min(waiting, ss_tcp_send_room(s, slot));
	const struct sock *sk = s->sk;

	if (len > mss)
		len = min(len, max(mss, min3(sk->sk_gso_max_size, sk->sk_gso_max_segs * mss,
					     (u32)SS_TCP_GSO_MAX)));
	if (len == waiting && ss_tcp_may_send_short(s, flags))
		return len;
	/* With nothing in flight, no acknowledgement will come to widen a small window. */
	if (len < waiting && len < mss && !ss_tcp_in_flight(slot))
		return len;
	return rounddown(len, mss);
}

/* Leaves the device's queue to others, as TCP small queues do. */
static bool ss_tcp_queue_is_long(const struct sock *sk)
{
	return sk_wmem_alloc_get(sk) > max_t(unsigned long, 2 * GSO_LEGACY_MAX_SIZE,
					     READ_ONCE(sk->sk_pacing_rate) >>
					     READ_ONCE(sk->sk_pacing_shift));
}

static void ss_tcp_send_waiting(struct ss_session *s, struct ss_slot *slot, int flags)
{
	const struct dst_entry *dst = __sk_dst_get(s->sk);
	u32 len;

	if (unlikely(dst && dst_mtu(dst) != inet_csk(s->sk)->icsk_pmtu_cookie)) {
		ss_session_freeze(s, SPLITSTACK_REASON_MTU);
		return;
	}
	if (!ss_tcp_in_flight(slot))
		ss_tcp_flight_start(s);
	do {
		len = ss_tcp_next_len(s, slot, flags);
		if (!len && unlikely(ss_tcp_flight_is_capped(s)))
			ss_session_freeze(s, SPLITSTACK_REASON_CONGESTION);
		if (!len || (ss_tcp_in_flight(slot) && ss_tcp_queue_is_long(s->sk)))
			return;
		if (!ss_tcp_in_flight(slot))
			s->tcp.progress_at = jiffies;
	} while (ss_tcp_send_data(s, slot, len) && slot->sent != slot->tx.head &&
		 ss_session_is_live(s));
}

static void ss_tcp_publish_tx(struct ss_session *s, struct ss_slot *slot)
{
	const struct tcp_sock *tp = tcp_sk(s->sk);
	struct splitstack_tx *tx = &slot->control->tx;
	u64 limit = (u64)ss_tcp_in_flight(slot) + tcp_notsent_lowat(tp);

	WRITE_ONCE(tx->limit, slot->tx.tail + min_t(u64, limit, READ_ONCE(s->sk->sk_sndbuf)));
	WRITE_ONCE(tx->edge, slot->sent + ss_tcp_send_room(s, slot));
	WRITE_ONCE(tx->small, tp->snd_sml - s->tcp.tx_base);
	WRITE_ONCE(tx->mss, tp->mss_cache);
	WRITE_ONCE(tx->flags, (tp->nonagle & TCP_NAGLE_OFF ? SPLITSTACK_TX_NODELAY : 0) |
			      (tp->nonagle & TCP_NAGLE_CORK ? SPLITSTACK_TX_CORK : 0));
	WRITE_ONCE(tx->sent, slot->sent);
}

static void ss_tcp_publish_rx(struct ss_session *s, struct ss_slot *slot)
{
	const struct tcp_sock *tp = tcp_sk(s->sk);
	struct splitstack_rx *rx = &slot->control->rx;
	u32 acked = slot->rx.head - (tp->rcv_nxt - tp->rcv_wup);

	WRITE_ONCE(rx->acked, acked);
	WRITE_ONCE(rx->edge, acked + tp->rcv_wnd);
	WRITE_ONCE(rx->window, ss_tcp_full_window(s->sk, slot));
	WRITE_ONCE(rx->mss, tp->advmss);
	WRITE_ONCE(rx->flags, slot->rx_flags | (sk_can_busy_loop(s->sk) ? SPLITSTACK_RX_ASK : 0) |
			      (inet_csk_in_pingpong_mode(s->sk) ? SPLITSTACK_RX_INTERACTIVE : 0));
}

static bool ss_tcp_ack_is_news(const struct sock *sk, const struct ss_slot *slot)
{
	const struct tcp_sock *tp = tcp_sk(sk);

	return ss_tcp_owes_ack(tp) || ss_tcp_choose_window(sk, slot) >
	       ALIGN(tcp_receive_window(tp), 1U << tp->rx_opt.rcv_wscale);
}

/* The one step that every event ends with. The session has no obstacle. */
void ss_tcp_output(struct ss_session *s, int flags)
{
	struct ss_slot *slot = ss_session_slot(s);
	struct sock *sk = s->sk;

	ss_tcp_reclaim(s);
	if (slot->sent != slot->tx.head)
		ss_tcp_send_waiting(s, slot, flags);
	if (slot->sent == slot->tx.head)
		s->tcp.flush = false;
	if ((flags & MSG_SPLITSTACK_ACK) && ss_tcp_ack_is_news(sk, slot))
		ss_tcp_send_ack(s);
	ss_tcp_publish_tx(s, slot);
	ss_tcp_publish_rx(s, slot);

	/* No deadline is nearer than this; the watchdog works out the real one. */
	if (ss_ring_used(&slot->tx) || ss_tcp_owes_ack(tcp_sk(sk)))
		ss_watchdog_arm(s, jiffies + TCP_DELACK_MIN);
	if (unlikely(test_bit(SOCK_NOSPACE, &sk->sk_socket->flags)) && ss_tcp_is_writable(sk, slot))
		sk->sk_write_space(sk);
}
