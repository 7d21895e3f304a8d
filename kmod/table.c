// SPDX-License-Identifier: GPL-2.0
/*
 * From a socket to its session. sk_user_data will not do: others may want it
 * while the session is in the kernel, and some take it without asking.
 */
#include <linux/hash.h>
#include <linux/rhashtable.h>

#include "table.h"

static struct rhashtable ss_table;

static u32 ss_table_hash(const void *key, u32 len, u32 seed)
{
	return hash_long(*(const unsigned long *)key ^ seed, 32);
}

static const struct rhashtable_params ss_table_params = {
	.head_offset = offsetof(struct ss_session, node),
	.key_offset = offsetof(struct ss_session, sk),
	.key_len = sizeof(struct sock *),
	.hashfn = ss_table_hash,
	.automatic_shrinking = true,
};

struct ss_session *ss_table_find(const struct sock *sk)
{
	return rhashtable_lookup_fast(&ss_table, &sk, ss_table_params);
}

int ss_table_add(struct ss_session *s)
{
	return rhashtable_insert_fast(&ss_table, &s->node, ss_table_params);
}

void ss_table_remove(struct ss_session *s)
{
	rhashtable_remove_fast(&ss_table, &s->node, ss_table_params);
}

/*
 * Visits the sessions of @net, or of all namespaces if that is NULL, under RCU.
 * One may be visited twice if the table is resized meanwhile.
 */
void ss_table_for_each(const struct net *net, void (*visit)(struct ss_session *s, void *arg),
		       void *arg)
{
	struct rhashtable_iter iter;
	struct ss_session *s;

	rhashtable_walk_enter(&ss_table, &iter);
	rhashtable_walk_start(&iter);
	while ((s = rhashtable_walk_next(&iter))) {
		if (!IS_ERR(s) && (!net || net_eq(sock_net(s->sk), net)))
			visit(s, arg);
		if (need_resched()) {
			rhashtable_walk_stop(&iter);
			cond_resched();
			rhashtable_walk_start(&iter);
		}
	}
	rhashtable_walk_stop(&iter);
	rhashtable_walk_exit(&iter);
}

int __init ss_table_init(void)
{
	return rhashtable_init(&ss_table, &ss_table_params);
}

void ss_table_exit(void)
{
	rhashtable_destroy(&ss_table);
}
