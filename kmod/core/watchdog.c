// SPDX-License-Identifier: GPL-2.0
/*
 * One timer stands in for a program that is away. Deadlines only ever pull it
 * earlier; when it fires it works out what is really due.
 */
#include <linux/module.h>

#include "core/part.h"
#include "core/recall.h"

static unsigned int ss_idle_ms = 5000;
module_param_named(idle_ms, ss_idle_ms, uint, 0644);
MODULE_PARM_DESC(idle_ms, "Milliseconds without traffic after which a session is recalled");

static unsigned long ss_watchdog_idle_at(const struct ss_session *s)
{
	const struct ss_slot *slot = ss_session_slot(s);
	u64 idle = msecs_to_jiffies(READ_ONCE(ss_idle_ms));

	idle *= ss_slot_is_bare(slot) && !slot->channel ? SS_BARE_IDLE_FACTOR : 1;
	return READ_ONCE(s->active_at) + min_t(u64, idle, MAX_JIFFY_OFFSET);
}

void ss_watchdog_start(struct ss_session *s)
{
	if (ss_session_captures(s))
		return;
	timer_reduce(&s->watchdog, ss_watchdog_idle_at(s));
	WRITE_ONCE(s->watchdog_is_distant, true);
}

/*
 * The kernel rounds a distant timer up by as much as an eighth, and would not move it for a
 * deadline in that gap. Only the wait for idleness is so distant, and any other makes it move.
 */
void ss_watchdog_hasten(struct ss_session *s, unsigned long deadline)
{
	unsigned long latest = jiffies + SS_WATCHDOG_TICKS_MAX;

	if (READ_ONCE(s->watchdog_is_distant)) {
		unsigned long sooner = READ_ONCE(s->watchdog.expires) - 1;

		WRITE_ONCE(s->watchdog_is_distant, false);
		if (timer_pending(&s->watchdog) && time_before(sooner, latest))
			latest = sooner;
	}
	timer_reduce(&s->watchdog, time_before(deadline, latest) ? deadline : latest);
}

static void ss_watchdog_look(struct ss_session *s)
{
	enum splitstack_reason reason = SPLITSTACK_REASON_NONE;
	struct ss_part *const *part;

	if (!ss_session_captures(s) && time_after_eq(jiffies, ss_watchdog_idle_at(s)))
		reason = SPLITSTACK_REASON_IDLE;
	for (part = ss_parts; *part; part++)
		if (!reason && (*part)->expire)
			reason = (*part)->expire(s);
	if (reason) {
		ss_session_freeze(s, reason);
		return;
	}
	ss_watchdog_start(s);
	s->proto->expire(s);
}

void ss_watchdog_fire(struct timer_list *timer)
{
	struct ss_session *s = container_of(timer, struct ss_session, watchdog);

	bh_lock_sock(s->sk);
	switch (READ_ONCE(s->state)) {
	case SS_IN_KERNEL:
		break;
	case SS_FROZEN:
		queue_work(ss_workqueue, &s->import_work);
		break;
	default:
		if (sock_owned_by_user(s->sk))
			ss_watchdog_arm(s, jiffies + 1);
		else
			ss_watchdog_look(s);
	}
	bh_unlock_sock(s->sk);
}
