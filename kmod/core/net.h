/* SPDX-License-Identifier: GPL-2.0 */
#ifndef SS_NET_H
#define SS_NET_H

#include <linux/netfilter.h>
#include <net/netns/generic.h>

#include "uapi/splitstack.h"

/* What the module keeps for each network namespace. */
struct ss_net {
	struct splitstack_stats __percpu *stats;
	/* The packet filter after IP, for each family. It stays until the namespace goes. */
	struct nf_hook_ops hooks[2];
	bool hooked;
	unsigned long readers;	/* see path/reader.c */
};

struct ss_net *ss_net(const struct net *net);
void ss_net_count_refusal(struct ss_net *sn, enum splitstack_reason reason);
void ss_net_read_stats(struct net *net, struct splitstack_stats *sum);
int ss_net_init(void);
void ss_net_exit(void);

#endif
