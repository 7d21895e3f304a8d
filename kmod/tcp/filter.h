/* SPDX-License-Identifier: GPL-2.0 */
#ifndef SS_FILTER_H
#define SS_FILTER_H

#include <linux/netfilter.h>

nf_hookfn ss_filter;
int ss_filter_hook(struct net *net);
void ss_filter_unhook(struct net *net);

#endif
