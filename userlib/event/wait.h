/* SPDX-License-Identifier: MIT */
/* The steps that poll, select and epoll share: ask the rings, spin, then ask the kernel. */
#ifndef USERLIB_EVENT_WAIT_H
#define USERLIB_EVENT_WAIT_H

#include <errno.h>

#include "base/clock.h"
#include "event/ready.h"
#include "event/spin.h"
#include "io/batch.h"
#include "io/call.h"

#define WAIT_FOREVER	(-1)

struct wait {
	struct pollfd *set;	/* what a spin waits for */
	size_t count;
	const sigset_t *mask;
	int64_t timeout_ns;	/* what is left of it */
	struct watch *watch;	/* where from_rings() may leave a cheaper thing to spin on */
};

struct wait_ops {
	/* The call's result if the rings are sure of it, or READY_UNSURE. */
	int (*from_rings)(struct wait *wait);
	/* The real call, with what is left of the timeout; or with none, unless @may_sleep. */
	int (*from_kernel)(struct wait *wait, bool may_sleep);
	bool (*has)(const struct wait *wait, int fd);
};

static inline int64_t wait_from_ms(int ms)
{
	return ms < 0 ? WAIT_FOREVER : ms * NSEC_PER_MSEC;
}

static inline int wait_to_ms(const struct wait *wait, bool may_sleep)
{
	if (!may_sleep)
		return 0;
	return wait->timeout_ns < 0 ? -1 : (wait->timeout_ns + NSEC_PER_MSEC - 1) / NSEC_PER_MSEC;
}

/* False for a time that is wrong or decades long, which is for the kernel to judge. */
static inline bool wait_set_timeout(struct wait *wait, int64_t sec, int64_t nsec)
{
	if (sec < 0 || sec > INT32_MAX || nsec < 0 || nsec >= NSEC_PER_SEC)
		return false;
	wait->timeout_ns = sec * NSEC_PER_SEC + nsec;
	return true;
}

static inline bool wait_from_timespec(struct wait *wait, const struct timespec *timeout)
{
	wait->timeout_ns = WAIT_FOREVER;
	return !timeout || wait_set_timeout(wait, timeout->tv_sec, timeout->tv_nsec);
}

static inline struct timespec *wait_to_timespec(const struct wait *wait, bool may_sleep,
						struct timespec *timeout)
{
	int64_t ns = may_sleep ? wait->timeout_ns : 0;

	*timeout = (struct timespec) { ns / NSEC_PER_SEC, ns % NSEC_PER_SEC };
	return ns < 0 ? NULL : timeout;
}

static inline bool wait_set_has(const struct wait *wait, int fd)
{
	for (size_t i = 0; i < wait->count; i++)
		if (wait->set[i].fd == fd)
			return true;
	return false;
}

/*
 * To the program, a signal handler that runs between these steps ran just before its
 * call. A mask may unblock a pending signal, which the kernel delivers only if nothing
 * is ready: so with a mask, only the kernel may report that nothing is.
 */
static __always_inline int wait_for_result(struct wait *wait, const struct wait_ops *ops)
{
	int ready, err;

	wait->watch->count = 0;
	ready = ops->from_rings(wait);
	if (ready > 0 || (!ready && !wait->timeout_ns && !wait->mask))
		return ready;
	if (!wait->timeout_ns || spinner.fd < 0 || !ops->has(wait, spinner.fd) ||
	    !spin_is_due(wait->mask))
		return ops->from_kernel(wait, true);
	if (ready == READY_UNSURE) {
		wait->watch->count = 0;
		ready = ops->from_kernel(wait, false);
	}
	if (ready)
		return ready;

	err = spin(wait->set, wait->count, wait->watch, &wait->timeout_ns);
	if (err == -EINTR) {
		errno = EINTR;
		return -1;
	}
	ready = err ? 0 : ops->from_rings(wait);
	return ready > 0 ? ready : ops->from_kernel(wait, true);
}

static __always_inline int wait_run(struct wait *wait, const struct wait_ops *ops)
{
	struct watch watch;
	int ready;

	batch_flush();
	call_test_cancel();
	wait->watch = &watch;
	ready = wait_for_result(wait, ops);
	wait->watch = NULL;
	return batch_expect(ready);
}

#endif
