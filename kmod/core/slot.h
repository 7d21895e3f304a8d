/* SPDX-License-Identifier: GPL-2.0 */
#ifndef SS_SLOT_H
#define SS_SLOT_H

#include <linux/kref.h>
#include <linux/workqueue.h>

#include "compat.h"
#include "core/chunk.h"
#include "core/quota.h"
#include "core/ring.h"

#define SS_SLOT_BUSY	1

/*
 * The memory shared with a program for one session. Its mapping holds a reference,
 * and its users hold one between them. Readiness is read under RCU alone.
 *
 * A session without rings has a bare slot: its rings' sizes are 0, and nobody maps it.
 * Nor does anybody map a private one, whose rings the module itself fills and reads.
 */
struct ss_slot {
	struct splitstack_control *control;
	struct ss_ring tx;
	struct ss_ring rx;
	u32 sent;		/* in the TX ring: tail <= sent <= head */
	u32 rx_lent;		/* bytes before the RX ring's tail that the program still uses */
	u32 rx_flags;
	u32 tx_flags;		/* SPLITSTACK_TX_* that a feature has set, under the socket lock */
	bool diverted;		/* its channel sends, so the TX ring seems empty to the protocol */
	bool serves;		/* SPLITSTACK_MIGRATE_SERVE */
	bool is_private;
	bool tx_closed;		/* to the program; tx.head then moves on with the chunks */
	struct ss_chunks chunks;	/* if there are any, they have all that is unsent */
	struct ss_channel *channel;	/* lasts a grace period past the session */
	u32 generation;
	const struct sock *sk;	/* of its session, to find that by; not held */
	atomic_t busy;		/* 0, SS_SLOT_BUSY or SPLITSTACK_SLOT_EMPTIED */
	refcount_t users;	/* while busy: the session, and whatever else uses its rings */
	struct kref ref;
	struct rcu_work free_work;

	/* Taken under a mapping's mmap_lock, and before its i_mmap_rwsem. Reclaim only tries it. */
	struct mutex lock;
	struct ss_quota quota;
	struct page **pages;	/* of the rings as mapped, so each is here twice */
	unsigned long nr_pages;
	struct page *scratch;	/* stands for them all once they have gone */
	struct address_space *mapping;	/* while it is mapped */
	unsigned int mappings;
	pgoff_t pgoff;

	bool optional;
	struct list_head lru;	/* in ss_optional_slots, until it is emptied */
	unsigned long wanted_until;	/* until then reclaim waits for its recall; or 0 */
	struct delayed_work unused_work;
};

extern struct kmem_cache *ss_slot_cache;
extern struct list_lru ss_optional_slots;
/* Nothing that runs here waits for a program, since an administrator waits for all of it. */
extern struct workqueue_struct *ss_workqueue;

int ss_slot_layout(struct splitstack_layout *layout);
int ss_slot_mmap(struct vm_area_struct *vma);
struct ss_slot *ss_slot_claim(u64 address);
struct ss_slot *ss_slot_claim_private(void);
void ss_slot_take_over(struct ss_slot *slot, struct ss_slot *old);
void ss_slot_open(struct ss_slot *slot);
bool ss_slot_close_tx(struct ss_slot *slot);
void ss_slot_reopen_tx(struct ss_slot *slot);
void ss_slot_freeze(struct ss_slot *slot, enum splitstack_reason reason);
void ss_slot_release(struct ss_slot *slot);
void ss_slot_put(struct ss_slot *slot);
bool ss_slot_empty(struct ss_slot *slot);
int ss_shrinker_init(void);
void ss_shrinker_exit(void);

static inline bool ss_slot_is_bare(const struct ss_slot *slot)
{
	return !slot->rx.size;
}

static inline bool ss_slot_is_shared(const struct ss_slot *slot)
{
	return !ss_slot_is_bare(slot) && !slot->is_private;
}

/* Is the byte at @pos of the sent stream in a chunk, and not in the TX ring? */
static inline bool ss_slot_is_in_chunks(const struct ss_slot *slot, u32 pos)
{
	return slot->chunks.count && !before(pos, ss_chunks_first(&slot->chunks)->pos);
}

/* Page @index of its mapping, while it has its rings. */
static inline struct page *ss_slot_page(const struct ss_slot *slot, unsigned long index)
{
	return index ? slot->pages[index - 1] : virt_to_page(slot->control);
}

/* Takes in what the program has sent. False if the commit word is corrupt. */
static inline bool ss_slot_read_produced(struct ss_slot *slot)
{
	u32 produced = ss_ring_committed(&slot->control->tx.produced);

	if (unlikely(produced - slot->tx.head > ss_ring_room(&slot->tx)))
		return false;
	WRITE_ONCE(slot->tx.head, produced);
	return true;
}

/* Acquire: the program has done with whatever this no longer covers. */
static inline u64 ss_slot_read_loans(const struct ss_slot *slot)
{
	return atomic64_read_acquire((const atomic64_t *)&slot->control->rx.loans);
}

static inline u32 ss_slot_loans(u64 word)
{
	return word >> SPLITSTACK_LOANS_SHIFT & SPLITSTACK_LOANS_MASK;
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
	loans = ss_slot_read_loans(slot);
	if (unlikely(ss_slot_loans(loans)))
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

/* Counts @len bytes in the TX ring as written, while no program knows the generation. */
static inline void ss_slot_preload(struct ss_slot *slot, u32 len)
{
	WRITE_ONCE(slot->tx.head, slot->tx.head + len);
	WRITE_ONCE(slot->control->tx.produced,
		   (u64)slot->generation << SPLITSTACK_GENERATION_SHIFT | slot->tx.head);
}

/* These two need no lock. A program that lies misleads only its own socket. */
static inline u32 ss_slot_unread(const struct ss_slot *slot)
{
	u32 consumed = ss_ring_committed(&slot->control->rx.consumed);

	return max_t(s32, READ_ONCE(slot->rx.head) - consumed, 0);
}

static inline u32 ss_slot_written_since(const struct ss_slot *slot, u32 pos)
{
	u32 end = READ_ONCE(slot->tx_closed) ? READ_ONCE(slot->tx.head) :
					       ss_ring_committed(&slot->control->tx.produced);

	return max_t(s32, end - pos, 0);
}

#endif
