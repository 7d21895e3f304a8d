// SPDX-License-Identifier: GPL-2.0
/*
 * What to send, and when. The program supplies bytes and the moment; how much may
 * leave comes from the socket, by TCP's own rules.
 */
#include "path/direct.h"
#include "tcp/flight.h"
#include "tcp/publish.h"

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

/* Sends @len bytes at @pos as @packets segments, or a bare acknowledgment. In a bottom half. */
static __always_inline bool ss_tcp_transmit(struct ss_session *s, struct ss_slot *slot, u32 pos,
					    u32 len, u32 packets, bool push)
{
	u32 window = ss_tcp_choose_window(s, slot);
	struct sock *sk = s->sk;
	struct tcp_sock *tp = tcp_sk(sk);
	__be32 word = TCP_FLAG_ACK | (push ? TCP_FLAG_PSH : 0) |
		      htonl(window >> tp->rx_opt.rcv_wscale);
	int err;

	/* No answer is taken before the socket is unlocked, so the records can follow. */
	if (unlikely(!ss_tcp_packet_send(s, pos, len, packets, word, &err))) {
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
	ss_session_count_tx(s, pos == slot->sent ? len : 0, packets);
	return true;
}

/* The next packet leaves now, unless pacing says later. Returns how long ago it could have. */
static __always_inline u64 ss_tcp_set_departure(struct tcp_sock *tp)
{
	u64 allowed = tp->tcp_wstamp_ns;

	tp->tcp_wstamp_ns = max(allowed, tp->tcp_clock_cache);
	return tp->tcp_wstamp_ns - allowed;
}

void ss_tcp_send_ack(struct ss_session *s)
{
	ss_tcp_read_clock(tcp_sk(s->sk));
	ss_tcp_set_departure(tcp_sk(s->sk));
	local_bh_disable();
	ss_tcp_transmit(s, ss_session_slot(s), ss_session_slot(s)->sent, 0, 1, false);
	local_bh_enable();
}

void ss_tcp_ack_if_news(struct ss_session *s, struct ss_slot *slot)
{
	const struct tcp_sock *tp = tcp_sk(s->sk);

	if (ss_tcp_owes_ack(tp) || ss_tcp_choose_window(s, slot) >
	    ALIGN(tcp_receive_window(tp), 1U << tp->rx_opt.rcv_wscale))
		ss_tcp_send_ack(s);
}

static __always_inline bool ss_tcp_send_packet(struct ss_session *s, struct ss_slot *slot,
					       struct ss_tcp_burst *burst, u32 len, bool push)
{
	struct tcp_sock *tp = tcp_sk(s->sk);
	u32 packets = len <= tp->mss_cache ? 1 : DIV_ROUND_UP(len, tp->mss_cache);

	if (unlikely(!ss_tcp_transmit(s, slot, slot->sent, len, packets, push)))
		return false;
	WRITE_ONCE(slot->sent, slot->sent + len);
	WRITE_ONCE(tp->snd_nxt, tp->snd_nxt + len);
	WRITE_ONCE(tp->write_seq, tp->snd_nxt);
	if (len < packets * tp->mss_cache)
		tp->snd_sml = tp->snd_nxt;
	tp->bytes_sent += len;
	tp->data_segs_out += packets;
	burst->end = tp->snd_nxt;
	burst->packets += packets;
	ss_tcp(s)->packets_out += packets;
	ss_tcp(s)->cpu = smp_processor_id();
	NET_ADD_STATS(sock_net(s->sk), LINUX_MIB_TCPORIGDATASENT, packets);
	return true;
}

/* PSH ends a write, and each half window of a long one. */
static __always_inline bool ss_tcp_pushes(struct tcp_sock *tp, const struct ss_slot *slot, u32 len,
					  int flags)
{
	bool ends = slot->sent + len == slot->tx.head &&
		    (!(flags & MSG_MORE) || len < tp->mss_cache);

	if (!ends && tp->snd_nxt + len - tp->pushed_seq <= tp->max_window / 2)
		return false;
	tp->pushed_seq = tp->snd_nxt + len;
	return true;
}

/* Segmenting in software would cost more than the direct path does, and sum afterwards. */
static noinline bool ss_tcp_send_singly(struct ss_session *s, struct ss_slot *slot,
					struct ss_tcp_burst *burst, u32 len)
{
	while (len && ss_session_is_live(s)) {
		u32 part = min_t(u32, len, burst->mss);

		len -= part;
		if (!ss_tcp_send_packet(s, slot, burst, part, !len))
			return false;
	}
	return !len;
}

static __always_inline bool ss_tcp_send_burst(struct ss_session *s, struct ss_slot *slot, u32 len,
					      int flags, bool timed)
{
	struct ss_tcp_burst *burst = ss_tcp_flight_add(s);
	struct sock *sk = s->sk;
	struct tcp_sock *tp = tcp_sk(sk);
	u64 late_ns = ss_tcp_set_departure(tp);
	bool sent;

	if (unlikely(!burst)) {
		ss_session_freeze(s, SPLITSTACK_REASON_MEMORY);
		return false;
	}
	if (!ss_tcp_in_flight(slot)) {
		ss_tcp(s)->progress_at = jiffies;
		if (timed)
			tcp_ca_event(sk, CA_EVENT_TX_START);
	}
	burst->left_ns = tp->tcp_wstamp_ns;
	burst->end = tp->snd_nxt;
	burst->packets = 0;
	burst->mss = tp->mss_cache;
	burst->full = len >= tp->mss_cache;
	burst->pushed = ss_tcp_pushes(tp, slot, len, flags);
	burst->timed = timed;
	burst->repeated = false;
	if (len > tp->mss_cache && !s->tx_detour && ss_tcp_must_sum(sk, tp->mss_cache))
		sent = ss_tcp_send_singly(s, slot, burst, len);
	else
		sent = ss_tcp_send_packet(s, slot, burst, len, burst->pushed || len > burst->mss);
	if (timed) {
		tp->lsndtime = tcp_jiffies32;
		ss_tcp_flight_time(s, burst);
		if (sk->sk_pacing_status != SK_PACING_NONE)
			ss_tcp_pace(sk, len, late_ns);
	}
	return sent;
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

/* Cuts @len, which is over a segment, to a burst. Sets *full if that waits for the window. */
static noinline u32 ss_tcp_cut_to_burst(const struct ss_session *s, struct ss_slot *slot, u32 len,
					bool *full)
{
	const struct tcp_sock *tp = tcp_sk(s->sk);
	u32 segments = ss_tcp_burst_segments(s->sk), mss = tp->mss_cache;
	u32 free = tcp_snd_cwnd(tp) - ss_tcp(s)->packets_out;
	u32 room = min_t(u64, len, (u64)free * mss);

	if (room < min(slot->tx.head - slot->sent, segments * mss) &&
	    ss_tcp_should_defer(s, room)) {
		*full = room < len;
		return 0;
	}
	/* Half the window at most, so that one acknowledgment never has to stand for all. */
	len = min(room, min(segments, max(tcp_snd_cwnd(tp) / 2, 1U)) * mss);
	if (slot->chunks.count > MAX_SKB_FRAGS)
		len = ss_chunks_reach(&slot->chunks, slot->sent, len);
	return len;
}

/* How much of what waits should leave now. */
static __always_inline u32 ss_tcp_next_len(struct ss_session *s, struct ss_slot *slot, int flags,
					   bool *full)
{
	const struct tcp_sock *tp = tcp_sk(s->sk);
	u32 len = ss_tcp_window_room(s->sk, slot);

	if (ss_tcp_flight(s)->oldest &&
	    (ss_tcp(s)->packets_out >= tcp_snd_cwnd(tp) || ss_tcp_flight_is_full(s) ||
	     ss_tcp_would_overtake(s, slot)))
		return 0;
	if (!ss_tcp_may_send_short(s, flags))
		len = len < tp->mss_cache ? 0 : rounddown(len, tp->mss_cache);
	if (len > tp->mss_cache || unlikely(len && slot->chunks.count > MAX_SKB_FRAGS))
		len = ss_tcp_cut_to_burst(s, slot, len, full);
	if (len && (ss_tcp_flight(s)->oldest || s->sk->sk_pacing_status) &&
	    ss_tcp_must_wait(s, len))
		return 0;
	return len;
}

/*
 * Reading the clock and learning from the acknowledgment would be much of a short message's
 * cost. Once a tick is enough, unless the window is growing or something goes by the clock.
 */
static bool ss_tcp_must_time_all(const struct ss_session *s)
{
	const struct tcp_congestion_ops *ca = inet_csk(s->sk)->icsk_ca_ops;

	return tcp_is_cwnd_limited(s->sk) || s->sk->sk_pacing_status != SK_PACING_NONE ||
	       ca->cong_control || ca->in_ack_event;
}

/* Has the program let the sender run dry? Rate samples then say nothing of the path. */
static bool ss_tcp_is_starved(const struct ss_session *s, const struct ss_slot *slot)
{
	const struct tcp_sock *tp = tcp_sk(s->sk);

	return slot->tx.head != ss_tcp_flight(s)->written &&
	       (s32)(ss_tcp_flight(s)->written - slot->sent) < (s32)tp->mss_cache &&
	       !sk_wmem_alloc_get(s->sk) && ss_tcp(s)->packets_out < tcp_snd_cwnd(tp);
}

/* False if the session is to go. */
static noinline bool ss_tcp_start_timing(struct ss_session *s, const struct ss_slot *slot)
{
	const struct dst_entry *dst = __sk_dst_get(s->sk);
	struct tcp_sock *tp = tcp_sk(s->sk);

	if (dst && dst_mtu(dst) != inet_csk(s->sk)->icsk_pmtu_cookie) {
		ss_session_freeze(s, SPLITSTACK_REASON_MTU);
		return false;
	}
	if (unlikely(inet_csk(s->sk)->icsk_ca_state != TCP_CA_Open)) {
		ss_session_freeze(s, SPLITSTACK_REASON_CONGESTION);
		return false;
	}
	ss_tcp_read_clock(tp);
	if (ss_tcp_is_starved(s, slot))
		tp->app_limited = tp->delivered + ss_tcp(s)->packets_out ?: 1;
	if (!ss_tcp_flight(s)->oldest && ss_tcp_window_room(s->sk, slot))
		ss_tcp_restart_after_idle(s->sk);
	return true;
}

/* Notes how much of the congestion window is in use, which gates its growth. */
static __always_inline void ss_tcp_note_use(struct ss_session *s, bool full)
{
	u32 packets = ss_tcp(s)->packets_out;
	struct tcp_sock *tp = tcp_sk(s->sk);

	if (full || !before(tp->snd_una, tp->cwnd_usage_seq) ||
	    (!tp->is_cwnd_limited && packets > tp->max_packets_out)) {
		tp->is_cwnd_limited = full;
		tp->max_packets_out = packets;
		tp->cwnd_usage_seq = tp->snd_nxt;
	}
	if (tcp_is_cwnd_limited(s->sk)) {
		tp->snd_cwnd_used = 0;
		tp->snd_cwnd_stamp = tcp_jiffies32;
		return;
	}
	tp->snd_cwnd_used = max(tp->snd_cwnd_used, packets);
	if (unlikely(tcp_jiffies32 - tp->snd_cwnd_stamp >= inet_csk(s->sk)->icsk_rto))
		ss_tcp_decay_window(s->sk);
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

/* False if nothing has left. */
static noinline bool ss_tcp_send_bursts(struct ss_session *s, struct ss_slot *slot, int flags)
{
	bool timed = ss_tcp(s)->untimed_tick != tcp_jiffies32, full = false;
	u32 len, from = slot->sent;

	if (timed && !ss_tcp_start_timing(s, slot))
		return false;
	ss_tcp_flight(s)->written = slot->tx.head;
	do {
		len = ss_tcp_next_len(s, slot, flags, &full);
	} while (len && ss_tcp_send_burst(s, slot, len, flags, timed) &&
		 slot->sent != slot->tx.head && ss_session_is_live(s));

	full |= ss_tcp(s)->packets_out >= tcp_snd_cwnd(tcp_sk(s->sk));
	if (full || slot->sent != from)
		ss_tcp_note_use(s, full);
	if (slot->sent == from)
		return false;
	ss_tcp(s)->untimed_tick = tcp_jiffies32 - ss_tcp_must_time_all(s);
	if (timed) {
		ss_tcp_flight(s)->sent_at = jiffies + tcp_pacing_delay(s->sk);
		s->active_at = jiffies;
	}
	return true;
}

/* The usual message: one segment that nothing can hold back, and that changes no estimate. */
static __always_inline bool ss_tcp_is_plain_message(const struct ss_session *s, u32 len, int flags)
{
	const struct tcp_sock *tp = tcp_sk(s->sk);

	return !ss_tcp_flight(s)->oldest && ss_tcp(s)->untimed_tick == tcp_jiffies32 &&
	       len < tp->mss_cache && len <= tp->snd_wnd && !(flags & MSG_MORE) &&
	       !(tp->nonagle & TCP_NAGLE_CORK) && ss_session_slot(s)->chunks.count <= MAX_SKB_FRAGS;
}

void ss_tcp_send_waiting(struct ss_session *s, struct ss_slot *slot, int flags)
{
	u32 len = slot->tx.head - slot->sent;

	if (ss_tcp_is_plain_message(s, len, flags) ? !ss_tcp_send_burst(s, slot, len, 0, false) :
						     !ss_tcp_send_bursts(s, slot, flags))
		return;
	if (slot->sent == slot->tx.head)
		ss_tcp(s)->flush = false;
	ss_tcp_note_reply(s);
	ss_tcp_publish_sent(s, slot);
}

static bool ss_tcp_send_last_again(struct ss_session *s, struct ss_slot *slot)
{
	struct tcp_sock *tp = tcp_sk(s->sk);
	u32 len;

	ss_tcp_set_departure(tp);
	len = ss_tcp_flight_repeat_last(s);
	if (!len ||
	    !ss_tcp_transmit(s, slot, slot->sent - len, len, 1, ss_tcp_flight(s)->newest->pushed))
		return false;
	tp->bytes_sent += len;
	tp->bytes_retrans += len;
	tp->data_segs_out++;
	tp->total_retrans++;
	tp->lsndtime = tcp_jiffies32;
	TCP_INC_STATS(sock_net(s->sk), TCP_MIB_RETRANSSEGS);
	return true;
}

/*
 * RFC 8985, section 7.3: a new segment if the peer has room, or else the last again. Usually the
 * acknowledgment was only delayed, and a recall would have been for nothing.
 */
void ss_tcp_send_probe(struct ss_session *s, struct ss_slot *slot)
{
	struct tcp_sock *tp = tcp_sk(s->sk);
	u32 len = min(ss_tcp_window_room(s->sk, slot), tp->mss_cache);

	if (!ss_tcp_start_timing(s, slot))
		return;
	if (len && slot->chunks.count)
		len = ss_chunks_reach(&slot->chunks, slot->sent, len);
	if (len ? !ss_tcp_send_burst(s, slot, len, 0, true) : !ss_tcp_send_last_again(s, slot)) {
		ss_session_freeze(s, SPLITSTACK_REASON_OVERDUE);
		return;
	}
	if (len)
		ss_tcp_note_use(s, ss_tcp(s)->packets_out >= tcp_snd_cwnd(tp));
	tp->tlp_retrans = !len;
	tp->tlp_high_seq = tp->snd_nxt;
	ss_tcp(s)->progress_at = jiffies;
	NET_INC_STATS(sock_net(s->sk), LINUX_MIB_TCPLOSSPROBES);
}
