/* SPDX-License-Identifier: MIT */
/* Whether a thread's event loop should spin before it sleeps. */
#ifndef USERLIB_EVENT_SPIN_H
#define USERLIB_EVENT_SPIN_H

#include <poll.h>
#include <signal.h>

#include "event/ready.h"
#include "uapi/splitstack_spin.h"

struct spinner {
	int fd;			/* the migrated socket last read since a spin failed, or -1 */
	struct splitstack_backoff backoff;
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
