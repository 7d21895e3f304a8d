// SPDX-License-Identifier: GPL-2.0
/* Taking a connection over from the kernel, with what is in its queues. */
#include "core/cause.h"
#include "path/flow.h"
#include "tcp/flight.h"

/*
 * The host's own drop of a bare acknowledgment starts a reduction of the window, which only
 * sending ends. A socket that just receives need not wait for that.
 */
static bool ss_tcp_is_congested(const struct sock *sk)
{
	u8 state = inet_csk(sk)->icsk_ca_state;

	return state != TCP_CA_Open &&
	       (state != TCP_CA_CWR || tcp_sk(sk)->snd_una != tcp_sk(sk)->write_seq);
}

static enum splitstack_reason ss_tcp_off_main_path(const struct sock *sk)
{
	const struct tcp_sock *tp = tcp_sk(sk);

	if (sk->sk_state != TCP_ESTABLISHED || sk->sk_shutdown)
		return SPLITSTACK_REASON_STATE;
	if (ss_sock_has_error(sk))
		return SPLITSTACK_REASON_ERROR;
	if (!RB_EMPTY_ROOT(&tp->out_of_order_queue))
		return SPLITSTACK_REASON_LOSS;
	if (ss_tcp_is_congested(sk) || (tp->ecn_flags & (TCP_ECN_QUEUE_CWR | TCP_ECN_DEMAND_CWR)))
		return SPLITSTACK_REASON_CONGESTION;
	if (tp->urg_data)
		return SPLITSTACK_REASON_SEGMENT;
	return ss_tcp_silent_obstacle(sk);
}

enum splitstack_reason ss_tcp_obstacle(const struct sock *sk)
{
	if (!tcp_rtx_and_write_queues_empty(sk))
		return SPLITSTACK_REASON_QUEUED;
	return ss_tcp_off_main_path(sk);
}

/*
 * Migrating cancels the retransmission timer. So the peer must have answered
 * since the last recall, or a session that bounced would never retransmit.
 */
static bool ss_tcp_queue_can_move(const struct ss_session *s, const struct ss_slot *slot)
{
	const struct tcp_sock *tp = tcp_sk(s->sk);

	return (slot->serves || tp->write_seq - tp->snd_una <= slot->tx.size) &&
	       tp->snd_una != ss_tcp(s)->recalled_una &&
	       !tp->sacked_out && !tp->lost_out && !tp->retrans_out && !tp->tlp_high_seq &&
	       !inet_csk(s->sk)->icsk_backoff && tp->snd_up == tp->snd_una;
}

/* A completion or timestamp that is owed for a buffer is the kernel's to give. */
static bool ss_tcp_buffer_can_move(struct sk_buff *skb)
{
	return !skb_zcopy(skb) && !skb_shinfo(skb)->tx_flags && !TCP_SKB_CB(skb)->txstamp_ack;
}

static bool ss_tcp_buffers_can_move(struct sock *sk)
{
	struct sk_buff *skb;

	skb_rbtree_walk(skb, &sk->tcp_rtx_queue)
		if (!ss_tcp_buffer_can_move(skb))
			return false;
	skb_queue_walk(&sk->sk_write_queue, skb)
		if (!ss_tcp_buffer_can_move(skb))
			return false;
	return true;
}

/* One of the options that change only through a trap, which recalls; or 0. */
static u32 ss_tcp_kernel_option(struct sock *sk, const struct ss_slot *slot)
{
	const struct tcp_sock *tp = tcp_sk(sk);

	if (sk->sk_family == AF_INET6 && inet6_sk(sk)->min_hopcount)
		return ss_cause_option(SOL_IPV6, IPV6_MINHOPCOUNT);
	if (sk->sk_family == AF_INET6 && inet6_sk(sk)->rxopt.all)
		return ss_cause_of_rxopt(inet6_sk(sk)->rxopt.all);
	if (sk->sk_rcvlowat != 1)
		return ss_cause_option(SOL_SOCKET, SO_RCVLOWAT);
	if (inet_sk(sk)->min_ttl)
		return ss_cause_option(SOL_IP, IP_MINTTL);
	if (tp->repair)
		return ss_cause_option(SOL_TCP, TCP_REPAIR);
	if (tp->tcp_tx_delay)
		return ss_cause_option(SOL_TCP, TCP_TX_DELAY);
	if (ss_tcp_is_signed(tp))
		return ss_cause_option(SOL_TCP, TCP_MD5SIG);
	if (tp->recvmsg_inq && !slot->serves)
		return ss_cause_option(SOL_TCP, TCP_INQ);
	if (inet_csk(sk)->icsk_mtup.enabled > 0)
		return SPLITSTACK_CAUSE_MTU_PROBING;
	/* Accurate ECN puts counters in every header. */
	return tcp_ecn_mode_accecn(tp) ? SPLITSTACK_CAUSE_ACCURATE_ECN : SPLITSTACK_CAUSE_NONE;
}

enum splitstack_reason ss_tcp_refusal(struct ss_session *s, const struct ss_slot *slot,
				      struct splitstack_migrate *request)
{
	enum splitstack_reason reason = ss_tcp_off_main_path(s->sk);
	const struct tcp_sock *tp = tcp_sk(s->sk);
	struct sock *sk = s->sk;

	request->queued = tp->write_seq - tp->snd_una;
	if (reason)
		return reason;
	if (inet_csk(sk)->icsk_ulp_ops || tp->bpf_sock_ops_cb_flags)
		return SPLITSTACK_REASON_POLICY;
	if (ss_cause_blame(s, ss_tcp_kernel_option(sk, slot)))
		return SPLITSTACK_REASON_OPTION;
	if (request->queued && !((request->flags & SPLITSTACK_MIGRATE_QUEUED) &&
				 ss_tcp_queue_can_move(s, slot) && ss_tcp_buffers_can_move(sk)))
		return SPLITSTACK_REASON_QUEUED;
	if (tp->rx_opt.dsack || tp->rx_opt.num_sacks)
		return SPLITSTACK_REASON_LOSS;
	/* A window below the peer's segment size would stall it. */
	if (!slot->serves &&
	    (ss_tcp_queued(tp) > slot->rx.size || ss_tcp_ring_window(slot) < tp->advmss))
		return SPLITSTACK_REASON_RING;
	return SPLITSTACK_REASON_NONE;
}

static bool ss_tcp_share_buffer(const struct sock *sk, struct ss_chunks *chunks,
				const struct sk_buff *skb)
{
	const skb_frag_t *frag = skb_shinfo(skb)->frags;
	u32 pos = TCP_SKB_CB(skb)->seq - tcp_sk(sk)->snd_una;

	if (skb_headlen(skb))
		return false;
	for (; frag < skb_shinfo(skb)->frags + skb_shinfo(skb)->nr_frags; frag++) {
		if (!ss_chunks_add(chunks, pos, skb_frag_page(frag), skb_frag_off(frag),
				   skb_frag_size(frag)))
			return false;
		pos += skb_frag_size(frag);
	}
	return true;
}

static bool ss_tcp_share_queue(struct sock *sk, struct ss_chunks *chunks)
{
	struct sk_buff *skb;

	skb_rbtree_walk(skb, &sk->tcp_rtx_queue)
		if (!ss_tcp_share_buffer(sk, chunks, skb))
			return false;
	skb_queue_walk(&sk->sk_write_queue, skb)
		if (!ss_tcp_share_buffer(sk, chunks, skb))
			return false;
	return true;
}

/* Gets all the memory that the export needs: a served session takes its send queue as chunks. */
bool ss_tcp_afford(struct ss_session *s, struct ss_slot *slot)
{
	const struct ss_slot *old = ss_session_slot(s);
	u32 rings = slot->tx.size - (old ? old->tx.size : 0);
	u32 spare = ss_slot_is_bare(slot) ? 0 : PAGE_SIZE;

	if (!old && !ss_tcp_flight_create(s))
		return false;
	if ((old || !slot->serves || ss_tcp_share_queue(s->sk, &slot->chunks)) &&
	    ss_tcp_charge_to(s, s->charged + rings + spare + slot->chunks.bytes))
		return true;
	if (!old)
		ss_tcp_flight_destroy(s);
	ss_chunks_clear(&slot->chunks);
	return false;
}

static int ss_tcp_export_unread(read_descriptor_t *desc, struct sk_buff *skb, unsigned int offset,
				size_t len)
{
	struct ss_slot *slot = desc->arg.data;

	if (len > ss_ring_room(&slot->rx) ||
	    !ss_ring_put_skb(&slot->rx, slot->rx.head, skb, offset, len))
		return -EFAULT;
	ss_slot_deliver(slot, len);
	smp_wmb(); /* into the ring, then out of the queue; pairs with ss_tcp_poll() */
	return len;
}

/* The buffer starts at the ring's head, or before it if it is acknowledged in part. */
static void ss_tcp_export_buffer(struct ss_session *s, struct ss_slot *slot, struct sk_buff *skb)
{
	u32 offset = ss_tcp(s)->tx_base + slot->tx.head - TCP_SKB_CB(skb)->seq;

	if (slot->serves) {
		WRITE_ONCE(slot->tx.head, slot->tx.head + skb->len - offset);
		return;
	}
	/* A device's memory is sent only by zero copy, and such a queue does not move. */
	WARN_ON_ONCE(!ss_ring_put_skb(&slot->tx, slot->tx.head, skb, offset, skb->len - offset));
	ss_slot_preload(slot, skb->len - offset);
}

static void ss_tcp_export_unacked(struct ss_session *s, struct ss_slot *slot)
{
	struct tcp_sock *tp = tcp_sk(s->sk);
	struct sock *sk = s->sk;
	struct sk_buff *skb;

	while ((skb = tcp_rtx_queue_head(sk))) {
		ss_tcp_export_buffer(s, slot, skb);
		ss_tcp_flight_export(s, skb);
		tcp_rtx_queue_unlink_and_free(skb, sk);
	}
	while ((skb = __skb_dequeue(&sk->sk_write_queue))) {
		ss_tcp_export_buffer(s, slot, skb);
		tcp_skb_tsorted_anchor_cleanup(skb);
		tcp_wmem_free_skb(sk, skb);
	}
	WRITE_ONCE(slot->sent, tp->snd_nxt - tp->snd_una);
	WRITE_ONCE(tp->write_seq, tp->snd_nxt);
	ss_tcp_flight(s)->written = slot->tx.head;
	tp->packets_out = 0;
	tp->highest_sack = NULL;
	tcp_clear_all_retrans_hints(tp);
	inet_csk_clear_xmit_timer(sk, ICSK_TIME_RETRANS);
}

void ss_tcp_export(struct ss_session *s)
{
	struct ss_slot *slot = ss_session_slot(s);
	read_descriptor_t unread = { .arg.data = slot, .count = 1 };
	struct sock *sk = s->sk;
	struct tcp_sock *tp = tcp_sk(sk);

	ss_tcp_allow_collapse(sk);
	/* From here on TCP sees an empty buffer, but must not open the window for that. */
	tp->rcv_ssthresh = tcp_receive_window(tp);
	if (!slot->serves) {
		tcp_read_sock(sk, &unread, ss_tcp_export_unread);
		if (ss_tcp_queued(tp))	/* it is in a device's memory */
			ss_session_freeze(s, SPLITSTACK_REASON_OPTION);
	}

	*ss_tcp(s) = (struct ss_tcp) {
		.tx_base = tp->snd_una,
		.flight = ss_tcp(s)->flight,
		.left_end = tp->rcv_nxt,
		.lap_end = tp->rcv_nxt + ss_tcp_full_window(sk, slot),
		.lap_read = tp->copied_seq - slot->rx.head,
		.lap_start_us = tcp_clock_us(),
		.progress_at = jiffies,
		.owed_at = jiffies,
		.untimed_tick = tcp_jiffies32 - 1,
		.segs_in = tp->segs_in,
		.disconnects = sk->sk_disconnects,
		.cpu = -1,
	};
	ss_tcp_export_unacked(s, slot);
	if (!between(tp->snd_sml, tp->snd_una, tp->snd_nxt))
		tp->snd_sml = tp->snd_una;
	if (!between(tp->pushed_seq, tp->snd_nxt - tp->max_window, tp->snd_nxt))
		tp->pushed_seq = tp->snd_nxt;
	tp->mtu_info = 0;	/* see ss_tcp_import_mtu() */
	inet_csk(sk)->icsk_ack.pending = 0;	/* the watchdog sends it instead */
	/* TCP grants a connection's prompt acknowledgments only when its first data comes. */
	if (!inet_csk(sk)->icsk_ack.ato) {
		inet_csk(sk)->icsk_ack.ato = TCP_ATO_MIN;
		inet_csk(sk)->icsk_ack.quick = TCP_MAX_QUICKACKS;
	}
	ss_flow_add(s);
}
