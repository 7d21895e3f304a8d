/* SPDX-License-Identifier: MIT */
/*
 * Batching doorbells. A thread that a wait has given several ready descriptors is
 * likely to send on each, so it defers its doorbells and notifies the module once.
 * The module's timer sends the data if the thread does not. All of these keep errno.
 */
#ifndef USERLIB_IO_BATCH_H
#define USERLIB_IO_BATCH_H

#include <sys/socket.h>

#include "session/descriptor.h"

struct batcher {
	int expected;		/* sends still expected after the last wait */
	bool owes;		/* a doorbell is deferred */
	int draining;		/* the descriptor last read, until a send on another; or -1 */
	uint32_t number;	/* which of the process's batches it uses; 0 until it needs one */
	uint32_t pause;		/* waits to skip before it batches again */
	uint32_t penalty;	/* what the next failure adds to that */
};

extern __thread struct batcher batcher;

bool batch_add(int fd, uint32_t bell);
void batch_notify(void);

/* The number of the session's doorbell if this send may defer it, or 0. The half is locked. */
static inline uint32_t batch_bell(const struct session *s, size_t len, int flags)
{
	if (!batcher.expected || len > BATCH_SEND_MAX || (flags & MSG_MORE))
		return 0;
	return load_relaxed(&s->slot.control->tx.bell);
}

/* Before a call that may block, or that closes. */
static inline void batch_flush(void)
{
	if (unlikely(batcher.owes))
		batch_notify();
}

/*
 * After a receive. One that finds nothing may be looking for the answer to a deferred send.
 * But an edge-triggered loop reads each socket until then, so the first is let pass.
 */
static inline void batch_note_receive(int fd, bool found)
{
	if (!found && fd != batcher.draining)
		batch_flush();
	batcher.draining = found ? fd : -1;
}

/* Expects a send for each ready descriptor. Returns @ready. */
static inline int batch_expect(int ready)
{
	batcher.expected = ready > 1 && !batcher.pause ? ready : 0;
	batcher.pause -= ready > 1 && batcher.pause;
	return ready;
}

#endif
