// SPDX-License-Identifier: GPL-2.0
/* Making a segment. Its payload is the program's; every field of its header is the socket's. */
#include <net/inet_ecn.h>

#include "path/egress.h"
#include "tcp/tcp.h"

#define SS_TCP_SHORT_MAX	SKB_WITH_OVERHEAD(PAGE_SIZE - SKB_DATA_ALIGN(SS_PACKET_HEADROOM))

/* From the CPU's own caches, so bottom halves are off. @len is at most SS_TCP_SHORT_MAX. */
static __always_inline struct sk_buff *ss_tcp_alloc_short(u32 len)
{
	unsigned int size = SKB_DATA_ALIGN(SS_PACKET_HEADROOM + len) +
			    SKB_DATA_ALIGN(sizeof(struct skb_shared_info));
	void *head = napi_alloc_frag(size);
	struct sk_buff *skb;

	if (unlikely(!head))
		return NULL;
	skb = napi_build_skb(head, size);
	if (likely(skb))
		skb_reserve(skb, SS_PACKET_HEADROOM);
	else
		skb_free_frag(head);
	return skb;
}

static __always_inline void ss_tcp_write_header(struct sock *sk, struct sk_buff *skb, u32 seq,
						__be32 word)
{
	struct tcp_sock *tp = tcp_sk(sk);
	u32 len = sizeof(struct tcphdr) + (tp->rx_opt.tstamp_ok ? SS_TIMESTAMP_LEN : 0);
	struct tcphdr *th = __skb_push(skb, len);
	__be32 *options = (__be32 *)(th + 1);

	skb_reset_transport_header(skb);
	th->source = inet_sk(sk)->inet_sport;
	th->dest = inet_sk(sk)->inet_dport;
	th->seq = htonl(seq);
	th->ack_seq = htonl(tp->rcv_nxt);
	tcp_flag_word(th) = word | htonl(len << 26);
	th->check = 0;
	th->urg_ptr = 0;
	if (tp->rx_opt.tstamp_ok) {
		options[0] = htonl(SS_TIMESTAMP_PREFIX);
		options[1] = htonl(ss_tcp_skb_timestamp(tp, skb) + tp->tsoffset);
		options[2] = htonl(tp->rx_opt.ts_recent);
	}
}

/*
 * In shared pages, as TCP's own are. A receiver on this host sizes its window by the overhead
 * that it has seen, and would drop what had more.
 */
static noinline struct sk_buff *ss_tcp_alloc_long(struct sock *sk, const void *data, u32 len)
{
	struct sk_buff *skb = ss_tcp_alloc_short(0);

	while (skb && skb->len < len) {
		if (!skb_page_frag_refill(1, &sk->sk_frag, GFP_ATOMIC | __GFP_NOWARN)) {
			kfree_skb(skb);
			return NULL;
		}
		ss_ring_frag_append(skb, &sk->sk_frag, data, len);
	}
	return skb;
}

/* Where the @len bytes at @pos are, or NULL if the packet is to share their chunks' pages. */
static noinline const void *ss_tcp_chunk_data(struct ss_slot *slot, u32 pos, u32 len)
{
	const struct ss_chunk *chunk = ss_chunks_find(&slot->chunks, pos);

	if (len > SS_TCP_COPY_MAX || len > ss_chunk_end(chunk) - pos ||
	    PageHighMem(chunk->page))
		return NULL;
	return page_address(chunk->page) + chunk->offset + (pos - chunk->pos);
}

static noinline struct sk_buff *ss_tcp_alloc_shared(struct ss_slot *slot, u32 pos, u32 len)
{
	struct sk_buff *skb = ss_tcp_alloc_short(0);

	if (skb)
		ss_chunks_share(&slot->chunks, pos, len, skb);
	return skb;
}

/* If the device cannot sum one short segment, that is done on the way and left in skb->csum. */
static __always_inline struct sk_buff *ss_tcp_payload(struct sock *sk, struct ss_slot *slot,
						      u32 pos, u32 len, u32 packets)
{
	bool chunked = len && ss_slot_is_in_chunks(slot, pos);
	const void *data = chunked ? ss_tcp_chunk_data(slot, pos, len) : ss_ring_at(&slot->tx, pos);
	struct sk_buff *skb;

	if (chunked && !data)
		skb = ss_tcp_alloc_shared(slot, pos, len);
	else if (len > SS_TCP_SHORT_MAX)
		skb = ss_tcp_alloc_long(sk, data, len);
	else
		skb = ss_tcp_alloc_short(len);
	if (unlikely(!skb))
		return NULL;
	skb->ip_summed = CHECKSUM_PARTIAL;
	if (skb->len == len)
		return skb;
	if (unlikely(ss_tcp_must_sum(sk, len)) && packets == 1) {
		skb->csum = csum_partial_copy_nocheck(data, __skb_put(skb, len), len);
		skb->ip_summed = CHECKSUM_NONE;
	} else {
		__skb_put_data(skb, data, len);
	}
	return skb;
}

/* The next @len bytes in a buffer with no header, or NULL. */
struct sk_buff *ss_tcp_bare_payload(struct ss_session *s, u32 len)
{
	return ss_tcp_payload(s->sk, ss_session_slot(s), ss_session_slot(s)->sent, len, 0);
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

/*
 * Sends the @len bytes at @pos, with the flags and window of @word, and sets *err as IP would.
 * False if there is no memory.
 */
bool ss_tcp_packet_send(struct ss_session *s, u32 pos, u32 len, u32 packets, __be32 word,
			int *err)
{
	struct ss_slot *slot = ss_session_slot(s);
	struct sock *sk = s->sk;
	struct tcp_sock *tp = tcp_sk(sk);
	struct sk_buff *skb;

	skb = ss_tcp_payload(sk, slot, pos, len, packets);
	if (unlikely(!skb))
		return false;
	/* The fq qdisc holds a packet until then. One with no time it would pace by itself. */
	skb_set_delivery_time(skb, tp->tcp_wstamp_ns, SKB_CLOCK_MONOTONIC);
	ss_tcp_write_header(sk, skb, tp->snd_nxt - (slot->sent - pos), word);
	skb->ooo_okay = !ss_tcp_in_flight(slot);
	ss_packet_tag(skb) = s->tag;
	skb_shinfo(skb)->gso_type = sk->sk_gso_type;
	skb_shinfo(skb)->gso_segs = packets;
	skb_shinfo(skb)->gso_size = packets > 1 ? tp->mss_cache : 0;
	skb_set_dst_pending_confirm(skb, READ_ONCE(sk->sk_dst_pending_confirm));
	skb_set_owner_w(skb, sk);
	/* RFC 3168, sections 6.1.4 and 6.1.5. */
	if (tcp_ecn_mode_any(tp) && ((len && pos == slot->sent) || tcp_ca_needs_ecn(sk)))
		INET_ECN_xmit(sk);
	else if (tcp_ecn_mode_any(tp))
		INET_ECN_dontxmit(sk);

	rcu_read_lock();
	*err = ss_sock_is_ipv4(sk) ? ss_tcp_send_ipv4(s, skb, packets) :
				     ss_tcp_send_ipv6(s, skb, packets);
	rcu_read_unlock();
	return true;
}
