// SPDX-License-Identifier: GPL-2.0
/* Segments on the main path: in order, within the window, with nothing lost. */
#include <net/busy_poll.h>
#include <net/inet_ecn.h>

#include "core/table.h"
#include "path/ingress.h"
#include "tcp/publish.h"
#include "trace.h"

/*
 * When the peer sends from two CPUs, its data and its bare acknowledgments pass each other. That
 * is no sign of loss, so this has the tests of RFC 9293, section 3.10.7.4, and of RFC 7323,
 * section 5.3. TCP drops a bare one that fails them, and data that it has had, with an answer.
 */
static noinline enum splitstack_reason ss_tcp_judge_disorder(const struct tcp_sock *tp,
							     const struct ss_segment *seg)
{
	u32 oldest_ack = tp->snd_una - min_t(u64, tp->max_window, tp->bytes_acked);
	bool acceptable = between(seg->seq, tp->rcv_wup, tp->rcv_nxt + tcp_receive_window(tp)) &&
			  between(seg->ack, oldest_ack, tp->snd_nxt) &&
			  (!tp->rx_opt.tstamp_ok ||
			   (s32)(tp->rx_opt.ts_recent - seg->tsval) <= TCP_PAWS_WINDOW);

	if (!seg->len)
		return acceptable ? SPLITSTACK_REASON_NONE : SS_TCP_PASS;
	if (!after(seg->seq + seg->len, tp->rcv_nxt))
		return SS_TCP_PASS;
	return acceptable && seg->seq == tp->rcv_nxt ? SPLITSTACK_REASON_NONE :
						       SPLITSTACK_REASON_LOSS;
}

/* By TCP's own rules, short of compacting the queue. */
static noinline enum splitstack_reason ss_tcp_make_queue_room(struct sock *sk, struct sk_buff *skb,
							      struct ss_segment *seg)
{
	seg->to_queue = true;
	return atomic_read(&sk->sk_rmem_alloc) <= READ_ONCE(sk->sk_rcvbuf) &&
	       sk_rmem_schedule(sk, skb, skb->truesize) ? SPLITSTACK_REASON_NONE :
							  SPLITSTACK_REASON_MEMORY;
}

static noinline enum splitstack_reason ss_tcp_make_room(struct ss_session *s, struct sk_buff *skb,
							struct ss_segment *seg)
{
	const struct ss_slot *slot = ss_session_slot(s);

	ss_tcp_reclaim(s);
	if (seg->len > ss_slot_rx_room(slot))
		return slot->serves ? ss_tcp_make_queue_room(s->sk, skb, seg) :
				      SPLITSTACK_REASON_RING;
	return ss_tcp_charge(s, seg->len) ? SPLITSTACK_REASON_NONE : SPLITSTACK_REASON_MEMORY;
}

/* The ring must not get ahead of the queue, or of a call that reads there. It has no TCP_INQ. */
static __always_inline bool ss_tcp_passes_ring(const struct ss_session *s,
					       const struct ss_slot *slot, u32 len)
{
	const struct tcp_sock *tp = tcp_sk(s->sk);

	return slot->serves && (len > min_t(u32, slot->rx.size, SS_TCP_RING_ARRIVAL_MAX) ||
				ss_tcp_queued(tp) || atomic_read(&s->callers) || tp->recvmsg_inq);
}

static __always_inline enum splitstack_reason ss_tcp_place(struct ss_session *s,
							   const struct ss_slot *slot,
							   struct sk_buff *skb,
							   struct ss_segment *seg)
{
	if (ss_tcp_passes_ring(s, slot, seg->len))
		return ss_tcp_make_queue_room(s->sk, skb, seg);
	if (unlikely(seg->len > ss_slot_rx_room(slot) || !ss_tcp_charge_covers(s, slot, seg->len)))
		return ss_tcp_make_room(s, skb, seg);
	return SPLITSTACK_REASON_NONE;
}

/* Says why a well-formed segment is for the kernel. Changes nothing that TCP sees. */
enum splitstack_reason ss_tcp_judge(struct ss_session *s, struct sk_buff *skb,
				    struct ss_segment *seg, u8 dsfield)
{
	struct ss_slot *slot = ss_session_slot(s);
	const struct tcp_sock *tp = tcp_sk(s->sk);
	enum splitstack_reason reason = ss_tcp_new_obstacle(s, slot);

	seg->to_queue = false;
	if (unlikely(reason))
		return reason;
	if (unlikely(INET_ECN_is_ce(dsfield)))
		return SPLITSTACK_REASON_CONGESTION;
	if (unlikely(seg->seq != tp->rcv_nxt || !between(seg->ack, tp->snd_una, tp->snd_nxt) ||
		     (tp->rx_opt.tstamp_ok && before(seg->tsval, tp->rx_opt.ts_recent)))) {
		reason = ss_tcp_judge_disorder(tp, seg);
		if (reason)
			return reason;
	}
	/* Without SACK, a duplicate (RFC 5681, section 2) is the only sign of loss. */
	if (unlikely(!tcp_is_sack(tp)) && !seg->len && seg->ack == tp->snd_una &&
	    seg->ack != tp->snd_nxt && seg->window << tp->rx_opt.snd_wscale <= tp->snd_wnd)
		return SPLITSTACK_REASON_LOSS;
	/* TCP works out whether a loss probe has repaired anything: RFC 8985, section 7.4. */
	if (unlikely(tp->tlp_high_seq) && tp->tlp_retrans && !before(seg->ack, tp->tlp_high_seq)) {
		if (!seg->len)
			return SS_TCP_PASS;
		if (seg->ack != tp->tlp_high_seq)
			return SPLITSTACK_REASON_LOSS;
	}
	if (!seg->len)
		return SPLITSTACK_REASON_NONE;
	if (unlikely(seg->len > tcp_receive_window(tp)))
		return SPLITSTACK_REASON_SEGMENT;
	if (unlikely(slot->channel) && READ_ONCE(slot->channel->receives))
		return SPLITSTACK_REASON_SHORTCUT;
	return ss_tcp_place(s, slot, skb, seg);
}

/* TCP is to have the segment, for @reason. That is a recall if it needs its queues for it. */
void ss_tcp_give_up(struct ss_session *s, const struct tcphdr *th, u32 len,
		    enum splitstack_reason reason)
{
	bool stamps = tcp_sk(s->sk)->rx_opt.tstamp_ok;

	if (reason != SS_TCP_PASS &&
	    (reason != SPLITSTACK_REASON_LOSS || !ss_segment_is_dsack(th, len, stamps)))
		ss_session_freeze(s, reason);
}

/* RFC 7323, section 4.3. */
static __always_inline void ss_tcp_take_stamp(struct tcp_sock *tp, const struct ss_segment *seg)
{
	if (tp->rx_opt.tstamp_ok && after(seg->tsval, tp->rx_opt.ts_recent) &&
	    seg->seq == tp->rcv_wup) {
		tp->rx_opt.ts_recent = seg->tsval;
		tp->rx_opt.ts_recent_stamp = ktime_get_seconds();
	}
}

/* TCP keeps a segment to half of the largest window that the peer has offered. */
static noinline void ss_tcp_take_largest_window(struct ss_session *s, u32 window)
{
	const struct inet_connection_sock *icsk = inet_csk(s->sk);
	struct tcp_sock *tp = tcp_sk(s->sk);
	int options = tp->tcp_header_len - sizeof(struct tcphdr) + icsk->icsk_ext_hdr_len;
	int mss = min_t(int, icsk->icsk_pmtu_cookie - tcp_mss_to_mtu(s->sk, 0),
			tp->rx_opt.mss_clamp - options);

	tp->max_window = window;
	WRITE_ONCE(tp->mss_cache, max_t(int, tp->mss_cache, tcp_bound_to_half_wnd(tp, mss)));
	ss_tcp_publish_settings(s);
}

static __always_inline void ss_tcp_take_ack(struct ss_session *s, const struct ss_segment *seg)
{
	struct sock *sk = s->sk;
	struct tcp_sock *tp = tcp_sk(sk);
	u32 window = seg->window << tp->rx_opt.snd_wscale;

	ss_tcp_take_stamp(tp, seg);
	if (unlikely(before(seg->ack, tp->snd_una)))
		return;
	/* A segment that is new in nothing but a smaller window has been overtaken. */
	if (seg->ack != tp->snd_una || after(seg->seq, tp->snd_wl1) ||
	    (seg->seq == tp->snd_wl1 && (window > tp->snd_wnd || !window))) {
		tp->snd_wl1 = seg->seq;
		tp->snd_wnd = window;
		tp->pred_flags = 0;	/* it holds the old window */
		if (unlikely(window > tp->max_window))
			ss_tcp_take_largest_window(s, window);
	}
	tp->bytes_acked += seg->ack - tp->snd_una;
	tp->snd_una = seg->ack;
	tp->rcv_tstamp = tcp_jiffies32;
	inet_csk(sk)->icsk_probes_out = 0;
	WRITE_ONCE(sk->sk_err_soft, 0);
}

/*
 * Once in each window's worth of data, a lap. One that goes by within a few round trips was
 * limited by the window. TCP's own tuning sizes the buffer, from what has been read in the
 * lap; its timestamps know no round trip below a millisecond.
 */
static noinline void ss_tcp_tune_window(struct ss_session *s, struct ss_slot *slot)
{
	struct tcp_sock *tp = tcp_sk(s->sk);
	u64 now = tcp_clock_us(), rtt = max(tp->srtt_us, tp->rcv_rtt_est.rtt_us) >> 3;
	u64 took = now - ss_tcp(s)->lap_start_us;
	u32 read = tp->copied_seq - ss_slot_unread(slot) - ss_tcp(s)->lap_read;

	tp->rcv_rtt_est.rtt_us = tp->rcv_rtt_est.rtt_us ?: tp->srtt_us;
	tp->rcvq_space.seq = tp->copied_seq;
	/* It expects to run after a read, and newer kernels take away what is still queued. */
	if (took < 3 * max_t(u64, rtt, USEC_PER_MSEC))
		tp->rcvq_space.seq -= read + min(read, ss_tcp_queued(tp));
	tcp_read_done(s->sk, 0);
	if (!slot->serves && ss_tcp_buffer_window(s->sk) > slot->rx.size &&
	    (took < 3 * rtt || ss_slot_unread(slot) > slot->rx.size / 2))
		slot->rx_flags |= SPLITSTACK_RX_GROW;
	ss_tcp(s)->lap_start_us = now;
	ss_tcp(s)->lap_read += read;
	ss_tcp(s)->lap_end = tp->rcv_nxt + ss_tcp_full_window(s->sk, slot);
	ss_tcp_publish_settings(s);
}

/* If not, then as in TCP a reader that has fallen behind acknowledges only as it reads. */
static noinline bool ss_tcp_window_holds(const struct ss_session *s)
{
	const struct ss_slot *slot = ss_session_slot(s);
	const struct tcp_sock *tp = tcp_sk(s->sk);
	u32 room = ss_tcp_receive_room(s->sk, slot, ss_tcp_full_window(s->sk, slot));

	return ALIGN(room, 1U << tp->rx_opt.rcv_wscale) >= tp->rcv_wnd;
}

/* RFC 5681, section 4.2, and the prompt acknowledgments of a connection's start. */
static __always_inline bool ss_tcp_must_ack_now(const struct ss_session *s)
{
	struct inet_connection_sock *icsk = inet_csk(s->sk);
	const struct tcp_sock *tp = tcp_sk(s->sk);

	if (unlikely(s->flags & SPLITSTACK_MIGRATE_ACK_NOW))
		return true;
	if (icsk->icsk_ack.quick && !inet_csk_in_pingpong_mode(s->sk) &&
	    !(s->flags & SPLITSTACK_MIGRATE_ACK_LATE)) {
		icsk->icsk_ack.quick--;
		return true;
	}
	return ss_tcp_owes_several(s->sk) &&
	       (ss_tcp_queued(tp) <= GSO_LEGACY_MAX_SIZE || ss_tcp_window_holds(s));
}

/* Leaves @skb to be freed if the last buffer in the queue can take its payload. */
static bool ss_tcp_coalesce(struct sock *sk, struct sk_buff *skb, bool *stolen)
{
	struct sk_buff *last = skb_peek_tail(&sk->sk_receive_queue);
	u32 len = skb->len;
	int more;

	if (!last || !skb_try_coalesce(last, skb, stolen, &more))
		return false;
	atomic_add(more, &sk->sk_rmem_alloc);
	sk_mem_charge(sk, more);
	TCP_SKB_CB(last)->end_seq += len;
	return true;
}

/* Puts the segment in the socket's own queue, as TCP would have. */
static noinline void ss_tcp_enqueue(struct ss_session *s, struct sk_buff *skb,
				    const struct ss_segment *seg)
{
	struct sock *sk = s->sk;
	bool stolen;

	__skb_pull(skb, seg->header_len);
	skb_dst_drop(skb);
	secpath_reset(skb);
	nf_reset_ct(skb);
	skb->dev = NULL;
	*TCP_SKB_CB(skb) = (struct tcp_skb_cb) { .seq = seg->seq, .end_seq = seg->seq + seg->len };
	if (ss_tcp_coalesce(sk, skb, &stolen)) {
		kfree_skb_partial(skb, stolen);
	} else {
		skb_set_owner_r(skb, sk);
		__skb_queue_tail(&sk->sk_receive_queue, skb);
	}
}

/* The payload is in the ring, past its head, unless it is for the queue. Says to acknowledge it. */
static __always_inline bool ss_tcp_take_data(struct ss_session *s, struct sk_buff *skb,
					     const struct ss_segment *seg)
{
	struct inet_connection_sock *icsk = inet_csk(s->sk);
	u32 size = skb_shinfo(skb)->gso_size ?: seg->len;
	struct ss_slot *slot = ss_session_slot(s);
	struct tcp_sock *tp = tcp_sk(s->sk);

	if (!ss_tcp_owes_ack(tp)) {
		ss_tcp(s)->owed_at = jiffies;
		if (!tcp_hdr(skb)->psh && seg->len >= icsk->icsk_ack.rcv_mss)
			ss_tcp_set_debt(s, slot, SS_DEBT_UNPUSHED);
	} else {
		ss_tcp_set_debt(s, slot, SS_DEBT_SEVERAL);
	}
	if (unlikely(size > icsk->icsk_ack.rcv_mss) && icsk->icsk_ack.rcv_mss < tp->advmss) {
		icsk->icsk_ack.rcv_mss = min_t(u32, size, tp->advmss);
		ss_tcp_publish_settings(s);
	}
	if (seg->to_queue) {
		ss_tcp_enqueue(s, skb, seg);
		ss_tcp_publish_flags(s, slot);
		/* Second, so that a program that poll wakes looks past its ring. */
		smp_store_release(&tp->rcv_nxt, tp->rcv_nxt + seg->len);
	} else {
		/*
		 * tcp_poll() loads these two in either order. A program that has read the bytes
		 * finds copied_seq moved, and one that finds only rcv_nxt moved finds the bytes.
		 */
		WRITE_ONCE(tp->copied_seq, tp->rcv_nxt + seg->len);
		ss_slot_deliver(slot, seg->len);
		smp_store_release(&tp->rcv_nxt, tp->copied_seq); /* see above */
	}
	tp->bytes_received += seg->len;
	icsk->icsk_ack.lrcvtime = tcp_jiffies32;
	if (unlikely(!before(tp->rcv_nxt, ss_tcp(s)->lap_end)))
		ss_tcp_tune_window(s, slot);
	ss_session_data_ready(s);
	return ss_tcp_must_ack_now(s);
}

/* A payload that cannot be read is for the kernel, which can hand it on unread. */
static __always_inline bool ss_tcp_copy(struct ss_session *s, const struct sk_buff *skb,
					const struct ss_segment *seg)
{
	const struct ss_ring *ring = &ss_session_slot(s)->rx;

	if (seg->to_queue || !seg->len ||
	    likely(ss_ring_put_skb(ring, ring->head, skb, seg->header_len, seg->len)))
		return true;
	ss_session_freeze(s, SPLITSTACK_REASON_SEGMENT);
	return false;
}

/* For a segment that no device has checked: one pass both copies and sums it. */
static noinline bool ss_tcp_copy_and_check(struct ss_session *s, const struct sk_buff *skb,
					   const struct ss_segment *seg)
{
	const struct ss_ring *ring = &ss_session_slot(s)->rx;
	__wsum sum = ss_tcp_pseudo_sum(s->sk, ss_sock_is_ipv4(s->sk), skb->len);

	if (seg->to_queue || !seg->len)
		sum = skb_checksum(skb, 0, skb->len, sum);
	else
		sum = csum_add(csum_partial(skb->data, seg->header_len, sum),
			       skb_copy_and_csum_bits(skb, seg->header_len,
						      ss_ring_at(ring, ring->head), seg->len));
	if (likely(!csum_fold(sum)))
		return true;
	__TCP_INC_STATS(sock_net(s->sk), TCP_MIB_CSUMERRORS);
	__TCP_INC_STATS(sock_net(s->sk), TCP_MIB_INERRS);
	return false;
}

/* Consumes a segment that ss_tcp_judge() has passed, and that was copied. In a bottom half. */
static __always_inline void ss_tcp_input(struct ss_session *s, struct sk_buff *skb,
					 const struct ss_segment *seg)
{
	int flags = 0;

	s->active_at = jiffies;
	this_cpu_inc(s->net->stats->rx_packets);
	if (unlikely(ss_packet_tag(skb)) && s->hear_tag)
		s->hear_tag(s, skb);
	ss_tcp_take_ack(s, seg);
	if (seg->len && ss_tcp_take_data(s, skb, seg))
		flags = MSG_SPLITSTACK_ACK;
	ss_tcp_output(s, flags);
	if (!seg->to_queue)
		napi_consume_skb(skb, 1);
}

/* One that TCP has not seen; @skb starts at its header. False if it is to be dropped. */
bool ss_tcp_arrive(struct ss_session *s, struct sk_buff *skb, const struct ss_segment *seg)
{
	struct sock *sk = s->sk;

	__TCP_INC_STATS(sock_net(sk), TCP_MIB_INSEGS);
	/* Cgroup programs and security modules. A filter that is just being attached may trim. */
	if (unlikely(sk_filter(sk, skb) || skb->len != seg->header_len + seg->len)) {
		sk_drops_skbadd(sk, skb);
		ss_trace(drop, s, SPLITSTACK_REASON_POLICY);
		return false;
	}
	if (unlikely(!(likely(skb_csum_unnecessary(skb)) ? ss_tcp_copy(s, skb, seg) :
							   ss_tcp_copy_and_check(s, skb, seg)))) {
		ss_trace(drop, s, SPLITSTACK_REASON_SEGMENT);
		return false;
	}
	tcp_segs_in(tcp_sk(sk), skb);
	ss_tcp(s)->segs_in = tcp_sk(sk)->segs_in;
	sk_incoming_cpu_update(sk);
	sk_mark_napi_id(sk, skb);
	sock_rps_save_rxhash(sk, skb);
	ss_tcp_input(s, skb, seg);
	return true;
}

/* Makes room before rcv_nxt, by giving all that is unread earlier sequence numbers. */
static void ss_tcp_enqueue_handed(struct ss_session *s, struct sk_buff *skb,
				  const struct ss_segment *seg)
{
	struct tcp_sock *tp = tcp_sk(s->sk);
	struct sk_buff *queued;

	skb_queue_walk(&s->sk->sk_receive_queue, queued) {
		TCP_SKB_CB(queued)->seq -= seg->len;
		TCP_SKB_CB(queued)->end_seq -= seg->len;
	}
	tp->rcvq_space.seq -= seg->len;
	ss_tcp_enqueue(s, skb, seg);
	ss_tcp_publish_flags(s, ss_session_slot(s));
	/* Second, so that a program that poll wakes looks past its ring. */
	smp_store_release(&tp->copied_seq, tp->copied_seq - seg->len);
	ss_tcp_keep_window(s->sk, tp->rcv_nxt);
}

static __always_inline void ss_tcp_note_handed(struct ss_session *s, u32 len)
{
	ss_tcp(s)->lap_read -= len;
	tcp_sk(s->sk)->bytes_received += len;
	ss_session_data_ready(s);
}

/* The bytes are in the ring, past its head. */
static __always_inline void ss_tcp_deliver_handed(struct ss_session *s, u32 len)
{
	ss_slot_deliver(ss_session_slot(s), len);
	ss_tcp_publish_window(s->sk, ss_session_slot(s));
	ss_tcp_note_handed(s, len);
}

/*
 * Consumes the stream's next bytes, which have come with no packet, and so take no sequence
 * numbers and no window. False if they have to come in one after all. Bottom halves are off.
 */
bool ss_tcp_take_handed(struct ss_session *s, struct sk_buff *skb)
{
	struct ss_segment seg = { .seq = tcp_sk(s->sk)->rcv_nxt - skb->len, .len = skb->len };

	if (!ss_tcp_can_serve(s) || ss_tcp_place(s, ss_session_slot(s), skb, &seg) ||
	    !ss_tcp_copy(s, skb, &seg))
		return false;
	if (seg.to_queue) {
		ss_tcp_enqueue_handed(s, skb, &seg);
		ss_tcp_note_handed(s, seg.len);
	} else {
		ss_tcp_deliver_handed(s, seg.len);
		napi_consume_skb(skb, 1);
	}
	return true;
}

/* The same with no buffer, if the ring is ready for them. */
bool ss_tcp_take_handed_bytes(struct ss_session *s, const void *data, u32 len)
{
	const struct ss_slot *slot = ss_session_slot(s);

	if (!ss_tcp_can_serve(s) || ss_tcp_passes_ring(s, slot, len) ||
	    len > ss_slot_rx_room(slot) || !ss_tcp_charge_covers(s, slot, len))
		return false;
	memcpy(ss_ring_at(&slot->rx, slot->rx.head), data, len);
	ss_tcp_deliver_handed(s, len);
	return true;
}

static __always_inline unsigned int ss_tcp_ingress(struct ss_arrival *a)
{
	unsigned int offset = ss_ingress_offset(a), verdict = NF_ACCEPT;
	struct sk_buff *skb = a->skb;
	struct sock *sk = a->s->sk;
	struct ss_segment seg;

	if (!ss_ingress_is_open(a) || unlikely(!ss_ingress_has_route(a)) ||
	    unlikely(!ss_ingress_header_is_sound(a)) ||
	    !pskb_may_pull(skb, min(skb->len, offset + SS_HEADER_MAX)) ||
	    skb->len < offset + sizeof(struct tcphdr) ||
	    (skb->ip_summed != CHECKSUM_NONE && !ss_ingress_sum_is_right(a, IPPROTO_TCP)))
		return NF_ACCEPT;
	bh_lock_sock_nested(sk);
	if (likely(!sock_owned_by_user(sk) && ss_session_is_live(a->s) &&
		   !ss_segment_parse(&seg, (struct tcphdr *)(skb->data + offset), skb->len - offset,
				     tcp_sk(sk)->rx_opt.tstamp_ok) &&
		   !ss_tcp_judge(a->s, skb, &seg, ss_ingress_dsfield(a)))) {
		ss_ingress_admit(a);
		verdict = ss_tcp_arrive(a->s, skb, &seg) ? NF_STOLEN : NF_DROP;
	}
	bh_unlock_sock(sk);
	return verdict;
}

unsigned int ss_tcp_ingress_ipv4(struct ss_session *s, struct sk_buff *skb, bool by_port)
{
	return ss_tcp_ingress(&(struct ss_arrival) { skb, s, .ipv4 = true, .by_device = true });
}

unsigned int ss_tcp_ingress_ipv6(struct ss_session *s, struct sk_buff *skb)
{
	return ss_tcp_ingress(&(struct ss_arrival) { skb, s, .by_device = true });
}

/* False if the segment is for the kernel. */
static bool ss_tcp_take_backlog(struct ss_session *s, struct sk_buff *skb)
{
	enum splitstack_reason reason;
	struct ss_segment seg;

	reason = ss_segment_parse(&seg, tcp_hdr(skb), skb->len, tcp_sk(s->sk)->rx_opt.tstamp_ok);
	seg.ack = TCP_SKB_CB(skb)->ack_seq;	/* merging segments updates only this */
	reason = reason ?: ss_tcp_judge(s, skb, &seg, TCP_SKB_CB(skb)->ip_dsfield);
	if (reason)
		ss_tcp_give_up(s, tcp_hdr(skb), skb->len, reason);
	if (reason || !ss_tcp_copy(s, skb, &seg))
		return false;
	local_bh_disable();
	ss_tcp_input(s, skb, &seg);
	local_bh_enable();
	return true;
}

/* Segments that came while the socket was owned. TCP has checked and counted them. May sleep. */
int ss_tcp_backlog_rcv(struct sock *sk, struct sk_buff *skb)
{
	struct ss_session *s = ss_table_find(sk);
	int ret;

	if (ss_session_is_live(s) && ss_tcp_take_backlog(s, skb))
		return 0;
	/* A close behind the traps comes here with bottom halves off. */
	if (READ_ONCE(s->state) == SS_FROZEN && !sock_flag(sk, SOCK_DEAD))
		ss_session_recall_locked(s, s->reason);
	ret = sk->sk_prot->backlog_rcv(sk, skb);
	if (ss_session_is_live(s) && !sock_flag(sk, SOCK_DEAD))
		ss_tcp_service(s, 0);
	return ret;
}
