/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The bytes in a ring are charged to their socket, and so to tcp_mem or udp_mem and to
 * its cgroup, before they are accepted. A session that is refused goes back to the
 * kernel, which applies its own back-pressure, and a recall has nothing to ask for.
 *
 * These need the lock of sk_forward_alloc: TCP's socket lock, or that of UDP's queue.
 */
#ifndef SS_CHARGE_H
#define SS_CHARGE_H

#include "core/session.h"

bool ss_charge_set(struct ss_session *s, u32 bytes);
void ss_charge_force(struct sock *sk, int bytes);

#endif
