// SPDX-License-Identifier: GPL-2.0
/* Network namespaces and their counters. */
#include "core/net.h"

static unsigned int ss_net_id __read_mostly;

struct ss_net *ss_net(const struct net *net)
{
	return net_generic(net, ss_net_id);
}

void ss_net_count_refusal(struct ss_net *sn, enum splitstack_reason reason)
{
	this_cpu_inc(sn->stats->refusals);
	this_cpu_inc(sn->stats->refused[reason]);
}

void ss_net_read_stats(struct net *net, struct splitstack_stats *sum)
{
	u64 *total = (u64 *)sum;
	int cpu, i;

	memset(sum, 0, sizeof(*sum));
	for_each_possible_cpu(cpu) {
		const u64 *part = (u64 *)per_cpu_ptr(ss_net(net)->stats, cpu);

		for (i = 0; i < sizeof(*sum) / sizeof(u64); i++)
			total[i] += READ_ONCE(part[i]);
	}
	/* A session may be counted out on one CPU before it is counted in on another. */
	sum->sessions = max_t(s64, sum->sessions, 0);
}

static int __net_init ss_net_create(struct net *net)
{
	struct ss_net *sn = ss_net(net);

	sn->stats = alloc_percpu(struct splitstack_stats);
	return sn->stats ? 0 : -ENOMEM;
}

/*
 * This also empties NFQUEUE, whose packets might come back to the direct path.
 * A grace period follows, before the namespace's state is freed.
 */
static void __net_exit ss_net_unhook(struct net *net)
{
	struct ss_net *sn = ss_net(net);

	if (sn->hooked)
		nf_unregister_net_hooks(net, sn->hooks, ARRAY_SIZE(sn->hooks));
}

static void __net_exit ss_net_destroy(struct net *net)
{
	free_percpu(ss_net(net)->stats);
}

static struct pernet_operations ss_net_ops = {
	.init = ss_net_create,
	.pre_exit = ss_net_unhook,
	.exit = ss_net_destroy,
	.id = &ss_net_id,
	.size = sizeof(struct ss_net),
};

int ss_net_init(void)
{
	return register_pernet_subsys(&ss_net_ops);
}

void ss_net_exit(void)
{
	unregister_pernet_subsys(&ss_net_ops);
}
