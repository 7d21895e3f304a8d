/* SPDX-License-Identifier: GPL-2.0 */
#ifndef SS_WORK_H
#define SS_WORK_H

#include <linux/workqueue.h>

/* Nothing that runs here waits for a program, since an administrator waits for all of it. */
extern struct workqueue_struct *ss_workqueue;

#endif
