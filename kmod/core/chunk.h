/* SPDX-License-Identifier: GPL-2.0 */
/*
 * What real calls have sent waits in pages, which its packets share, until it is acknowledged.
 * A chunk is one run of those bytes. Positions are those of the TX ring, which the chunks follow.
 */
#ifndef SS_CHUNK_H
#define SS_CHUNK_H

#include <linux/skbuff.h>

struct ss_chunk {
	struct list_head link;
	struct page *page;	/* held */
	u32 offset;
	u32 len;
	u32 pos;
};

/* Under the socket lock. */
struct ss_chunks {
	struct list_head list;
	struct ss_chunk *cursor;	/* the last to be found, or NULL */
	u32 count;
	u32 bytes;			/* to be charged for, with the chunks themselves */
};

bool ss_chunks_add(struct ss_chunks *chunks, u32 pos, struct page *page, u32 offset, u32 len);
void ss_chunks_release(struct ss_chunks *chunks, u32 pos);
void ss_chunks_clear(struct ss_chunks *chunks);
void ss_chunks_move(struct ss_chunks *to, struct ss_chunks *from);

/* The chunks must have the bytes that these name. */
struct ss_chunk *ss_chunks_find(struct ss_chunks *chunks, u32 pos);
u32 ss_chunks_reach(struct ss_chunks *chunks, u32 pos, u32 len);
void ss_chunks_share(struct ss_chunks *chunks, u32 pos, u32 len, struct sk_buff *skb);

static inline u32 ss_chunk_end(const struct ss_chunk *chunk)
{
	return chunk->pos + chunk->len;
}

/* There is one. */
static inline struct ss_chunk *ss_chunks_first(const struct ss_chunks *chunks)
{
	return list_first_entry(&chunks->list, struct ss_chunk, link);
}

#endif
