// SPDX-License-Identifier: MIT
/* epoll's waits. A spin treats the instance as one descriptor to poll. */
#include <limits.h>

#include "base/libc.h"
#include "event/interest.h"
#include "event/ready_list.h"
#include "event/wait.h"

enum epoll_form { FORM_WAIT, FORM_PWAIT, FORM_PWAIT2 };

struct epoll_wait {
	struct wait wait;
	struct pollfd instance;
	enum epoll_form form;
	struct epoll_event *events;
	int room;
	struct ready_list_question question;
};

static int hook_epoll_rings(struct wait *wait)
{
	struct epoll_wait *call = (struct epoll_wait *)wait;

	return ready_list_answer(call->instance.fd, call->events, call->room, &call->question,
			     wait->watch);
}

static int hook_epoll_kernel(struct wait *wait, bool may_sleep)
{
	struct epoll_wait *call = (struct epoll_wait *)wait;
	int fd = call->instance.fd, ready;
	struct timespec timeout;

	if (call->form == FORM_WAIT)
		ready = LIBC(epoll_wait)(fd, call->events, call->room, wait_to_ms(wait, may_sleep));
	else if (call->form == FORM_PWAIT)
		ready = LIBC(epoll_pwait)(fd, call->events, call->room, wait_to_ms(wait, may_sleep),
					  wait->mask);
	else
		ready = LIBC(epoll_pwait2)(fd, call->events, call->room,
					   wait_to_timespec(wait, may_sleep, &timeout), wait->mask);
	if (call->question.ready_list)
		ready_list_compare(&call->question, call->events, ready, call->room);
	return ready;
}

static bool hook_epoll_has(const struct wait *wait, int fd)
{
	return interest_may_be_in(wait->set->fd, fd);
}

/* Invalid arguments are left for the kernel to refuse. */
static bool hook_epoll_is_ours(const struct epoll_event *events, int room)
{
	return process_has_sessions() && events && room > 0 &&
	       room <= INT_MAX / (int)sizeof(*events);
}

static NOINLINE int hook_epoll_run(enum epoll_form form, int fd, struct epoll_event *events,
				   int room, int64_t timeout_ns, const sigset_t *mask)
{
	static const struct wait_ops ops = { hook_epoll_rings, hook_epoll_kernel, hook_epoll_has };
	struct epoll_wait call = {
		.wait = { &call.instance, 1, mask, timeout_ns, NULL },
		.instance = { .fd = fd, .events = POLLIN },
		.form = form,
		.events = events,
		.room = room,
	};

	return wait_run(&call.wait, &ops);
}

PUBLIC int epoll_wait(int fd, struct epoll_event *events, int room, int timeout)
{
	if (!hook_epoll_is_ours(events, room))
		return LIBC(epoll_wait)(fd, events, room, timeout);
	return hook_epoll_run(FORM_WAIT, fd, events, room, wait_from_ms(timeout), NULL);
}

PUBLIC int epoll_pwait(int fd, struct epoll_event *events, int room, int timeout,
		       const sigset_t *mask)
{
	if (!hook_epoll_is_ours(events, room))
		return LIBC(epoll_pwait)(fd, events, room, timeout, mask);
	return hook_epoll_run(FORM_PWAIT, fd, events, room, wait_from_ms(timeout), mask);
}

PUBLIC int epoll_pwait2(int fd, struct epoll_event *events, int room,
			const struct timespec *timeout, const sigset_t *mask)
{
	struct wait wait;

	if (!hook_epoll_is_ours(events, room) || !wait_from_timespec(&wait, timeout))
		return LIBC(epoll_pwait2)(fd, events, room, timeout, mask);
	return hook_epoll_run(FORM_PWAIT2, fd, events, room, wait.timeout_ns, mask);
}

PUBLIC int epoll_ctl(int fd, int operation, int target, struct epoll_event *event)
{
	return interest_control(fd, operation, target, event);
}
