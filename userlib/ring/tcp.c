// SPDX-License-Identifier: MIT
#include "ring/tcp.h"

/* How far @a is ahead of @b, or 0. */
static uint32_t tcp_lead(uint32_t a, uint32_t b)
{
	return (int32_t)(a - b) > 0 ? a - b : 0;
}

enum outcome tcp_reserve(const struct slot *slot, size_t len, struct span *span)
{
	struct bounds bounds;
	uint32_t queued;

	if (unlikely(!ring_open(slot, &slot->control->tx.produced, span) ||
		     !ring_send_bounds(slot, &bounds)))
		return RING_RECALLED;
	queued = span_position(span) - bounds.tail;
	if (unlikely(queued > slot->tx.size))	/* a shortcut's reader gave a false position */
		return RING_RECALLED;
	span->len = size_min(len, tcp_lead(bounds.limit, span_position(span)));
	span->data = ring_at(&slot->tx, span_position(span));
	if (unlikely(!span->len))
		return RING_BLOCKED;
	/* Taking only what fits would split a write that the kernel takes whole. */
	if (unlikely(span->len > slot->tx.size - queued)) {
		span->len += queued;
		return RING_TOO_SMALL;
	}
	return RING_READY;
}

/*
 * Would the module send something now, or has it yet to start a timer? While
 * data is in flight it looks again at each acknowledgment, so then a "no" that
 * rests on stale values only defers to that.
 */
static bool tcp_needs_doorbell(const struct splitstack_tx *tx, uint32_t from, uint32_t to,
			       bool more)
{
	uint32_t sent = __atomic_load_n(&tx->sent, __ATOMIC_SEQ_CST);
	uint32_t acked = __atomic_load_n(&tx->acked, __ATOMIC_SEQ_CST);
	uint32_t flags = __atomic_load_n(&tx->flags, __ATOMIC_SEQ_CST);
	uint32_t waiting = tcp_lead(to, sent), mss = load_relaxed(&tx->mss);
	bool held = waiting < mss && (more || (flags & SPLITSTACK_TX_CORK));

	if (flags & SPLITSTACK_TX_POLLED)
		return false;
	/* Earlier bytes that are held have started the timer for these too. */
	if (!tcp_lead(sent, acked))
		return !held || !tcp_lead(from, sent);
	/* A whole segment that has not left is waiting for a window. */
	if (held || tcp_lead(from, sent) >= mss)
		return false;
	if (waiting >= mss || (flags & SPLITSTACK_TX_NODELAY))
		return true;
	/* RFC 896, in Minshall's form: one short segment in flight. */
	return load_relaxed(&tx->small) - acked - 1 >= sent - acked;
}

enum tcp_commit tcp_commit_sent(const struct slot *slot, const struct span *span, uint32_t len,
				bool more)
{
	struct splitstack_tx *tx = &slot->control->tx;
	uint32_t from = span_position(span);

	if (unlikely(!ring_commit(&tx->produced, span, len)))
		return TCP_RECALLED;
	if (ring_writes_lane(slot))
		return __atomic_load_n(&slot->peer.control->rx.wake, __ATOMIC_SEQ_CST) ?
		       TCP_NOTIFY : TCP_QUIET;
	return tcp_needs_doorbell(tx, from, from + len, more) ? TCP_NOTIFY : TCP_QUIET;
}

/* RFC 9293, section 3.8.6.2.2: announce a window that has become worth using. */
static bool tcp_window_has_opened(const struct splitstack_rx *rx, uint32_t produced,
				  uint32_t unread)
{
	uint32_t offered = tcp_lead(load_relaxed(&rx->edge), produced);
	uint32_t full = load_relaxed(&rx->window), mss = load_relaxed(&rx->mss);
	uint32_t possible = tcp_lead(full, unread);

	if (offered < mss && possible >= mss)
		return true;
	return possible >= 2 * offered && possible && possible >= size_min(full / 2, mss);
}

static enum tcp_commit tcp_commit_taken(const struct slot *slot, const struct span *span,
					uint32_t len)
{
	const __u32 *wake_below = &slot->peer.control->tx.wake_below;

	if (unlikely(!ring_commit(&slot->control->rx.taken, span, len)))
		return TCP_RECALLED;
	ring_promise(slot, span_position(span) + len, 0);
	if (span->len - len < __atomic_load_n(wake_below, __ATOMIC_SEQ_CST))
		return TCP_NOTIFY;
	return TCP_QUIET;
}

enum tcp_commit tcp_commit_read(const struct slot *slot, const struct span *span, uint32_t len)
{
	struct splitstack_rx *rx = &slot->control->rx;
	uint32_t produced = span_position(span) + span->len, unread = span->len - len;

	if (span->is_peers)
		return tcp_commit_taken(slot, span, len);
	if (unlikely(!ring_commit(&rx->consumed, span, len)))
		return TCP_RECALLED;
	/* With no reply in sight, a peer that follows Nagle's rule is waiting for this. */
	if (!unread && !(load_relaxed(&rx->flags) & SPLITSTACK_RX_INTERACTIVE) &&
	    tcp_lead(produced, load_relaxed(&rx->acked)))
		return TCP_NOTIFY;
	return tcp_window_has_opened(rx, produced, unread) ? TCP_NOTIFY : TCP_QUIET;
}

bool tcp_release_needs_doorbell(const struct splitstack_rx *rx)
{
	uint64_t consumed = load_acquire(&rx->consumed);
	uint32_t produced = load_acquire(&rx->produced);

	return !(consumed & SPLITSTACK_GONE) &&
	       tcp_window_has_opened(rx, produced, produced - (uint32_t)consumed);
}
