/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Netfilter's hooks: firewall rules, connection tracking and security modules. The direct path
 * runs those for output itself. Those for input take a packet through IP, at the end of which
 * the module has a hook of its own. All of this is under RCU.
 */
#ifndef SS_RULES_H
#define SS_RULES_H

#include <linux/netfilter_ipv4.h>
#include <net/ip.h>
#include <net/ipv6.h>

/* The module's own hook at LOCAL_IN, which is no obstacle. */
extern void *ss_rules_own_hook;

static __always_inline const struct nf_hook_entries *ss_rules_hooks(const struct net *net,
								    bool ipv4, int hook)
{
	return ipv4 ? rcu_dereference(net->nf.hooks_ipv4[hook]) :
		      rcu_dereference(net->nf.hooks_ipv6[hook]);
}

static __always_inline bool ss_rules_see_input(const struct net *net, bool ipv4)
{
	const struct nf_hook_entries *hooks = ss_rules_hooks(net, ipv4, NF_INET_LOCAL_IN);

	return ss_rules_hooks(net, ipv4, NF_INET_PRE_ROUTING) ||
	       (hooks && (hooks->num_hook_entries > 1 ||
			  hooks->hooks[0].hook != ss_rules_own_hook));
}

/* Is there any hook but a security module's, which every namespace has? */
bool ss_rules_have_firewall(const struct net *net, bool ipv4);

/* These go on through IP, with a packet that has passed LOCAL_OUT, or POST_ROUTING too. */
int ss_rules_resume_output(struct net *net, struct sock *sk, struct sk_buff *skb);
int ss_rules_finish_output(struct net *net, struct sock *sk, struct sk_buff *skb);

/* Returns 1 if the packet has passed, as nf_hook() does. */
static __always_inline int ss_rules_run(struct sk_buff *skb, bool ipv4, int hook, struct sock *sk,
					int (*resume)(struct net *, struct sock *,
						      struct sk_buff *))
{
	const struct nf_hook_entries *hooks = ss_rules_hooks(sock_net(sk), ipv4, hook);

	if (!hooks)
		return 1;
	return nf_hook_slow(skb, &(struct nf_hook_state) {
		.hook = hook,
		.pf = ipv4 ? NFPROTO_IPV4 : NFPROTO_IPV6,
		.out = skb->dev,
		.sk = sk,
		.net = sock_net(sk),
		.okfn = resume,
	}, hooks, 0);
}

/*
 * Shows a packet for @daddr to the hooks. True if it may then go to its neighbour. If not, they
 * have dropped it, queued it or sent it elsewhere, and *err is what IP would have returned.
 */
static __always_inline bool ss_rules_pass_output(struct sock *sk, struct sk_buff *skb, bool ipv4,
						 const void *daddr, int *err)
{
	const struct dst_entry *dst = skb_dst(skb);
	unsigned int len = skb->len;

	*err = ss_rules_run(skb, ipv4, NF_INET_LOCAL_OUT, sk, ss_rules_resume_output);
	if (unlikely(*err != 1))
		return false;
	if (unlikely(skb_dst(skb) != dst)) {
		*err = ss_rules_resume_output(sock_net(sk), sk, skb);
		return false;
	}
	*err = ss_rules_run(skb, ipv4, NF_INET_POST_ROUTING, sk, ss_rules_finish_output);
	if (unlikely(*err != 1))
		return false;
	if (likely(skb_dst(skb) == dst && skb->len == len &&
		   (ipv4 ? ip_hdr(skb)->daddr == *(const __be32 *)daddr :
			   ipv6_addr_equal(&ipv6_hdr(skb)->daddr, daddr))))
		return true;
	*err = ss_rules_finish_output(sock_net(sk), sk, skb);
	return false;
}

#endif
