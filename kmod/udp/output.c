// SPDX-License-Identifier: GPL-2.0
/*
 * The short path for a unicast datagram that needs no fragments, corking,
 * IP options or transformation. Each test that fails leaves the call to the kernel.
 */
#include <net/ip6_checksum.h>

#include "core/table.h"
#include "path/egress.h"
#include "udp/udp.h"

/* One linear buffer: enough for a jumbo frame. */
#define SS_UDP_LEN_MAX		SKB_MAX_ORDER(SS_PACKET_HEADROOM, 2)
/* A send that is to be segmented is one packet until then, whose length has to fit either IP. */
#define SS_UDP_SEGMENTED_MAX	(U16_MAX - sizeof(struct ipv6hdr) - sizeof(struct udphdr))

struct ss_udp_route {
	struct dst_entry *dst;
	bool connected;		/* then the route is the socket's, and otherwise held */
	bool ipv4;
	struct ss_udp_cmsgs cmsgs;
	struct ss_marks marks;
	union {
		struct flowi4 fl4;
		struct flowi6 fl6;
	};
};

/* The kernel renews the socket's route, on the call after it lapses. */
static __always_inline struct dst_entry *ss_udp_own_route(struct sock *sk, bool ipv4, u32 cookie)
{
	struct dst_entry *dst = rcu_dereference(sk->sk_dst_cache);

	return dst && dst->ops->family == (ipv4 ? AF_INET : AF_INET6) &&
	       ss_dst_holds(dst, ipv4, cookie) ? dst : NULL;
}

static __always_inline void ss_udp_mark_ipv4(const struct sock *sk, struct ss_udp_route *route)
{
	if (unlikely(route->cmsgs.tos >= 0)) {
		route->marks.class = route->cmsgs.tos;
		route->marks.priority = rt_tos2priority(route->cmsgs.tos);
	} else {
		route->marks.class = READ_ONCE(inet_sk(sk)->tos);
	}
}

static __always_inline bool ss_udp_route_ipv4(struct sock *sk, struct ss_udp_route *route,
					      __be32 daddr, __be16 dport)
{
	struct inet_sock *inet = inet_sk(sk);
	struct rtable *rt = NULL;

	if (!dport || !daddr || ipv4_is_multicast(daddr) || ipv4_is_lbcast(daddr) ||
	    route->cmsgs.ipv6_source ||
	    (!route->connected && cgroup_bpf_enabled(CGROUP_UDP4_SENDMSG)))
		return false;
	ss_udp_mark_ipv4(sk, route);
	if (route->connected) {
		rt = (struct rtable *)ss_udp_own_route(sk, true, 0);
		route->fl4.saddr = inet->cork.fl.u.ip4.saddr;
		route->fl4.daddr = daddr;
		route->fl4.fl4_dport = dport;
	} else {
		rt = ip_route_output_ports(sock_net(sk), &route->fl4, sk, daddr, route->cmsgs.saddr,
					   dport, inet->inet_sport, IPPROTO_UDP,
					   route->marks.class & INET_DSCP_MASK, route->cmsgs.oif);
	}
	if (IS_ERR_OR_NULL(rt))
		return false;
	route->dst = &rt->dst;
	route->ipv4 = true;
	return rt->rt_type == RTN_UNICAST || rt->rt_type == RTN_LOCAL;
}

static bool ss_udp_route_ipv6(struct sock *sk, struct msghdr *msg, struct ss_udp_route *route,
			      const struct in6_addr *daddr, __be16 dport)
{
	const struct ipv6_pinfo *np = inet6_sk(sk);
	struct flowi6 *fl6 = &route->fl6;
	struct dst_entry *dst;

	if (ipv6_addr_v4mapped(daddr)) {
		route->connected = false;	/* as the kernel routes it */
		return !ipv6_only_sock(sk) &&
		       ss_udp_route_ipv4(sk, route, daddr->s6_addr32[3], dport);
	}
	if (!dport || ipv6_addr_any(daddr) || ipv6_addr_is_multicast(daddr) ||
	    ipv6_addr_v4mapped(&np->saddr) ||
	    (!route->connected && cgroup_bpf_enabled(CGROUP_UDP6_SENDMSG)))
		return false;

	fl6->flowi6_oif = fl6->flowi6_oif ?: READ_ONCE(sk->sk_bound_dev_if);
	fl6->flowi6_mark = READ_ONCE(sk->sk_mark);
	fl6->flowi6_uid = sk->sk_uid;
	fl6->flowi6_proto = IPPROTO_UDP;
	fl6->saddr = np->saddr;
	route->marks.class = np->tclass;
	if (route->cmsgs.for_ip && !ss_udp_apply_ipv6_cmsgs(sk, msg, fl6, &route->marks.class))
		return false;
	fl6->flowlabel = ip6_make_flowinfo(route->marks.class, 0);
	fl6->daddr = *daddr;
	fl6->fl6_sport = inet_sk(sk)->inet_sport;
	fl6->fl6_dport = dport;
	security_sk_classify_flow(sk, flowi6_to_flowi_common(fl6));
	if (route->connected)
		dst = ss_udp_own_route(sk, false, np->dst_cookie);
	else
		dst = ip6_dst_lookup_flow(sock_net(sk), sk, fl6, NULL);
	if (IS_ERR_OR_NULL(dst))
		return false;
	route->dst = dst;
	return dst->ops->family == AF_INET6;
}

/* May leave a route that is held even if it fails. */
static bool ss_udp_route(struct sock *sk, struct msghdr *msg, struct ss_udp_route *route)
{
	const struct sockaddr_in6 *sin6 = msg->msg_name;
	const struct sockaddr_in *sin = msg->msg_name;
	const struct inet_sock *inet = inet_sk(sk);

	route->dst = NULL;
	route->ipv4 = false;
	route->connected = !sin;
	route->marks.priority = READ_ONCE(sk->sk_priority);
	route->cmsgs = (struct ss_udp_cmsgs) {
		.saddr = inet->inet_saddr,
		.oif = READ_ONCE(sk->sk_bound_dev_if),
		.tos = -1,
		.segment = READ_ONCE(udp_sk(sk)->gso_size),
	};
	if (msg->msg_controllen) {
		if (!ss_udp_read_cmsgs(sk, msg, &route->cmsgs))
			return false;
		route->connected &= !route->cmsgs.for_ip;
	}
	if (!sin && READ_ONCE(sk->sk_state) != TCP_ESTABLISHED)
		return false;
	if (sk->sk_family == AF_INET) {
		if (!sin)
			return ss_udp_route_ipv4(sk, route, inet->inet_daddr, inet->inet_dport);
		return msg->msg_namelen >= sizeof(*sin) && sin->sin_family == AF_INET &&
		       ss_udp_route_ipv4(sk, route, sin->sin_addr.s_addr, sin->sin_port);
	}

	memset(&route->fl6, 0, sizeof(route->fl6));
	if (!sin6)
		return ss_udp_route_ipv6(sk, msg, route, &sk->sk_v6_daddr, inet->inet_dport);
	if (msg->msg_namelen < sizeof(*sin6) || sin6->sin6_family != AF_INET6 ||
	    sin6->sin6_flowinfo)
		return false;
	if (__ipv6_addr_needs_scope_id(__ipv6_addr_type(&sin6->sin6_addr)))
		route->fl6.flowi6_oif = sin6->sin6_scope_id;
	return ss_udp_route_ipv6(sk, msg, route, &sin6->sin6_addr, sin6->sin6_port);
}

/* Unless the program insists, UDP sets the bit only if the whole send would fit the MTU. */
static bool ss_udp_dont_fragment(const struct sock *sk, const struct sk_buff *skb, u32 segments)
{
	u8 mode = READ_ONCE(inet_sk(sk)->pmtudisc);

	if (mode != IP_PMTUDISC_WANT)
		return mode == IP_PMTUDISC_DO || mode == IP_PMTUDISC_PROBE;
	return !ip_mtu_locked(skb_dst(skb)) &&
	       (segments == 1 || sizeof(struct iphdr) + skb->len <= dst_mtu(skb_dst(skb)));
}

static int ss_udp_send_ipv4(struct ss_session *s, struct sk_buff *skb, struct ss_udp_route *route,
			    u32 segments)
{
	const struct flowi4 *fl4 = &route->fl4;
	struct sock *sk = s->sk;
	int err;

	udp_hdr(skb)->dest = fl4->fl4_dport;
	udp_hdr(skb)->check = ~udp_v4_check(skb->len, fl4->saddr, fl4->daddr, 0);
	skb->ignore_df = ip_sk_ignore_df(sk);
	route->marks.dont_fragment = ss_udp_dont_fragment(sk, skb, segments);
	err = __ss_egress_ipv4(s, skb, fl4, segments, &route->marks);
	if (unlikely(err > 0 ? net_xmit_errno(err) : err))
		IP_INC_STATS(sock_net(sk), IPSTATS_MIB_OUTDISCARDS);
	return err;
}

static int ss_udp_send_ipv6(struct ss_session *s, struct sk_buff *skb, struct ss_udp_route *route,
			    u32 segments)
{
	struct flowi6 *fl6 = &route->fl6;

	udp_hdr(skb)->dest = fl6->fl6_dport;
	udp_hdr(skb)->check = ~udp_v6_check(skb->len, &fl6->saddr, &fl6->daddr, 0);
	skb->ignore_df = ip6_sk_ignore_df(s->sk);
	return __ss_egress_ipv6(s, skb, fl6, segments, &route->marks);
}

/* From the caller's own run of pages, as UDP's are. Page faults are off. */
static bool ss_udp_copy_to_page(struct sk_buff *skb, struct iov_iter *from, u32 len)
{
	struct page_frag *frag = &current->task_frag;

	if (skb_shinfo(skb)->nr_frags == MAX_SKB_FRAGS ||
	    !skb_page_frag_refill(SMP_CACHE_BYTES, frag, GFP_NOWAIT | __GFP_NOWARN))
		return false;
	len = min_t(u32, len, frag->size - frag->offset);
	if (!copy_from_iter_full(page_address(frag->page) + frag->offset, len, from))
		return false;
	get_page(frag->page);
	skb_add_rx_frag(skb, skb_shinfo(skb)->nr_frags, frag->page, frag->offset, len, len);
	frag->offset += len;
	return true;
}

/* A buffer of @len bytes in the session's page, unless an earlier datagram still has that. */
static __always_inline struct sk_buff *ss_udp_borrow_page(struct ss_session *s, size_t len)
{
	unsigned int size = SKB_DATA_ALIGN(len) + SKB_DATA_ALIGN(sizeof(struct skb_shared_info));
	struct page *page = READ_ONCE(ss_udp(s)->page);
	struct sk_buff *skb = NULL;

	if (unlikely(!page || size > PAGE_SIZE))
		return NULL;
	if (page_ref_inc_return(page) == 2)
		skb = napi_build_skb(page_address(page), size);
	if (!skb)
		page_ref_dec(page);
	return skb;
}

/*
 * An empty buffer with room for its headers, and for @len bytes after them. A datagram may lie
 * in a local socket for good, so it gets memory of its own: a piece of a shared page would
 * pin all of that.
 */
static __always_inline struct sk_buff *ss_udp_alloc(struct ss_session *s, size_t len)
{
	struct sk_buff *skb = ss_udp_borrow_page(s, SS_PACKET_HEADROOM + len) ?:
			      __alloc_skb(SS_PACKET_HEADROOM + len, GFP_ATOMIC | __GFP_NOWARN,
					  SKB_ALLOC_NAPI, NUMA_NO_NODE);

	if (likely(skb))
		skb_reserve(skb, SS_PACKET_HEADROOM);
	return skb;
}

/* The payload is in pages, which its segments can share. */
static noinline struct sk_buff *ss_udp_copy_segments(struct ss_session *s, struct msghdr *msg,
						     size_t len, u16 segment)
{
	struct sk_buff *skb = ss_udp_alloc(s, 0);

	if (!skb)
		return NULL;
	while (skb->len < len) {
		if (!ss_udp_copy_to_page(skb, &msg->msg_iter, len - skb->len)) {
			iov_iter_revert(&msg->msg_iter, skb->len);
			kfree_skb(skb);
			return NULL;
		}
	}
	skb_shinfo(skb)->gso_type = SKB_GSO_UDP_L4;
	skb_shinfo(skb)->gso_size = segment;
	skb_shinfo(skb)->gso_segs = DIV_ROUND_UP(len, segment);
	return skb;
}

/* The buffer is made for this length, so the copy need not ask the allocator for its bounds. */
static __always_inline struct sk_buff *ss_udp_copy_datagram(struct ss_session *s,
							    struct msghdr *msg, size_t len)
{
	struct sk_buff *skb = ss_udp_alloc(s, len);
	size_t copied;

	if (unlikely(!skb))
		return NULL;
	copied = _copy_from_iter(__skb_put(skb, len), len, &msg->msg_iter);
	if (likely(copied == len))
		return skb;
	iov_iter_revert(&msg->msg_iter, copied);
	kfree_skb(skb);
	return NULL;
}

/* The kernel is to wait on a full send buffer, and to fetch a page that is not at hand. */
static struct sk_buff *ss_udp_payload(struct ss_session *s, struct msghdr *msg, size_t len,
				      u16 segment)
{
	struct sock *sk = s->sk;
	struct sk_buff *skb;

	if (sk_wmem_alloc_get(sk) >= READ_ONCE(sk->sk_sndbuf))
		return NULL;
	pagefault_disable();
	skb = segment && len > segment ? ss_udp_copy_segments(s, msg, len, segment) :
					 ss_udp_copy_datagram(s, msg, len);
	pagefault_enable();
	if (likely(skb))
		skb_set_owner_w(skb, sk);
	return skb;
}

/* The device completes the checksum, or the stack does on its behalf. */
static int ss_udp_send(struct ss_session *s, struct sk_buff *skb, struct ss_udp_route *route,
		       u32 segments)
{
	struct udphdr *udp = __skb_push(skb, sizeof(*udp));
	int err;

	skb_dst_set_noref(skb, route->dst);
	skb_reset_transport_header(skb);
	udp->source = inet_sk(s->sk)->inet_sport;
	udp->len = htons(skb->len);
	skb->ip_summed = CHECKSUM_PARTIAL;
	skb->csum_start = skb->transport_header;
	skb->csum_offset = offsetof(struct udphdr, check);
	err = route->ipv4 ? ss_udp_send_ipv4(s, skb, route, segments) :
			    ss_udp_send_ipv6(s, skb, route, segments);
	return err > 0 ? net_xmit_errno(err) : err;
}

/* What fits both the path and the device is sent whole in every mode of MTU discovery. */
static u32 ss_udp_mtu(const struct sock *sk, const struct ss_udp_route *route)
{
	u32 mtu = min(dst_mtu(route->dst), READ_ONCE(route->dst->dev->mtu));

	return route->ipv4 ? mtu : min_not_zero(mtu, READ_ONCE(inet6_sk(sk)->frag_size));
}

/* Older kernels refuse to segment for a device that does not complete checksums. */
static int ss_udp_segmented_max(const struct ss_udp_route *route, int segment_max)
{
	netdev_features_t sums = route->ipv4 ? NETIF_F_IP_CSUM : NETIF_F_IPV6_CSUM;

	if (route->cmsgs.segment > segment_max ||
	    !(route->dst->dev->features & (NETIF_F_HW_CSUM | sums)))
		return -1;
	return min_t(int, route->cmsgs.segment * UDP_MAX_SEGMENTS, SS_UDP_SEGMENTED_MAX);
}

/* The longest send that the short path takes on this route; negative if none. */
static int ss_udp_len_max(const struct sock *sk, const struct ss_udp_route *route)
{
	int headers = route->ipv4 ? sizeof(struct iphdr) : sizeof(struct ipv6hdr), len;

	if (dst_xfrm(route->dst) || route->dst->lwtstate)
		return -1;
	len = min_t(int, ss_udp_mtu(sk, route) - headers - sizeof(struct udphdr), SS_UDP_LEN_MAX);
	return route->cmsgs.segment ? ss_udp_segmented_max(route, len) : len;
}

/* A full device queue is a silent drop, unless the program asked to hear of errors. */
static int ss_udp_judge_error(struct sock *sk, bool ipv4, int err)
{
	if (err != -ENOBUFS)
		return err;
	ss_udp_count(sk, ipv4, UDP_MIB_SNDBUFERRORS, 1);
	return (ipv4 ? ss_inet_recverr(sk) : ss_inet6_recverr(sk)) ? err : 0;
}

#define SS_UDP_SEND_FLAGS	(SS_MSG_FLAGS | MSG_DONTWAIT | MSG_NOSIGNAL | MSG_BATCH)

static __always_inline bool ss_udp_may_output(const struct sock *sk, const struct msghdr *msg)
{
	return !READ_ONCE(udp_sk(sk)->pending) && !(msg->msg_flags & ~SS_UDP_SEND_FLAGS) &&
	       !sk->sk_no_check_tx && !ss_udp_obstacle(sk);
}

/*
 * Sends up to @most datagrams by one route: the first @len bytes, and then each
 * element of the vector. Returns how many went, or the first one's error. Needs no lock.
 */
static int ss_udp_output_run(struct ss_session *s, struct msghdr *msg, size_t len, int most)
{
	int len_max, done = 0, err = 0;
	u32 datagrams = 0, packets = 0, bytes = 0;
	struct ss_udp_route route;
	struct sock *sk = s->sk;
	struct sk_buff *skb;

	if (!ss_udp_may_output(sk, msg))
		return 0;
	local_bh_disable();
	rcu_read_lock();
	len_max = ss_udp_route(sk, msg, &route) ? ss_udp_len_max(sk, &route) : -1;
	while ((ssize_t)len <= len_max &&
	       (skb = ss_udp_payload(s, msg, len, route.cmsgs.segment))) {
		u32 segments = skb_shinfo(skb)->gso_segs ?: 1;

		err = ss_udp_send(s, skb, &route, segments);
		if (likely(!err)) {
			datagrams++;
			packets += segments;
			bytes += len;
		} else {
			err = ss_udp_judge_error(sk, route.ipv4, err);
		}
		if (err || ++done == most || !msg_data_left(msg))
			break;
		len = iov_iter_single_seg_count(&msg->msg_iter);
		if (!len)
			break;
	}
	WRITE_ONCE(s->active_at, jiffies);
	ss_udp_count(sk, route.ipv4, UDP_MIB_OUTDATAGRAMS, datagrams);
	ss_session_count_tx(s, bytes, packets);
	if (!route.connected)
		dst_release(route.dst);
	rcu_read_unlock();
	local_bh_enable();
	return done ?: err;
}

static int ss_udp_output_next(struct ss_session *s, struct msghdr *msg, int most)
{
	size_t len = msg_data_left(msg) ? iov_iter_single_seg_count(&msg->msg_iter) : 0;

	return len && ss_session_is_live(s) ? ss_udp_output_run(s, msg, len, most) : 0;
}

/* The first goes alone: a peer on this host may refuse it, and the rest must then stay. */
static int ss_udp_output_each(struct ss_session *s, struct msghdr *msg)
{
	int done = ss_udp_output_next(s, msg, 1);

	return done > 0 ? done + max(ss_udp_output_next(s, msg, SS_UDP_RUN_MAX), 0) : done;
}

/* Why the kernel has to send for a live session. */
static u32 ss_udp_send_cause(const struct ss_session *s, struct msghdr *msg)
{
	u32 odd = msg->msg_flags & ~SS_UDP_SEND_FLAGS;
	struct ss_udp_cmsgs cmsgs = {};

	if (odd || READ_ONCE(udp_sk(s->sk)->pending))
		return SS_CAUSE(SEND_FLAG, __ffs(odd ?: MSG_MORE));
	if (msg->msg_controllen && !ss_udp_read_cmsgs(s->sk, msg, &cmsgs))
		return SPLITSTACK_CAUSE_CONTROL;
	if (s->sk->sk_no_check_tx)
		return ss_cause_option(SOL_SOCKET, SO_NO_CHECK);
	return (msg->msg_flags & MSG_SPLITSTACK) || ss_session_is_attached(s) ?
	       SPLITSTACK_CAUSE_DATAGRAM : SPLITSTACK_CAUSE_UNSEEN;
}

/* Sending keeps no state in the slot, so the kernel can do it without a recall. */
int ss_udp_sendmsg(struct socket *sock, struct msghdr *msg, size_t len)
{
	struct ss_session *s = ss_table_find(sock->sk);
	int done;

	if ((msg->msg_flags & MSG_SPLITSTACK) || (s && ss_session_is_attached(s))) {
		sock_rps_record_flow(sock->sk);
		if (!(~msg->msg_flags & (MSG_SPLITSTACK | MSG_SPLITSTACK_DATAGRAMS)))
			return s ? ss_udp_output_each(s, msg) : 0;
		if (s)
			ss_session_count_call(s, sock);
		done = s && ss_session_is_live(s) ? ss_udp_output_run(s, msg, len, 1) : 0;
		if (done)
			return done < 0 ? done : len;
	}
	if (s && ss_session_is_live(s))
		ss_cause_blame(s, ss_udp_send_cause(s, msg));
	msg->msg_flags &= ~SS_MSG_FLAGS;
	done = ss_session_count_kernel(s, ss_native_ops(sock)->sendmsg(sock, msg, len));
	return ss_udp_count_kernel(s ? &ss_udp(s)->tx_kernel : NULL, done);
}
