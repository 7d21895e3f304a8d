/* SPDX-License-Identifier: GPL-2.0 */
#ifndef SS_IPV4_H
#define SS_IPV4_H

#include <net/ip.h>

/*
 * Gives a routed packet the socket's header, which has no options, and sends it
 * through netfilter and the rest of the IP layer.
 */
static __always_inline int ss_ipv4_send(struct sock *sk, struct sk_buff *skb,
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
