// SPDX-License-Identifier: GPL-2.0
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "event_loop.h"

#define EVENTS		64
#define NEVER		INT64_MAX
/* Shorter than a retransmission timeout, whose recall would supply a missing edge. */
#define AUDIT_AFTER	(100 * MS)
/* A writer may have lost the CPU between its bytes and their wake-up. */
#define AUDIT_GRACE_MS	10

struct loop {
	int epoll;
	struct end *ends;
	uint32_t count;
	uint32_t open;
	int64_t wake_at;	/* no end's pause is over sooner */
	bool audited;		/* since an end last moved */
};

static void loop_watch(struct loop *loop, struct end *end, uint32_t interest)
{
	int operation = !interest ? EPOLL_CTL_DEL : end->interest ? EPOLL_CTL_MOD : EPOLL_CTL_ADD;
	struct epoll_event event = { .events = interest, .data.ptr = end };

	if (interest != end->interest && epoll_ctl(loop->epoll, operation, end->fd, &event))
		end_fail(end, FAULT_ERROR, errno);
	end->interest = interest;
}

static void loop_advance(struct loop *loop, struct end *end)
{
	end->need = end_advance(end);
	loop->audited = false;
	if (end->need == NEED_CLOSE) {
		loop_watch(loop, end, 0);
		close(end->fd);
		loop->open--;
	} else if (end->manner->style == STYLE_LIBUV) {
		loop_watch(loop, end, end->need == NEED_INPUT ? EPOLLIN :
				      end->need == NEED_ROOM ? EPOLLOUT : 0);
	}
	if (end->need == NEED_TIME)
		loop->wake_at = MIN(loop->wake_at, end->wake_at);
}

static void loop_deliver(struct loop *loop, struct end *end, uint32_t events)
{
	if (!end->interest)
		end_fail(end, FAULT_READY, 0);
	if (events & (EPOLLRDHUP | EPOLLHUP | EPOLLERR))
		end->hung_up = true;
	if (events & (EPOLLIN | EPOLLHUP | EPOLLERR)) {
		end->readable = true;
		end->available = 0;
	}
	if (events & (EPOLLOUT | EPOLLHUP | EPOLLERR))
		end->writable = true;
	if (end->need != NEED_TIME)
		loop_advance(loop, end);
}

static int loop_wait(struct loop *loop, int timeout_ms)
{
	struct epoll_event events[EVENTS];
	int count = epoll_wait(loop->epoll, events, EVENTS, timeout_ms);

	if (count < 0)
		err(1, "epoll_wait");
	for (int i = 0; i < count; i++)
		loop_deliver(loop, events[i].data.ptr, events[i].events);
	return count;
}

static void loop_end_pauses(struct loop *loop, int64_t now)
{
	loop->wake_at = NEVER;
	for (struct end *end = loop->ends; end < loop->ends + loop->count; end++) {
		if (end->need != NEED_TIME)
			continue;
		if (end->wake_at <= now)
			loop_advance(loop, end);
		else
			loop->wake_at = MIN(loop->wake_at, end->wake_at);
	}
}

/*
 * An end that waits for input has drained its socket, by its style's rule. So if poll
 * finds input, epoll must have an event. This holds however short memory is. Only
 * ends that have waited long are polled, because a poll might mend what is wrong.
 */
static void loop_audit(struct loop *loop)
{
	int64_t now = ledger_now();

	loop->audited = true;
	for (struct end *end = loop->ends; end < loop->ends + loop->count; end++) {
		struct pollfd entry = { .fd = end->fd, .events = POLLIN };

		if (end->need != NEED_INPUT ||
		    ledger_waiting(end->ledger, end->progress, now) < AUDIT_AFTER / 2)
			continue;
		if (poll(&entry, 1, 0) == 1 && !loop_wait(loop, AUDIT_GRACE_MS))
			end_fail(end, FAULT_EDGE, 0);
	}
}

static void loop_turn(struct loop *loop)
{
	int64_t now = ledger_now(), left = loop->wake_at - now;

	if (left <= 0) {
		loop_end_pauses(loop, now);
	} else if (!loop->audited && left > AUDIT_AFTER) {
		if (!loop_wait(loop, AUDIT_AFTER / MS))
			loop_audit(loop);
	} else {
		loop_wait(loop, loop->wake_at == NEVER ? -1 : (int)((left + MS - 1) / MS));
	}
}

void event_loop_run(struct end *ends, uint32_t count)
{
	struct loop loop = {
		.epoll = epoll_create1(0), .ends = ends, .count = count, .wake_at = NEVER,
	};

	if (loop.epoll < 0)
		err(1, "epoll_create1");
	for (struct end *end = ends; end < ends + count; end++) {
		if (end->manner->style == STYLE_THREAD)
			continue;
		if (fcntl(end->fd, F_SETFL, O_NONBLOCK))
			err(1, "O_NONBLOCK");
		if (end->manner->style != STYLE_LIBUV)
			loop_watch(&loop, end, EPOLLIN | EPOLLOUT | EPOLLRDHUP | EPOLLET);
		loop.open++;
		loop_advance(&loop, end);
	}
	while (loop.open)
		loop_turn(&loop);
}
