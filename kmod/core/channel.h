/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A channel moves a stream's bytes by other means than packets. A feature attaches it to a
 * slot, and it lasts until the recall. The core and the protocol know no more of it than this.
 */
#ifndef SS_CHANNEL_H
#define SS_CHANNEL_H

#include "core/slot.h"

struct ss_session;

/* The flags change under the feature's own lock, and only ever to true. */
struct ss_channel {
	const struct ss_channel_ops *ops;
	bool sends;		/* it has taken over sending */
	bool receives;		/* the peer's has, so no more data comes in packets */
	bool peer_joined;	/* the peer acknowledges each segment at once */
	bool has_ended;
};

struct ss_channel_ops {
	/* These need no lock. The first three give 0 while that direction goes by packets. */
	u32 (*unread)(const struct ss_channel *channel);
	/* The same, up to @most, for a caller who may rely on getting them. */
	u32 (*promise)(const struct ss_channel *channel, u32 most);
	/* Bytes that were written, but would still need packets after a recall. */
	u32 (*backlog)(const struct ss_channel *channel);
	/* If it sends: is there room, or enough of it @to_wake a writer? */
	bool (*has_room)(const struct ss_channel *channel, bool to_wake);
	/* Asks the peer for a doorbell upon EPOLLIN or EPOLLOUT. */
	void (*watch)(struct ss_channel *channel, __poll_t event);
	/* The session has been frozen. */
	void (*end)(struct ss_channel *channel);

	/* The socket is locked for the rest. This is a part of every event. */
	void (*step)(struct ss_session *s, struct ss_channel *channel);
	/* True if that is all there is to do. */
	bool (*doorbell)(struct ss_channel *channel, int flags);
	/* Brings the counters up to date. */
	void (*count)(struct ss_session *s, struct ss_channel *channel);
	/* Acts on its deadlines, and says why the session cannot stay. */
	enum splitstack_reason (*expire)(struct ss_session *s, struct ss_channel *channel);
	/*
	 * In a recall: leaves what is unsent in the TX ring, and returns what is unread beyond
	 * the RX ring; or NULL, if a program has spoilt that.
	 */
	const struct ss_ring *(*import)(struct ss_session *s, struct ss_channel *channel);
	/* Before and after the import. The first says whether a reader is owed a wake-up. */
	bool (*leave)(struct ss_channel *channel);
	void (*put)(struct ss_channel *channel);
};

static inline struct ss_channel *ss_slot_channel(const struct ss_slot *slot)
{
	/* Pairs with the store that attaches it. */
	return smp_load_acquire(&slot->channel);
}

/* The slot's channel if it has taken over sending, or NULL. */
static inline struct ss_channel *ss_slot_sender(const struct ss_slot *slot)
{
	struct ss_channel *channel = ss_slot_channel(slot);

	/* Pairs with the store that sets it. */
	return unlikely(channel) && smp_load_acquire(&channel->sends) ? channel : NULL;
}

#endif
