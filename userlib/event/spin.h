/* SPDX-License-Identifier: MIT */
/*
 * Whether a thread's event loop should spin before it sleeps. A blocking receive's spin, in the
 * module, starts again after any short wait, as a failure there is nearly free. Here a failure
 * costs two system calls, and on a busy CPU every spin fails, so only a success counts.
 */
#ifndef USERLIB_EVENT_SPIN_H
#define USERLIB_EVENT_SPIN_H

#include <poll.h>
#include <signal.h>

#include "event/ready.h"

struct spinner {
	int fd;			/* the migrated socket last read since a spin failed, or -1 */
	uint32_t skips;		/* waits to sleep through before the next spin */
	uint32_t penalty;	/* the skips after the next failure */
};

extern __thread struct spinner spinner;

static inline void spin_note_receive(int fd)
{
	spinner.fd = fd;
}

void spin_init(void);

/* For a wait whose set has spinner.fd in it, under @mask if that is not NULL. */
bool spin_is_due(const sigset_t *mask);

/*
 * Spins on @watch if that has words, and otherwise on @set.
 * Returns 0 if something may be ready, -EINTR, or another error if nothing came.
 * Takes the time spent from *timeout_ns, unless that is negative. Keeps errno.
 */
int spin(const struct pollfd *set, size_t count, const struct watch *watch, int64_t *timeout_ns);

#endif
