/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The direct path inwards: the packet filter at the device, after taps, tc and the device's
 * other hooks. It finds the session, whose protocol then makes IP's checks with these helpers
 * and takes only what IP would deliver without a word. IP judges any other packet afresh.
 */
#ifndef SS_INGRESS_H
#define SS_INGRESS_H

#include <linux/if_vlan.h>
#include <net/dst_metadata.h>
#include <net/inet_ecn.h>
#include <net/ip6_fib.h>

#include "path/direct.h"
#include "path/flow.h"

nf_hookfn ss_ingress;
struct ss_session *ss_ingress_find_by_port(struct sk_buff *skb, struct net *net, int sdif);
enum splitstack_detour ss_ingress_device_detour(struct sock *sk, int ifindex, bool ipv4);

/* icmp.c */
void ss_icmp_look(const struct sk_buff *skb, struct net *net, bool ipv4);

/* ip_hook.c */
int ss_ip_hook_add(struct net *net);

/* device_hook.c */
void ss_device_hook_request(struct net_device *dev);
int ss_ingress_init(void);
void ss_ingress_exit(void);

static __always_inline const struct nf_hook_entries *ss_ingress_hooks(const struct net_device *dev)
{
#ifdef CONFIG_NETFILTER_INGRESS
	return rcu_dereference(dev->nf_hooks_ingress);
#else
	return NULL;
#endif
}

/* What has been learnt of a packet. @ipv4 and @after_ip are usually constants. */
struct ss_arrival {
	struct sk_buff *skb;
	struct ss_session *s;
	u32 wire_len;		/* with any padding */
	bool ipv4;
	bool by_port;		/* UDP's lookup chose an unconnected socket */
	bool by_device;		/* the socket's route holds only for the device that it came by */
	bool after_ip;		/* it has come through IP, which has made its checks */
	bool spoilt;		/* a checksum is wrong, so the kernel will drop it */
};

static __always_inline unsigned int ss_ingress_offset(const struct ss_arrival *a)
{
	return a->ipv4 ? sizeof(struct iphdr) : sizeof(struct ipv6hdr);
}

static __always_inline bool ss_ingress_has_ports(const struct ss_arrival *a)
{
	return likely(!skb_shared(a->skb) &&
		      pskb_may_pull(a->skb, ss_ingress_offset(a) + sizeof(struct udphdr)));
}

/* Sets @a->s, unless the packet has IP options or extension headers. */
static __always_inline bool ss_ingress_find(struct ss_arrival *a, struct net *net, int dif,
					    int sdif)
{
	struct sk_buff *skb = a->skb;
	const __be16 *ports;

	if (!ss_ingress_has_ports(a) ||
	    (a->ipv4 && unlikely(*skb->data != (IPVERSION << 4 | sizeof(struct iphdr) / 4))))
		return false;
	ports = (const __be16 *)(skb->data + ss_ingress_offset(a));
	a->s = a->ipv4 ? ss_flow_find_ipv4(net, ip_hdr(skb), ports, dif, sdif) :
			 ss_flow_find_ipv6(net, ipv6_hdr(skb), ports, dif, sdif);
	a->by_port = !a->s && a->ipv4;
	if (a->by_port && (a->after_ip || !ss_rules_see_input(net, true)))
		a->s = ss_ingress_find_by_port(skb, net, sdif);
	return a->s;
}

static __always_inline u8 ss_ingress_dsfield(const struct ss_arrival *a)
{
	return a->ipv4 ? ipv4_get_dsfield(ip_hdr(a->skb)) : ipv6_get_dsfield(ipv6_hdr(a->skb));
}

/* Bridges, bonds, stacked devices and VRFs get a packet only after the hooks. */
static __always_inline bool ss_ingress_has_upper(const struct net_device *dev)
{
	return rcu_access_pointer(dev->rx_handler) || ss_direct_is_in_vrf(dev);
}

static __always_inline bool ss_ingress_has_ipv6(const struct net_device *dev)
{
	const struct inet6_dev *idev = __in6_dev_get(dev);

	return idev && !READ_ONCE(idev->cnf.disable_ipv6);
}

static __always_inline bool ss_ingress_is_last(const struct net_device *dev)
{
	const struct nf_hook_entries *hooks = ss_ingress_hooks(dev);

	return hooks && hooks->hooks[hooks->num_hook_entries - 1].hook == ss_ingress;
}

/* A local sender's own pages must not wait in a queue, and only IP's path copies them. */
static __always_inline bool ss_ingress_is_plain(struct sk_buff *skb)
{
	return skb->pkt_type == PACKET_HOST && !skb_vlan_tag_present(skb) && !skb_pfmemalloc(skb) &&
	       !skb_has_extensions(skb) && !skb_sk_is_prefetched(skb) && !skb_zcopy(skb);
}

static __always_inline bool ss_ingress_is_local(const struct dst_entry *dst, bool ipv4)
{
	if (dst->ops->family != (ipv4 ? AF_INET : AF_INET6) || dst->lwtstate || dst_xfrm(dst))
		return false;
	return ipv4 ? ((const struct rtable *)dst)->rt_type == RTN_LOCAL :
		      ((const struct rt6_info *)dst)->rt6i_flags & RTF_LOCAL;
}

/* On loopback a packet brings its route. Elsewhere that of the socket's last one may hold. */
static __always_inline bool ss_ingress_has_route(const struct ss_arrival *a)
{
	struct dst_entry *dst = skb_dst(a->skb);
	const struct sock *sk = a->s->sk;

	if (dst)
		return skb_valid_dst(a->skb) && ss_ingress_is_local(dst, a->ipv4);
	if (a->by_port)
		return true;	/* until UDP's own check, which needs a sound header */
	dst = rcu_dereference(sk->sk_rx_dst);
	return dst && ss_ingress_is_local(dst, a->ipv4) &&
	       (!a->by_device || sk->sk_rx_dst_ifindex == a->skb->skb_iif) &&
	       ss_dst_holds(dst, a->ipv4, sk->sk_rx_dst_cookie);
}

/* IP's own checks. Cuts off the link's padding, as IP would. */
static __always_inline bool ss_ingress_header_is_sound(struct ss_arrival *a)
{
	const struct ipv6hdr *ip6 = ipv6_hdr(a->skb);
	const struct iphdr *ip = ip_hdr(a->skb);
	u32 len = a->ipv4 ? ntohs(ip->tot_len) : ntohs(ip6->payload_len) + sizeof(*ip6);

	a->spoilt = a->ipv4 && ip_fast_csum(ip, sizeof(*ip) / 4);
	if (a->ipv4 ? a->spoilt || ip_is_fragment(ip) :
		      ip6->version != 6 || !ss_ingress_has_ipv6(a->skb->dev))
		return false;
	/* RFC 4291, section 2.5.3. A route keeps IPv4's loopback addresses off the wire. */
	if (!a->ipv4 && (ipv6_addr_loopback(&ip6->saddr) || ipv6_addr_loopback(&ip6->daddr)) &&
	    !(a->skb->dev->flags & IFF_LOOPBACK))
		return false;
	a->wire_len = a->skb->len;
	return likely(len == a->wire_len) ||
	       (len < a->wire_len && len >= ss_ingress_offset(a) + sizeof(struct udphdr) &&
		!pskb_trim_rcsum(a->skb, len));
}

static __always_inline bool ss_ingress_sum_is_right(const struct ss_arrival *a, u8 protocol)
{
	return likely(skb_csum_unnecessary(a->skb)) ||
	       !nf_checksum(a->skb, NF_INET_PRE_ROUTING, ss_ingress_offset(a), protocol,
			    a->ipv4 ? AF_INET : AF_INET6);
}

/* A packet has come through IP. Notes why, and clears the way if that is all. Under RCU. */
static __always_inline void ss_ingress_missed(struct ss_session *s, int ifindex, bool ipv4,
					      bool suits_socket)
{
	enum splitstack_detour detour = ss_direct_rx_detour(s, ifindex, ipv4);

	if (!detour && !suits_socket)
		detour = SPLITSTACK_DETOUR_SOCKET;
	WRITE_ONCE(s->rx_detour, detour ?: ss_ingress_device_detour(s->sk, ifindex, ipv4));
}

/* What IP would have counted and noted on the way. */
static __always_inline void ss_ingress_stand_in(const struct ss_arrival *a)
{
	int ecn = IPSTATS_MIB_NOECTPKTS + (ss_ingress_dsfield(a) & INET_ECN_MASK);
	int segments = max_t(u16, skb_shinfo(a->skb)->gso_segs, 1);
	struct net *net = sock_net(a->s->sk);
	struct sk_buff *skb = a->skb;

	if (a->ipv4) {
		__IP_UPD_PO_STATS(net, IPSTATS_MIB_IN, a->wire_len);
		__IP_ADD_STATS(net, ecn, segments);
	} else {
		struct inet6_dev *idev = __in6_dev_get(skb->dev);

		__IP6_UPD_PO_STATS(net, idev, IPSTATS_MIB_IN, a->wire_len);
		__IP6_ADD_STATS(net, idev, ecn, segments);
		IP6CB(skb)->flags = 0;
		IP6CB(skb)->iif = skb_dst(skb) ? ip6_dst_idev(skb_dst(skb))->dev->ifindex :
						 skb->skb_iif;
	}
	WRITE_ONCE(a->s->rx_detour, SPLITSTACK_DETOUR_NONE);
	__this_cpu_inc(a->s->net->stats->rx_direct);
}

/* There is no way back to IP from here. Leaves the packet at its transport header. */
static __always_inline void ss_ingress_admit(const struct ss_arrival *a)
{
	struct net *net = sock_net(a->s->sk);
	struct sk_buff *skb = a->skb;

	if (a->after_ip)
		ss_ingress_missed(a->s, skb->skb_iif, a->ipv4, true);
	else
		ss_ingress_stand_in(a);
	if (a->ipv4)
		__IP_INC_STATS(net, IPSTATS_MIB_INDELIVERS);
	else
		__IP6_INC_STATS(net, a->after_ip ? ip6_dst_idev(skb_dst(skb)) :
						   __in6_dev_get(skb->dev), IPSTATS_MIB_INDELIVERS);
	skb_orphan(skb);
	__skb_pull(skb, ss_ingress_offset(a));
	skb_reset_transport_header(skb);
}

/* Is there nothing between the device and the session that could mind this packet? */
static __always_inline bool ss_ingress_is_open(const struct ss_arrival *a)
{
	struct sk_buff *skb = a->skb;

	/* A tunnel leaves this set for its outer header. */
	skb->csum_valid = 0;
	return !ss_direct_rx_detour(a->s, skb->skb_iif, a->ipv4) &&
	       likely(!ss_ingress_has_upper(skb->dev) && ss_ingress_is_last(skb->dev) &&
		      !ss_reader_follows_hooks(skb->dev, a->ipv4) && ss_ingress_is_plain(skb));
}

static __always_inline unsigned int ss_ingress_finish(struct sk_buff *skb, unsigned int verdict)
{
	if (likely(verdict == NF_STOLEN))
		napi_consume_skb(skb, 1);
	return verdict;
}

#endif
