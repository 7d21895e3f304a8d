/* SPDX-License-Identifier: GPL-2.0 */
#ifndef SS_TRAP_H
#define SS_TRAP_H

#include <linux/net.h>

bool ss_trap_is_plain(const struct socket *sock);
int ss_trap_init(void);

#endif
