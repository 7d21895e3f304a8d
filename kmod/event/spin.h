/* SPDX-License-Identifier: GPL-2.0 */
#ifndef SS_SPIN_H
#define SS_SPIN_H

#include <linux/sched/signal.h>
#include <linux/sched/stat.h>

#include "uapi/splitstack.h"

/* Spinning pays only while this CPU has nothing else to do. */
static inline bool ss_spin_may_go_on(void)
{
	return single_task_running() && !need_resched() && !signal_pending(current);
}

int ss_spin(const struct splitstack_spin *request);
int ss_spin_watch(const struct splitstack_watch *request);

#endif
