// SPDX-License-Identifier: GPL-2.0
/* Keeping the records of flight.h, and trading them for TCP's buffers. */
#include "core/charge.h"
#include "tcp/flight.h"

/* A record is charged as the buffer that a recall would make of it. */
#define SS_TCP_BURST_CHARGE	SKB_TRUESIZE(MAX_TCP_HEADER)

/* False if there is no memory. */
bool ss_tcp_flight_create(struct ss_session *s)
{
	struct ss_tcp_flight *flight = kzalloc(sizeof(*flight), SS_GFP_SPARE);

	if (!flight)
		return false;
	flight->sk = s->sk;
	flight->sent_at = jiffies;
	hrtimer_setup(&flight->pacer, ss_tcp_pacer_fire, CLOCK_MONOTONIC,
		      HRTIMER_MODE_ABS_PINNED_SOFT);
	rcu_assign_pointer(ss_tcp(s)->flight, flight);
	return true;
}

static void ss_tcp_flight_append(struct ss_session *s, struct ss_tcp_burst *burst)
{
	burst->next = NULL;
	ss_tcp_flight(s)->newest->next = burst;
	ss_tcp_flight(s)->newest = burst;
	ss_tcp(s)->flight_charge += SS_TCP_BURST_CHARGE;
}

/* Adds a record after the first. False if there is no memory. */
bool ss_tcp_flight_grow(struct ss_session *s)
{
	struct ss_tcp_burst *burst;

	if (!ss_tcp_charge_covers(s, ss_session_slot(s), SS_TCP_BURST_CHARGE) &&
	    !ss_tcp_charge(s, SS_TCP_BURST_CHARGE))
		return false;
	burst = kmalloc(sizeof(*burst), GFP_ATOMIC | __GFP_NOWARN);
	if (burst)
		ss_tcp_flight_append(s, burst);
	return burst;
}

static void ss_tcp_flight_drop_oldest(struct ss_session *s)
{
	struct ss_tcp_flight *flight = ss_tcp_flight(s);
	struct ss_tcp_burst *burst = flight->oldest;

	flight->oldest = burst->next;
	if (burst != &flight->first) {
		ss_tcp(s)->flight_charge -= SS_TCP_BURST_CHARGE;
		kfree(burst);
	}
}

/* Until now, ss_tcp_write_space() could have started the pacer. */
static void ss_tcp_flight_free(struct rcu_head *rcu)
{
	struct ss_tcp_flight *flight = container_of(rcu, struct ss_tcp_flight, rcu);

	hrtimer_cancel(&flight->pacer);
	kfree(flight);
}

void ss_tcp_flight_destroy(struct ss_session *s)
{
	struct ss_tcp_flight *flight = ss_tcp_flight(s);

	while (flight->oldest)
		ss_tcp_flight_drop_oldest(s);
	ss_tcp(s)->packets_out = 0;
	RCU_INIT_POINTER(ss_tcp(s)->flight, NULL);
	call_rcu(&flight->rcu, ss_tcp_flight_free);
}

/* Notes what had been delivered when @burst left, for a sample of the delivery rate. */
void ss_tcp_flight_time(struct ss_session *s, struct ss_tcp_burst *burst)
{
	struct tcp_sock *tp = tcp_sk(s->sk);

	if (burst == ss_tcp_flight(s)->oldest) {
		tp->first_tx_mstamp = div_u64(burst->left_ns, NSEC_PER_USEC);
		tp->delivered_mstamp = tp->first_tx_mstamp;
	}
	burst->rate = (typeof(burst->rate)) {
		.is_app_limited = !!tp->app_limited,
		.delivered_ce = tp->delivered_ce & TCPCB_DELIVERED_CE_MASK,
		.delivered = tp->delivered,
		.first_tx_mstamp = tp->first_tx_mstamp,
		.delivered_mstamp = tp->delivered_mstamp,
	};
}

/* The last segment is about to leave again. Returns its length, or 0 if there is no memory. */
u32 ss_tcp_flight_repeat_last(struct ss_session *s)
{
	const struct tcp_sock *tp = tcp_sk(s->sk);
	struct ss_tcp_burst *last = ss_tcp_flight(s)->newest, *burst;
	u32 start = tp->snd_una, len;

	for (burst = ss_tcp_flight(s)->oldest; burst != last; burst = burst->next)
		start = burst->end;
	len = (last->end - start - 1) % last->mss + 1;
	if (last->packets > 1) {
		if (!ss_tcp_flight_grow(s))
			return 0;
		*ss_tcp_flight(s)->newest = *last;
		ss_tcp_flight(s)->newest->next = NULL;
		ss_tcp_flight(s)->newest->packets = 1;
		last->end -= len;
		last->packets--;
		last->pushed = false;
		last = ss_tcp_flight(s)->newest;
	}
	last->left_ns = tp->tcp_wstamp_ns;
	last->timed = false;
	last->repeated = true;
	return len;
}

void ss_tcp_flight_release(struct ss_session *s)
{
	struct ss_tcp_ack ack = { .prior_in_flight = ss_tcp(s)->packets_out };
	struct tcp_sock *tp = tcp_sk(s->sk);
	struct ss_tcp_burst *burst;
	bool repeated = false;

	while ((burst = ss_tcp_flight(s)->oldest)) {
		u32 unacked = max_t(s32, burst->end - tp->snd_una, 0);
		u32 left = unacked ? DIV_ROUND_UP(unacked, burst->mss) : 0;

		if (left && left >= burst->packets)
			break;
		if (burst->timed) {
			ack.first_left_ns = ack.first_left_ns ?: burst->left_ns;
			ack.last = *burst;
		}
		repeated |= burst->repeated;
		ack.packets += burst->packets - left;
		burst->packets = left;
		if (!left)
			ss_tcp_flight_drop_oldest(s);
	}
	if (unlikely(tp->tlp_high_seq) && !tp->tlp_retrans &&
	    !before(tp->snd_una, tp->tlp_high_seq))
		tp->tlp_high_seq = 0;	/* a probe with new data has repaired nothing */
	ss_tcp(s)->packets_out -= ack.packets;
	tp->delivered += ack.packets;
	/* Karn's rule: RFC 6298, section 3. */
	ack.last.timed &= !repeated;
	if (ack.packets && (ack.last.timed || repeated || tcp_is_cwnd_limited(s->sk)))
		ss_tcp_learn(s, &ack);
}

/* Each buffer of the retransmission queue, in order. Freeing it gives back more than this takes. */
void ss_tcp_flight_export(struct ss_session *s, const struct sk_buff *skb)
{
	struct ss_tcp_burst *burst;

	if (ss_tcp_flight(s)->oldest) {
		burst = kmalloc(sizeof(*burst), GFP_KERNEL | __GFP_NOFAIL);
		ss_tcp_flight_append(s, burst);
	} else {
		burst = ss_tcp_flight_add(s);
	}
	*burst = (struct ss_tcp_burst) {
		.left_ns = skb->skb_mstamp_ns,
		.rate = TCP_SKB_CB(skb)->tx,
		.end = TCP_SKB_CB(skb)->end_seq,
		.packets = tcp_skb_pcount(skb),
		.mss = tcp_skb_mss(skb) ?: max(skb->len, tcp_sk(s->sk)->mss_cache),
		.full = skb->len >= tcp_sk(s->sk)->mss_cache,
		.pushed = TCP_SKB_CB(skb)->tcp_flags & TCPHDR_PSH,
		.repeated = TCP_SKB_CB(skb)->sacked & TCPCB_EVER_RETRANS,
		.timed = !(TCP_SKB_CB(skb)->sacked & TCPCB_RETRANS),
	};
	ss_tcp(s)->packets_out += burst->packets;
}

/* Up to @len bytes at @pos, in a buffer such as TCP sends from. */
static struct sk_buff *ss_tcp_flight_buffer(struct ss_slot *slot, u32 pos, u32 len,
					    struct page_frag *frag)
{
	struct sk_buff *skb = alloc_skb_fclone(MAX_TCP_HEADER, GFP_KERNEL | __GFP_NOFAIL);

	skb_reserve(skb, MAX_TCP_HEADER);
	if (ss_slot_is_in_chunks(slot, pos))
		ss_chunks_share(&slot->chunks, pos, ss_chunks_reach(&slot->chunks, pos, len), skb);
	else
		ss_ring_fill_nofail(skb, &slot->tx, pos, len, frag);
	skb->ip_summed = CHECKSUM_PARTIAL;
	__skb_header_release(skb);
	return skb;
}

/* Puts @skb, which has @burst's bytes from @seq on, last in the retransmission queue. */
static void ss_tcp_flight_queue(struct sock *sk, const struct ss_tcp_burst *burst, u32 seq,
				struct sk_buff *skb)
{
	struct rb_node *last = rb_last(&sk->tcp_rtx_queue);
	struct tcp_skb_cb *cb = TCP_SKB_CB(skb);
	struct tcp_sock *tp = tcp_sk(sk);

	cb->seq = seq;
	cb->end_seq = seq + skb->len;
	cb->tcp_flags = TCPHDR_ACK | (burst->pushed && cb->end_seq == burst->end ? TCPHDR_PSH : 0);
	cb->tcp_gso_segs = DIV_ROUND_UP(skb->len, burst->mss);
	cb->tcp_gso_size = skb->len > burst->mss ? burst->mss : 0;
	cb->sacked = burst->repeated ? TCPCB_EVER_RETRANS : 0;
	if (burst->timed)
		cb->tx = burst->rate;
	skb_set_delivery_time(skb, burst->left_ns, SKB_CLOCK_MONOTONIC);

	ss_charge_force(sk, skb->truesize);
	sk_wmem_queued_add(sk, skb->truesize);
	sk_mem_charge(sk, skb->truesize);
	rb_link_node(&skb->rbnode, last, last ? &last->rb_right : &sk->tcp_rtx_queue.rb_node);
	rb_insert_color(&skb->rbnode, &sk->tcp_rtx_queue);
	list_add_tail(&skb->tcp_tsorted_anchor, &tp->tsorted_sent_queue);
	tp->highest_sack = tp->highest_sack ?: skb;
	tp->packets_out += cb->tcp_gso_segs;
}

/* Gives TCP, whose queues are empty, the buffers that it would have had. */
void ss_tcp_flight_import(struct ss_session *s, struct ss_slot *slot)
{
	u32 base = ss_tcp(s)->tx_base, seq = base + slot->tx.tail;
	const struct ss_tcp_burst *burst;
	struct page_frag frag = {};

	for (burst = ss_tcp_flight(s)->oldest; burst; burst = burst->next) {
		while (before(seq, burst->end)) {
			u32 len = min_t(u32, burst->end - seq, rounddown(SZ_64K, burst->mss));
			struct sk_buff *skb = ss_tcp_flight_buffer(slot, seq - base, len, &frag);

			ss_tcp_flight_queue(s->sk, burst, seq, skb);
			seq += skb->len;
		}
		cond_resched();
	}
	ss_ring_frag_put(&frag);
}
