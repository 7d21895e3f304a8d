/* SPDX-License-Identifier: GPL-2.0 */
/*
 * From a packet's addresses to a session that is out of the kernel.
 * This is all that other traffic pays at a device. A session may change chains
 * under a reader, which then misses it and leaves the packet to IP.
 */
#ifndef SS_FLOW_H
#define SS_FLOW_H

#include <net/inet6_hashtables.h>
#include <net/inet_hashtables.h>

#include "session.h"

#define SS_FLOW_BITS	14

extern struct hlist_head *ss_flows;
extern u64 ss_flow_secret;

/* Multiplying by a secret odd number keeps a peer from choosing its chain. */
static inline struct hlist_head *ss_flow_chain(__portpair ports, u32 peer)
{
	return &ss_flows[((u64)(__force u32)ports << 32 | peer) * ss_flow_secret >>
			 (64 - SS_FLOW_BITS)];
}

static inline u32 ss_flow_fold(const struct in6_addr *peer)
{
	const __be32 *words = peer->s6_addr32;
	u64 high = (u64)(__force u32)words[1] << 32 | (__force u32)words[0];
	u64 low = (u64)(__force u32)words[3] << 32 | (__force u32)words[2];

	return (high * ss_flow_secret + low) * ss_flow_secret >> 32;
}

static __always_inline bool ss_flow_may_have(__be16 sport, __be16 dport, u32 peer)
{
	return !hlist_empty(ss_flow_chain(INET_COMBINED_PORTS(sport, ntohs(dport)), peer));
}

/* False if the packet is surely no session's. Its ports follow @ip. */
static __always_inline bool ss_flow_may_have_ipv4(const struct iphdr *ip)
{
	const __be16 *ports = (const __be16 *)(ip + 1);

	return ss_flow_may_have(ports[0], ports[1], (__force u32)ip->saddr) ||
	       (ip->protocol == IPPROTO_UDP && ss_flow_may_have(0, ports[1], 0));
}

static __always_inline bool ss_flow_may_have_ipv6(const struct ipv6hdr *ip)
{
	const __be16 *ports = (const __be16 *)(ip + 1);

	return ss_flow_may_have(ports[0], ports[1], ss_flow_fold(&ip->saddr));
}

/* @ports follows the IP header. Both are under RCU. */
static inline struct ss_session *ss_flow_find_ipv4(struct net *net, const struct iphdr *ip,
						   const __be16 *ports, int ifindex)
{
	INET_ADDR_COOKIE(addresses, ip->saddr, ip->daddr);
	__portpair pair = INET_COMBINED_PORTS(ports[0], ntohs(ports[1]));
	struct ss_session *s;

	hlist_for_each_entry_rcu(s, ss_flow_chain(pair, (__force u32)ip->saddr), flow)
		if (inet_match(net, s->sk, addresses, pair, ifindex, 0) &&
		    s->sk->sk_protocol == ip->protocol)
			return s;
	return NULL;
}

static inline struct ss_session *ss_flow_find_ipv6(struct net *net, const struct ipv6hdr *ip,
						   const __be16 *ports, int ifindex)
{
	__portpair pair = INET_COMBINED_PORTS(ports[0], ntohs(ports[1]));
	struct ss_session *s;

	hlist_for_each_entry_rcu(s, ss_flow_chain(pair, ss_flow_fold(&ip->saddr)), flow)
		if (inet6_match(net, s->sk, &ip->saddr, &ip->daddr, pair, ifindex, 0) &&
		    s->sk->sk_protocol == ip->nexthdr)
			return s;
	return NULL;
}

/* Has an unconnected session this port? Only UDP's own lookup can say whose a datagram is. */
static inline bool ss_flow_has_port(const struct net *net, __be16 port)
{
	__portpair pair = INET_COMBINED_PORTS(0, ntohs(port));
	struct ss_session *s;

	hlist_for_each_entry_rcu(s, ss_flow_chain(pair, 0), flow)
		if (s->sk->sk_portpair == pair && net_eq(sock_net(s->sk), net))
			return true;
	return false;
}

/* The socket is locked. */
void ss_flow_add(struct ss_session *s);
void ss_flow_remove(struct ss_session *s);

int ss_flow_init(void);
void ss_flow_exit(void);

#endif
