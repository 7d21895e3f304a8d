/* SPDX-License-Identifier: MIT */
/* Readiness from the rings. Errors, hang-ups and urgent data are recalls, so none arises here. */
#ifndef USERLIB_READY_H
#define USERLIB_READY_H

#include <poll.h>

#include "descriptor.h"

/* Only the kernel can say. */
#define READY_UNSURE	(-2)

#define READY_IN	(POLLIN | POLLRDNORM)
#define READY_OUT	(POLLOUT | POLLWRNORM)

/* Half of the send buffer is within both of the kernel's marks, for queued and unsent bytes. */
static inline bool ready_has_room(const struct slot *slot)
{
	const struct splitstack_tx *tx = &slot->control->tx;
	uint32_t limit = load_acquire(&tx->limit), acked = load_acquire(&tx->acked);
	struct span span;

	return ring_open(slot, &tx->produced, &span) &&
	       2LL * (span_position(&span) - acked) < (int32_t)(limit - acked);
}

static inline int ready_session(const struct session *s, int events)
{
	struct span span;
	enum outcome outcome = ring_peek(&s->slot, &span);
	int found = outcome == RING_READY ? READY_IN : 0;

	if (unlikely(outcome == RING_GONE || outcome == RING_ASK))
		return READY_UNSURE;
	if (!(events & (READY_OUT | POLLWRBAND)))
		return found & events;
	return s->is_tcp && ready_has_room(&s->slot) ? (found | READY_OUT) & events : READY_UNSURE;
}

/* Those of @events that poll would report of @d, which may be NULL; or READY_UNSURE. */
static inline int ready_descriptor(const struct descriptor *d, int events)
{
	struct session *s = likely(d) ? descriptor_lock(d, HALF_RX) : NULL;
	int found;

	if (!s)
		return READY_UNSURE;
	found = ready_session(s, events);
	lock_drop(&s->half[HALF_RX].lock);
	return found;
}

/* Fills in and counts the answers as poll does, or returns READY_UNSURE. */
static inline int ready_set(struct pollfd *set, size_t count)
{
	bool any = false;
	int ready = 0;

	for (struct pollfd *entry = set; entry < set + count; entry++) {
		int found = entry->fd < 0 ? 0 : ready_descriptor(descriptor_find(entry->fd),
								 entry->events);

		if (found == READY_UNSURE)
			return READY_UNSURE;
		entry->revents = (short)found;
		ready += !!found;
		any |= entry->fd >= 0;
	}
	return any ? ready : READY_UNSURE;
}

#endif
