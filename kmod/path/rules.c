// SPDX-License-Identifier: GPL-2.0
/* See rules.h. */
#include "path/rules.h"

void *ss_rules_own_hook __read_mostly;

/* Security modules have priorities of their own. A chain that is given one has a type. */
static bool ss_rules_is_security_hook(const struct nf_hook_ops *ops)
{
	return (ops->priority == NF_IP_PRI_SELINUX_FIRST ||
		ops->priority == NF_IP_PRI_SELINUX_LAST) &&
	       ops->hook_ops_type == NF_HOOK_OP_UNDEFINED;
}

bool ss_rules_have_firewall(const struct net *net, bool ipv4)
{
	int hook;

#ifdef CONFIG_NETFILTER_FAMILY_BRIDGE
	if (memchr_inv(net->nf.hooks_bridge, 0, sizeof(net->nf.hooks_bridge)))
		return true;
#endif
	for (hook = NF_INET_FORWARD; hook <= NF_INET_POST_ROUTING; hook++) {
		const struct nf_hook_entries *hooks = ss_rules_hooks(net, ipv4, hook);

		if (hooks && (hooks->num_hook_entries > 1 ||
			      !ss_rules_is_security_hook(nf_hook_entries_get_hook_ops(hooks)[0])))
			return true;
	}
	return ss_rules_see_input(net, ipv4);
}

int ss_rules_resume_output(struct net *net, struct sock *sk, struct sk_buff *skb)
{
	skb->dev = NULL;	/* or IP would take it for the device that the packet came by */
	return dst_output(net, sk, skb);
}

/* The flag is IP's own, for a packet that has passed POST_ROUTING once. */
int ss_rules_finish_output(struct net *net, struct sock *sk, struct sk_buff *skb)
{
	if (skb->protocol == htons(ETH_P_IP))
		IPCB(skb)->flags |= IPSKB_REROUTED;
	else
		IP6CB(skb)->flags |= IP6SKB_REROUTED;
	return dst_output(net, sk, skb);
}
