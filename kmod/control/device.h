/* SPDX-License-Identifier: GPL-2.0 */
#ifndef SS_DEVICE_H
#define SS_DEVICE_H

#include <net/sock.h>

int ss_device_call(struct sock *sk, int name, void __user *value, int *len);
int ss_device_init(void);
void ss_device_exit(void);

#endif
