// SPDX-License-Identifier: GPL-2.0
/* The way between two local sockets, and whether anything on it could mind a shortcut. */
#include <linux/if_bridge.h>
#include <linux/jhash.h>
#include <linux/module.h>
#include <net/rtnetlink.h>
#include <net/sch_generic.h>

#include "path/ingress.h"
#include "shortcut/path.h"

#define SS_PATH_DEVS	(2 * SS_PATH_STEPS)

static bool ss_past_netfilter;
module_param_named(shortcut_conntrack, ss_past_netfilter, bool, 0644);
MODULE_PARM_DESC(shortcut_conntrack, "Allow shortcuts past conntrack, NAT and firewall rules");

static struct net_device *ss_path_dev(const struct ss_path *path, int i)
{
	return path->sides[i / SS_PATH_STEPS].devs[i % SS_PATH_STEPS];
}

static bool ss_path_is_veth(const struct net_device *dev)
{
	return dev->rtnl_link_ops && !strcmp(dev->rtnl_link_ops->kind, "veth");
}

/* A firewall that joins two VLANs would leave no trace. The bridge module is not a dependency. */
static bool ss_path_has_vlans(const struct net_device *dev)
{
	bool has = false;
#if IS_ENABLED(CONFIG_BRIDGE) && IS_ENABLED(CONFIG_BRIDGE_VLAN_FILTERING)
	typeof(br_vlan_enabled) *ask;

	ask = netif_is_bridge_master(dev) ? symbol_get(br_vlan_enabled) : NULL;
	if (ask) {
		has = ask(dev);
		symbol_put(br_vlan_enabled);
	}
#endif
	return has;
}

static enum splitstack_pairing ss_path_trace_side(struct ss_path_side *side, struct sock *sk)
{
	struct dst_entry *dst = __sk_dst_get(sk);
	bool ipv4 = ss_sock_is_ipv4(sk);
	struct net_device *dev;

	if (!dst || !ss_dst_holds(dst, ipv4, ipv4 ? 0 : inet6_sk(sk)->dst_cookie))
		return SPLITSTACK_PAIRING_PENDING;
	if (dst_xfrm(dst))
		return SPLITSTACK_PAIRING_IPSEC;
	dev = READ_ONCE(dst->dev);
	if (dst->lwtstate || netif_is_bridge_port(dev))
		return SPLITSTACK_PAIRING_PATH;
	side->devs[SS_PATH_OWN] = dev;
	if (ss_path_is_veth(dev))
		dev = dev->netdev_ops->ndo_get_peer_dev(dev);
	else if (!(dev->flags & IFF_LOOPBACK) && !netif_is_bridge_master(dev))
		dev = NULL;
	side->devs[SS_PATH_PEER] = dev;
	if (dev && netif_is_bridge_port(dev))
		dev = netdev_master_upper_dev_get_rcu(dev);
	side->devs[SS_PATH_EDGE] = dev;
#ifdef CONFIG_SOCK_CGROUP_DATA
	side->cgroup = sock_cgroup_ptr(&sk->sk_cgrp_data);
#endif
	return dev && !ss_path_has_vlans(dev) ? SPLITSTACK_PAIRING_NONE : SPLITSTACK_PAIRING_PATH;
}

static int ss_path_hop_limit(struct sock *sk)
{
	struct dst_entry *dst = __sk_dst_get(sk);
	int own = ss_sock_is_ipv4(sk) ? READ_ONCE(inet_sk(sk)->uc_ttl) : inet6_sk(sk)->hop_limit;

	if (own >= 0 || !dst)
		return own;
	return ss_sock_is_ipv4(sk) ? ip4_dst_hoplimit(dst) : ip6_dst_hoplimit(dst);
}

/* One loopback device, or the two ends of a veth. */
static bool ss_path_is_wire(const struct ss_path *path)
{
	const struct net_device *edge = path->sides[0].devs[SS_PATH_EDGE];

	return edge == path->sides[1].devs[SS_PATH_OWN] && !netif_is_bridge_master(edge);
}

static bool ss_path_sent(const struct net_device *dev, const struct ss_last_hop *arrival)
{
	return !memcmp(arrival->source, dev->dev_addr, ETH_ALEN);
}

/* Did the packet that left @peer, on side 1, go by these devices and no others? */
static bool ss_path_explains(const struct ss_path *path, struct sock *peer,
			     const struct ss_last_hop *arrival)
{
	const struct net_device *edge = path->sides[0].devs[SS_PATH_EDGE];
	const struct net_device *far_edge = path->sides[1].devs[SS_PATH_EDGE];
	const struct net_device *far = path->sides[1].devs[SS_PATH_OWN];
	int routers = ss_path_hop_limit(peer) - arrival->hop_limit;

	if (arrival->ifindex != path->sides[0].devs[SS_PATH_OWN]->ifindex)
		return false;
	if (!routers)
		return ss_path_is_wire(path) || (edge == far_edge && ss_path_sent(far, arrival));
	return routers == 1 && net_eq(dev_net(edge), dev_net(far_edge)) &&
	       ss_path_sent(edge, arrival);
}

/* A sum, so that it is the same from either end. */
static u32 ss_path_stamp(const struct ss_path *path)
{
	u32 stamp = 0, generation;
	int i;

	for (i = 0; i < SS_PATH_DEVS; i++) {
		struct net_device *dev = ss_path_dev(path, i);
		struct net *net = dev_net(dev);

		generation = path->ipv4 ? rt_genid_ipv4(net) : atomic_read(&net->ipv6.fib6_sernum);
		stamp += jhash_3words(generation, hash32_ptr(net) + ss_nft_generation(net),
				      hash32_ptr(netdev_master_upper_dev_get_rcu(dev)),
				      atomic_read(&dev->carrier_down_count));
	}
	return stamp;
}

static bool ss_path_may_pass_rules(void)
{
	return READ_ONCE(ss_past_netfilter) || READ_ONCE(ss_trust_enabled);
}

static enum splitstack_pairing ss_path_judge_net(const struct net *net, bool ipv4)
{
	int direction;

	if (ss_reader_is_raw(net, ipv4, IPPROTO_TCP))
		return SPLITSTACK_PAIRING_READER;
	for (direction = 0; direction < XFRM_POLICY_MAX; direction++)
		if (ss_direct_has_ipsec(net, NULL, direction))
			return SPLITSTACK_PAIRING_IPSEC;
	if (!ss_path_may_pass_rules() && ss_rules_have_firewall(net, ipv4))
		return SPLITSTACK_PAIRING_NETFILTER;
	return SPLITSTACK_PAIRING_NONE;
}

static enum splitstack_pairing ss_path_judge_dev(struct net_device *dev, bool ipv4)
{
	const struct nf_hook_entries *hooks = ss_ingress_hooks(dev);

	if (!netif_running(dev) || !netif_carrier_ok(dev))
		return SPLITSTACK_PAIRING_CHANGE;
	if (ss_direct_is_in_vrf(dev) ||
	    (rcu_access_pointer(dev->rx_handler) && !netif_is_bridge_port(dev)))
		return SPLITSTACK_PAIRING_PATH;
	if (strcmp(rcu_dereference(dev->qdisc)->ops->id, "noqueue") ||
	    ss_dev_has_egress_hook(dev) || ss_dev_has_ingress_tc(dev) ||
	    memchr_inv(dev->xdp_state, 0, sizeof(dev->xdp_state)) ||
	    (hooks && (hooks->num_hook_entries > 1 || hooks->hooks[0].hook != ss_ingress)))
		return SPLITSTACK_PAIRING_DEVICE;
	if (ss_reader_watches(dev, ipv4))
		return SPLITSTACK_PAIRING_READER;
	return ss_path_judge_net(dev_net(dev), ipv4);
}

static enum splitstack_pairing ss_path_judge_devs(const struct ss_path *path, int count)
{
	const struct net_device *last = NULL;
	enum splitstack_pairing why;
	int i;

	for (i = 0; i < count; i++) {
		struct net_device *dev = ss_path_dev(path, i);

		why = dev == last ? SPLITSTACK_PAIRING_NONE : ss_path_judge_dev(dev, path->ipv4);
		if (why)
			return why;
		last = dev;
	}
	return SPLITSTACK_PAIRING_NONE;
}

enum splitstack_pairing ss_path_judge(const struct ss_path *path, struct sock *sk,
				      struct sock *peer)
{
	enum splitstack_pairing why = ss_path_judge_devs(path, SS_PATH_DEVS);

	if (why)
		return why;
	if (ss_direct_has_program(sk, true) || ss_direct_has_program(sk, false) ||
	    ss_direct_has_program(peer, true) || ss_direct_has_program(peer, false))
		return SPLITSTACK_PAIRING_CGROUP;
	return ss_path_stamp(path) == path->stamp ? SPLITSTACK_PAIRING_NONE :
						    SPLITSTACK_PAIRING_CHANGE;
}

/* @arrival is that of a packet from @peer to @sk, which is locked. */
enum splitstack_pairing ss_path_trace(struct ss_path *path, struct sock *sk, struct sock *peer,
				      const struct ss_last_hop *arrival)
{
	enum splitstack_pairing why;

	*path = (struct ss_path) { .ipv4 = ss_sock_is_ipv4(sk) };
	why = ss_path_trace_side(&path->sides[0], sk) ?: ss_path_trace_side(&path->sides[1], peer);
	if (why)
		return why;
	if (path->ipv4 != ss_sock_is_ipv4(peer) || !ss_path_explains(path, peer, arrival))
		return SPLITSTACK_PAIRING_PATH;
	if (ss_direct_has_ipsec(sock_net(sk), sk, XFRM_POLICY_IN) ||
	    ss_direct_has_ipsec(sock_net(sk), sk, XFRM_POLICY_OUT))
		return SPLITSTACK_PAIRING_IPSEC;
	path->stamp = ss_path_stamp(path);
	return ss_path_judge(path, sk, peer);
}

/* A hint, from the side of @sk alone. A route that has lapsed rules nothing out. */
bool ss_path_starts_well(struct sock *sk)
{
	struct ss_path path = { .ipv4 = ss_sock_is_ipv4(sk) };
	enum splitstack_pairing why = ss_path_trace_side(&path.sides[0], sk) ?:
				      ss_path_judge_devs(&path, SS_PATH_STEPS);

	return !why || why == SPLITSTACK_PAIRING_PENDING;
}

bool ss_path_is_reverse(const struct ss_path *a, const struct ss_path *b)
{
	return !memcmp(&a->sides[0], &b->sides[1], sizeof(a->sides[0])) &&
	       !memcmp(&a->sides[1], &b->sides[0], sizeof(a->sides[0]));
}

/* A bridge, a router, conntrack and SELinux have state that only a packet can test. */
bool ss_path_is_opaque(const struct ss_path *path, const struct sock *sk)
{
	return !ss_path_is_wire(path) || ss_path_may_pass_rules() ||
	       rcu_access_pointer(sock_net(sk)->nf.hooks_ipv4[NF_INET_LOCAL_OUT]);
}

void ss_path_hold(const struct ss_path *path)
{
	int i;

	for (i = 0; i < SS_PATH_DEVS; i++)
		dev_hold(ss_path_dev(path, i));
}

void ss_path_put(const struct ss_path *path)
{
	int i;

	for (i = 0; i < SS_PATH_DEVS; i++)
		dev_put(ss_path_dev(path, i));
}
