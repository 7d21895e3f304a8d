/* SPDX-License-Identifier: GPL-2.0 */
#ifndef SS_PATROL_H
#define SS_PATROL_H

#include "shortcut/shortcut.h"

/* Under the RCU section that traced its path. False past the limit, or with no memory. */
bool ss_patrol_add(struct ss_shortcut *shortcut);
void ss_patrol_remove(struct ss_shortcut *shortcut);
int ss_patrol_init(void);
void ss_patrol_exit(void);

#endif
