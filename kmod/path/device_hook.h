/* SPDX-License-Identifier: GPL-2.0 */
#ifndef SS_PORT_H
#define SS_PORT_H

#include <linux/netdevice.h>

void ss_port_invite(struct net_device *dev);
int ss_port_init(void);
void ss_port_exit(void);

#endif
