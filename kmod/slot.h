/* SPDX-License-Identifier: GPL-2.0 */
#ifndef SS_SLOT_H
#define SS_SLOT_H

#include <linux/kref.h>
#include <linux/workqueue.h>

#include "quota.h"
#include "ring.h"

/*
 * The memory shared with a program for one session. Its mapping holds a reference,
 * and its users hold one between them. Readiness is read under RCU alone.
 */
struct ss_slot {
	struct splitstack_control *control;
	struct ss_ring tx;
	struct ss_ring rx;
	u32 sent;		/* in the TX ring: tail <= sent <= head */
	u32 rx_lent;		/* bytes before the RX ring's tail that the program still uses */
	u32 rx_flags;
	u32 polled_to;		/* tx.produced, as the outboard thread last saw it */
	bool polled;
	bool lane_open;		/* and so the TX ring seems empty to TCP */
	struct ss_lane *lane;	/* the one that it writes; lasts a grace period past the session */
	u32 generation;
	atomic_t busy;
	refcount_t users;	/* while busy: the session, and its shortcut */
	struct kref ref;
	struct ss_quota quota;
	struct page **pages;	/* as mapped, so each page of a ring is here twice */
	unsigned long nr_pages;
	struct rcu_work free_work;
};

int ss_slot_layout(struct splitstack_layout *layout);
int ss_slot_mmap(struct vm_area_struct *vma);
struct ss_slot *ss_slot_claim(u64 address);
void ss_slot_open(struct ss_slot *slot);
void ss_slot_freeze(struct ss_slot *slot, enum splitstack_reason reason);
void ss_slot_release(struct ss_slot *slot);

/* Takes in what the program has sent. False if the commit word is corrupt. */
static inline bool ss_slot_read_produced(struct ss_slot *slot)
{
	u32 produced = ss_ring_committed(&slot->control->tx.produced);

	if (unlikely(produced - slot->tx.head > ss_ring_room(&slot->tx)))
		return false;
	WRITE_ONCE(slot->tx.head, produced);
	return true;
}

/* Releases what the program has read. False if the commit word is corrupt. */
static inline bool ss_slot_read_consumed(struct ss_slot *slot)
{
	u32 consumed = ss_ring_committed(&slot->control->rx.consumed);
	u64 loans;

	if (unlikely(consumed - slot->rx.tail > ss_ring_used(&slot->rx)))
		return false;
	slot->rx.tail = consumed;
	slot->rx_lent = 0;
	/* Acquire: the program has done with whatever this no longer covers. */
	loans = atomic64_read_acquire((const atomic64_t *)&slot->control->rx.loans);
	if (unlikely(loans >> SPLITSTACK_LOANS_SHIFT & SPLITSTACK_LOANS_MASK))
		slot->rx_lent = clamp_t(s32, consumed - (u32)loans, 0, ss_ring_room(&slot->rx));
	return true;
}

static inline u32 ss_slot_rx_room(const struct ss_slot *slot)
{
	return ss_ring_room(&slot->rx) - slot->rx_lent;
}

/* Hands the program @len more bytes, which are in the RX ring already. */
static inline void ss_slot_deliver(struct ss_slot *slot, u32 len)
{
	smp_store_release(&slot->control->rx.produced, slot->rx.head + len); /* (D) */
	/* Second, so that a program that poll wakes finds the data. */
	smp_store_release(&slot->rx.head, slot->rx.head + len);
}

/* Counts @len bytes in the TX ring as written, before the program knows the generation. */
static inline void ss_slot_preload(struct ss_slot *slot, u32 len)
{
	WRITE_ONCE(slot->tx.head, slot->tx.head + len);
	atomic64_add(len, (atomic64_t *)&slot->control->tx.produced);
}

/* These two need no lock. A program that lies misleads only its own socket. */
static inline u32 ss_slot_unread(const struct ss_slot *slot)
{
	u32 consumed = ss_ring_committed(&slot->control->rx.consumed);

	return max_t(s32, READ_ONCE(slot->rx.head) - consumed, 0);
}

static inline u32 ss_slot_written_since(const struct ss_slot *slot, u32 pos)
{
	return max_t(s32, ss_ring_committed(&slot->control->tx.produced) - pos, 0);
}

#endif
