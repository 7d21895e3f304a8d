/* SPDX-License-Identifier: GPL-2.0 */
/* Making a packet and handing it to IPv4, as both protocols do for every send. */
#ifndef SS_PACKET_H
#define SS_PACKET_H

#include <net/ip.h>

/* For any device, either IP header, and TCP's with a timestamp. */
#define SS_PACKET_HEADROOM	(MAX_HEADER + sizeof(struct ipv6hdr) + 32)
#define SS_PACKET_SHORT_MAX	SKB_WITH_OVERHEAD(PAGE_SIZE - SKB_DATA_ALIGN(SS_PACKET_HEADROOM))

/* From the CPU's own caches, so bottom halves are off. @len is at most SS_PACKET_SHORT_MAX. */
static __always_inline struct sk_buff *ss_packet_alloc_short(u32 len)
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

/*
 * Gives a routed packet the socket's header, which has no options, and sends it
 * through netfilter and the rest of the IP layer.
 */
static __always_inline int ss_packet_send_ipv4(struct sock *sk, struct sk_buff *skb,
					       const struct flowi4 *fl4, int segments)
{
	struct iphdr *ip = __skb_push(skb, sizeof(*ip));
	const struct inet_sock *inet = inet_sk(sk);
	int ttl = READ_ONCE(inet->uc_ttl);

	skb_reset_network_header(skb);
	*(__be16 *)ip = htons(IPVERSION << 12 | sizeof(*ip) / 4 << 8 | READ_ONCE(inet->tos));
	ip->frag_off = ip_dont_fragment(sk, skb_dst(skb)) ? htons(IP_DF) : 0;
	ip->ttl = ttl < 0 ? ip4_dst_hoplimit(skb_dst(skb)) : ttl;
	ip->protocol = sk->sk_protocol;
	ip->saddr = fl4->saddr;
	ip->daddr = fl4->daddr;
	ip_select_ident_segs(sock_net(sk), skb, sk, segments);
	skb->priority = READ_ONCE(sk->sk_priority);
	skb->mark = READ_ONCE(sk->sk_mark);
	return ip_local_out(sock_net(sk), sk, skb);
}

#endif
