// SPDX-License-Identifier: GPL-2.0
#include "path/flow.h"

DEFINE_HASHTABLE(ss_flows, SS_FLOW_BITS);
u64 ss_flow_secret __ro_after_init;
static DEFINE_SPINLOCK(ss_flows_lock);

/* An IPv4 address, and the lack of one, have the same key in a socket of either family. */
static u32 ss_flow_key(const struct in6_addr *address)
{
	return ipv6_addr_v4mapped(address) ? (__force u32)address->s6_addr32[3] :
					     ss_flow_fold(address);
}

/* Its addresses hold while it is out of the kernel, since connect recalls it. */
void ss_flow_add(struct ss_session *s)
{
	const struct sock *sk = s->sk;
	struct in6_addr local, peer;
	struct hlist_head *chain;

	ss_sock_addresses(sk, &local, &peer);
	chain = ss_flow_chain(sock_net(sk), sk->sk_portpair, sk->sk_dport ? ss_flow_key(&peer) : 0,
			      ss_flow_key(&local));
	spin_lock(&ss_flows_lock);
	hlist_add_head_rcu(&s->flow, chain);
	spin_unlock(&ss_flows_lock);
}

void ss_flow_remove(struct ss_session *s)
{
	spin_lock(&ss_flows_lock);
	hlist_del_init_rcu(&s->flow);
	spin_unlock(&ss_flows_lock);
}
