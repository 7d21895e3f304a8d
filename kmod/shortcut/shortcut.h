/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A shortcut is made by the first end to join, and is cut once, by whichever session
 * freezes first or by the patrol. The views then go blind, and it holds both sockets and
 * both slots until that is done and both sessions are back in the kernel.
 *
 * Nothing ever holds both socket locks. Lock order: a socket lock, the mutex for
 * joining, the patrol's lock, the shortcut's lock, wait queues. A session's lock and
 * the shortcut's are never held together.
 */
#ifndef SS_SHORTCUT_H
#define SS_SHORTCUT_H

#include "core/session.h"
#include "shortcut/path.h"

struct ss_shortcut {
	struct ss_lane lanes[2];
	spinlock_t lock;		/* see lane.h */
	bool is_cut;			/* until then, a lane's session stays out of the kernel */
	enum splitstack_pairing why;
	struct ss_path path;
	struct ss_beat *beat;		/* these two are the patrol's */
	struct list_head node;
	struct kref ref;
	struct work_struct cut_work;
	struct rcu_work free_work;
};

/* Both ends have their views, and neither has left. It is locked. */
static inline bool ss_shortcut_is_agreed(const struct ss_shortcut *shortcut)
{
	return shortcut->lanes[0].view && shortcut->lanes[1].view && !shortcut->is_cut;
}

/* Needs no lock. */
static inline bool ss_shortcut_has_ended(const struct ss_slot *slot)
{
	const struct ss_lane *lane = ss_lane_of(slot);

	return lane && READ_ONCE(lane->shortcut->is_cut);
}

int ss_shortcut_join(struct sock *sk, struct splitstack_join *request);
void ss_shortcut_cut(struct ss_shortcut *shortcut, enum splitstack_pairing why);
void ss_shortcut_leave(struct ss_lane *lane);
void ss_shortcut_put(struct ss_shortcut *shortcut);

#endif
