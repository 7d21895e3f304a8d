// SPDX-License-Identifier: GPL-2.0
/* Copying out of a ring. Packets never point into one: the program could alter them. */
#include "ring.h"

/* @to is no smaller than @from. */
void ss_ring_move(struct ss_ring *to, const struct ss_ring *from)
{
	to->head = from->head;
	to->tail = from->tail;
	memcpy(ss_ring_at(to, from->tail), ss_ring_at(from, from->tail), ss_ring_used(from));
}

/* @len is at most 64 KiB, and no more than the ring's size. */
struct sk_buff *ss_ring_skb(const struct ss_ring *ring, u32 pos, u32 len,
			    unsigned int headroom, gfp_t gfp)
{
	struct sk_buff *skb;
	int err;

	if (len <= SKB_MAX_HEAD(headroom)) {
		skb = alloc_skb(headroom + len, gfp);
		if (!skb)
			return NULL;
		skb_reserve(skb, headroom);
		__skb_put_data(skb, ss_ring_at(ring, pos), len);
		return skb;
	}

	skb = alloc_skb_with_frags(headroom, len, PAGE_ALLOC_COSTLY_ORDER, &err, gfp);
	if (!skb)
		return NULL;
	skb_reserve(skb, headroom);
	skb->len = len;
	skb->data_len = len;
	skb_store_bits(skb, 0, ss_ring_at(ring, pos), len);
	return skb;
}
