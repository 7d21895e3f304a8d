/* SPDX-License-Identifier: GPL-2.0 */
#ifndef SS_MONITOR_H
#define SS_MONITOR_H

#include "shortcut/lane.h"

/* Under the RCU section that traced its path. False past the limit, or with no memory. */
bool ss_monitor_add(struct ss_shortcut *shortcut);
void ss_monitor_remove(struct ss_shortcut *shortcut);
int ss_monitor_init(void);
void ss_monitor_exit(void);

#endif
