// SPDX-License-Identifier: GPL-2.0
/* Copying out of a ring. Packets never point into one: the program could alter them. */
#include "core/ring.h"

/* @to is no smaller than @from. */
void ss_ring_move(struct ss_ring *to, const struct ss_ring *from)
{
	to->head = from->head;
	to->tail = from->tail;
	memcpy(ss_ring_at(to, from->tail), ss_ring_at(from, from->tail), ss_ring_used(from));
}

/* For a packet, in any context. @len is at most 64 KiB, and no more than the ring's size. */
struct sk_buff *ss_ring_skb(const struct ss_ring *ring, u32 pos, u32 len, unsigned int headroom)
{
	const gfp_t gfp = GFP_ATOMIC | __GFP_NOWARN;
	struct sk_buff *skb;
	int err;

	skb = alloc_skb_with_frags(headroom, len, PAGE_ALLOC_COSTLY_ORDER, &err, gfp);
	if (!skb)
		return NULL;
	skb_reserve(skb, headroom);
	skb->len = len;
	skb->data_len = len;
	if (!skb_store_bits(skb, 0, ss_ring_at(ring, pos), len))
		return skb;
	kfree_skb(skb);
	return NULL;
}

void ss_ring_frag_put(struct page_frag *frag)
{
	if (frag->page)
		put_page(frag->page);
}

/*
 * The same for a recall, which waits for single pages rather than fail. The buffers of
 * one recall share pages through @frag, which starts zeroed, so each takes only its length.
 */
struct sk_buff *ss_ring_skb_nofail(const struct ss_ring *ring, u32 pos, u32 len,
				   unsigned int headroom, struct page_frag *frag)
{
	struct sk_buff *skb = alloc_skb(headroom, GFP_KERNEL | __GFP_NOFAIL);

	skb_reserve(skb, headroom);
	while (skb->len < len) {
		u32 part;

		if (frag->offset == frag->size) {
			ss_ring_frag_put(frag);
			*frag = (struct page_frag) {
				.page = alloc_page(GFP_KERNEL | __GFP_NOFAIL),
				.size = PAGE_SIZE,
			};
		}
		part = min_t(u32, len - skb->len, frag->size - frag->offset);
		memcpy(page_address(frag->page) + frag->offset, ss_ring_at(ring, pos + skb->len),
		       part);
		get_page(frag->page);
		skb_add_rx_frag(skb, skb_shinfo(skb)->nr_frags, frag->page, frag->offset, part,
				part);
		frag->offset += part;
	}
	return skb;
}
