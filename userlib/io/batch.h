/* SPDX-License-Identifier: MIT */
/*
 * Batching doorbells. A thread that a wait has given several ready descriptors is
 * likely to send on each, so it puts its doorbells off and rings them together.
 * The module's timer rings them if the thread goes away. All of these keep errno.
 */
#ifndef USERLIB_IO_BATCH_H
#define USERLIB_IO_BATCH_H

#include <sys/socket.h>

#include "session/descriptor.h"

struct batcher {
	int expected;		/* doorbells that may yet come of the last wait */
	bool owes;		/* it has put one off */
	uint32_t number;	/* which of the process's batches it uses; 0 until it needs one */
	uint32_t rest;		/* waits to let by before it batches again */
	uint32_t penalty;	/* what the next failure adds to that */
};

extern __thread struct batcher batcher;

bool batch_add(int fd, uint32_t bell);
void batch_notify(void);

/* What a send has to know, while it has the session locked, to put off its doorbell. */
static inline uint32_t batch_bell(const struct session *s, size_t len, int flags)
{
	if (!batcher.expected || len > BATCH_SEND_MAX || (flags & MSG_MORE))
		return 0;
	return load_relaxed(&s->slot.control->tx.bell);
}

/* Before a call that may block, that finds nothing to read, or that closes. */
static inline void batch_flush(void)
{
	if (unlikely(batcher.owes))
		batch_notify();
}

/* Takes a wait's result, and returns it. */
static inline int batch_expect(int ready)
{
	batcher.expected = ready > 1 && !batcher.rest ? ready : 0;
	batcher.rest -= ready > 1 && batcher.rest;
	return ready;
}

#endif
