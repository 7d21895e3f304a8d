/* SPDX-License-Identifier: GPL-2.0 */
#ifndef SS_MAIN_H
#define SS_MAIN_H

#include <linux/workqueue.h>

extern struct workqueue_struct *ss_workqueue;

#endif
