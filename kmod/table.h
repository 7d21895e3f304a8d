/* SPDX-License-Identifier: GPL-2.0 */
#ifndef SS_TABLE_H
#define SS_TABLE_H

#include "session.h"

/* The result lasts while the caller holds the socket's file or the RCU read lock. */
struct ss_session *ss_table_find(const struct sock *sk);
int ss_table_add(struct ss_session *s);
void ss_table_remove(struct ss_session *s);
void ss_table_for_each(const struct net *net, void (*visit)(struct ss_session *s, void *arg),
		       void *arg);
int ss_table_init(void);
void ss_table_exit(void);

#endif
