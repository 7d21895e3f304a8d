// SPDX-License-Identifier: MIT
/* poll and ppoll. */
#include "base/libc.h"
#include "event/wait.h"

/* libc declares that these calls only write to the array. */
#ifndef __clang__
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#endif

static int hook_poll_rings(struct wait *wait)
{
	if (wait->count > SPLITSTACK_SPIN_FDS)
		return READY_UNSURE;
	return ready_set(wait->set, wait->count, wait->watch);
}

static bool hook_poll_has(const struct wait *wait, int fd)
{
	return wait->count <= SPLITSTACK_SPIN_FDS && wait_set_has(wait, fd);
}

static int hook_poll_kernel(struct wait *wait, bool may_sleep)
{
	return LIBC(poll)(wait->set, wait->count, wait_to_ms(wait, may_sleep));
}

static int hook_ppoll_kernel(struct wait *wait, bool may_sleep)
{
	struct timespec timeout;

	return LIBC(ppoll)(wait->set, wait->count, wait_to_timespec(wait, may_sleep, &timeout),
			   wait->mask);
}

static bool hook_poll_is_ours(const struct wait *wait)
{
	return process_has_sessions() && wait->set;
}

PUBLIC int poll(struct pollfd *set, nfds_t count, int timeout)
{
	static const struct wait_ops ops = { hook_poll_rings, hook_poll_kernel, hook_poll_has };
	struct wait wait = { .set = set, .count = count, .timeout_ns = wait_from_ms(timeout) };

	return hook_poll_is_ours(&wait) ? wait_run(&wait, &ops) : LIBC(poll)(set, count, timeout);
}

PUBLIC int ppoll(struct pollfd *set, nfds_t count, const struct timespec *timeout,
		 const sigset_t *mask)
{
	static const struct wait_ops ops = { hook_poll_rings, hook_ppoll_kernel, hook_poll_has };
	struct wait wait = { .set = set, .count = count, .mask = mask };

	if (hook_poll_is_ours(&wait) && wait_from_timespec(&wait, timeout))
		return wait_run(&wait, &ops);
	return LIBC(ppoll)(set, count, timeout, mask);
}

PUBLIC int __poll_chk(struct pollfd *set, nfds_t count, int timeout, size_t size)
{
	if (count > size / sizeof(*set))
		__chk_fail();
	return poll(set, count, timeout);
}

PUBLIC int __ppoll_chk(struct pollfd *set, nfds_t count, const struct timespec *timeout,
		       const sigset_t *mask, size_t size)
{
	if (count > size / sizeof(*set))
		__chk_fail();
	return ppoll(set, count, timeout, mask);
}
