// SPDX-License-Identifier: GPL-2.0
/*
 * The packet filter at the end of IP, after every netfilter hook, for what could not take the
 * direct path. Whatever it leaves goes on untouched, to be judged and counted by the kernel.
 */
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

static __always_inline unsigned int ss_ip_hook_offer(struct ss_arrival *a)
{
	/* A follower may have rewritten the packet, though not its addresses. */
	if (!ss_ingress_has_ports(a) || (a->skb->sk && a->skb->sk != a->s->sk) ||
	    a->skb->pkt_type != PACKET_HOST)
		return NF_ACCEPT;
	a->skb->csum_valid = 0;	/* it may speak of a tunnel's header */
	if (unlikely(READ_ONCE(ss_trust_enabled)) && !a->by_port)
		ss_trust_note_input(a->s, a->skb);
	return a->s->proto->after_ip(a);
}

static __always_inline unsigned int ss_ip_hook_filter(struct sk_buff *skb,
						      const struct nf_hook_state *state, bool ipv4)
{
	struct ss_arrival a = { .skb = skb, .ipv4 = ipv4, .after_ip = true };
	const struct nf_hook_entries *hooks;
	unsigned int next, verdict;

	if (ipv4 ? !ss_ingress_find(&a, state->net, inet_iif(skb), inet_sdif(skb)) :
		   !ss_ingress_find(&a, state->net, inet6_iif(skb), inet6_sdif(skb)))
		return NF_ACCEPT;
	hooks = ss_rules_hooks(state->net, ipv4, NF_INET_LOCAL_IN);
	next = hooks ? ss_ip_hook_followers(hooks) : 0;
	if (unlikely(!next))
		return NF_ACCEPT;
	/* Run the followers now; after that, the delivery is ours to finish. */
	if (next < hooks->num_hook_entries &&
	    nf_hook_slow(skb, (struct nf_hook_state *)state, hooks, next) != 1)
		return NF_STOLEN;
	verdict = ss_ip_hook_offer(&a);
	if (likely(verdict != NF_ACCEPT) || next == hooks->num_hook_entries)
		return verdict;
	state->okfn(state->net, state->sk, skb);
	return NF_STOLEN;
}

static noinline unsigned int ss_ip_hook_ipv4(struct sk_buff *skb, const struct nf_hook_state *state)
{
	return ss_ip_hook_filter(skb, state, true);
}

static noinline unsigned int ss_ip_hook_ipv6(struct sk_buff *skb, const struct nf_hook_state *state)
{
	return ss_ip_hook_filter(skb, state, false);
}

/* Some kernels reinject a packet from NFQUEUE in process context. */
static noinline unsigned int ss_ip_hook_in_task(struct sk_buff *skb,
						const struct nf_hook_state *state, bool ipv4)
{
	unsigned int verdict;

	local_bh_disable();
	verdict = ipv4 ? ss_ip_hook_ipv4(skb, state) : ss_ip_hook_ipv6(skb, state);
	local_bh_enable();
	return verdict;
}

/* Other traffic seldom gets further than the first test. */
static unsigned int ss_ip_hook(void *priv, struct sk_buff *skb, const struct nf_hook_state *state)
{
	bool ipv4 = state->pf == NFPROTO_IPV4;

	if (!ss_flow_may_have(state->net, skb, ipv4))
		return NF_ACCEPT;
	if (unlikely(!in_softirq()))
		return ss_ip_hook_in_task(skb, state, ipv4);
	return ipv4 ? ss_ip_hook_ipv4(skb, state) : ss_ip_hook_ipv6(skb, state);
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
