// SPDX-License-Identifier: GPL-2.0
/*
 * The packet filter at the end of IP, after every netfilter hook, for what could not take the
 * direct path. Whatever it leaves goes on untouched, to be judged and counted by the kernel.
 */
#include "core/table.h"
#include "path/ingress.h"

static DEFINE_MUTEX(ss_ip_hook_lock);

/*
 * Conntrack's confirmation shares the last priority, and stays behind us if it
 * was there first. Returns the hooks that follow us as an index into @hooks.
 */
static unsigned int ss_ip_hook_followers(const struct nf_hook_entries *hooks)
{
	unsigned int next = hooks->num_hook_entries;

	while (next && hooks->hooks[next - 1].hook != ss_rules_own_hook)
		next--;
	return next;
}

/* The packet names the socket of @a->s. Does its protocol's header follow a plain one of IP's? */
static __always_inline bool ss_ip_hook_suits(struct ss_arrival *a)
{
	const struct ipv6hdr *ip6 = (const struct ipv6hdr *)a->skb->data;
	const struct iphdr *ip = (const struct iphdr *)a->skb->data;
	const struct sock *sk = a->s->sk;

	return sk->sk_dport && (a->ipv4 ? ip->ihl == 5 && ip->protocol == sk->sk_protocol :
					  ip6->nexthdr == sk->sk_protocol);
}

static __always_inline bool ss_ip_hook_find(struct ss_arrival *a, struct net *net)
{
	if (a->s)
		return ss_ip_hook_suits(a);
	return a->ipv4 ? ss_ingress_find(a, net, inet_iif(a->skb), inet_sdif(a->skb)) :
			 ss_ingress_find(a, net, inet6_iif(a->skb), inet6_sdif(a->skb));
}

static __always_inline unsigned int ss_ip_hook_filter(struct ss_arrival *a,
						      const struct nf_hook_state *state)
{
	const struct nf_hook_entries *hooks = ss_rules_hooks(state->net, a->ipv4, NF_INET_LOCAL_IN);
	unsigned int next = hooks ? ss_ip_hook_followers(hooks) : 0, verdict;
	struct sk_buff *skb = a->skb;

	if (unlikely(!next || skb->pkt_type != PACKET_HOST) || !ss_ip_hook_find(a, state->net))
		return NF_ACCEPT;
	/* A local sender's own pages must not wait in a queue. Newer kernels copy them after us. */
	if (skb_orphan_frags_rx(skb, GFP_ATOMIC))
		return NF_ACCEPT;
	/* Run the followers now; after that, the delivery is ours to finish. */
	if (next < hooks->num_hook_entries &&
	    nf_hook_slow(skb, (struct nf_hook_state *)state, hooks, next) != 1)
		return NF_STOLEN;
	skb->csum_valid = 0;	/* it may speak of a tunnel's header */
	if (unlikely(READ_ONCE(ss_trust_enabled)) && !a->by_port)
		ss_trust_note_input(a->s, skb);
	verdict = a->s->proto->after_ip(a->s, skb, a->ipv4, a->by_port);
	if (likely(verdict != NF_ACCEPT) || next == hooks->num_hook_entries)
		return verdict;
	state->okfn(state->net, state->sk, skb);
	return NF_STOLEN;
}

/* In a bottom half. @s may be NULL. */
static noinline unsigned int ss_ip_hook_packet(struct ss_session *s, struct sk_buff *skb,
					       const struct nf_hook_state *state)
{
	if (state->pf == NFPROTO_IPV4)
		return ss_ip_hook_filter(&(struct ss_arrival) { skb, s, .ipv4 = true,
								.after_ip = true }, state);
	return ss_ip_hook_filter(&(struct ss_arrival) { skb, s, .after_ip = true }, state);
}

/* Some kernels reinject a packet from NFQUEUE in process context. */
static noinline unsigned int ss_ip_hook_in_task(struct ss_session *s, struct sk_buff *skb,
						const struct nf_hook_state *state)
{
	unsigned int verdict;

	local_bh_disable();
	verdict = ss_ip_hook_packet(s, skb, state);
	local_bh_enable();
	return verdict;
}

static __always_inline bool ss_ip_hook_is_icmp(const struct sk_buff *skb, bool ipv4)
{
	return ipv4 ? ((const struct iphdr *)skb->data)->protocol == IPPROTO_ICMP :
		      ((const struct ipv6hdr *)skb->data)->nexthdr == IPPROTO_ICMPV6;
}

static noinline unsigned int ss_ip_hook_icmp(struct sk_buff *skb, const struct nf_hook_state *state)
{
	ss_icmp_look(skb, state->net, state->pf == NFPROTO_IPV4);
	return NF_ACCEPT;
}

/* This much is all that other traffic pays. Early demultiplexing has often found its socket. */
static unsigned int ss_ip_hook(void *priv, struct sk_buff *skb, const struct nf_hook_state *state)
{
	struct ss_session *s = skb->sk ? __ss_table_find(skb->sk) : NULL;

	if (!skb->sk && unlikely(ss_ip_hook_is_icmp(skb, state->pf == NFPROTO_IPV4)))
		return ss_ip_hook_icmp(skb, state);
	if (skb->sk ? !s || !rcu_access_pointer(s->slot) :
		      !ss_flow_may_have(state->net, skb, state->pf == NFPROTO_IPV4))
		return NF_ACCEPT;
	return likely(in_softirq()) ? ss_ip_hook_packet(s, skb, state) :
				      ss_ip_hook_in_task(s, skb, state);
}

/* A namespace pays for the hook only once a session has migrated in it. */
int ss_ip_hook_add(struct net *net)
{
	struct ss_net *sn = ss_net(net);
	int i, err;

	/* Pairs with the release below. */
	if (smp_load_acquire(&sn->hooked))
		return 0;
	guard(mutex)(&ss_ip_hook_lock);
	if (sn->hooked)
		return 0;
	WRITE_ONCE(ss_rules_own_hook, ss_ip_hook);
	for (i = 0; i < ARRAY_SIZE(sn->hooks); i++)
		sn->hooks[i] = (struct nf_hook_ops) {
			.hook = ss_ip_hook,
			.pf = i ? NFPROTO_IPV6 : NFPROTO_IPV4,
			.hooknum = NF_INET_LOCAL_IN,
			.priority = INT_MAX,
		};
	err = nf_register_net_hooks(net, sn->hooks, ARRAY_SIZE(sn->hooks));
	/* Whoever sees this skips the mutex. */
	smp_store_release(&sn->hooked, !err);
	return err;
}
