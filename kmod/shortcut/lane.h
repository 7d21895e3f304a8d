/* SPDX-License-Identifier: GPL-2.0 */
/*
 * One direction of a shortcut. Its bytes move with no call, so the module knows only
 * what the two programs' words say, and believes no more than fits the ring.
 */
#ifndef SS_LANE_H
#define SS_LANE_H

#include <linux/tcp.h>

#include "core/slot.h"

/*
 * The most that a lane holds for the window, and for the send buffer. A writer that
 * wants more has a backlog, so it is recalled unless the reader goes on.
 */
#define SS_LANE_PART_MAX	(SPLITSTACK_JOIN_RING_MAX / 2)

struct ss_session;

/*
 * Each field is of the end that writes. The first group changes under the shortcut's
 * lock, but for the window, which follows the socket's. Some are read without either.
 */
struct ss_lane {
	struct ss_shortcut *shortcut;
	struct ss_lane *back;
	struct sock *sk;
	struct ss_slot *slot;		/* once the session has joined */
	struct ss_session *session;	/* from then until it leaves */
	struct file *view;		/* that its program has of the other slot */
	bool open;
	bool confirmed;			/* a packet has taken the path since it was traced */
	u8 probes;			/* sent since the last that did */
	u32 window;			/* the reader's, as TCP knows it */
	u32 rx_base;			/* sequence number of position 0 in the RX ring */

	/* Of the reader, and written without a lock. */
	bool asked;			/* it has asked for a doorbell since the last */
	u32 told;			/* tx.produced, no later than it was then */

	/* What the cut found, and gave to either end. */
	bool corrupt;
	struct ss_ring received;
	struct ss_ring unsent;

	/* Under the socket lock. */
	bool viewing;			/* the view has been asked for */
	bool moved;			/* since the last look */
	u32 sent;			/* how far the counters have got, in this lane */
	u32 arrived;			/* and in the other */
	u32 read;
	unsigned long look_at;
};

static inline struct ss_lane *ss_lane_of(const struct ss_slot *slot)
{
	/* Pairs with ss_shortcut_seat(). */
	return smp_load_acquire(&slot->lane);
}

static inline bool ss_lane_is_open(const struct ss_lane *lane)
{
	/* Pairs with ss_lane_open(). */
	return smp_load_acquire(&lane->open);
}

static inline bool ss_lane_is_open_from(const struct ss_slot *slot)
{
	const struct ss_lane *lane = ss_lane_of(slot);

	return lane && ss_lane_is_open(lane);
}

static inline bool ss_lane_is_open_to(const struct ss_slot *slot)
{
	const struct ss_lane *lane = ss_lane_of(slot);

	return lane && ss_lane_is_open(lane->back);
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

static inline u32 ss_lane_unread(const struct ss_slot *slot)
{
	const struct ss_lane *lane = ss_lane_of(slot);

	return unlikely(lane) ? ss_lane_queued(lane->back) : 0;
}

u32 __ss_lane_promise(const struct ss_lane *lane, u32 most);

/* As ss_lane_unread(), up to @most, for a caller who may rely on them. */
static inline u32 ss_lane_promise(const struct ss_slot *slot, u32 most)
{
	return unlikely(ss_lane_is_open_to(slot)) ? __ss_lane_promise(slot->lane->back, most) : 0;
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

static inline u32 ss_lane_backlog(const struct ss_lane *lane)
{
	u32 queued = ss_lane_queued(lane);

	return queued ? queued - min(queued, ss_lane_deliverable(lane)) : 0;
}

/* After the cut: has it taken bytes whose doorbell came too late, or will never come? */
static inline bool ss_lane_owes_wake_up(const struct ss_lane *lane)
{
	return ss_ring_used(&lane->received) && READ_ONCE(lane->told) != lane->unsent.head &&
	       (READ_ONCE(lane->asked) || sock_flag(lane->back->sk, SOCK_FASYNC));
}

bool ss_lane_has_room(const struct ss_lane *lane);
bool ss_lane_is_writable(const struct ss_lane *lane);
void ss_lane_ask_for_room(const struct ss_lane *lane);
void ss_lane_ask_for_data(struct ss_lane *lane);

/* The shortcut is locked. */
void ss_lane_wake_reader(struct ss_lane *lane);
void ss_lane_freeze(struct ss_lane *lane);

/* The socket of the lane's session is locked, or for the first, that of its peer. */
void ss_lane_confirm(struct ss_lane *lane);
void ss_lane_step(struct ss_session *s, struct ss_lane *lane);
bool ss_lane_doorbell(struct ss_lane *lane, int flags);
void ss_lane_count(struct ss_session *s, struct ss_lane *lane);
void ss_lane_look(struct ss_session *s, struct ss_lane *lane);
void ss_lane_settle(struct ss_session *s, struct ss_lane *lane);

#endif
