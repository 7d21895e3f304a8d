// SPDX-License-Identifier: GPL-2.0
/* Copying out of a ring. Packets never point into one: the program could alter them. */
#include "core/ring.h"

/* @to is no smaller than @from. */
void ss_ring_move(struct ss_ring *to, const struct ss_ring *from)
{
	to->head = from->head;
	to->tail = from->tail;
	if (from->size)
		memcpy(ss_ring_at(to, from->tail), ss_ring_at(from, from->tail),
		       ss_ring_used(from));
}

/* Brings @skb nearer to having the @len bytes at @data, by as many as @frag has room for. */
void ss_ring_frag_append(struct sk_buff *skb, struct page_frag *frag, const void *data, u32 len)
{
	u32 part = min_t(u32, len - skb->len, frag->size - frag->offset);

	memcpy(page_address(frag->page) + frag->offset, data + skb->len, part);
	get_page(frag->page);
	skb_add_rx_frag(skb, skb_shinfo(skb)->nr_frags, frag->page, frag->offset, part, part);
	frag->offset += part;
}

void ss_ring_frag_put(struct page_frag *frag)
{
	if (frag->page)
		put_page(frag->page);
	*frag = (struct page_frag) {};
}

/*
 * For a recall, which waits for single pages rather than fail. @len is at most 64 KiB. The buffers
 * of one recall share pages through @frag, which starts zeroed, so each takes only its length.
 */
void ss_ring_fill_nofail(struct sk_buff *skb, const struct ss_ring *ring, u32 pos, u32 len,
			 struct page_frag *frag)
{
	while (skb->len < len) {
		if (frag->offset == frag->size) {
			ss_ring_frag_put(frag);
			frag->page = alloc_page(GFP_KERNEL | __GFP_NOFAIL);
			frag->size = PAGE_SIZE;
		}
		ss_ring_frag_append(skb, frag, ss_ring_at(ring, pos), len);
	}
}

struct sk_buff *ss_ring_skb_nofail(const struct ss_ring *ring, u32 pos, u32 len,
				   unsigned int headroom, struct page_frag *frag)
{
	struct sk_buff *skb = alloc_skb(headroom, GFP_KERNEL | __GFP_NOFAIL);

	skb_reserve(skb, headroom);
	ss_ring_fill_nofail(skb, ring, pos, len, frag);
	return skb;
}
