/* SPDX-License-Identifier: GPL-2.0 */
#ifndef SS_WATCHDOG_H
#define SS_WATCHDOG_H

#include "core/session.h"

void ss_watchdog_init(struct ss_session *s);
void ss_watchdog_start(struct ss_session *s);

#endif
