/* SPDX-License-Identifier: GPL-2.0 */
#ifndef SS_FILTER_H
#define SS_FILTER_H

#include <linux/netfilter.h>

int ss_filter_hook(struct net *net);
void ss_filter_count(const struct net *net, int sessions);

#endif
