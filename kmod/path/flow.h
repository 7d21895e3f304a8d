/* SPDX-License-Identifier: GPL-2.0 */
/*
 * From a packet's addresses to a session that is out of the kernel.
 * This is all that other traffic pays at a hook. A session may change chains
 * under a reader, which then misses it and leaves the packet to IP.
 */
#ifndef SS_FLOW_H
#define SS_FLOW_H

#include <linux/hashtable.h>
#include <net/inet6_hashtables.h>

#include "core/session.h"

extern DECLARE_HASHTABLE(ss_flows, SS_FLOW_BITS);
extern u64 ss_flow_secret;

/* Multiplying by a secret odd number keeps anyone from choosing a chain. */
static inline struct hlist_head *ss_flow_chain(const struct net *net, __portpair ports, u32 peer,
					       u32 local)
{
	u64 key = ((u64)(__force u32)ports << 32 | peer) * ss_flow_secret;

	key += (u64)local << 32 | net_hash_mix(net);
	return &ss_flows[key * ss_flow_secret >> (64 - SS_FLOW_BITS)];
}

static inline u32 ss_flow_fold(const struct in6_addr *peer)
{
	const __be32 *words = peer->s6_addr32;
	u64 high = (u64)(__force u32)words[1] << 32 | (__force u32)words[0];
	u64 low = (u64)(__force u32)words[3] << 32 | (__force u32)words[2];

	return (high * ss_flow_secret + low) * ss_flow_secret >> 32;
}

/* In all of these, @ports follows the IP header. */
static __always_inline __portpair ss_flow_ports(const __be16 *ports)
{
	return INET_COMBINED_PORTS(ports[0], ntohs(ports[1]));
}

static __always_inline struct hlist_head *ss_flow_chain_ipv4(const struct net *net,
							     const struct iphdr *ip,
							     const __be16 *ports)
{
	return ss_flow_chain(net, ss_flow_ports(ports), (__force u32)ip->saddr,
			     (__force u32)ip->daddr);
}

static __always_inline struct hlist_head *ss_flow_chain_ipv6(const struct net *net,
							     const struct ipv6hdr *ip,
							     const __be16 *ports)
{
	return ss_flow_chain(net, ss_flow_ports(ports), ss_flow_fold(&ip->saddr),
			     ss_flow_fold(&ip->daddr));
}

/* That of the unconnected sessions which are bound to @local, or to any address if that is 0. */
static __always_inline struct hlist_head *ss_flow_chain_bound(const struct net *net, __be32 local,
							      const __be16 *ports)
{
	return ss_flow_chain(net, INET_COMBINED_PORTS(0, ntohs(ports[1])), 0, (__force u32)local);
}

/* False if @skb, which starts at its IP header, is surely no session's. */
static __always_inline bool ss_flow_may_have(const struct net *net, const struct sk_buff *skb,
					     bool ipv4)
{
	const struct ipv6hdr *ip6 = (const struct ipv6hdr *)skb->data;
	const struct iphdr *ip = (const struct iphdr *)skb->data;
	unsigned int offset = ipv4 ? sizeof(*ip) : sizeof(*ip6);
	const __be16 *ports = (const __be16 *)(skb->data + offset);

	if (unlikely(skb_headlen(skb) < offset + sizeof(__portpair)))
		return true;
	if (!ipv4)
		return !hlist_empty(ss_flow_chain_ipv6(net, ip6, ports));
	return !hlist_empty(ss_flow_chain_ipv4(net, ip, ports)) ||
	       (ip->protocol == IPPROTO_UDP &&
		(!hlist_empty(ss_flow_chain_bound(net, 0, ports)) ||
		 !hlist_empty(ss_flow_chain_bound(net, ip->daddr, ports))));
}

/* The rest are under RCU. */
static inline struct ss_session *ss_flow_find_ipv4(struct net *net, const struct iphdr *ip,
						   const __be16 *ports, int dif, int sdif)
{
	INET_ADDR_COOKIE(addresses, ip->saddr, ip->daddr);
	struct ss_session *s;

	hlist_for_each_entry_rcu(s, ss_flow_chain_ipv4(net, ip, ports), flow)
		if (inet_match(net, s->sk, addresses, ss_flow_ports(ports), dif, sdif) &&
		    s->sk->sk_protocol == ip->protocol)
			return s;
	return NULL;
}

static inline struct ss_session *ss_flow_find_ipv6(struct net *net, const struct ipv6hdr *ip,
						   const __be16 *ports, int dif, int sdif)
{
	struct ss_session *s;

	hlist_for_each_entry_rcu(s, ss_flow_chain_ipv6(net, ip, ports), flow)
		if (inet6_match(net, s->sk, &ip->saddr, &ip->daddr, ss_flow_ports(ports), dif,
				sdif) && s->sk->sk_protocol == ip->nexthdr)
			return s;
	return NULL;
}

/* Is an unconnected session bound there? Only UDP's own lookup can say whose a datagram is. */
static inline bool ss_flow_is_bound(const struct net *net, __be32 local, const __be16 *ports)
{
	struct ss_session *s;

	hlist_for_each_entry_rcu(s, ss_flow_chain_bound(net, local, ports), flow)
		if (s->sk->sk_portpair == INET_COMBINED_PORTS(0, ntohs(ports[1])) &&
		    net_eq(sock_net(s->sk), net))
			return true;
	return false;
}

/* The socket is locked. */
void ss_flow_add(struct ss_session *s);
void ss_flow_remove(struct ss_session *s);

#endif
