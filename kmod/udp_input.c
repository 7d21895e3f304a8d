// SPDX-License-Identifier: GPL-2.0
/* Datagrams into the RX ring: from the head of the socket's queue, or from the device. */
#include <net/busy_poll.h>
#include <net/ipv6.h>

#include "ingress.h"
#include "journal.h"
#include "table.h"
#include "trace.h"
#include "udp.h"

/* Releases the records that the program has read. False if it has spoilt them. */
static bool ss_udp_release_read(struct ss_session *s, struct ss_slot *slot)
{
	u32 pos = slot->rx.tail;
	s32 len;

	if (!ss_slot_read_consumed(slot))
		return false;
	for (; pos != slot->rx.tail; pos += ss_udp_record_size(len)) {
		const struct splitstack_datagram *record = ss_ring_at(&slot->rx, pos);

		len = ss_udp_record_len(&slot->rx, pos, slot->rx.tail);
		if (unlikely(len < 0)) {
			slot->rx.tail = pos;
			return false;
		}
		ss_session_count_rx(s, len);
		ss_udp_count(s->sk, READ_ONCE(record->version) != 6, UDP_MIB_INDATAGRAMS);
		/* SIOCGSTAMP fails until something has been read. */
		if (unlikely(sock_read_timestamp(s->sk) == SK_DEFAULT_STAMP))
			sock_write_timestamp(s->sk, 0);
	}
	return true;
}

void ss_udp_reclaim(struct ss_session *s)
{
	bool sound;

	spin_lock_bh(&s->lock);
	sound = ss_udp_release_read(s, ss_session_slot(s));
	spin_unlock_bh(&s->lock);
	if (!sound)
		ss_session_freeze(s, SPLITSTACK_REASON_CORRUPT);
}

static void ss_udp_describe(struct splitstack_datagram *record, const struct sk_buff *skb)
{
	record->len = skb->len;
	record->port = udp_hdr(skb)->source;
	record->ifindex = skb->skb_iif;
	record->reserved = 0;
	if (skb->protocol == htons(ETH_P_IP)) {
		const struct iphdr *ip = ip_hdr(skb);

		record->version = 4;
		record->hops = ip->ttl;
		record->flowinfo = htonl(ip->tos << IPV6_TCLASS_SHIFT);
		record->scope_id = 0;
		ipv6_addr_set_v4mapped(ip->saddr, (struct in6_addr *)record->saddr);
		ipv6_addr_set_v4mapped(ip->daddr, (struct in6_addr *)record->daddr);
	} else {
		const struct ipv6hdr *ip = ipv6_hdr(skb);

		record->version = 6;
		record->hops = ip->hop_limit;
		record->flowinfo = ip6_flowinfo(ip);
		record->scope_id = ipv6_iface_scope_id(&ip->saddr, inet6_iif(skb));
		memcpy(record->saddr, &ip->saddr, sizeof(record->saddr));
		memcpy(record->daddr, &ip->daddr, sizeof(record->daddr));
	}
}

/* A recall charges the socket for all that is unread, so its buffer sets the scale. */
static bool ss_udp_has_room(const struct ss_session *s, const struct ss_slot *slot, u32 len)
{
	u32 capacity = min_t(u32, slot->rx.size, max(READ_ONCE(s->sk->sk_rcvbuf), SZ_128K));

	return len <= U16_MAX && ss_ring_used(&slot->rx) + ss_udp_record_size(len) <= capacity &&
	       ss_udp_record_size(len) <= ss_slot_rx_room(slot);
}

/* @skb starts at its payload. */
static __always_inline void ss_udp_deliver(struct ss_session *s, struct ss_slot *slot,
					   const struct sk_buff *skb, u32 drops)
{
	struct splitstack_datagram *record = ss_ring_at(&slot->rx, slot->rx.head);

	ss_udp_describe(record, skb);
	record->drops = drops;
	ss_ring_put_skb(&slot->rx, slot->rx.head + sizeof(*record), skb, 0, skb->len);
	ss_slot_deliver(slot, ss_udp_record_size(skb->len));
	__this_cpu_inc(s->net->stats->rx_packets);
}

static void ss_udp_drop(struct sock *sk, const struct sk_buff *skb, enum splitstack_reason reason)
{
	ss_udp_count(sk, skb->protocol == htons(ETH_P_IP), UDP_MIB_INERRORS);
	sk_drops_inc(sk);
	trace_splitstack_drop(sk, reason);
}

/* May a datagram of @len bytes go from the device into the ring? The session is locked. */
bool ss_udp_can_take(struct ss_session *s, u32 len)
{
	struct ss_slot *slot = ss_session_slot(s);

	return s->state == SS_MIGRATED && !ss_udp_obstacle(s->sk) && ss_udp_queue_is_empty(s->sk) &&
	       ss_udp_release_read(s, slot) && ss_udp_has_room(s, slot, len);
}

/* Takes it; @skb starts at its header. False if the socket's policy drops it. */
bool ss_udp_arrive(struct ss_session *s, struct sk_buff *skb)
{
	struct sock *sk = s->sk;

	/* Cgroup programs and security modules. A filter that is just being attached may trim. */
	if (unlikely(sk_filter(sk, skb) || skb->len < sizeof(struct udphdr))) {
		ss_udp_drop(sk, skb, SPLITSTACK_REASON_POLICY);
		return false;
	}
	sock_rps_save_rxhash(sk, skb);
	sk_mark_napi_id(sk, skb);
	sk_incoming_cpu_update(sk);
	WRITE_ONCE(s->active_at, jiffies);
	__skb_pull(skb, sizeof(struct udphdr));
	ss_udp_deliver(s, ss_session_slot(s), skb, sk_drops_read(sk));
	return true;
}

static void ss_udp_take_queued(struct ss_session *s, struct ss_slot *slot, struct sk_buff *skb)
{
	bool ipv4 = skb->protocol == htons(ETH_P_IP);

	if (unlikely(udp_lib_checksum_complete(skb))) {
		ss_udp_count(s->sk, ipv4, UDP_MIB_CSUMERRORS);
		ss_udp_drop(s->sk, skb, SPLITSTACK_REASON_SEGMENT);
		return;
	}
	ss_udp_deliver(s, slot, skb, SOCK_SKB_CB(skb)->dropcount);
	ss_ingress_missed(s, skb->skb_iif, ipv4);
}

/* The reader's half of the queue is locked. */
static struct sk_buff *ss_udp_queue_head(struct sock *sk)
{
	struct sk_buff_head *queue = &udp_sk(sk)->reader_queue;

	if (skb_queue_empty(queue) && !skb_queue_empty_lockless(&sk->sk_receive_queue)) {
		spin_lock(&sk->sk_receive_queue.lock);
		skb_queue_splice_tail_init(&sk->sk_receive_queue, queue);
		spin_unlock(&sk->sk_receive_queue.lock);
	}
	return skb_peek(queue);
}

/* The same lock is held. Settles what the kernel's reads left owing too, and keeps a page. */
static void ss_udp_uncharge(struct sock *sk, const struct sk_buff *skb)
{
	int size = skb->truesize + udp_sk(sk)->forward_deficit;

	udp_sk(sk)->forward_deficit = 0;
	spin_lock(&sk->sk_receive_queue.lock);
	sk_forward_alloc_add(sk, size);
	if (sk->sk_forward_alloc > PAGE_SIZE)
		__sk_mem_reclaim(sk, sk->sk_forward_alloc - 1);
	atomic_sub(size, &sk->sk_rmem_alloc);
	spin_unlock(&sk->sk_receive_queue.lock);
}

/* Each datagram is in the ring before it leaves the queue, so poll always sees it. */
static enum splitstack_reason ss_udp_move_queue(struct ss_session *s, struct ss_slot *slot)
{
	struct sk_buff_head *queue = &udp_sk(s->sk)->reader_queue;
	u32 flags = sk_can_busy_loop(s->sk) ? SPLITSTACK_RX_ASK : 0;
	struct sk_buff *skb;
	bool left;

	spin_lock(&queue->lock);
	while ((skb = ss_udp_queue_head(s->sk)) && ss_udp_has_room(s, slot, skb->len)) {
		ss_udp_take_queued(s, slot, skb);
		__skb_unlink(skb, queue);
		ss_udp_uncharge(s->sk, skb);
		consume_skb(skb);
	}
	left = skb;
	spin_unlock(&queue->lock);

	if (left && slot->rx.size < READ_ONCE(s->sk->sk_rcvbuf) / 2)
		slot->rx_flags |= SPLITSTACK_RX_GROW;
	/* A program that sees no ASK then sees all that was moved. */
	smp_store_release(&slot->control->rx.flags,
			  flags | slot->rx_flags | (left ? SPLITSTACK_RX_ASK : 0));
	return left && !ss_ring_used(&slot->rx) ? SPLITSTACK_REASON_RING : SPLITSTACK_REASON_NONE;
}

/* Needs no lock. */
void ss_udp_fill(struct ss_session *s)
{
	enum splitstack_reason reason = ss_udp_obstacle(s->sk);

	rcu_read_lock();
	spin_lock_bh(&s->lock);
	if (likely(!reason && s->state == SS_MIGRATED)) {
		struct ss_slot *slot = ss_session_slot(s);

		reason = ss_udp_release_read(s, slot) ? ss_udp_move_queue(s, slot) :
							SPLITSTACK_REASON_CORRUPT;
	}
	spin_unlock_bh(&s->lock);
	rcu_read_unlock();
	if (unlikely(reason))
		ss_session_freeze(s, reason);
}

void ss_udp_data_ready(struct sock *sk)
{
	struct ss_session *s;

	rcu_read_lock();
	s = __ss_table_find(sk);
	if (likely(s)) {
		WRITE_ONCE(s->active_at, jiffies);
		ss_udp_fill(s);
		ss_journal_data_ready(s);
	} else {
		ss_kind(sk)->data_ready(sk);
	}
	rcu_read_unlock();
}
