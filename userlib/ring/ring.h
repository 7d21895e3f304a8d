/* SPDX-License-Identifier: MIT */
/* The program's side of the rings. The letters name barriers in uapi/splitstack.h. */
#ifndef USERLIB_RING_RING_H
#define USERLIB_RING_RING_H

#include "base/compiler.h"
#include "uapi/splitstack.h"

enum half {
	HALF_TX,
	HALF_RX,
	HALVES
};

struct ring {
	char *data;	/* mapped twice */
	uint32_t size;
};

/* The other end's slot, read-only. That program may be hostile. */
struct view {
	const struct splitstack_control *control;	/* NULL if there is none */
	struct ring tx;
	uint32_t generation;
	void *base;
	size_t length;
};

struct slot {
	struct splitstack_control *control;
	struct ring tx;
	struct ring rx;
	uint32_t generation;
	bool optional;		/* the module may take its rings back */
	bool serves;		/* SPLITSTACK_MIGRATE_SERVE: real calls do what the rings cannot */
	bool exposed;		/* the other end may see the TX ring */
	struct view peer;
	void *base;
	size_t length;
};

/* A run of a ring's bytes, and the commit word that it was found under. */
struct span {
	uint64_t word;
	char *data;
	uint32_t len;
	bool is_peers;	/* it is in the view, and its word is rx.taken */
};

enum outcome {
	RING_READY,
	RING_RECALLED,	/* recalled: make the real call */
	RING_BLOCKED,	/* nothing to read, or the send buffer is full */
	RING_ASK,	/* the socket's queue may have more than the ring says */
	RING_TOO_SMALL,	/* the send buffer has room that the ring lacks */
};

/* Loads a commit word, and says whether it still belongs to this migration. */
static inline bool ring_open(const struct slot *slot, const __u64 *word, struct span *span)
{
	span->word = load_acquire(word); /* (A) */
	return span->word >> SPLITSTACK_GENERATION_SHIFT == slot->generation;
}

static inline uint32_t span_position(const struct span *span)
{
	return (uint32_t)span->word;
}

static inline char *ring_at(const struct ring *ring, uint32_t position)
{
	return ring->data + (position & (ring->size - 1));
}

/* The one step by which an operation takes effect. */
static inline bool ring_commit(__u64 *word, const struct span *span, uint32_t len)
{
	__u64 expected = span->word;
	__u64 next = (span->word & ~(uint64_t)UINT32_MAX) | (uint32_t)(span_position(span) + len);

	return __atomic_compare_exchange_n(word, &expected, next, false, __ATOMIC_SEQ_CST,
					   __ATOMIC_RELAXED); /* (C) */
}

/* For a peek: was the span still unread when the copy from it ended? */
static inline bool ring_is_unchanged(const struct slot *slot, const struct span *span)
{
	__atomic_thread_fence(__ATOMIC_ACQUIRE);
	return load_relaxed(&slot->control->rx.consumed) == span->word;
}

/* Does this slot read from a shortcut? A lane is one direction of that. */
static inline bool ring_reads_lane(const struct slot *slot)
{
	return slot->peer.control && load_acquire(&slot->control->rx.taken);
}

/* After (C) this pairs with (L), for which an acquire load is too weak. */
static inline bool ring_writes_lane(const struct slot *slot)
{
	return slot->peer.control &&
	       (__atomic_load_n(&slot->control->tx.flags, __ATOMIC_SEQ_CST) & SPLITSTACK_TX_LANE);
}

/* Is this span the end of the RX ring, with the stream going on in the peer's TX ring? */
static inline bool ring_has_seam(const struct slot *slot, const struct span *span)
{
	return !span->is_peers && unlikely(ring_reads_lane(slot));
}

/* How many of the bytes from @position on a caller has been told of. */
static inline uint32_t ring_promised(const struct slot *slot, uint32_t position)
{
	uint32_t promised = load_acquire(&slot->control->rx.promised) - position;

	return promised <= slot->peer.tx.size ? promised : 0;
}

/* Records that @len bytes were reported readable. Never lowers the mark; the module races. */
static inline void ring_promise(const struct slot *slot, uint32_t position, uint32_t len)
{
	__u32 *word = &slot->control->rx.promised, old = load_relaxed(word);

	while ((old - position < len || old - position > slot->peer.tx.size) &&
	       !__atomic_compare_exchange_n(word, &old, position + len, true, __ATOMIC_SEQ_CST,
					    __ATOMIC_RELAXED))
		;
}

/* False if the shortcut has ended, or the peer's commit word is invalid. */
static inline bool ring_peek_lane(const struct slot *slot, struct span *span)
{
	uint64_t produced;
	uint32_t promised;

	if (!ring_open(slot, &slot->control->rx.taken, span))
		return false;
	promised = ring_promised(slot, span_position(span));
	produced = load_acquire(&slot->peer.control->tx.produced); /* (B) */
	span->len = (uint32_t)produced - span_position(span);
	span->data = ring_at(&slot->peer.tx, span_position(span));
	span->is_peers = true;
	return produced >> SPLITSTACK_GENERATION_SHIFT == slot->peer.generation &&
	       span->len <= slot->peer.tx.size && span->len >= promised;
}

/* Finds the unread bytes in the RX ring or, once that is empty, in the peer's TX ring. */
static __always_inline enum outcome ring_peek(const struct slot *slot, struct span *span)
{
	const struct splitstack_rx *rx = &slot->control->rx;
	/* These two first: each says that something has been produced in full. */
	bool has_lane = ring_reads_lane(slot);
	uint32_t flags;

	if (unlikely(!ring_open(slot, &rx->consumed, span)))
		return RING_RECALLED;
	flags = load_acquire(&rx->flags);
	if (unlikely(flags & SPLITSTACK_RX_QUEUED))
		return RING_ASK;
	span->len = load_acquire(&rx->produced) - span_position(span); /* (B) */
	span->data = ring_at(&slot->rx, span_position(span));
	span->is_peers = false;
	if (!span->len && has_lane && unlikely(!ring_peek_lane(slot, span)))
		return RING_RECALLED;
	if (span->len)
		return RING_READY;
	return flags & SPLITSTACK_RX_ASK ? RING_ASK : RING_BLOCKED;
}

/* Where the TX ring is free from, and where the send buffer is full. */
struct bounds {
	uint32_t tail;
	uint32_t limit;
};

/* False if the shortcut has ended. A revoked view would say that all has been read. */
static inline bool ring_send_bounds(const struct slot *slot, struct bounds *bounds)
{
	const struct splitstack_tx *tx = &slot->control->tx;
	uint64_t taken;

	if (!ring_writes_lane(slot)) {
		bounds->limit = load_acquire(&tx->limit);
		bounds->tail = load_acquire(&tx->acked); /* (B) */
		return true;
	}
	taken = load_acquire(&slot->peer.control->rx.taken); /* (B) */
	bounds->tail = (uint32_t)taken;
	bounds->limit = bounds->tail + load_relaxed(&tx->buffer);
	return taken >> SPLITSTACK_GENERATION_SHIFT == slot->peer.generation;
}

#endif
