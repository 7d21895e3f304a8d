/* SPDX-License-Identifier: GPL-2.0 */
/*
 * One direction of a shortcut. Its bytes move with no call, so the module knows only
 * what the two programs' words say, and believes no more than fits the ring.
 */
#ifndef SS_LANE_H
#define SS_LANE_H

#include <linux/tcp.h>

#include "shortcut/state.h"

/*
 * The most that a lane holds for the window, and for the send buffer. A writer that
 * wants more has a backlog, so it is recalled unless the reader goes on.
 */
#define SS_LANE_PART_MAX	(SPLITSTACK_JOIN_RING_MAX / 2)

/* @channel may be NULL. */
static inline struct ss_lane *ss_lane(const struct ss_channel *channel)
{
	BUILD_BUG_ON(offsetof(struct ss_lane, channel));
	return (struct ss_lane *)channel;
}

static inline bool ss_lane_is_open(const struct ss_lane *lane)
{
	/* Pairs with ss_lane_open(). */
	return smp_load_acquire(&lane->channel.sends);
}

/* The rest of the inline functions need no lock. These two need the lane open. */
static inline u32 ss_lane_taken(const struct ss_lane *lane)
{
	return ss_ring_committed(&lane->back->slot->control->rx.taken);
}

static inline u32 ss_lane_produced(const struct ss_lane *lane)
{
	return ss_ring_committed(&lane->slot->control->tx.produced);
}

static inline u32 ss_lane_queued(const struct ss_lane *lane)
{
	u32 taken;

	if (!ss_lane_is_open(lane))
		return 0;
	taken = ss_lane_taken(lane);
	return min(ss_lane_produced(lane) - taken, lane->slot->tx.size);
}

/*
 * How much of an open lane a recall gives its reader: what that socket would have taken in.
 * A lane uses up no window, so the RX ring may hold an earlier share that the window ignores.
 */
static inline u32 ss_lane_share(const struct ss_lane *lane)
{
	u32 window = min(READ_ONCE(tcp_sk(lane->back->sk)->rcv_wnd), SS_LANE_PART_MAX);

	return window - min(window, ss_slot_unread(lane->back->slot));
}

/* Only so much counts as delivered, since the rest would still need packets. */
static inline u32 ss_lane_deliverable(const struct ss_lane *lane)
{
	return min(READ_ONCE(lane->window), ss_lane_share(lane));
}

extern const struct ss_channel_ops ss_lane_ops, ss_handover_ops;

u32 ss_lane_backlog(const struct ss_channel *channel);
void ss_lane_end(struct ss_channel *channel);
bool ss_lane_leave(struct ss_channel *channel);
void ss_lane_put(struct ss_channel *channel);
const struct ss_ring *ss_lane_import(struct ss_session *s, struct ss_channel *channel);
void ss_lane_ask_for_data(struct ss_lane *lane);
/* The shortcut is locked. */
void ss_lane_wake_reader(struct ss_lane *lane);
/* The peer's socket is locked. */
void ss_lane_confirm(struct ss_lane *lane);
void ss_shortcut_cut(struct ss_shortcut *shortcut, enum splitstack_pairing why);
void ss_shortcut_put(struct ss_shortcut *shortcut);

/* lane_timer.c */
void ss_lane_count_carried(struct ss_session *s, struct ss_lane *lane, u32 bytes);
void ss_lane_count(struct ss_session *s, struct ss_channel *channel);
enum splitstack_reason ss_lane_expire(struct ss_session *s, struct ss_channel *channel);

#endif
