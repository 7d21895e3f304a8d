/* SPDX-License-Identifier: MIT */
/* Readiness from the rings. Errors, hang-ups and urgent data are recalls, so none arises here. */
#ifndef USERLIB_EVENT_READY_H
#define USERLIB_EVENT_READY_H

#include <poll.h>

#include "session/descriptor.h"

/* The rings cannot tell, so the kernel must be asked. */
#define READY_UNSURE	(-2)

#define READY_IN	(POLLIN | POLLRDNORM)
#define READY_OUT	(POLLOUT | POLLWRNORM)

/* Words whose change is the only sign that a wait is over: see SPLITSTACK_IOC_WATCH. */
struct watch {
	uint32_t count;		/* if over SPLITSTACK_WATCH_WORDS, spin on descriptors instead */
	struct splitstack_word words[SPLITSTACK_WATCH_WORDS];
};

static inline void watch_add(struct watch *watch, const void *address, uint64_t value)
{
	if (watch->count < SPLITSTACK_WATCH_WORDS)
		watch->words[watch->count] = (struct splitstack_word) { (uintptr_t)address, value };
	watch->count++;
}

/* Half of the send buffer is within both of the kernel's marks, for queued and unsent bytes. */
static inline bool ready_has_room(const struct slot *slot)
{
	struct bounds bounds;
	struct span span;

	return ring_send_bounds(slot, &bounds) &&
	       ring_open(slot, &slot->control->tx.produced, &span) &&
	       2LL * (span_position(&span) - bounds.tail) < (int32_t)(bounds.limit - bounds.tail);
}

/* A shortcut's writer that has not been asked for a doorbell only advances its commit word. */
static inline int ready_session(const struct session *s, int events, struct watch *watch)
{
	const struct slot *slot = &s->slot;
	bool silent = watch && slot->peer.control && !load_acquire(&slot->control->rx.wake);
	struct span span;
	enum outcome outcome = ring_peek(slot, &span);
	int found = outcome == RING_READY ? READY_IN : 0;

	if (unlikely(outcome == RING_RECALLED || outcome == RING_ASK))
		return READY_UNSURE;
	if (found && span.is_peers) {
		ring_promise(slot, span_position(&span), 1);
		/* A cut that came first has not held the writer to it. */
		if (__atomic_load_n(&slot->control->rx.taken, __ATOMIC_SEQ_CST) != span.word)
			return READY_UNSURE;
	}
	if (silent && !found)
		watch_add(watch, &slot->peer.control->tx.produced,
			  (uint64_t)slot->peer.generation << SPLITSTACK_GENERATION_SHIFT |
			  span_position(&span));
	if (!(events & (READY_OUT | POLLWRBAND)))
		return found & events;
	return s->is_tcp && ready_has_room(slot) ? (found | READY_OUT) & events : READY_UNSURE;
}

/* Those of @events that poll would report of @d; or READY_UNSURE. Either pointer may be NULL. */
static inline int ready_descriptor(const struct descriptor *d, int events, struct watch *watch)
{
	struct session *s = likely(d) ? descriptor_lock(d, HALF_RX) : NULL;
	int found;

	if (!s)
		return READY_UNSURE;
	found = ready_session(s, events, watch);
	lock_drop(&s->half[HALF_RX].lock);
	return found;
}

/* Fills in and counts the answers as poll does, or returns READY_UNSURE. */
static inline int ready_set(struct pollfd *set, size_t count, struct watch *watch)
{
	uint32_t polled = 0;
	int ready = 0;

	for (struct pollfd *entry = set; entry < set + count; entry++) {
		int found = entry->fd < 0 ? 0 : ready_descriptor(descriptor_find(entry->fd),
								 entry->events, watch);

		if (found == READY_UNSURE)
			return READY_UNSURE;
		entry->revents = (short)found;
		ready += !!found;
		polled += entry->fd >= 0;
	}
	if (watch->count != polled)
		watch->count = 0;
	return polled ? ready : READY_UNSURE;
}

#endif
