/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Sending a routed packet that has its transport header: past netfilter's hooks to the
 * device's queue if nothing else could object, and otherwise through IP. The socket has no IP
 * options. All of this is under RCU, with bottom halves off.
 */
#ifndef SS_EGRESS_H
#define SS_EGRESS_H

#include <net/ip6_route.h>

#include "path/direct.h"

/* What each datagram may choose for itself. A stream has none, and goes by its socket. */
struct ss_marks {
	u32 priority;
	u8 class;		/* or TOS */
	bool dont_fragment;	/* IPv4 */
};

static __always_inline struct neighbour *ss_egress_neighbour(struct sk_buff *skb, bool ipv4,
							     const void *daddr)
{
	const struct rt6_info *rt6 = (struct rt6_info *)skb_dst(skb);
	const struct rtable *rt = (struct rtable *)skb_dst(skb);
	struct net_device *dev = skb_dst(skb)->dev;

	if (!ipv4)
		return __ipv6_neigh_lookup_noref(dev, rt6_nexthop(rt6, daddr));
	if (unlikely(rt->rt_gw_family == AF_INET6))
		return NULL;
	return __ipv4_neigh_lookup_noref(dev, (__force u32)rt_nexthop(rt, *(const __be32 *)daddr));
}

/* The packet has its IP header, and @len is its largest segment's. NULL if it has to take IP. */
static __always_inline struct neighbour *ss_egress_choose(struct ss_session *s, struct sk_buff *skb,
							  bool ipv4, const void *daddr, u32 len,
							  const struct ss_marks *marks)
{
	enum splitstack_detour detour = ss_direct_tx_detour(s, skb_dst(skb));
	struct neighbour *neighbour = NULL;

	skb->priority = marks ? marks->priority : READ_ONCE(s->sk->sk_priority);
	skb->mark = READ_ONCE(s->sk->sk_mark);
	if (likely(!detour)) {
		skb->dev = skb_dst(skb)->dev;
		neighbour = ss_egress_neighbour(skb, ipv4, daddr);
		if (unlikely(!neighbour || !(READ_ONCE(neighbour->nud_state) & NUD_VALID)))
			detour = SPLITSTACK_DETOUR_NEIGHBOUR;
		else if (unlikely(len > READ_ONCE(skb->dev->mtu) ||
				  LL_RESERVED_SPACE(skb->dev) > skb_headroom(skb)))
			detour = SPLITSTACK_DETOUR_PACKET;
	}
	WRITE_ONCE(s->tx_detour, detour);
	if (likely(!detour))
		return neighbour;
	skb->dev = NULL;
	return NULL;
}

/* As ss_rules_pass_output(). */
static __always_inline bool ss_egress_passes(struct ss_session *s, struct sk_buff *skb, bool ipv4,
					     const void *daddr, int *err)
{
	if (unlikely(READ_ONCE(ss_trust_enabled)))
		return ss_trust_pass_output(s, skb, ipv4, daddr, err);
	return ss_rules_pass_output(s->sk, skb, ipv4, daddr, err);
}

static __always_inline u32 ss_egress_segment_len(const struct sk_buff *skb, int segments, bool udp)
{
	if (segments <= 1)
		return skb->len;
	return skb_transport_offset(skb) + (udp ? sizeof(struct udphdr) : tcp_hdrlen(skb)) +
	       skb_shinfo(skb)->gso_size;
}

/* Would dev_queue_xmit() do no more for this packet than give it to the driver? */
static __always_inline bool ss_egress_is_bare(const struct sk_buff *skb, struct netdev_queue *queue)
{
	struct net_device *dev = skb->dev;

	return ss_dev_is_local(dev) && dev->real_num_tx_queues == 1 &&
	       !rcu_dereference_bh(queue->qdisc)->enqueue && (dev->flags & IFF_UP) &&
	       !netif_xmit_stopped(queue) && (dev->features & NETIF_F_HW_CSUM) &&
	       !skb_is_nonlinear(skb) && !skb_is_gso(skb) && !ss_dev_has_egress_hook(dev) &&
	       !(ss_reader_sockets(dev_net(dev)) && dev_nit_active(dev));
}

/* Only a stale neighbour needs to hear of a packet; any other's cached header will do. */
static __always_inline bool ss_egress_push_link(struct sk_buff *skb,
						const struct neighbour *neighbour)
{
	const struct hh_cache *cache = &neighbour->hh;
	unsigned int sequence;

	if ((READ_ONCE(neighbour->nud_state) & NUD_STALE) || READ_ONCE(cache->hh_len) != ETH_HLEN)
		return false;
	do {
		sequence = read_seqbegin(&cache->hh_lock);
		memcpy(skb->data - HH_DATA_MOD, cache->hh_data, HH_DATA_MOD);
	} while (read_seqretry(&cache->hh_lock, sequence));
	__skb_push(skb, ETH_HLEN);
	skb_reset_mac_header(skb);
	return true;
}

static __always_inline int ss_egress_transmit(struct ss_session *s, struct sk_buff *skb,
					      struct neighbour *neighbour, int segments)
{
	struct netdev_queue *queue = netdev_get_tx_queue(skb->dev, 0);
	struct net_device *dev = skb->dev;
	int status;

	__this_cpu_add(s->net->stats->tx_direct, segments);
	sock_confirm_neigh(skb, neighbour);
	if (unlikely(!ss_egress_push_link(skb, neighbour)))
		return neigh_output(neighbour, skb, false);
	if (!ss_egress_is_bare(skb, queue))
		return dev_queue_xmit(skb);

	if (dev->priv_flags & IFF_XMIT_DST_RELEASE)
		skb_dst_drop(skb);
	else
		skb_dst_force(skb);
	status = netdev_start_xmit(skb, dev, queue, false);
	if (likely(dev_xmit_complete(status)))
		return status;
	kfree_skb(skb);
	return NET_XMIT_DROP;
}

static __always_inline int __ss_egress_ipv4(struct ss_session *s, struct sk_buff *skb,
					    const struct flowi4 *fl4, int segments,
					    const struct ss_marks *marks)
{
	struct iphdr *ip = __skb_push(skb, sizeof(*ip));
	const struct inet_sock *inet = inet_sk(s->sk);
	int ttl = READ_ONCE(inet->uc_ttl);
	struct net *net = sock_net(s->sk);
	struct neighbour *neighbour;
	struct sock *sk = s->sk;
	int err;

	skb_reset_network_header(skb);
	*(__be16 *)ip = htons(IPVERSION << 12 | sizeof(*ip) / 4 << 8 |
			      (marks ? marks->class : READ_ONCE(inet->tos)));
	ip->tot_len = htons(skb->len);
	ip->frag_off = (marks ? marks->dont_fragment : ip_dont_fragment(sk, skb_dst(skb))) ?
		       htons(IP_DF) : 0;
	ip->ttl = ttl < 0 ? ip4_dst_hoplimit(skb_dst(skb)) : ttl;
	ip->protocol = sk->sk_protocol;
	ip->check = 0;
	ip->saddr = fl4->saddr;
	ip->daddr = fl4->daddr;
	ip_select_ident_segs(net, skb, sk, segments);
	skb->protocol = htons(ETH_P_IP);

	neighbour = ss_egress_choose(s, skb, true, &fl4->daddr,
				     ss_egress_segment_len(skb, segments, marks), marks);
	if (unlikely(!neighbour))
		return ip_local_out(net, sk, skb);
	ip->check = ip_fast_csum(ip, sizeof(*ip) / 4);
	ss_ip_count_request(net);
	if (unlikely(!ss_egress_passes(s, skb, true, &fl4->daddr, &err)))
		return err;
	__IP_UPD_PO_STATS(net, IPSTATS_MIB_OUT, skb->len);
	return ss_egress_transmit(s, skb, neighbour, segments);
}

static __always_inline int ss_egress_ipv4(struct ss_session *s, struct sk_buff *skb,
					  const struct flowi4 *fl4, int segments)
{
	return __ss_egress_ipv4(s, skb, fl4, segments, NULL);
}

static inline void ss_egress_push_ipv6(struct sock *sk, struct sk_buff *skb, struct flowi6 *fl6,
				       u8 class)
{
	bool label = ss_inet6_label_is_set(sk) ? ss_inet6_label(sk) :
						 ip6_default_np_autolabel(sock_net(sk));
	const struct ipv6_pinfo *np = inet6_sk(sk);
	struct ipv6hdr *ip = __skb_push(skb, sizeof(*ip));
	int hops = np->hop_limit;

	skb_reset_network_header(skb);
	ip6_flow_hdr(ip, class, ip6_make_flowlabel(sock_net(sk), skb, fl6->flowlabel, label, fl6));
	ip->payload_len = htons(skb->len - sizeof(*ip));
	ip->nexthdr = sk->sk_protocol;
	ip->hop_limit = hops < 0 ? ip6_dst_hoplimit(skb_dst(skb)) : hops;
	ip->saddr = fl6->saddr;
	ip->daddr = fl6->daddr;
	skb->protocol = htons(ETH_P_IPV6);
}

static __always_inline int __ss_egress_ipv6(struct ss_session *s, struct sk_buff *skb,
					    struct flowi6 *fl6, int segments,
					    const struct ss_marks *marks)
{
	u8 class = marks ? marks->class : inet6_sk(s->sk)->tclass;
	struct inet6_dev *idev = ip6_dst_idev(skb_dst(skb));
	struct net *net = sock_net(s->sk);
	struct neighbour *neighbour;
	int err;

	ss_egress_push_ipv6(s->sk, skb, fl6, class);
	neighbour = ss_egress_choose(s, skb, false, &fl6->daddr,
				     ss_egress_segment_len(skb, segments, marks), marks);
	if (unlikely(!neighbour)) {
		__skb_pull(skb, sizeof(struct ipv6hdr));
		return ip6_xmit(s->sk, skb, fl6, skb->mark, NULL, class, skb->priority);
	}
	ss_ip6_count_request(net, idev);
	if (unlikely(!ss_egress_passes(s, skb, false, &fl6->daddr, &err)))
		return err;
	__IP6_UPD_PO_STATS(net, idev, IPSTATS_MIB_OUT, skb->len);
	return ss_egress_transmit(s, skb, neighbour, segments);
}

static inline int ss_egress_ipv6(struct ss_session *s, struct sk_buff *skb, struct flowi6 *fl6,
				 int segments)
{
	return __ss_egress_ipv6(s, skb, fl6, segments, NULL);
}

#endif
