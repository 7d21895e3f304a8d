/* SPDX-License-Identifier: GPL-2.0 */
/*
 * From a socket to its session. sk_user_data will not do: others may want it
 * while the session is in the kernel, and some take it without asking.
 */
#ifndef SS_TABLE_H
#define SS_TABLE_H

#include <linux/hashtable.h>

#include "core/session.h"

extern DECLARE_HASHTABLE(ss_table, SS_TABLE_BITS);

/* Under RCU, or with bottom halves off. */
static inline struct ss_session *__ss_table_find(const struct sock *sk)
{
	struct ss_session *s;

	hlist_for_each_entry_rcu(s, &ss_table[hash_ptr(sk, SS_TABLE_BITS)], node)
		if (likely(s->sk == sk))
			return s;
	return NULL;
}

/* The result lasts while the caller holds the socket's file. */
static inline struct ss_session *ss_table_find(const struct sock *sk)
{
	struct ss_session *s;

	rcu_read_lock_sched();	/* this form needs no call */
	s = __ss_table_find(sk);
	rcu_read_unlock_sched();
	return s;
}

/* lifetime.c */
void ss_table_for_each(const struct net *net, void (*visit)(struct ss_session *s, void *arg),
		       void *arg);

#endif
