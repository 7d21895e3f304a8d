// SPDX-License-Identifier: GPL-2.0
/*
 * The packet filter for TCP: after every netfilter hook, it takes the segments
 * of migrated sessions that are on the main path. Whatever it leaves goes on to
 * TCP untouched, so a packet that fails a check is judged and counted there.
 */
#include <net/inet6_hashtables.h>

#include "core/table.h"
#include "path/ingress.h"
#include "tcp/filter.h"
#include "tcp/tcp.h"

static DEFINE_MUTEX(ss_filter_hook_lock);

static bool ss_filter_is_ipv4(const struct nf_hook_state *state)
{
	return !IS_ENABLED(CONFIG_IPV6) || state->pf == NFPROTO_IPV4;
}

/* The length of the IP header if it has no options and plain TCP follows, or 0. */
static unsigned int ss_filter_header_len(const struct sk_buff *skb,
					 const struct nf_hook_state *state)
{
	if (ss_filter_is_ipv4(state))
		return ip_hdr(skb)->protocol == IPPROTO_TCP && ip_hdr(skb)->ihl == 5 ?
		       sizeof(struct iphdr) : 0;
	return ipv6_hdr(skb)->nexthdr == IPPROTO_TCP &&
	       skb_network_header_len(skb) == sizeof(struct ipv6hdr) ? sizeof(struct ipv6hdr) : 0;
}

/* Finds the socket as early demultiplexing does, and leaves it for TCP to reuse. */
static struct sock *ss_filter_socket(struct sk_buff *skb, const struct nf_hook_state *state,
				     const struct tcphdr *th)
{
	struct sock *sk;

	if (skb->sk)
		return skb->sk;
	if (ss_filter_is_ipv4(state))
		sk = ss_lookup(__inet_lookup_established, state->net, ip_hdr(skb)->saddr,
			       th->source, ip_hdr(skb)->daddr, ntohs(th->dest),
			       inet_iif(skb), inet_sdif(skb));
	else
		sk = ss_lookup(__inet6_lookup_established, state->net, &ipv6_hdr(skb)->saddr,
			       th->source, &ipv6_hdr(skb)->daddr, ntohs(th->dest),
			       inet6_iif(skb), inet6_sdif(skb));
	if (sk) {
		skb->sk = sk;
		skb->destructor = sock_edemux;
	}
	return sk;
}

/* What TCP tests before it looks at the connection. */
static bool ss_filter_is_sound(struct sock *sk, struct sk_buff *skb,
			       const struct nf_hook_state *state, unsigned int offset)
{
	if (skb->pkt_type != PACKET_HOST)
		return false;
	skb->csum_valid = 0;	/* it may speak of a tunnel's header */
	return (skb_csum_unnecessary(skb) ||
		!nf_checksum(skb, state->hook, offset, IPPROTO_TCP, state->pf)) &&
	       xfrm_policy_check(sk, XFRM_POLICY_IN, skb, state->pf);
}

/* What IP notes of each segment; the route spares the next one its lookup. */
static void ss_filter_note_arrival(struct ss_session *s, struct sk_buff *skb,
				   const struct nf_hook_state *state)
{
	struct sock *sk = s->sk;
	struct dst_entry *dst;

	if (ss_filter_is_ipv4(state))
		__IP_INC_STATS(state->net, IPSTATS_MIB_INDELIVERS);
	else
		__IP6_INC_STATS(state->net, ip6_dst_idev(skb_dst(skb)), IPSTATS_MIB_INDELIVERS);
	ss_ingress_missed(s, skb->skb_iif, ss_filter_is_ipv4(state), true);
	dst = rcu_dereference_protected(sk->sk_rx_dst, lockdep_sock_is_held(sk));
	if (unlikely(dst != skb_dst(skb) || sk->sk_rx_dst_ifindex != skb->skb_iif)) {
		RCU_INIT_POINTER(sk->sk_rx_dst, NULL);
		dst_release(dst);
		inet_csk(sk)->icsk_af_ops->sk_rx_dst_set(sk, skb);
	}
}

/* The socket is locked. */
static unsigned int ss_filter_segment(struct ss_session *s, struct sk_buff *skb,
				      const struct nf_hook_state *state, unsigned int offset)
{
	const struct tcphdr *th = (const struct tcphdr *)(skb->data + offset);
	u8 dsfield = ss_filter_is_ipv4(state) ? ipv4_get_dsfield(ip_hdr(skb)) :
						ipv6_get_dsfield(ipv6_hdr(skb));
	enum splitstack_reason reason;
	struct ss_segment seg;

	if (unlikely(th->ece))
		ss_tcp_heed_echo(s->sk, th, skb->len - offset);
	if (!ss_session_is_live(s))
		return ss_tcp_must_drop(s, th) ? NF_DROP : NF_ACCEPT;
	reason = ss_segment_parse(&seg, th, skb->len - offset, tcp_sk(s->sk)->rx_opt.tstamp_ok) ?:
		 ss_tcp_judge(s, skb, &seg, dsfield);
	if (!reason && ss_direct_has_raw_reader(state->net, ss_filter_is_ipv4(state), IPPROTO_TCP))
		reason = SPLITSTACK_REASON_POLICY;
	if (unlikely(reason)) {
		/* TCP delays its answer to a FIN; with our debt on top, the peer would probe. */
		if (th->fin && ss_tcp_owes_ack(tcp_sk(s->sk)))
			ss_tcp_send_ack(s);
		ss_session_freeze(s, reason);
		return ss_tcp_must_drop(s, th) ? NF_DROP : NF_ACCEPT;
	}

	__skb_pull(skb, offset);
	skb_set_transport_header(skb, 0);
	ss_filter_note_arrival(s, skb, state);
	return ss_tcp_arrive(s, skb, &seg) ? NF_STOLEN : NF_DROP;
}

static bool ss_filter_is_ours(const struct sock *sk)
{
	return sk_fullsock(sk) && READ_ONCE(sk->sk_backlog_rcv) == ss_tcp_backlog_rcv;
}

/* The session that the packet is for, if that is out of the kernel. */
static struct ss_session *ss_filter_session(struct sk_buff *skb, const struct nf_hook_state *state,
					    unsigned int offset)
{
	const struct tcphdr *th;
	struct sock *sk;

	if (!pskb_may_pull(skb, offset + sizeof(*th)))
		return NULL;
	th = (const struct tcphdr *)(skb->data + offset);
	sk = ss_filter_socket(skb, state, th);
	if (!sk || !ss_filter_is_ours(sk) || !pskb_may_pull(skb, offset + th->doff * 4))
		return NULL;
	return __ss_table_find(sk);
}

static unsigned int ss_filter_packet(struct ss_session *s, struct sk_buff *skb,
				     const struct nf_hook_state *state, unsigned int offset)
{
	unsigned int verdict = NF_ACCEPT;
	struct sock *sk = s->sk;

	if (!ss_filter_is_sound(sk, skb, state, offset))
		return NF_ACCEPT;
	bh_lock_sock_nested(sk);
	/*
	 * If it is owned, the packet comes back to us through the socket's backlog,
	 * unless the owner leaves first: TCP then takes a bare acknowledgment silently.
	 */
	if (!sock_owned_by_user(sk))
		verdict = ss_filter_segment(s, skb, state, offset);
	else if (ss_session_is_out(s))
		ss_watchdog_arm(s, jiffies + 1);
	bh_unlock_sock(sk);
	return verdict;
}

/*
 * Conntrack's confirmation shares the last priority, and stays behind us if it
 * was there first. Returns the hooks that follow us as an index into @hooks.
 */
static unsigned int ss_filter_followers(const struct nf_hook_entries *hooks)
{
	unsigned int next = hooks->num_hook_entries;

	while (next && hooks->hooks[next - 1].hook != ss_direct_own_hook)
		next--;
	return next;
}

/* A helper among them may have rewritten the packet, though not its addresses. */
static bool ss_filter_is_still_whole(struct sk_buff *skb, const struct ss_session *s,
				     unsigned int offset)
{
	const struct tcphdr *th = (const struct tcphdr *)(skb->data + offset);

	return skb->sk == s->sk && skb_headlen(skb) >= offset + sizeof(*th) &&
	       skb_headlen(skb) >= offset + th->doff * 4;
}

static noinline unsigned int ss_filter_tcp(struct sk_buff *skb, const struct nf_hook_state *state,
					   unsigned int offset)
{
	unsigned int next, verdict = NF_ACCEPT;
	const struct nf_hook_entries *hooks;
	struct ss_session *s;

	s = ss_filter_session(skb, state, offset);
	if (!s)
		return NF_ACCEPT;

	hooks = ss_direct_hooks(state->net, ss_filter_is_ipv4(state), NF_INET_LOCAL_IN);
	next = hooks ? ss_filter_followers(hooks) : 0;
	if (unlikely(!next))
		return NF_ACCEPT;
	/* Run the followers now; after that, the delivery is ours to finish. */
	if (next < hooks->num_hook_entries &&
	    nf_hook_slow(skb, (struct nf_hook_state *)state, hooks, next) != 1)
		return NF_STOLEN;
	/* Some kernels reinject a packet from NFQUEUE in process context. */
	local_bh_disable();
	if (likely(ss_filter_is_still_whole(skb, s, offset)))
		verdict = ss_filter_packet(s, skb, state, offset);
	if (verdict == NF_ACCEPT && next < hooks->num_hook_entries) {
		state->okfn(state->net, state->sk, skb);
		verdict = NF_STOLEN;
	}
	local_bh_enable();
	return verdict;
}

/* This much is all that other traffic pays. Early demultiplexing has usually found its socket. */
static unsigned int ss_filter(void *priv, struct sk_buff *skb, const struct nf_hook_state *state)
{
	unsigned int offset = ss_filter_header_len(skb, state);
	const struct ss_net *sn = priv;

	if (!offset || !atomic_read(&sn->filtered) || (skb->sk && !ss_filter_is_ours(skb->sk)))
		return NF_ACCEPT;
	return ss_filter_tcp(skb, state, offset);
}

/* A namespace pays for the hook only once a session has migrated in it. */
int ss_filter_hook(struct net *net)
{
	struct ss_net *sn = ss_net(net);
	int i, err;

	/* Pairs with the release below. */
	if (smp_load_acquire(&sn->hooked))
		return 0;
	guard(mutex)(&ss_filter_hook_lock);
	if (sn->hooked)
		return 0;
	WRITE_ONCE(ss_direct_own_hook, ss_filter);
	for (i = 0; i < ARRAY_SIZE(sn->hooks); i++)
		sn->hooks[i] = (struct nf_hook_ops) {
			.hook = ss_filter,
			.priv = sn,
			.pf = i ? NFPROTO_IPV6 : NFPROTO_IPV4,
			.hooknum = NF_INET_LOCAL_IN,
			.priority = INT_MAX,
		};
	err = nf_register_net_hooks(net, sn->hooks, ARRAY_SIZE(sn->hooks));
	/* Whoever sees this skips the mutex. */
	smp_store_release(&sn->hooked, !err);
	return err;
}

void ss_filter_count(const struct net *net, int sessions)
{
	atomic_add(sessions, &ss_net(net)->filtered);
}
