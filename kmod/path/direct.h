/* SPDX-License-Identifier: GPL-2.0 */
/*
 * When a packet may skip the IP layer. Each one tests the live state, under RCU,
 * so no notifier is needed and no change is missed. The route is the socket's
 * and the link header the neighbour's: the module holds neither.
 */
#ifndef SS_DIRECT_H
#define SS_DIRECT_H

#include <linux/bpf-cgroup.h>
#include <net/route.h>
#include <net/xfrm.h>

#include "path/reader.h"
#include "path/rules.h"
#include "path/trust.h"

/* For any device, either IP header, and TCP's with a timestamp. */
#define SS_PACKET_HEADROOM	(MAX_HEADER + sizeof(struct ipv6hdr) + 32)

/* Loopback and veth: they take no lock, and queue a packet for the CPU that sends it. */
static inline bool ss_dev_is_local(const struct net_device *dev)
{
	return (dev->flags & IFF_LOOPBACK) || dev->netdev_ops->ndo_get_peer_dev;
}

/* dst_check(), without the calls for a plain IPv4 route. Under RCU. */
static __always_inline bool ss_dst_holds(struct dst_entry *dst, bool ipv4, u32 cookie)
{
	if (!ipv4 || unlikely(dst_xfrm(dst)))
		return dst_check(dst, cookie);
	return READ_ONCE(dst->obsolete) == DST_OBSOLETE_FORCE_CHK &&
	       ((struct rtable *)dst)->rt_genid == rt_genid_ipv4(dev_net(dst->dev));
}

static __always_inline bool ss_direct_has_program(struct sock *sk, bool egress)
{
#ifdef CONFIG_CGROUP_BPF
	if (egress ? cgroup_bpf_enabled(CGROUP_INET_EGRESS) :
		     cgroup_bpf_enabled(CGROUP_INET_INGRESS)) {
		const struct cgroup_bpf *bpf = &sock_cgroup_ptr(&sk->sk_cgrp_data)->bpf;
		const struct bpf_prog_array *programs;

		programs = rcu_dereference(bpf->effective[egress ? CGROUP_INET_EGRESS :
								   CGROUP_INET_INGRESS]);
		return READ_ONCE(programs->items[0].prog);
	}
#endif
	return false;
}

/* @sk may be NULL. */
static __always_inline bool ss_direct_has_ipsec(const struct net *net, const struct sock *sk,
						int direction)
{
#ifdef CONFIG_XFRM
	return READ_ONCE(net->xfrm.policy_count[direction]) ||
	       READ_ONCE(net->xfrm.policy_default[direction]) != XFRM_USERPOLICY_ACCEPT ||
	       (sk && rcu_access_pointer(sk->sk_policy[direction]));
#else
	return false;
#endif
}

static __always_inline bool ss_direct_is_in_vrf(const struct net_device *dev)
{
	return netif_is_l3_master(dev) || netif_is_l3_slave(dev);
}

static __always_inline enum splitstack_detour
ss_direct_tx_detour(const struct ss_session *s, const struct dst_entry *dst)
{
	if (unlikely(READ_ONCE(s->flags) & SPLITSTACK_MIGRATE_INDIRECT))
		return SPLITSTACK_DETOUR_SETTING;
	if (ss_direct_has_program(s->sk, true))
		return SPLITSTACK_DETOUR_CGROUP;
	/* A new policy makes every route lapse. */
	if (unlikely(dst_xfrm(dst)))
		return SPLITSTACK_DETOUR_IPSEC;
	if (unlikely(dst->lwtstate || dst->error || ss_direct_is_in_vrf(dst->dev)))
		return SPLITSTACK_DETOUR_ROUTE;
	return SPLITSTACK_DETOUR_NONE;
}

/* What needs more of the kernel's input than netfilter's hooks. */
static __always_inline enum splitstack_detour ss_direct_rx_obstacle(const struct ss_session *s,
								    bool ipv4)
{
	const struct net *net = sock_net(s->sk);

	if (unlikely(READ_ONCE(s->flags) & SPLITSTACK_MIGRATE_INDIRECT))
		return SPLITSTACK_DETOUR_SETTING;
	if (unlikely(ss_direct_has_ipsec(net, s->sk, XFRM_POLICY_IN)))
		return SPLITSTACK_DETOUR_IPSEC;
	if (unlikely(ss_reader_is_raw(net, ipv4, s->sk->sk_protocol)))
		return SPLITSTACK_DETOUR_READER;
	return SPLITSTACK_DETOUR_NONE;
}

/* The socket's filter, cgroup programs and security modules run on either path. */
static __always_inline enum splitstack_detour ss_direct_rx_detour(const struct ss_session *s,
								  int ifindex, bool ipv4)
{
	if (unlikely(ss_rules_see_input(sock_net(s->sk), ipv4)) &&
	    !ss_trust_holds_input(s, ifindex))
		return SPLITSTACK_DETOUR_NETFILTER;
	return ss_direct_rx_obstacle(s, ipv4);
}

#endif
