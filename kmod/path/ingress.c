// SPDX-License-Identifier: GPL-2.0
/* From a packet at a device to its session. See ingress.h. */
#include <net/udp.h>

#include "core/table.h"
#include "path/ingress.h"

/* Among unconnected sockets, only the kernel's own lookup can say whose a datagram is. */
struct ss_session *ss_ingress_find_by_port(struct sk_buff *skb, struct net *net, int sdif)
{
	const struct iphdr *ip = ip_hdr(skb);
	const __be16 *ports = (const __be16 *)(ip + 1);
	const struct sock *sk;

	if (ip->protocol != IPPROTO_UDP ||
	    (!ss_flow_is_bound(net, 0, ports) && !ss_flow_is_bound(net, ip->daddr, ports)) ||
	    (ip->frag_off & htons(IP_OFFSET)) || skb->pkt_type != PACKET_HOST ||
	    (skb_dst(skb) && !skb_valid_dst(skb)))
		return NULL;
	sk = ss_udp4_lookup(NULL, net, ip->saddr, ports[0], ip->daddr, ports[1],
			    inet_iif(skb), sdif);
	return sk ? __ss_table_find(sk) : NULL;
}

static noinline unsigned int ss_ingress_ipv4(struct sk_buff *skb, struct net *net)
{
	struct ss_arrival a = { .skb = skb, .ipv4 = true };

	if (!ss_ingress_find(&a, net, skb->skb_iif, 0))
		return NF_ACCEPT;
	return a.s->proto->ingress_ipv4(a.s, skb, a.by_port);
}

static noinline unsigned int ss_ingress_ipv6(struct sk_buff *skb, struct net *net)
{
	struct ss_arrival a = { .skb = skb };

	if (!ss_ingress_find(&a, net, skb->skb_iif, 0))
		return NF_ACCEPT;
	return a.s->proto->ingress_ipv6(a.s, skb);
}

/* In a bottom half. Other traffic seldom gets further than this, which needs no stack. */
unsigned int ss_ingress(void *priv, struct sk_buff *skb, const struct nf_hook_state *state)
{
	if (skb->protocol == htons(ETH_P_IP)) {
		if (ss_flow_may_have(state->net, skb, true))
			return ss_ingress_ipv4(skb, state->net);
	} else if (skb->protocol == htons(ETH_P_IPV6)) {
		if (ss_flow_may_have(state->net, skb, false))
			return ss_ingress_ipv6(skb, state->net);
	}
	return NF_ACCEPT;
}

/* A route is cached only if it is a new object, so IPv6's would keep a stale cookie for good. */
static void ss_ingress_forget_lapsed_route(struct sock *sk)
{
	struct dst_entry *dst = rcu_dereference(sk->sk_rx_dst);

	if (dst && !dst_check(dst, sk->sk_rx_dst_cookie))
		dst_release(unrcu_pointer(xchg(&sk->sk_rx_dst, NULL)));
}

/* See ss_ingress_missed(). */
enum splitstack_detour ss_ingress_device_detour(struct sock *sk, int ifindex, bool ipv4)
{
	struct net_device *dev = dev_get_by_index_rcu(sock_net(sk), ifindex);
	const struct nf_hook_entries *hooks;
	unsigned int i;

	if (!dev || ss_ingress_has_upper(dev))
		return SPLITSTACK_DETOUR_DEVICE;
	if (ss_reader_follows_hooks(dev, ipv4))
		return SPLITSTACK_DETOUR_READER;
	if (ss_ingress_is_last(dev)) {
		ss_ingress_forget_lapsed_route(sk);
		return SPLITSTACK_DETOUR_PACKET;
	}
	hooks = ss_ingress_hooks(dev);
	for (i = 0; hooks && i < hooks->num_hook_entries; i++)
		if (hooks->hooks[i].hook == ss_ingress)
			return SPLITSTACK_DETOUR_DEVICE;
	ss_device_hook_request(dev);
	return SPLITSTACK_DETOUR_UNTRIED;
}
