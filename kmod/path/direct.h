/* SPDX-License-Identifier: GPL-2.0 */
/*
 * When a packet may skip the IP layer. Each one tests the live state, under RCU,
 * so no notifier is needed and no change is missed. The route is the socket's
 * and the link header the neighbour's: the module holds neither.
 */
#ifndef SS_DIRECT_H
#define SS_DIRECT_H

#include <linux/bpf-cgroup.h>
#include <linux/netfilter_ipv4.h>
#include <net/raw.h>
#include <net/rawv6.h>
#include <net/route.h>
#include <net/xfrm.h>

#include "core/session.h"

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

/* The module's own hook at LOCAL_IN, which is no obstacle. */
extern void *ss_direct_own_hook;

static __always_inline const struct nf_hook_entries *ss_direct_hooks(const struct net *net,
								     bool ipv4, int hook)
{
	return ipv4 ? rcu_dereference(net->nf.hooks_ipv4[hook]) :
		      rcu_dereference(net->nf.hooks_ipv6[hook]);
}

/* AppArmor has a hook in every namespace. It changes nothing, so the direct path can ask it. */
static inline bool ss_direct_is_security_hook(const struct nf_hook_entries *hooks)
{
	const struct nf_hook_ops *ops = nf_hook_entries_get_hook_ops(hooks)[0];

	return hooks->num_hook_entries == 1 && ops->priority == NF_IP_PRI_SELINUX_FIRST &&
	       ops->hook_ops_type == NF_HOOK_OP_UNDEFINED;
}

/* Sets *security to the hook that has to be asked, if there is one. */
static __always_inline bool ss_direct_filters_output(const struct net *net, bool ipv4,
						     const struct nf_hook_entries **security)
{
	*security = ss_direct_hooks(net, ipv4, NF_INET_POST_ROUTING);
	return ss_direct_hooks(net, ipv4, NF_INET_LOCAL_OUT) ||
	       (*security && !ss_direct_is_security_hook(*security));
}

static __always_inline bool ss_direct_filters_input(const struct net *net, bool ipv4)
{
	const struct nf_hook_entries *hooks = ss_direct_hooks(net, ipv4, NF_INET_LOCAL_IN);

	return ss_direct_hooks(net, ipv4, NF_INET_PRE_ROUTING) ||
	       (hooks && (hooks->num_hook_entries > 1 ||
			  hooks->hooks[0].hook != ss_direct_own_hook));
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

/* A raw socket is owed a copy of each packet of its protocol, which only IP can make. */
static __always_inline bool ss_direct_has_raw_reader(const struct net *net, bool ipv4, u8 protocol)
{
	struct raw_hashinfo *table = ipv4 ? &raw_v4_hashinfo : &raw_v6_hashinfo;
	struct sock *sk;

	sk_for_each_rcu(sk, &table->ht[raw_hashfunc(net, protocol)])
		if (net_eq(sock_net(sk), net) && inet_sk(sk)->inet_num == protocol)
			return true;
	return false;
}

/* One that is bound to IP is served after the device's hooks, and its binding is private. */
static __always_inline bool ss_direct_has_packet_socket(const struct net *net)
{
#if IS_ENABLED(CONFIG_PACKET)
	return !hlist_empty(&net->packet.sklist);
#else
	return false;
#endif
}

static __always_inline bool ss_direct_is_in_vrf(const struct net_device *dev)
{
	return netif_is_l3_master(dev) || netif_is_l3_slave(dev);
}

static __always_inline enum splitstack_detour
ss_direct_tx_detour(const struct ss_session *s, const struct dst_entry *dst, bool ipv4,
		    const struct nf_hook_entries **security)
{
	if (unlikely(ss_direct_filters_output(sock_net(s->sk), ipv4, security)))
		return SPLITSTACK_DETOUR_NETFILTER;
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

/* The socket's filter, cgroup programs and security modules run on either path. */
static __always_inline enum splitstack_detour ss_direct_rx_detour(const struct ss_session *s,
								  bool ipv4)
{
	const struct net *net = sock_net(s->sk);

	if (unlikely(ss_direct_filters_input(net, ipv4)))
		return SPLITSTACK_DETOUR_NETFILTER;
	if (unlikely(READ_ONCE(s->flags) & SPLITSTACK_MIGRATE_INDIRECT))
		return SPLITSTACK_DETOUR_SETTING;
	if (unlikely(ss_direct_has_ipsec(net, s->sk, XFRM_POLICY_IN)))
		return SPLITSTACK_DETOUR_IPSEC;
	if (unlikely(ss_direct_has_packet_socket(net) ||
		     ss_direct_has_raw_reader(net, ipv4, s->sk->sk_protocol)))
		return SPLITSTACK_DETOUR_READER;
	return SPLITSTACK_DETOUR_NONE;
}

#endif
