// SPDX-License-Identifier: GPL-2.0
#include "flow.h"

struct hlist_head *ss_flows __ro_after_init;
u64 ss_flow_secret __ro_after_init;
static DEFINE_SPINLOCK(ss_flows_lock);

/* Its addresses hold while it is out of the kernel, since connect recalls it. */
void ss_flow_add(struct ss_session *s)
{
	const struct sock *sk = s->sk;
	u32 peer = ss_sock_is_ipv4(sk) ? (__force u32)sk->sk_daddr : ss_flow_fold(&sk->sk_v6_daddr);

	if (!sk->sk_dport)
		peer = 0;
	spin_lock(&ss_flows_lock);
	hlist_add_head_rcu(&s->flow, ss_flow_chain(sk->sk_portpair, peer));
	spin_unlock(&ss_flows_lock);
}

void ss_flow_remove(struct ss_session *s)
{
	spin_lock(&ss_flows_lock);
	hlist_del_init_rcu(&s->flow);
	spin_unlock(&ss_flows_lock);
}

int __init ss_flow_init(void)
{
	ss_flow_secret = get_random_u64() | 1;
	ss_flows = kvcalloc(BIT(SS_FLOW_BITS), sizeof(*ss_flows), GFP_KERNEL);
	return ss_flows ? 0 : -ENOMEM;
}

void ss_flow_exit(void)
{
	kvfree(ss_flows);
}
