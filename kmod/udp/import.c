// SPDX-License-Identifier: GPL-2.0
/*
 * Putting a frozen ring's unread datagrams back at the head of the socket's
 * queue, with the headers that recvmsg and its control messages read.
 *
 * A capture may hold far more than has been charged, and as buffers it would take many
 * times the ring's memory. That rest stays in its slot, and so within its user's limits,
 * and enters the queue one datagram at a time as the program reads.
 */
#include <net/ip.h>

#include "core/charge.h"
#include "path/flow.h"
#include "trace.h"
#include "udp/udp.h"

#define SS_UDP_HEADERS	(sizeof(struct ipv6hdr) + sizeof(struct udphdr))

static void ss_udp_push_ipv4(struct sk_buff *skb, const struct splitstack_datagram *record)
{
	struct iphdr *ip = skb_push(skb, sizeof(*ip));

	*ip = (struct iphdr) {
		.version = 4,
		.ihl = 5,
		.tos = ip6_tclass(record->flowinfo),
		.tot_len = htons(skb->len),
		.ttl = record->hops,
		.protocol = IPPROTO_UDP,
		.saddr = record->saddr[3],
		.daddr = record->daddr[3],
	};
	skb->protocol = htons(ETH_P_IP);
	PKTINFO_SKB_CB(skb)->ipi_ifindex = record->ifindex;
	PKTINFO_SKB_CB(skb)->ipi_spec_dst.s_addr = record->spec_dst;
}

static void ss_udp_push_ipv6(struct sk_buff *skb, const struct splitstack_datagram *record)
{
	struct ipv6hdr *ip = skb_push(skb, sizeof(*ip));

	ip6_flow_hdr(ip, 0, record->flowinfo & IPV6_FLOWINFO_MASK);
	ip->payload_len = htons(skb->len - sizeof(*ip));
	ip->nexthdr = IPPROTO_UDP;
	ip->hop_limit = record->hops;
	memcpy(&ip->saddr, record->saddr, sizeof(ip->saddr));
	memcpy(&ip->daddr, record->daddr, sizeof(ip->daddr));
	skb->protocol = htons(ETH_P_IPV6);
	IP6CB(skb)->iif = record->scope_id ?: record->ifindex;
}

static void ss_udp_add_headers(struct sock *sk, struct sk_buff *skb,
			       const struct splitstack_datagram *record)
{
	struct udphdr *udp = skb_push(skb, sizeof(*udp));

	*udp = (struct udphdr) {
		.source = record->port,
		.dest = inet_sk(sk)->inet_sport,
		.len = htons(skb->len),
	};
	skb_reset_transport_header(skb);
	if (record->version == 6 && sk->sk_family == AF_INET6)
		ss_udp_push_ipv6(skb, record);
	else
		ss_udp_push_ipv4(skb, record);
	skb_reset_network_header(skb);
	__skb_pull(skb, skb_transport_offset(skb) + sizeof(*udp));
}

/* Readies a buffer for the queue, and charges as arrival would: @paid by the session's charge. */
bool ss_udp_charge_buffer(struct ss_session *s, struct sk_buff *skb, u32 paid)
{
	struct udp_dev_scratch *scratch = udp_skb_scratch(skb);
	struct sock *sk = s->sk;
	int lacking;
	bool charged;

	scratch->_tsize_state = skb->truesize;
#if BITS_PER_LONG == 64
	scratch->len = skb->len;
	scratch->csum_unnecessary = true;
	scratch->is_linear = !skb_is_nonlinear(skb);
#endif
	spin_lock_bh(&sk->sk_receive_queue.lock);
	s->charged -= paid;
	sk_forward_alloc_add(sk, paid);
	lacking = skb->truesize - sk->sk_forward_alloc;
	charged = lacking <= 0 || __sk_mem_schedule(sk, lacking, SK_MEM_RECV);
	if (charged) {
		sk_forward_alloc_add(sk, -skb->truesize);
		atomic_add(skb->truesize, &sk->sk_rmem_alloc);
	}
	spin_unlock_bh(&sk->sk_receive_queue.lock);
	return charged;
}

static struct sk_buff *ss_udp_rebuild(struct sock *sk, const struct ss_ring *ring, u32 len,
				      struct page_frag *frag)
{
	struct splitstack_datagram record;
	struct sk_buff *skb;

	skb = ss_ring_skb_nofail(ring, ring->tail + sizeof(record), len, SS_UDP_HEADERS, frag);
	memcpy(&record, ss_ring_at(ring, ring->tail), sizeof(record));
	barrier();	/* use the copy, never the ring */
	ss_udp_add_headers(sk, skb, &record);
	skb->tstamp = record.stamp;
	if (record.segment) {
		skb_shinfo(skb)->gso_type = SKB_GSO_UDP_L4 | SKB_GSO_DODGY;
		skb_shinfo(skb)->gso_size = record.segment;
	}
	skb->ip_summed = CHECKSUM_UNNECESSARY;
	SOCK_SKB_CB(skb)->dropcount = record.drops;
	return skb;
}

/* It is beyond the socket's buffer, and so one that the kernel would never have had. */
static void ss_udp_drop_rebuilt(const struct ss_session *s, struct sk_buff *skb)
{
	struct sock *sk = s->sk;

	sk_drops_inc(sk);
	ss_udp_count(sk, sk->sk_family == AF_INET, UDP_MIB_MEMERRORS, 1);
	ss_udp_count(sk, sk->sk_family == AF_INET, UDP_MIB_INERRORS, 1);
	ss_trace(drop, s, SPLITSTACK_REASON_MEMORY);
	kfree_skb(skb);
}

/* Takes the datagrams that have been charged for out of @ring, and one at least. */
static void ss_udp_rebuild_some(struct ss_session *s, struct ss_ring *ring,
				struct sk_buff_head *rebuilt)
{
	struct page_frag frag = {};

	while (ss_ring_used(ring)) {
		s32 len = ss_udp_record_len(ring, ring->tail, ring->head);
		struct sk_buff *skb;

		if (len < 0)
			ring->tail = ring->head;
		if (len < 0 || (!skb_queue_empty(rebuilt) && ss_udp_cost(1, len) > s->charged))
			break;
		skb = ss_udp_rebuild(s->sk, ring, len, &frag);
		skb->hash = s->migrations;	/* for ss_udp_head_is_recalled() */
		ring->tail += ss_udp_record_size(len);
		ss_udp(s)->cost -= min(ss_udp(s)->cost, ss_udp_cost(1, len));
		if (ss_udp_charge_buffer(s, skb, min(skb->truesize, s->charged)))
			__skb_queue_tail(rebuilt, skb);
		else
			ss_udp_drop_rebuilt(s, skb);
		cond_resched();
	}
	ss_ring_frag_put(&frag);
}

void ss_udp_forget_rest(struct ss_session *s)
{
	if (ss_udp(s)->rest)
		ss_slot_release(ss_udp(s)->rest);
	WRITE_ONCE(ss_udp(s)->rest, NULL);
}

static void ss_udp_import_from(struct ss_session *s, struct ss_slot *slot)
{
	struct sk_buff_head *queue = &udp_sk(s->sk)->reader_queue, rebuilt;

	__skb_queue_head_init(&rebuilt);
	ss_udp_rebuild_some(s, &slot->rx, &rebuilt);
	if (!ss_ring_used(&slot->rx)) {
		ss_udp_forget_rest(s);
	} else if (!ss_udp(s)->rest) {
		refcount_inc(&slot->users);
		WRITE_ONCE(ss_udp(s)->rest, slot);
	}
	spin_lock_bh(&s->lock);
	ss_udp_count_drops(s);
	spin_lock(&queue->lock);
	skb_queue_splice(&rebuilt, queue);
	spin_unlock(&queue->lock);
	spin_unlock_bh(&s->lock);
}

void ss_udp_import(struct ss_session *s)
{
	struct ss_slot *slot = ss_session_slot(s);
	struct sock *sk = s->sk;

	ss_flow_remove(s);
	/* Nobody can read from a socket whose file has gone, or is on its way out. */
	if (sock_flag(sk, SOCK_DEAD) || !file_count(sk->sk_socket->file))
		slot->rx.tail = slot->rx.head;
	ss_udp_import_from(s, slot);
	spin_lock_bh(&sk->sk_receive_queue.lock);
	ss_charge_set(s, 0);
	spin_unlock_bh(&sk->sk_receive_queue.lock);
}

/* After a read by the kernel, which may have taken the last datagram before the rest. */
void ss_udp_import_more(struct ss_session *s)
{
	struct sk_buff_head *queue = &udp_sk(s->sk)->reader_queue;
	bool due;

	if (likely(!READ_ONCE(ss_udp(s)->rest)))
		return;
	lock_sock(s->sk);
	spin_lock_bh(&queue->lock);
	due = ss_udp(s)->rest && !ss_udp_head_is_recalled(s);
	spin_unlock_bh(&queue->lock);
	if (due) {
		ss_udp_import_from(s, ss_udp(s)->rest);
		/* Another thread may have found the queue empty just now. */
		ss_native(s->sk)->data_ready(s->sk);
	}
	release_sock(s->sk);
}
