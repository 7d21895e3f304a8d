// SPDX-License-Identifier: GPL-2.0
/* Datagrams into the RX ring: from the head of the socket's queue, or from the device. */
#include <linux/inetdevice.h>
#include <net/busy_poll.h>
#include <net/sock_reuseport.h>

#include "core/charge.h"
#include "core/table.h"
#include "path/ingress.h"
#include "trace.h"
#include "udp/udp.h"

static void ss_udp_count_read(struct ss_session *s, u32 bytes, u32 ipv4, u32 ipv6)
{
	struct sock *sk = s->sk;

	ss_session_count_rx(s, bytes);
	if (ipv4)
		ss_udp_count(sk, true, UDP_MIB_INDATAGRAMS, ipv4);
	if (ipv6)
		ss_udp_count(sk, false, UDP_MIB_INDATAGRAMS, ipv6);
	/* SIOCGSTAMP fails until something has been read whose time no control message gave. */
	if (unlikely(sock_read_timestamp(sk) == SK_DEFAULT_STAMP) && (ipv4 || ipv6) &&
	    !sock_flag(sk, SOCK_RCVTSTAMP) && !(READ_ONCE(sk->sk_tsflags) & SS_UDP_SOFTWARE_STAMPS))
		sock_write_timestamp(sk, 0);
}

/* Moves the tail over up to @budget records from @pos, towards where it is now. */
static bool ss_udp_release_from(struct ss_session *s, struct ss_slot *slot, u32 pos, u32 budget)
{
	u32 end = slot->rx.tail, bytes = 0, count, ipv6 = 0;
	s32 len = 0;

	for (count = 0; pos != end && count < budget; count++) {
		const struct splitstack_datagram *record = ss_ring_at(&slot->rx, pos);

		len = ss_udp_record_len(&slot->rx, pos, end);
		if (unlikely(len < 0))
			break;
		bytes += len;
		ipv6 += READ_ONCE(record->version) == 6;
		pos += ss_udp_record_size(len);
	}
	slot->rx.tail = pos;
	slot->rx_lent -= min(slot->rx_lent, end - pos);
	ss_udp(s)->cost -= min(ss_udp(s)->cost, ss_udp_cost(count, bytes));
	ss_udp_count_read(s, bytes, count - ipv6, ipv6);
	return len >= 0;
}

/* Releases records that the program has read. False if it has spoilt them. */
static __always_inline bool ss_udp_release_read(struct ss_session *s, struct ss_slot *slot,
						u32 budget)
{
	u32 pos = slot->rx.tail;

	return ss_slot_read_consumed(slot) &&
	       (pos == slot->rx.tail || ss_udp_release_from(s, slot, pos, budget));
}

/* The session is locked. */
static bool ss_udp_charge(struct ss_session *s, u32 bytes)
{
	bool granted;

	spin_lock(&s->sk->sk_receive_queue.lock);
	granted = ss_charge_set(s, bytes);
	spin_unlock(&s->sk->sk_receive_queue.lock);
	return granted;
}

/* True if there may be more to release. */
static bool ss_udp_catch_up(struct ss_session *s)
{
	struct ss_slot *slot;
	u32 released;
	bool sound;

	spin_lock_bh(&s->lock);
	slot = ss_session_slot(s);
	released = slot->rx.tail;
	sound = ss_udp_release_read(s, slot, SS_UDP_CATCH_UP);
	released = slot->rx.tail - released;
	ss_udp_count_drops(s);
	if (ss_udp(s)->cost < s->charged)
		ss_udp_charge(s, ss_udp(s)->cost);
	spin_unlock_bh(&s->lock);
	if (!sound)
		ss_session_freeze(s, SPLITSTACK_REASON_CORRUPT);
	return sound && released >= SS_UDP_CATCH_UP * ss_udp_record_size(0);
}

/* Leaves the rest to the watchdog. */
bool ss_udp_reclaim_some(struct ss_session *s)
{
	bool more = ss_udp_catch_up(s);

	if (more)
		ss_watchdog_arm(s, jiffies + 1);
	return more;
}

void ss_udp_expire(struct ss_session *s)
{
	ss_udp_reclaim_some(s);
}

void ss_udp_reclaim(struct ss_session *s)
{
	while (ss_udp_catch_up(s))
		cond_resched();
}

/* False if the program would not know them. Setting such an option comes by ss_udp_fill(). */
static bool ss_udp_publish_controls(struct ss_session *s, struct ss_slot *slot)
{
	u32 controls;

	ss_udp(s)->flags = READ_ONCE(s->sk->sk_flags);
	ss_udp(s)->tsflags = READ_ONCE(s->sk->sk_tsflags);
	controls = ss_udp_controls(s->sk);
	if (!ss_udp_knows_controls(s, controls))
		return false;
	WRITE_ONCE(slot->control->rx.controls, controls);
	return true;
}

/* A record has no room for the device's timestamp, so such a datagram is the kernel's to read. */
static __always_inline bool ss_udp_owes_hardware_stamp(const struct sock *sk, struct sk_buff *skb)
{
	return unlikely(READ_ONCE(sk->sk_tsflags) & SOF_TIMESTAMPING_RAW_HARDWARE) &&
	       (skb_hwtstamps(skb)->hwtstamp ||
		(skb_shinfo(skb)->tx_flags & SKBTX_HW_TSTAMP_NETDEV));
}

static __always_inline void ss_udp_describe(struct splitstack_datagram *record,
					    const struct sk_buff *skb)
{
	const struct skb_shared_info *shared = skb_shinfo(skb);

	record->len = skb->len;
	record->port = udp_hdr(skb)->source;
	record->stamp = skb->tstamp;
	record->segment = shared->gso_type & SKB_GSO_UDP_L4 ? shared->gso_size : 0;
	record->reserved = 0;
	if (skb->protocol == htons(ETH_P_IP)) {
		const struct iphdr *ip = ip_hdr(skb);

		record->version = 4;
		record->hops = ip->ttl;
		record->flowinfo = htonl(ip->tos << IPV6_TCLASS_SHIFT);
		record->scope_id = 0;
		record->ifindex = PKTINFO_SKB_CB(skb)->ipi_ifindex;
		record->spec_dst = PKTINFO_SKB_CB(skb)->ipi_spec_dst.s_addr;
		ipv6_addr_set_v4mapped(ip->saddr, (struct in6_addr *)record->saddr);
		ipv6_addr_set_v4mapped(ip->daddr, (struct in6_addr *)record->daddr);
	} else {
		const struct ipv6hdr *ip = ipv6_hdr(skb);

		record->version = 6;
		record->hops = ip->hop_limit;
		record->flowinfo = ip6_flowinfo(ip);
		record->scope_id = ipv6_iface_scope_id(&ip->saddr, inet6_iif(skb));
		record->ifindex = IP6CB(skb)->iif;
		record->spec_dst = 0;
		memcpy(record->saddr, &ip->saddr, sizeof(record->saddr));
		memcpy(record->daddr, &ip->daddr, sizeof(record->daddr));
	}
}

/*
 * The ring holds a socket buffer's worth, all of it charged. What a capture holds beyond
 * that needs no charge, as it stays in the ring even through a recall.
 */
static noinline bool ss_udp_afford(struct ss_session *s, u64 cost)
{
	bool fits = !ss_udp(s)->cost || cost <= READ_ONCE(s->sk->sk_rcvbuf);

	return (fits && ss_udp_charge(s, cost)) || ss_session_captures(s);
}

static __always_inline bool ss_udp_fits(const struct ss_slot *slot, u32 len)
{
	return len <= U16_MAX && ss_udp_record_size(len) <= ss_slot_rx_room(slot);
}

static __always_inline bool ss_udp_has_room(struct ss_session *s, const struct ss_slot *slot,
					    u32 len)
{
	u64 cost = ss_udp(s)->cost + ss_udp_cost(1, len);

	return ss_udp_fits(slot, len) && (likely(cost <= s->charged) || ss_udp_afford(s, cost));
}

static void ss_udp_drop(const struct ss_session *s, const struct sk_buff *skb,
			enum splitstack_reason reason)
{
	ss_udp_count(s->sk, skb->protocol == htons(ETH_P_IP), UDP_MIB_INERRORS, 1);
	sk_drops_inc(s->sk);
	ss_trace(drop, s, reason);
}

/* @skb starts at its payload. UDP, too, drops one that it cannot read. */
static __always_inline void ss_udp_deliver(struct ss_session *s, struct ss_slot *slot,
					   const struct sk_buff *skb, u32 drops)
{
	struct splitstack_datagram *record = ss_ring_at(&slot->rx, slot->rx.head);

	if (unlikely(!ss_ring_put_skb(&slot->rx, slot->rx.head + sizeof(*record), skb, 0,
				      skb->len))) {
		ss_udp_drop(s, skb, SPLITSTACK_REASON_SEGMENT);
		return;
	}
	ss_udp_describe(record, skb);
	record->drops = drops;
	ss_udp(s)->cost += ss_udp_cost(1, skb->len);
	ss_slot_deliver(slot, ss_udp_record_size(skb->len));
	__this_cpu_inc(s->net->stats->rx_packets);
}

/* The ring must not get ahead of a call that reads the queue. */
static __always_inline bool ss_udp_is_for_ring(const struct ss_session *s, u32 len)
{
	return !ss_udp_passes_ring(s, len) && !atomic_read(&s->callers);
}

/* May a datagram of @len bytes go from the device to the session? The session is locked. */
static __always_inline bool ss_udp_can_take(struct ss_session *s, u32 len)
{
	struct ss_slot *slot = ss_session_slot(s);

	if (s->state != SS_MIGRATED || ss_udp_obstacle(s->sk))
		return false;
	/* Near the end of the buffer, UDP decides what to drop. */
	if (ss_udp_passes_ring(s, len))
		return sk_rmem_alloc_get(s->sk) < READ_ONCE(s->sk->sk_rcvbuf) / 2;
	if (!ss_udp_queue_is_empty(s->sk) || unlikely(!ss_udp_is_for_ring(s, len)))
		return false;
	/* Records are released only when their room or their charge is wanted. */
	return (ss_udp_fits(slot, len) && ss_udp(s)->cost + ss_udp_cost(1, len) <= s->charged) ||
	       (ss_udp_release_read(s, slot, SS_UDP_BUDGET) && ss_udp_has_room(s, slot, len));
}

/* What the kernel's input leaves on a socket, and on a packet that it has routed to this host. */
static __always_inline void ss_udp_note_arrival(struct sock *sk, struct sk_buff *skb)
{
	if (sk->sk_dport) {
		sock_rps_save_rxhash(sk, skb);
		sk_mark_napi_id(sk, skb);
		sk_incoming_cpu_update(sk);
	} else {
		sk_mark_napi_id_once(sk, skb);
	}
	skb_clear_delivery_time(skb);
	if (skb->protocol == htons(ETH_P_IP)) {
		bool wanted = (inet_cmsg_flags(inet_sk(sk)) & IP_CMSG_PKTINFO) ||
			      ipv6_sk_rxinfo(sk);

		PKTINFO_SKB_CB(skb)->ipi_ifindex = wanted ? inet_iif(skb) : 0;
		PKTINFO_SKB_CB(skb)->ipi_spec_dst.s_addr = wanted ? ip_hdr(skb)->daddr : 0;
	}
}

/* Puts a checked datagram in the socket's queue, as UDP would have. */
static noinline void ss_udp_enqueue(struct ss_session *s, struct sk_buff *skb)
{
	struct ss_slot *slot = ss_session_slot(s);
	struct sock *sk = s->sk;

	skb_dst_drop(skb);
	nf_reset_ct(skb);
	skb->ip_summed = CHECKSUM_UNNECESSARY;
	SOCK_SKB_CB(skb)->dropcount = sk_drops_read(sk);
	if (!ss_udp_charge_buffer(s, skb, 0)) {
		ss_udp_drop(s, skb, SPLITSTACK_REASON_MEMORY);
		return;
	}
	/* First, so that a program that poll wakes looks past its ring. */
	WRITE_ONCE(slot->control->rx.flags, slot->rx_flags | SPLITSTACK_RX_ASK);
	skb_queue_tail(&sk->sk_receive_queue, skb_get(skb));
}

/* Takes it; @skb starts at its header. False if the socket's policy drops it. */
static __always_inline bool ss_udp_arrive(struct ss_session *s, struct sk_buff *skb)
{
	bool to_queue = ss_udp_passes_ring(s, skb->len - sizeof(struct udphdr));
	struct sock *sk = s->sk;

	/* Cgroup programs and security modules. A filter that is just being attached may trim. */
	if (unlikely(sk_filter(sk, skb) || skb->len < sizeof(struct udphdr))) {
		ss_udp_drop(s, skb, SPLITSTACK_REASON_POLICY);
		return false;
	}
	if (unlikely(ss_udp(s)->flags != READ_ONCE(sk->sk_flags) ||
		     ss_udp(s)->tsflags != READ_ONCE(sk->sk_tsflags)))
		ss_udp_publish_controls(s, ss_session_slot(s));
	ss_udp_note_arrival(sk, skb);
	WRITE_ONCE(s->active_at, jiffies);
	__skb_pull(skb, sizeof(struct udphdr));
	if (to_queue)
		ss_udp_enqueue(s, skb);
	else
		ss_udp_deliver(s, ss_session_slot(s), skb, sk_drops_read(sk));
	return true;
}

/*
 * With a rival on the port, only UDP's own lookup knows whose a datagram is; and
 * a program that steers among rivals needs the packet as UDP would have left it.
 */
static __always_inline bool ss_udp_suits_ingress(const struct sock *sk, bool by_port)
{
	const struct sock_reuseport *rivals = rcu_dereference(sk->sk_reuseport_cb);

	if (rcu_access_pointer(sk->sk_filter))
		return false;
	if (by_port)
		return !sk->sk_dport && !(rivals && rcu_access_pointer(rivals->prog));
	return sk->sk_dport && !sk->sk_reuse && !sk->sk_reuseport;
}

/* Asks for the input route, unless all that it depends on is as before. The session is locked. */
static __always_inline bool ss_udp_route_input(struct sk_buff *skb, __be16 sport,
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

static __always_inline bool ss_udp_sum_is_right(struct ss_arrival *a, const struct udphdr *udp)
{
	/* Senders built in hardware often leave it out, as IPv4 allows. */
	if (!udp->check)
		return a->ipv4;
	a->spoilt = !ss_ingress_sum_is_right(a, IPPROTO_UDP);
	/* Netfilter passes over a partial sum that a tunnel's header has taken with it. */
	return !a->spoilt && skb_csum_unnecessary(a->skb);
}

static __always_inline unsigned int ss_udp_take_packet(struct ss_arrival *a)
{
	unsigned int offset = ss_ingress_offset(a), verdict = NF_ACCEPT;
	struct sk_buff *skb = a->skb;
	const struct udphdr *udp = (struct udphdr *)(skb->data + offset);
	struct ss_session *s = a->s;

	if (READ_ONCE(ss_udp(s)->declined) || !ss_udp_suits_ingress(s->sk, a->by_port) ||
	    ss_udp_unexpected_gso(s->sk, skb) || ntohs(udp->len) != skb->len - offset ||
	    ss_udp_owes_hardware_stamp(s->sk, skb) || !ss_udp_sum_is_right(a, udp))
		return NF_ACCEPT;
	spin_lock(&s->lock);
	if (likely(ss_udp_can_take(s, skb->len - offset - sizeof(*udp))) &&
	    (!a->by_port || skb_dst(skb) ||
	     ss_udp_route_input(skb, udp->source, &ss_udp(s)->routed))) {
		/* A real call reads IP's notes there. */
		if (!a->after_ip)
			memset(skb->cb, 0, sizeof(skb->cb));
		ss_ingress_admit(a);
		verdict = ss_udp_arrive(s, skb) ? NF_STOLEN : NF_DROP;
	}
	spin_unlock(&s->lock);
	if (likely(verdict == NF_STOLEN))
		ss_session_data_ready(s);
	return verdict;
}

/*
 * UDP caches a route only if early demultiplexing has found the socket, and that
 * tries just the first of a hash chain. So name the socket, as bpf_sk_assign() does.
 */
static noinline void ss_udp_demux(struct sk_buff *skb, struct sock *sk, bool ipv4)
{
	const struct netns_ipv4 *settings = &sock_net(sk)->ipv4;

	/* Only RCU holds the socket, and reassembly or a multicast router may keep the packet. */
	if (ipv4 ? ip_is_fragment(ip_hdr(skb)) || ipv4_is_multicast(ip_hdr(skb)->daddr) :
		   ipv6_addr_is_multicast(&ipv6_hdr(skb)->daddr))
		return;
	if (skb_dst(skb) || sk_is_refcounted(sk) || !ss_udp_suits_ingress(sk, false) ||
	    !READ_ONCE(settings->sysctl_ip_early_demux) ||
	    !READ_ONCE(settings->sysctl_udp_early_demux))
		return;
	skb_orphan(skb);
	skb->sk = sk;
	skb->destructor = sock_pfree;
}

static __always_inline unsigned int ss_udp_ingress(struct ss_arrival *a)
{
	unsigned int verdict = NF_ACCEPT;

	if (ss_ingress_is_open(a)) {
		if (unlikely(!ss_ingress_has_route(a)))
			ss_udp_demux(a->skb, a->s->sk, a->ipv4);
		else if (likely(ss_ingress_header_is_sound(a)))
			verdict = ss_udp_take_packet(a);
	}
	/* A device above this one may yet take it. */
	if (verdict == NF_ACCEPT && !a->spoilt && !ss_ingress_has_upper(a->skb->dev) &&
	    !skb_vlan_tag_present(a->skb))
		WRITE_ONCE(ss_udp(a->s)->declined, true);
	return ss_ingress_finish(a->skb, verdict);
}

unsigned int ss_udp_ingress_ipv4(struct ss_session *s, struct sk_buff *skb, bool by_port)
{
	return ss_udp_ingress(&(struct ss_arrival) { skb, s, .ipv4 = true, .by_port = by_port });
}

unsigned int ss_udp_ingress_ipv6(struct ss_session *s, struct sk_buff *skb)
{
	return ss_udp_ingress(&(struct ss_arrival) { .skb = skb, .s = s });
}

/* Whatever was left to IP before this one is in the socket's queue by now. */
unsigned int ss_udp_after_ip(struct ss_session *s, struct sk_buff *skb, bool ipv4, bool by_port)
{
	struct ss_arrival a = { skb, s, .ipv4 = ipv4, .by_port = by_port, .after_ip = true };

	/* UDP has to see the route of a packet that names its socket, to keep it for the next. */
	if ((skb->sk && rcu_access_pointer(skb->sk->sk_rx_dst) != skb_dst(skb)) ||
	    ss_direct_rx_obstacle(s, ipv4) || !ss_ingress_has_route(&a) || skb_pfmemalloc(skb) ||
	    skb_has_extensions(skb) || !ss_ingress_has_ports(&a))
		return NF_ACCEPT;
	WRITE_ONCE(ss_udp(s)->declined, false);
	return ss_ingress_finish(skb, ss_udp_take_packet(&a));
}

static void ss_udp_take_queued(struct ss_session *s, struct ss_slot *slot, struct sk_buff *skb)
{
	bool ipv4 = skb->protocol == htons(ETH_P_IP);

	if (unlikely(udp_lib_checksum_complete(skb))) {
		ss_udp_count(s->sk, ipv4, UDP_MIB_CSUMERRORS, 1);
		ss_udp_drop(s, skb, SPLITSTACK_REASON_SEGMENT);
		return;
	}
	ss_udp_deliver(s, slot, skb, SOCK_SKB_CB(skb)->dropcount);
	/* One that a recall put back came from no device. */
	if (skb->skb_iif)
		ss_ingress_missed(s, skb->skb_iif, ipv4,
				  ss_udp_suits_ingress(s->sk, ipv4 && !s->sk->sk_dport));
}

/* The reader's half of the queue is locked. */
static struct sk_buff *ss_udp_queue_head(struct sock *sk)
{
	struct sk_buff_head *queue = &udp_sk(sk)->reader_queue;

	if (skb_queue_empty(queue) && !skb_queue_empty_lockless(&sk->sk_receive_queue)) {
		spin_lock(&sk->sk_receive_queue.lock);
		skb_queue_splice_tail_init(&sk->sk_receive_queue, queue);
		spin_unlock(&sk->sk_receive_queue.lock);
	}
	return skb_peek(queue);
}

/* Does the queue's first datagram wait there for a real call? The session is locked. */
bool ss_udp_head_stays(struct ss_session *s)
{
	struct sk_buff_head *queue = &udp_sk(s->sk)->reader_queue;
	const struct sk_buff *skb;
	bool stays;

	spin_lock(&queue->lock);
	skb = ss_udp_queue_head(s->sk);
	stays = skb && ss_udp_passes_ring(s, skb->len);
	spin_unlock(&queue->lock);
	return stays;
}

/* The same lock is held. Settles what the kernel's reads left owing too, and keeps a page. */
static void ss_udp_uncharge(struct sock *sk, const struct sk_buff *skb)
{
	int size = skb->truesize + udp_sk(sk)->forward_deficit;

	udp_sk(sk)->forward_deficit = 0;
	spin_lock(&sk->sk_receive_queue.lock);
	sk_forward_alloc_add(sk, size);
	if (sk->sk_forward_alloc > PAGE_SIZE)
		__sk_mem_reclaim(sk, sk->sk_forward_alloc - 1);
	atomic_sub(size, &sk->sk_rmem_alloc);
	spin_unlock(&sk->sk_receive_queue.lock);
}

/* It is in the ring before it leaves the queue, so poll always sees it. */
static void ss_udp_move(struct ss_session *s, struct ss_slot *slot, struct sk_buff *skb)
{
	ss_udp_take_queued(s, slot, skb);
	smp_wmb(); /* into the ring, then out of the queue; pairs with ss_udp_poll() */
	__skb_unlink(skb, &udp_sk(s->sk)->reader_queue);
	ss_udp_uncharge(s->sk, skb);
	consume_skb(skb);
}

/* A migration takes over what the last recall has left, into a ring that is no smaller. */
void ss_udp_take_rest(struct ss_session *s)
{
	struct sk_buff_head *queue = &udp_sk(s->sk)->reader_queue;
	const struct ss_ring *rest = &ss_udp(s)->rest->rx;
	struct ss_slot *slot = ss_session_slot(s);
	u32 len;

	rcu_read_lock();
	spin_lock_bh(&s->lock);
	spin_lock(&queue->lock);
	while (ss_udp_head_is_recalled(s) && ss_udp_fits(slot, skb_peek(queue)->len))
		ss_udp_move(s, slot, skb_peek(queue));
	spin_unlock(&queue->lock);
	spin_unlock_bh(&s->lock);
	rcu_read_unlock();

	/* No arrival enters the ring before the migration has finished. */
	len = min(ss_ring_used(rest), ss_ring_room(&slot->rx));
	memcpy(ss_ring_at(&slot->rx, slot->rx.head), ss_ring_at(rest, rest->tail), len);
	ss_slot_deliver(slot, len);
	ss_udp_forget_rest(s);
}

static enum splitstack_reason ss_udp_move_queue(struct ss_session *s, struct ss_slot *slot,
						bool *more)
{
	struct sk_buff_head *queue = &udp_sk(s->sk)->reader_queue;
	u32 flags = sk_can_busy_loop(s->sk) ? SPLITSTACK_RX_ASK : 0;
	u32 budget = SS_UDP_BUDGET;
	struct sk_buff *skb;
	bool left, blocked = false, cramped, stamped;

	spin_lock(&queue->lock);
	for (; (skb = ss_udp_queue_head(s->sk)) && budget; budget--) {
		if (!ss_udp_is_for_ring(s, skb->len))
			break;
		blocked = ss_udp_owes_hardware_stamp(s->sk, skb) ||
			  !ss_udp_has_room(s, slot, skb->len);
		if (blocked)
			break;
		ss_udp_move(s, slot, skb);
	}
	left = skb;
	*more = left && !budget;
	cramped = blocked && !ss_udp_fits(slot, skb->len);
	stamped = blocked && ss_udp_owes_hardware_stamp(s->sk, skb);
	spin_unlock(&queue->lock);

	if (cramped && slot->rx.size < READ_ONCE(s->sk->sk_rcvbuf) / 2)
		slot->rx_flags |= SPLITSTACK_RX_GROW;
	/* A program that sees no ASK then sees all that was moved. */
	smp_store_release(&slot->control->rx.flags,
			  flags | slot->rx_flags | (left ? SPLITSTACK_RX_ASK : 0));
	if (!blocked || ss_ring_used(&slot->rx))
		return SPLITSTACK_REASON_NONE;
	if (stamped)
		return SPLITSTACK_REASON_OPTION;
	return cramped ? SPLITSTACK_REASON_RING : SPLITSTACK_REASON_MEMORY;
}

/* Needs no lock. True if it stopped for its budget. */
static bool ss_udp_fill_some(struct ss_session *s)
{
	enum splitstack_reason reason = ss_udp_obstacle(s->sk);
	bool more = false;

	rcu_read_lock();
	spin_lock_bh(&s->lock);
	if (likely(!reason && s->state == SS_MIGRATED)) {
		struct ss_slot *slot = ss_session_slot(s);

		if (unlikely(!ss_udp_publish_controls(s, slot)))
			reason = SPLITSTACK_REASON_OPTION;
		else if (ss_udp_release_read(s, slot, SS_UDP_BUDGET))
			reason = ss_udp_move_queue(s, slot, &more);
		else
			reason = SPLITSTACK_REASON_CORRUPT;
	}
	spin_unlock_bh(&s->lock);
	rcu_read_unlock();
	if (unlikely(reason))
		ss_session_freeze(s, reason);
	return more;
}

void ss_udp_fill(struct ss_session *s)
{
	ss_udp_fill_some(s);
}

/* A queue that a recall has overfilled drops every arrival, and so none would come to move it. */
void ss_udp_drain(struct ss_session *s)
{
	while (ss_udp_fill_some(s) && !fatal_signal_pending(current))
		cond_resched();
}

void ss_udp_data_ready(struct sock *sk)
{
	struct ss_session *s;

	local_bh_disable();	/* a sockmap calls this from a worker */
	rcu_read_lock();
	s = __ss_table_find(sk);
	if (likely(s)) {
		WRITE_ONCE(s->active_at, jiffies);
		WRITE_ONCE(ss_udp(s)->declined, false);
		if (!ss_session_is_attached(s))
			ss_udp_fill(s);
		ss_session_data_ready(s);
	} else {
		ss_native(sk)->data_ready(sk);
	}
	rcu_read_unlock();
	local_bh_enable();
}
