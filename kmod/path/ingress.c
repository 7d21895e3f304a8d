// SPDX-License-Identifier: GPL-2.0
/*
 * The direct path inwards: the packet filter at the device, after taps, tc and
 * the device's other hooks. It takes only what IP would deliver to the session
 * without a word. Any other packet goes on to IP, which judges it afresh.
 */
#include <linux/if_vlan.h>
#include <linux/inetdevice.h>
#include <linux/netfilter_ipv6.h>
#include <net/dst_metadata.h>
#include <net/inet_ecn.h>
#include <net/ip6_fib.h>
#include <net/sock_reuseport.h>

#include "core/table.h"
#include "event/wakeup_log.h"
#include "path/device_hook.h"
#include "path/direct.h"
#include "path/flow.h"
#include "path/ingress.h"
#include "path/packet.h"
#include "tcp/tcp.h"
#include "udp/udp.h"

/* What has been learnt of a packet. @ipv4 is a constant wherever this is used. */
struct ss_arrival {
	struct sk_buff *skb;
	struct ss_session *s;
	u32 wire_len;		/* with any padding */
	bool ipv4;
	bool by_port;		/* UDP's lookup chose an unconnected socket */
	bool spoilt;		/* a checksum is wrong, so the kernel will drop it */
};

static __always_inline unsigned int ss_ingress_offset(const struct ss_arrival *a)
{
	return a->ipv4 ? sizeof(struct iphdr) : sizeof(struct ipv6hdr);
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

/*
 * With a rival on the port, only UDP's own lookup knows whose a datagram is; and
 * a program that steers among rivals needs the packet as UDP would have left it.
 */
static __always_inline bool ss_ingress_suits_udp(const struct sock *sk, bool by_port)
{
	const struct sock_reuseport *rivals = rcu_dereference(sk->sk_reuseport_cb);

	if (rcu_access_pointer(sk->sk_filter))
		return false;
	if (by_port)
		return !sk->sk_dport && !(rivals && rcu_access_pointer(rivals->prog));
	return sk->sk_dport && !sk->sk_reuse && !sk->sk_reuseport;
}

static __always_inline bool ss_ingress_is_plain(struct sk_buff *skb)
{
	return skb->pkt_type == PACKET_HOST && !skb_vlan_tag_present(skb) && !skb_pfmemalloc(skb) &&
	       !skb_has_extensions(skb) && !skb_sk_is_prefetched(skb);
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
		return true;	/* until ss_ingress_route(), which needs a sound header */
	dst = rcu_dereference(sk->sk_rx_dst);
	return dst && ss_ingress_is_local(dst, a->ipv4) &&
	       (!sk_is_tcp(sk) || sk->sk_rx_dst_ifindex == a->skb->skb_iif) &&
	       ss_dst_holds(dst, a->ipv4, sk->sk_rx_dst_cookie);
}

/* Asks for the input route, unless all that it depends on is as before. The session is locked. */
static __always_inline bool ss_ingress_route(struct sk_buff *skb, __be16 sport,
					     struct ss_udp_origin *routed)
{
	struct in_device *in_dev = __in_dev_get_rcu(skb->dev);
	const struct iphdr *ip = ip_hdr(skb);
	struct ss_udp_origin origin = {
		.saddr = ip->saddr,
		.daddr = ip->daddr,
		.ifindex = skb->skb_iif,
		.genid = rt_genid_ipv4(dev_net(skb->dev)),
		.mark = skb->mark,
		.sport = sport,
		.tos = ip->tos,
		.rp_filter = in_dev ? IN_DEV_RPFILTER(in_dev) : U8_MAX,
	};
	bool local;

	if (likely(ss_udp_origin_equal(&origin, routed)))
		return true;
	if (ip_route_input_noref(skb, ip->daddr, ip->saddr, inet_dsfield_to_dscp(ip->tos),
				 skb->dev))
		return false;
	local = ss_ingress_is_local(skb_dst(skb), true);
	skb_dst_drop(skb);
	if (local)
		*routed = origin;
	return local;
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
	if (likely(skb_csum_unnecessary(a->skb)))
		return true;
	if (a->ipv4)
		return !nf_ip_checksum(a->skb, NF_INET_PRE_ROUTING, ss_ingress_offset(a), protocol);
	return !nf_ip6_checksum(a->skb, NF_INET_PRE_ROUTING, ss_ingress_offset(a), protocol);
}

static __always_inline bool ss_ingress_udp_sum_is_right(struct ss_arrival *a,
							const struct udphdr *udp)
{
	/* Senders built in hardware often leave it out, as IPv4 allows. */
	if (!udp->check)
		return a->ipv4;
	a->spoilt = !ss_ingress_sum_is_right(a, IPPROTO_UDP);
	/* Netfilter passes over a partial sum that a tunnel's header has taken with it. */
	return !a->spoilt && skb_csum_unnecessary(a->skb);
}

/* There is no way back to IP from here. Leaves the packet at its transport header. */
static __always_inline void ss_ingress_admit(const struct ss_arrival *a)
{
	int ecn = IPSTATS_MIB_NOECTPKTS + (ss_ingress_dsfield(a) & INET_ECN_MASK);
	int segments = max_t(u16, skb_shinfo(a->skb)->gso_segs, 1);
	struct net *net = sock_net(a->s->sk);
	struct sk_buff *skb = a->skb;

	if (a->ipv4) {
		__IP_UPD_PO_STATS(net, IPSTATS_MIB_IN, a->wire_len);
		__IP_ADD_STATS(net, ecn, segments);
		__IP_INC_STATS(net, IPSTATS_MIB_INDELIVERS);
	} else {
		struct inet6_dev *idev = __in6_dev_get(skb->dev);

		__IP6_UPD_PO_STATS(net, idev, IPSTATS_MIB_IN, a->wire_len);
		__IP6_ADD_STATS(net, idev, ecn, segments);
		__IP6_INC_STATS(net, idev, IPSTATS_MIB_INDELIVERS);
		IP6CB(skb)->flags = 0;
		IP6CB(skb)->iif = skb_dst(skb) ? ip6_dst_idev(skb_dst(skb))->dev->ifindex :
						 skb->skb_iif;
	}
	skb_orphan(skb);
	__skb_pull(skb, ss_ingress_offset(a));
	skb_reset_transport_header(skb);
	WRITE_ONCE(a->s->rx_detour, SPLITSTACK_DETOUR_NONE);
	__this_cpu_inc(a->s->net->stats->rx_direct);
}

/* These return NF_STOLEN for a packet that the caller is to free. */
static __always_inline unsigned int ss_ingress_tcp(const struct ss_arrival *a)
{
	unsigned int offset = ss_ingress_offset(a), verdict = NF_ACCEPT;
	struct sk_buff *skb = a->skb;
	struct sock *sk = a->s->sk;
	struct ss_segment seg;

	if (!pskb_may_pull(skb, min(skb->len, offset + SS_HEADER_MAX)) ||
	    skb->len < offset + sizeof(struct tcphdr) ||
	    (skb->ip_summed != CHECKSUM_NONE && !ss_ingress_sum_is_right(a, IPPROTO_TCP)))
		return NF_ACCEPT;
	bh_lock_sock_nested(sk);
	if (likely(!sock_owned_by_user(sk) && ss_session_is_live(a->s) &&
		   !ss_segment_parse(&seg, (struct tcphdr *)(skb->data + offset), skb->len - offset,
				     tcp_sk(sk)->rx_opt.tstamp_ok) &&
		   !ss_tcp_judge(a->s, &seg, ss_ingress_dsfield(a)))) {
		ss_ingress_admit(a);
		verdict = ss_tcp_arrive(a->s, skb, &seg) ? NF_STOLEN : NF_DROP;
	}
	bh_unlock_sock(sk);
	return verdict;
}

static __always_inline unsigned int ss_ingress_udp(struct ss_arrival *a)
{
	unsigned int offset = ss_ingress_offset(a), verdict = NF_ACCEPT;
	struct sk_buff *skb = a->skb;
	const struct udphdr *udp = (struct udphdr *)(skb->data + offset);
	struct ss_session *s = a->s;

	if (READ_ONCE(s->udp.declined) || !ss_ingress_suits_udp(s->sk, a->by_port) ||
	    skb_is_gso(skb) || ntohs(udp->len) != skb->len - offset ||
	    !ss_ingress_udp_sum_is_right(a, udp))
		return NF_ACCEPT;
	spin_lock(&s->lock);
	if (likely(ss_udp_can_take(s, skb->len - offset - sizeof(*udp))) &&
	    (!a->by_port || skb_dst(skb) || ss_ingress_route(skb, udp->source, &s->udp.routed))) {
		ss_ingress_admit(a);
		verdict = ss_udp_arrive(s, skb) ? NF_STOLEN : NF_DROP;
	}
	spin_unlock(&s->lock);
	if (likely(verdict == NF_STOLEN))
		ss_journal_data_ready(s);
	return verdict;
}

/*
 * UDP caches a route only if early demultiplexing has found the socket, and that
 * tries just the first of a hash chain. So name the socket, as bpf_sk_assign() does.
 */
static noinline void ss_ingress_demux_udp(struct sk_buff *skb, struct sock *sk, bool ipv4)
{
	const struct netns_ipv4 *settings = &sock_net(sk)->ipv4;

	/* Only RCU holds the socket, and reassembly or a multicast router may keep the packet. */
	if (ipv4 ? ip_is_fragment(ip_hdr(skb)) || ipv4_is_multicast(ip_hdr(skb)->daddr) :
		   ipv6_addr_is_multicast(&ipv6_hdr(skb)->daddr))
		return;
	if (skb_dst(skb) || sk_is_refcounted(sk) || !ss_ingress_suits_udp(sk, false) ||
	    !READ_ONCE(settings->sysctl_ip_early_demux) ||
	    !READ_ONCE(settings->sysctl_udp_early_demux))
		return;
	skb_orphan(skb);
	skb->sk = sk;
	skb->destructor = sock_pfree;
}

static __always_inline void ss_ingress_find_ipv4(struct ss_arrival *a, struct net *net,
						 const __be16 *ports)
{
	const struct iphdr *ip = ip_hdr(a->skb);
	const struct sock *sk;

	a->s = ss_flow_find_ipv4(net, ip, ports, a->skb->skb_iif);
	if (a->s || ip->protocol != IPPROTO_UDP ||
	    (!ss_flow_is_bound(net, 0, ports) && !ss_flow_is_bound(net, ip->daddr, ports)) ||
	    (ip->frag_off & htons(IP_OFFSET)) || a->skb->pkt_type != PACKET_HOST ||
	    ss_direct_filters_input(net, true) || (skb_dst(a->skb) && !skb_valid_dst(a->skb)))
		return;
	sk = ss_udp4_lookup(NULL, net, ip->saddr, ports[0], ip->daddr, ports[1],
			    inet_iif(a->skb), 0);
	a->s = sk ? __ss_table_find(sk) : NULL;
	a->by_port = true;
}

static __always_inline unsigned int ss_ingress_packet(struct sk_buff *skb, struct net *net,
						      bool ipv4)
{
	struct ss_arrival a = { .skb = skb, .ipv4 = ipv4 };
	unsigned int offset = ss_ingress_offset(&a), verdict = NF_ACCEPT;
	const __be16 *ports;

	if (unlikely(skb_shared(skb) || !pskb_may_pull(skb, offset + sizeof(struct udphdr))))
		return NF_ACCEPT;
	ports = (const __be16 *)(skb->data + offset);
	if (!ipv4)
		a.s = ss_flow_find_ipv6(net, ipv6_hdr(skb), ports, skb->skb_iif);
	else if (likely(*skb->data == (IPVERSION << 4 | sizeof(struct iphdr) / 4)))
		ss_ingress_find_ipv4(&a, net, ports);
	if (!a.s)
		return NF_ACCEPT;

	/* A tunnel leaves this set for its outer header. */
	skb->csum_valid = 0;
	if (!ss_direct_rx_detour(a.s, ipv4) &&
	    likely(!ss_ingress_has_upper(skb->dev) && ss_ingress_is_last(skb->dev) &&
		   ss_ingress_is_plain(skb))) {
		if (unlikely(!ss_ingress_has_route(&a))) {
			if (!sk_is_tcp(a.s->sk))
				ss_ingress_demux_udp(skb, a.s->sk, ipv4);
		} else if (likely(ss_ingress_header_is_sound(&a))) {
			verdict = sk_is_tcp(a.s->sk) ? ss_ingress_tcp(&a) : ss_ingress_udp(&a);
		}
	}
	if (likely(verdict == NF_STOLEN))
		napi_consume_skb(skb, 1);
	else if (verdict == NF_ACCEPT && !a.spoilt && !sk_is_tcp(a.s->sk))
		WRITE_ONCE(a.s->udp.declined, true);
	return verdict;
}

static noinline unsigned int ss_ingress_ipv4(struct sk_buff *skb, struct net *net)
{
	return ss_ingress_packet(skb, net, true);
}

static noinline unsigned int ss_ingress_ipv6(struct sk_buff *skb, struct net *net)
{
	return ss_ingress_packet(skb, net, false);
}

/* In a bottom half. Other traffic seldom gets further than this, which needs no stack. */
unsigned int ss_ingress(void *priv, struct sk_buff *skb, const struct nf_hook_state *state)
{
	if (skb->protocol == htons(ETH_P_IP)) {
		if (skb_headlen(skb) < sizeof(struct iphdr) + sizeof(struct udphdr) ||
		    ss_flow_may_have_ipv4(state->net, (struct iphdr *)skb->data))
			return ss_ingress_ipv4(skb, state->net);
	} else if (skb->protocol == htons(ETH_P_IPV6)) {
		if (skb_headlen(skb) < sizeof(struct ipv6hdr) + sizeof(struct udphdr) ||
		    ss_flow_may_have_ipv6(state->net, (struct ipv6hdr *)skb->data))
			return ss_ingress_ipv6(skb, state->net);
	}
	return NF_ACCEPT;
}

static enum splitstack_detour ss_ingress_device_detour(struct net_device *dev)
{
	const struct nf_hook_entries *hooks;
	unsigned int i;

	if (!dev || ss_ingress_has_upper(dev))
		return SPLITSTACK_DETOUR_DEVICE;
	if (ss_ingress_is_last(dev))
		return SPLITSTACK_DETOUR_PACKET;
	hooks = ss_ingress_hooks(dev);
	for (i = 0; hooks && i < hooks->num_hook_entries; i++)
		if (hooks->hooks[i].hook == ss_ingress)
			return SPLITSTACK_DETOUR_DEVICE;
	ss_port_invite(dev);
	return SPLITSTACK_DETOUR_UNTRIED;
}

/* A route is cached only if it is a new object, so IPv6's would keep a stale cookie for good. */
static void ss_ingress_forget_lapsed_route(struct sock *sk)
{
	struct dst_entry *dst = rcu_dereference(sk->sk_rx_dst);

	if (dst && !dst_check(dst, sk->sk_rx_dst_cookie))
		dst_release(unrcu_pointer(xchg(&sk->sk_rx_dst, NULL)));
}

/* A packet has come through IP. Notes why, and clears the way if that is all. Under RCU. */
void ss_ingress_missed(struct ss_session *s, int ifindex, bool ipv4)
{
	enum splitstack_detour detour = ss_direct_rx_detour(s, ipv4);

	if (!detour && !sk_is_tcp(s->sk) && !ss_ingress_suits_udp(s->sk, ipv4 && !s->sk->sk_dport))
		detour = SPLITSTACK_DETOUR_SOCKET;
	if (!detour)
		detour = ss_ingress_device_detour(dev_get_by_index_rcu(sock_net(s->sk), ifindex));
	if (detour == SPLITSTACK_DETOUR_PACKET)
		ss_ingress_forget_lapsed_route(s->sk);
	WRITE_ONCE(s->rx_detour, detour);
}
