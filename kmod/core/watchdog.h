/* SPDX-License-Identifier: GPL-2.0 */
#ifndef SS_WATCHDOG_H
#define SS_WATCHDOG_H

#include "core/session.h"

/* Has the watchdog look by @deadline. Cheap while an earlier look is due. */
static inline void ss_watchdog_arm(struct ss_session *s, unsigned long deadline)
{
	if (!timer_pending(&s->watchdog) || time_before(deadline, READ_ONCE(s->watchdog.expires)))
		timer_reduce(&s->watchdog, deadline);
}

void ss_watchdog_init(struct ss_session *s);
void ss_watchdog_start(struct ss_session *s);

#endif
