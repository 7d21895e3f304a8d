/* SPDX-License-Identifier: GPL-2.0 */
/* Netfilter by netlink, where a command would be too slow. A failure ends the test. */
#ifndef SELFTESTS_NETFILTER_H
#define SELFTESTS_NETFILTER_H

#include <stdatomic.h>

/* For the caller's namespace. */
int netfilter_open(void);
/* Deletes the rules of a table of the family inet. */
void netfilter_flush_table(int netlink, const char *name);
void netfilter_flush_conntrack(int netlink);

/* NFQUEUE's queue 0. */
struct netfilter_queue {
	int netlink;
	atomic_long accepted;
};

void netfilter_queue_open(struct netfilter_queue *queue);
/* Waits for one packet. */
void netfilter_queue_accept(struct netfilter_queue *queue);

#endif
