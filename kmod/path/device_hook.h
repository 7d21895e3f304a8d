/* SPDX-License-Identifier: GPL-2.0 */
#ifndef SS_DEVICE_HOOK_H
#define SS_DEVICE_HOOK_H

#include <linux/netdevice.h>
#include <linux/netfilter.h>

void ss_device_hook_request(struct net_device *dev);
int ss_device_hook_init(nf_hookfn *function);
void ss_device_hook_exit(void);

#endif
