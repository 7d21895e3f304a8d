// SPDX-License-Identifier: GPL-2.0
/*
 * From a socket to its session. sk_user_data will not do: others may want it
 * while the session is in the kernel, and some take it without asking.
 */
#include "core/table.h"

DEFINE_HASHTABLE(ss_table, SS_TABLE_BITS);
static DEFINE_SPINLOCK(ss_table_lock);

void ss_table_add(struct ss_session *s)
{
	spin_lock(&ss_table_lock);
	hlist_add_head_rcu(&s->node, &ss_table[hash_ptr(s->sk, SS_TABLE_BITS)]);
	spin_unlock(&ss_table_lock);
}

void ss_table_remove(struct ss_session *s)
{
	spin_lock(&ss_table_lock);
	hlist_del_rcu(&s->node);
	spin_unlock(&ss_table_lock);
}

/* Visits the sessions of @net, or of all namespaces if that is NULL, under RCU. */
void ss_table_for_each(const struct net *net, void (*visit)(struct ss_session *s, void *arg),
		       void *arg)
{
	struct hlist_head *chain;
	struct ss_session *s;

	for (chain = ss_table; chain < ss_table + HASH_SIZE(ss_table); chain++) {
		if (hlist_empty(chain))
			continue;
		rcu_read_lock();
		hlist_for_each_entry_rcu(s, chain, node)
			if (!net || net_eq(sock_net(s->sk), net))
				visit(s, arg);
		rcu_read_unlock();
		cond_resched();
	}
}
