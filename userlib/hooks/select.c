// SPDX-License-Identifier: MIT
/* select and pselect. Sets that are short enough are turned into poll's, on the stack. */
#include <string.h>

#include "base/libc.h"
#include "event/wait.h"

#define SELECT_SETS	3

/* What each of the three sets asks. */
static const short hook_select_events[SELECT_SETS] = { POLLIN, POLLOUT, POLLPRI };

struct select_wait {
	struct wait wait;
	int limit;
	fd_set *sets[SELECT_SETS];
};

/* A program may have allocated no more of a set than this. */
static size_t hook_select_words(const struct select_wait *call)
{
	return ((size_t)call->limit + NFDBITS - 1) / NFDBITS;
}

static unsigned long hook_select_word(const fd_set *set, size_t word)
{
	return set ? (unsigned long)set->fds_bits[word] : 0;
}

/* Lists the descriptors in the sets. False if they are too many. */
static bool hook_select_list(struct select_wait *call)
{
	struct wait *wait = &call->wait;

	if (call->limit < 0 || call->limit > FD_SETSIZE)
		return false;
	for (size_t word = 0; word < hook_select_words(call); word++) {
		unsigned long in = hook_select_word(call->sets[0], word);
		unsigned long out = hook_select_word(call->sets[1], word);
		unsigned long urgent = hook_select_word(call->sets[2], word);

		for (unsigned long left = in | out | urgent; left; left &= left - 1) {
			int bit = __builtin_ctzl(left), fd = (int)word * NFDBITS + bit;
			short events = (in >> bit & 1 ? POLLIN : 0) |
				       (out >> bit & 1 ? POLLOUT : 0) |
				       (urgent >> bit & 1 ? POLLPRI : 0);

			if (fd >= call->limit)
				break;
			if (wait->count == SELECT_FDS_MAX)
				return false;
			wait->set[wait->count++] = (struct pollfd) { .fd = fd, .events = events };
		}
	}
	return true;
}

/* Writes what was @asked, or else what was found, into the sets. Counts the bits. */
static int hook_select_fill(const struct select_wait *call, bool asked)
{
	const struct pollfd *entry, *end = call->wait.set + call->wait.count;
	int bits = 0;

	for (int i = 0; i < SELECT_SETS; i++) {
		if (!call->sets[i])
			continue;
		memset(call->sets[i], 0, hook_select_words(call) * sizeof(fd_mask));
		for (entry = call->wait.set; entry < end; entry++) {
			if ((asked ? entry->events : entry->revents) & hook_select_events[i]) {
				FD_SET(entry->fd, call->sets[i]);
				bits++;
			}
		}
	}
	return bits;
}

/* The program's sets are overwritten only once something is ready. */
static int hook_select_rings(struct wait *wait)
{
	int ready = ready_set(wait->set, wait->count, wait->watch);

	return ready > 0 ? hook_select_fill((struct select_wait *)wait, false) : ready;
}

static int hook_select_looked(const struct select_wait *call, bool may_sleep, int ready)
{
	if (!ready && !may_sleep)
		hook_select_fill(call, true);
	return ready;
}

static struct timeval hook_select_timeval(int64_t ns)
{
	int64_t us = (ns + NSEC_PER_USEC - 1) / NSEC_PER_USEC;

	return (struct timeval) { us / USEC_PER_SEC, us % USEC_PER_SEC };
}

static int hook_select_kernel(struct wait *wait, bool may_sleep)
{
	const struct select_wait *call = (struct select_wait *)wait;
	struct timeval left = hook_select_timeval(may_sleep ? wait->timeout_ns : 0);
	bool forever = may_sleep && wait->timeout_ns < 0;
	int ready = LIBC(select)(call->limit, call->sets[0], call->sets[1], call->sets[2],
				 forever ? NULL : &left);

	if (may_sleep && !forever)
		wait_set_timeout(wait, left.tv_sec, left.tv_usec * NSEC_PER_USEC);
	return hook_select_looked(call, may_sleep, ready);
}

static int hook_pselect_kernel(struct wait *wait, bool may_sleep)
{
	const struct select_wait *call = (struct select_wait *)wait;
	struct timespec left;

	return hook_select_looked(call, may_sleep,
				  LIBC(pselect)(call->limit, call->sets[0], call->sets[1],
						call->sets[2],
						wait_to_timespec(wait, may_sleep, &left),
						wait->mask));
}

static __always_inline int hook_select_run(struct select_wait *call, const struct wait_ops *ops)
{
	int ready;

	/* With an empty list the call is the kernel's. */
	if (!hook_select_list(call))
		call->wait.count = 0;
	ready = wait_run(&call->wait, ops);
	for (int i = 0; !ready && call->wait.count && i < SELECT_SETS; i++)
		if (call->sets[i])
			memset(call->sets[i], 0, hook_select_words(call) * sizeof(fd_mask));
	return ready;
}

static bool hook_select_set_timeout(struct wait *wait, const struct timeval *timeout)
{
	wait->timeout_ns = WAIT_FOREVER;
	return !timeout || (timeout->tv_usec >= 0 && timeout->tv_usec < USEC_PER_SEC &&
			    wait_set_timeout(wait, timeout->tv_sec,
					     timeout->tv_usec * NSEC_PER_USEC));
}

PUBLIC int select(int limit, fd_set *in, fd_set *out, fd_set *urgent, struct timeval *timeout)
{
	static const struct wait_ops ops = { hook_select_rings, hook_select_kernel, wait_set_has };
	struct pollfd set[SELECT_FDS_MAX];
	struct select_wait call = { { .set = set }, limit, { in, out, urgent } };
	int ready;

	if (!process_has_sessions() || !hook_select_set_timeout(&call.wait, timeout))
		return LIBC(select)(limit, in, out, urgent, timeout);
	ready = hook_select_run(&call, &ops);
	if (timeout)
		*timeout = hook_select_timeval(call.wait.timeout_ns);
	return ready;
}

PUBLIC int pselect(int limit, fd_set *in, fd_set *out, fd_set *urgent,
		   const struct timespec *timeout, const sigset_t *mask)
{
	static const struct wait_ops ops = { hook_select_rings, hook_pselect_kernel, wait_set_has };
	struct pollfd set[SELECT_FDS_MAX];
	struct select_wait call = { { .set = set, .mask = mask }, limit, { in, out, urgent } };

	if (!process_has_sessions() || !wait_from_timespec(&call.wait, timeout))
		return LIBC(pselect)(limit, in, out, urgent, timeout, mask);
	return hook_select_run(&call, &ops);
}
