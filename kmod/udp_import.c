// SPDX-License-Identifier: GPL-2.0
/*
 * Putting a frozen ring's unread datagrams back at the head of the socket's
 * queue, with the headers that recvmsg and its control messages read.
 */
#include <net/ip.h>
#include <net/ipv6.h>

#include "trace.h"
#include "udp.h"

#define SS_UDP_HEADERS	(sizeof(struct ipv6hdr) + sizeof(struct udphdr))
/* A large ring of short datagrams could overflow the socket's count of its memory. */
#define SS_UDP_RMEM_MAX	(INT_MAX / 2)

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

/* Charges the socket as arrival would have, but past its buffer's limit if need be. */
static bool ss_udp_charge(struct sock *sk, struct sk_buff *skb)
{
	struct udp_dev_scratch *scratch = udp_skb_scratch(skb);
	int lacking;
	bool charged;

	scratch->_tsize_state = skb->truesize;
#if BITS_PER_LONG == 64
	scratch->len = skb->len;
	scratch->csum_unnecessary = true;
	scratch->is_linear = !skb_is_nonlinear(skb);
#endif
	spin_lock_bh(&sk->sk_receive_queue.lock);
	lacking = skb->truesize - sk->sk_forward_alloc;
	charged = lacking <= 0 || __sk_mem_schedule(sk, lacking, SK_MEM_RECV);
	if (charged) {
		sk_forward_alloc_add(sk, -skb->truesize);
		atomic_add(skb->truesize, &sk->sk_rmem_alloc);
	}
	spin_unlock_bh(&sk->sk_receive_queue.lock);
	return charged;
}

static struct sk_buff *ss_udp_rebuild(struct sock *sk, const struct ss_ring *ring, u32 pos, u32 len)
{
	struct splitstack_datagram record;
	struct sk_buff *skb;

	skb = ss_ring_skb(ring, pos + sizeof(record), len, SS_UDP_HEADERS,
			  GFP_KERNEL | __GFP_NOWARN);
	if (!skb)
		return NULL;
	memcpy(&record, ss_ring_at(ring, pos), sizeof(record));
	barrier();	/* use the copy, never the ring */
	ss_udp_add_headers(sk, skb, &record);
	skb->tstamp = record.stamp;
	if (record.segment) {
		skb_shinfo(skb)->gso_type = SKB_GSO_UDP_L4 | SKB_GSO_DODGY;
		skb_shinfo(skb)->gso_size = record.segment;
	}
	skb->ip_summed = CHECKSUM_UNNECESSARY;
	SOCK_SKB_CB(skb)->dropcount = record.drops;
	if (ss_udp_charge(sk, skb))
		return skb;
	kfree_skb(skb);
	return NULL;
}

static void ss_udp_count_drop(struct ss_session *s)
{
	sk_drops_inc(s->sk);
	ss_udp_count(s->sk, s->sk->sk_family == AF_INET, UDP_MIB_MEMERRORS, 1);
	ss_udp_count(s->sk, s->sk->sk_family == AF_INET, UDP_MIB_INERRORS, 1);
	trace_splitstack_drop(s->sk, SPLITSTACK_REASON_MEMORY);
}

void ss_udp_import(struct ss_session *s)
{
	struct sk_buff_head *queue = &udp_sk(s->sk)->reader_queue, unread;
	const struct ss_ring *ring = &ss_session_slot(s)->rx;
	unsigned int attempts = 0;
	u32 pos = ring->tail;
	s32 len;

	/* Nobody can read from a socket whose file has gone, or is on its way out. */
	if (sock_flag(s->sk, SOCK_DEAD) || !file_count(s->sk->sk_socket->file))
		pos = ring->head;
	__skb_queue_head_init(&unread);
	while (pos != ring->head && (len = ss_udp_record_len(ring, pos, ring->head)) >= 0) {
		bool full = atomic_read(&s->sk->sk_rmem_alloc) > SS_UDP_RMEM_MAX;
		struct sk_buff *skb = full ? NULL : ss_udp_rebuild(s->sk, ring, pos, len);

		if (skb)
			__skb_queue_tail(&unread, skb);
		else if (!full && ss_session_may_retry(&attempts))
			continue;
		else
			ss_udp_count_drop(s);
		pos += ss_udp_record_size(len);
		cond_resched();
	}
	spin_lock_bh(&s->lock);
	ss_udp_count_drops(s);
	spin_lock(&queue->lock);
	skb_queue_splice(&unread, queue);
	spin_unlock(&queue->lock);
	spin_unlock_bh(&s->lock);
}
