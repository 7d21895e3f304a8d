/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A shortcut is made by the first end to join, and is cut once, by whichever session
 * freezes first or by the monitor. The views then go blind, and it holds both sockets and
 * both slots until that is done and both sessions are back in the kernel.
 *
 * Between sessions that serve real calls there are no views, and the lanes never open.
 * The module hands the bytes over instead: see shortcut/handover.c.
 */
#ifndef SS_STATE_H
#define SS_STATE_H

#include "parts.h"
#include "shortcut/path.h"

/* What each session keeps. It is written under the socket lock. */
struct ss_pairing {
	u32 heard;			/* the last tag to arrive in this migration, or 0 */
	struct ss_last_hop last_hop;	/* of that arrival */
	u8 state;			/* enum splitstack_pairing */
	u8 refusals;
	unsigned long offer_at;
	struct hlist_node node;
	u64 bytes;			/* that its shortcuts have carried */
};

#define ss_pairing(s)	((struct ss_pairing *)ss_part_state(&ss_shortcut_part, s))

/*
 * Each field is of the end that writes. The first group changes under the shortcut's
 * lock, but for the window, which follows the socket's. Some are read without either.
 */
struct ss_lane {
	struct ss_channel channel;	/* the lane is open once this sends */
	struct ss_shortcut *shortcut;
	struct ss_lane *back;
	struct sock *sk;
	struct ss_slot *slot;		/* once the session has joined */
	struct ss_session *session;	/* from then until it leaves */
	struct file *view;		/* that its program has of the other slot */
	bool ready;			/* it has that, or needs none */
	bool hands_over;		/* from then on, whenever it can */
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

struct ss_shortcut {
	struct ss_lane lanes[2];
	spinlock_t lock;		/* see above */
	bool is_cut;			/* until then, a lane's session stays out of the kernel */
	enum splitstack_pairing why;
	struct ss_path path;
	struct ss_monitored *monitored;	/* these two are the monitor's */
	struct list_head node;
	struct kref ref;
	struct work_struct cut_work;
	struct rcu_work free_work;
};

/* Both ends are ready, and neither has left. It is locked. */
static inline bool ss_shortcut_is_agreed(const struct ss_shortcut *shortcut)
{
	return shortcut->lanes[0].ready && shortcut->lanes[1].ready && !shortcut->is_cut;
}

/* monitor.c; adding is under the RCU that traced the path, and fails at the limit or for memory. */
bool ss_monitor_add(struct ss_shortcut *shortcut);
void ss_monitor_remove(struct ss_shortcut *shortcut);
int ss_monitor_init(void);
void ss_monitor_exit(void);

/* pairing.c; the socket is locked. */
void ss_pairing_begin(struct ss_session *s, bool first);
struct ss_session *ss_pairing_find_peer(const struct ss_session *s);
void ss_pairing_refuse(struct ss_session *s, enum splitstack_pairing why);
void ss_pairing_end(struct ss_session *s);

/* view.c; the caller keeps @slot until it has revoked the view. */
struct file *ss_view_map(const struct ss_slot *slot, struct splitstack_join *request);
void ss_view_revoke(struct file *view);

#endif
