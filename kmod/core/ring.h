/* SPDX-License-Identifier: GPL-2.0 */
/* The module's side of a ring. The letters name barriers in uapi/splitstack.h. */
#ifndef SS_RING_H
#define SS_RING_H

#include <linux/skbuff.h>

#include "uapi/splitstack.h"

/* Private, and so trusted: head - tail never exceeds size. */
struct ss_ring {
	void *data;	/* mapped twice; the contents are the program's to spoil */
	u32 size;
	u32 head;	/* produced; in a TX ring, as last read */
	u32 tail;	/* released; in an RX ring, as last read */
};

static inline void *ss_ring_at(const struct ss_ring *ring, u32 pos)
{
	return ring->data + (pos & (ring->size - 1));
}

static inline u32 ss_ring_used(const struct ss_ring *ring)
{
	return ring->head - ring->tail;
}

static inline u32 ss_ring_room(const struct ss_ring *ring)
{
	return ring->size - ss_ring_used(ring);
}

/* The position in a commit word. Not to be trusted. */
static inline u32 ss_ring_committed(const __u64 *word)
{
	return atomic64_read_acquire((const atomic64_t *)word); /* (E) */
}

/* No commit on @word succeeds from here on. Returns its last position. */
static inline u32 ss_ring_freeze(__u64 *word)
{
	return atomic64_fetch_or(SPLITSTACK_GONE, (atomic64_t *)word); /* (F) */
}

/*
 * The ring has room for @len bytes at @pos, and @skb has them at @offset.
 * False if they are in a device's memory, where the CPU cannot read them.
 */
static inline bool __must_check ss_ring_put_skb(const struct ss_ring *ring, u32 pos,
						const struct sk_buff *skb, u32 offset, u32 len)
{
	if (skb_is_nonlinear(skb))
		return !skb_copy_bits(skb, offset, ss_ring_at(ring, pos), len);
	memcpy(ss_ring_at(ring, pos), skb->data + offset, len);
	return true;
}

void ss_ring_move(struct ss_ring *to, const struct ss_ring *from);
void ss_ring_fill_nofail(struct sk_buff *skb, const struct ss_ring *ring, u32 pos, u32 len,
			 struct page_frag *frag);
struct sk_buff *ss_ring_skb_nofail(const struct ss_ring *ring, u32 pos, u32 len,
				   unsigned int headroom, struct page_frag *frag);
void ss_ring_frag_append(struct sk_buff *skb, struct page_frag *frag, const void *data, u32 len);
void ss_ring_frag_put(struct page_frag *frag);

#endif
