// SPDX-License-Identifier: GPL-2.0
#include <net/tcp.h>

#include "core/chunk.h"
#include "tuning.h"

/* Puts bytes of @page at @pos, where the last chunk ends. False if that takes too much memory. */
bool ss_chunks_add(struct ss_chunks *chunks, u32 pos, struct page *page, u32 offset, u32 len)
{
	struct ss_chunk *chunk = list_last_entry(&chunks->list, struct ss_chunk, link);

	if (!chunks->count || chunk->page != page || chunk->offset + chunk->len != offset) {
		chunk = chunks->count < SS_CHUNKS_MAX ? kmalloc(sizeof(*chunk), GFP_KERNEL) : NULL;
		if (!chunk)
			return false;
		*chunk = (struct ss_chunk) { .page = page, .offset = offset, .pos = pos };
		get_page(page);
		list_add_tail(&chunk->link, &chunks->list);
		chunks->count++;
		chunks->bytes += sizeof(*chunk);
	}
	chunk->len += len;
	chunks->bytes += len;
	return true;
}

static void ss_chunks_free_first(struct ss_chunks *chunks)
{
	struct ss_chunk *chunk = ss_chunks_first(chunks);

	if (chunks->cursor == chunk)
		chunks->cursor = NULL;
	chunks->count--;
	chunks->bytes -= sizeof(*chunk) + chunk->len;
	list_del(&chunk->link);
	put_page(chunk->page);
	kfree(chunk);
}

/* Frees those that have nothing from @pos on. */
void ss_chunks_release(struct ss_chunks *chunks, u32 pos)
{
	while (chunks->count && !before(pos, ss_chunk_end(ss_chunks_first(chunks))))
		ss_chunks_free_first(chunks);
}

void ss_chunks_clear(struct ss_chunks *chunks)
{
	while (chunks->count)
		ss_chunks_free_first(chunks);
}

/* @to is empty. */
void ss_chunks_move(struct ss_chunks *to, struct ss_chunks *from)
{
	list_splice_init(&from->list, &to->list);
	swap(to->cursor, from->cursor);
	swap(to->count, from->count);
	swap(to->bytes, from->bytes);
}

struct ss_chunk *ss_chunks_find(struct ss_chunks *chunks, u32 pos)
{
	struct ss_chunk *chunk = chunks->cursor;

	if (!chunk || before(pos, chunk->pos))
		chunk = ss_chunks_first(chunks);
	while (!before(pos, ss_chunk_end(chunk)))
		chunk = list_next_entry(chunk, link);
	chunks->cursor = chunk;
	return chunk;
}

/* How many of the @len bytes at @pos one packet has fragments enough for. */
u32 ss_chunks_reach(struct ss_chunks *chunks, u32 pos, u32 len)
{
	const struct ss_chunk *chunk = ss_chunks_find(chunks, pos);
	int frags;

	for (frags = 1; ss_chunk_end(chunk) - pos < len; frags++) {
		if (frags == MAX_SKB_FRAGS)
			return ss_chunk_end(chunk) - pos;
		chunk = list_next_entry(chunk, link);
	}
	return len;
}

/* Gives an empty @skb bytes that are within reach. */
void ss_chunks_share(struct ss_chunks *chunks, u32 pos, u32 len, struct sk_buff *skb)
{
	/* They may be a file's, and may be sent again, so nobody is to write to them. */
	skb_shinfo(skb)->flags |= SKBFL_SHARED_FRAG;
	while (skb->len < len) {
		const struct ss_chunk *chunk = ss_chunks_find(chunks, pos);
		u32 part = min(len - skb->len, ss_chunk_end(chunk) - pos);

		get_page(chunk->page);
		skb_add_rx_frag(skb, skb_shinfo(skb)->nr_frags, chunk->page,
				chunk->offset + pos - chunk->pos, part, part);
		pos += part;
	}
}
