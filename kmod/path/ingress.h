/* SPDX-License-Identifier: GPL-2.0 */
#ifndef SS_INGRESS_H
#define SS_INGRESS_H

#include "core/session.h"

static __always_inline const struct nf_hook_entries *ss_ingress_hooks(const struct net_device *dev)
{
#ifdef CONFIG_NETFILTER_INGRESS
	return rcu_dereference(dev->nf_hooks_ingress);
#else
	return NULL;
#endif
}

nf_hookfn ss_ingress;
void ss_ingress_missed(struct ss_session *s, int ifindex, bool ipv4);

#endif
