/* SPDX-License-Identifier: MIT */
/* The program's side of the rings. The letters name barriers in uapi/splitstack.h. */
#ifndef USERLIB_RING_H
#define USERLIB_RING_H

#include "compiler.h"
#include "uapi/splitstack.h"

struct ring {
	char *data;	/* mapped twice */
	uint32_t size;
};

struct slot {
	struct splitstack_control *control;
	struct ring tx;
	struct ring rx;
	uint32_t generation;
	void *base;
	size_t length;
};

/* A run of a ring's bytes, and the commit word that it was found under. */
struct span {
	uint64_t word;
	char *data;
	uint32_t len;
};

enum outcome {
	RING_READY,
	RING_GONE,	/* recalled: make the real call */
	RING_BLOCKED,	/* nothing to read, or the send buffer is full */
	RING_ASK,	/* nothing to read here, but the module may know better */
	RING_CRAMPED,	/* the send buffer has room that the ring lacks */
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
static inline bool ring_is_unchanged(const __u64 *word, const struct span *span)
{
	__atomic_thread_fence(__ATOMIC_ACQUIRE);
	return load_relaxed(word) == span->word;
}

/* Finds all that is unread. */
static inline enum outcome ring_peek(const struct slot *slot, struct span *span)
{
	const struct splitstack_rx *rx = &slot->control->rx;
	uint32_t flags;

	if (unlikely(!ring_open(slot, &rx->consumed, span)))
		return RING_GONE;
	/* The flags first: the module clears ASK only after producing what it stood for. */
	flags = load_acquire(&rx->flags);
	span->len = load_acquire(&rx->produced) - span_position(span); /* (B) */
	span->data = ring_at(&slot->rx, span_position(span));
	if (span->len)
		return RING_READY;
	return flags & SPLITSTACK_RX_ASK ? RING_ASK : RING_BLOCKED;
}

#endif
