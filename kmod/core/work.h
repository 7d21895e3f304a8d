/* SPDX-License-Identifier: GPL-2.0 */
#ifndef SS_MAIN_H
#define SS_MAIN_H

#include <linux/workqueue.h>

/* For what a program can do without: only memory that is free, in its cgroup too. */
#define SS_GFP_SPARE	(GFP_NOWAIT | __GFP_ACCOUNT | __GFP_NOMEMALLOC | __GFP_NOWARN)

extern struct workqueue_struct *ss_workqueue;

#endif
