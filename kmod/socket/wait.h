/* SPDX-License-Identifier: GPL-2.0 */
#ifndef SS_WAIT_H
#define SS_WAIT_H

#include <linux/sched/signal.h>
#include <linux/sched/stat.h>

#include "core/session.h"

/* Spinning pays only while this CPU has nothing else to do. */
static inline bool ss_spin_may_go_on(void)
{
	return single_task_running() && !need_resched() && !signal_pending(current);
}

int ss_wait_wake(struct wait_queue_entry *entry, unsigned int mode, int sync, void *key);

/* These return 0 to have the kernel take the call, and -SPLITSTACK_ERING for the ring. */
int ss_wait_to_receive(struct ss_session *s, struct socket *sock, int flags);
int ss_wait_to_send(struct ss_session *s, struct socket *sock, int flags);

#endif
