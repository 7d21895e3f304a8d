/* SPDX-License-Identifier: GPL-2.0 */
#ifndef SS_WAIT_H
#define SS_WAIT_H

#include "core/session.h"

int ss_wait_wake(struct wait_queue_entry *entry, unsigned int mode, int sync, void *key);
int ss_wait(struct ss_session *s, struct socket *sock, __poll_t events, long timeout);

#endif
