// SPDX-License-Identifier: GPL-2.0
/*
 * Steps of several calls, in which timing decides how the bytes are split and
 * which edges epoll sees. They compare the bytes as a whole.
 */
#include <err.h>
#include <poll.h>
#include <pthread.h>
#include <sys/epoll.h>
#include <sys/param.h>

#include "sequence_stage.h"

#define BULK_MIN	40000
#define BULK_MAX	400000
#define SMALL_BUFFER	8192
#define LARGE_BUFFER	200000

static unsigned char received[BULK_MAX];

/* Reads what earlier steps left. False if the pair is in no state for a transfer. */
static bool transfer_begin(const struct act *act)
{
	struct pollfd urgent = { .fd = act->fd, .events = POLLPRI };
	ssize_t len;

	/* Bytes short of the low-water mark wake nobody, even if they complete a read. */
	if (act->stage->ending || act->self->astray || act->peer->astray || act->self->lowat > 1)
		return false;
	while ((len = recv(act->fd, received, BULK_MAX, MSG_DONTWAIT)) >= 0)
		act->result->control = sequence_hash(act->result->control, received, len);
	act->peer->consumed = act->peer->sent;
	return errno == EAGAIN && !poll(&urgent, 1, 0) && !act->peer->corked;
}

/* Records the bytes, and takes whichever edges there are. */
static void transfer_end(const struct act *act, long len)
{
	struct epoll_event events[2];

	act_return(act, len);
	len = MAX(len, 0);
	act->result->bytes = sequence_hash(0, received, len);
	act->peer->sent += len;
	act->peer->consumed += len;
	if (act->stage->tcp && !stage_settle_acks(act->stage, !act->step->end))
		act->result->stalled = true;
	epoll_wait(act->stage->edge, events, 2, 0);
}

/* Fills the buffers until they refuse. Returns the new total, or -1. */
static long transfer_fill(const struct act *act, long sent, long total)
{
	while (sent < total) {
		size_t at = sent % STAGE_PATTERN_SIZE;
		size_t piece = MIN((size_t)(total - sent), STAGE_PATTERN_SIZE - at);
		ssize_t len = send(act->peer->fds[0], act->stage->pattern + at, piece,
				   MSG_DONTWAIT);

		if (len < 0)
			return errno == EAGAIN ? sent : -1;
		sent += len;
	}
	return sent;
}

/* Sleeps only in poll, so a lost wake-up stalls it. */
static long transfer_pump(const struct act *act, long total)
{
	struct pollfd ready[2] = { { act->fd, POLLIN, 0 }, { act->peer->fds[0], POLLOUT, 0 } };
	long sent = 0, got = 0;

	while (got < total) {
		ssize_t len;

		sent = transfer_fill(act, sent, total);
		if (sent < 0 || poll(ready, sent < total ? 2 : 1, STAGE_PATIENCE_S * 1000) <= 0)
			return -1;
		len = recv(act->fd, received + got, MIN(total - got, 9000 + act->step->len),
			   MSG_DONTWAIT);
		if (!len || (len < 0 && errno != EAGAIN))
			return -1;
		got += MAX(len, 0);
	}
	errno = 0;
	return got;
}

void act_bulk(const struct act *act)
{
	bool cramped = act->step->parts % 2;
	long len;

	if (!transfer_begin(act))
		return;
	if (cramped)
		stage_set(act->peer->fds[0], SOL_SOCKET, SO_SNDBUF, SMALL_BUFFER);
	len = transfer_pump(act, BULK_MIN + act->step->salt % (BULK_MAX - BULK_MIN));
	if (cramped)
		stage_set(act->peer->fds[0], SOL_SOCKET, SO_SNDBUF, LARGE_BUFFER);
	transfer_end(act, len);
}

static size_t transfer_await_len(const struct act *act)
{
	return 2 + act->step->len % 1000;
}

/* A stream comes in two pieces, so that the receiver wakes with part of what it wants. */
static void *transfer_send_late(void *arg)
{
	const struct act *act = arg;
	size_t len = transfer_await_len(act), first = act->stage->tcp ? len / 2 : len;

	sched_yield();
	send(act->peer->fds[0], act_payload(act), first, 0);
	sched_yield();
	if (first < len)
		send(act->peer->fds[0], act_payload(act) + first, len - first, 0);
	return NULL;
}

void act_await(const struct act *act)
{
	socklen_t size = sizeof(act->result->value);
	pthread_t sender;
	long len;

	if (act->self->nonblocking || act->peer->held || !transfer_begin(act))
		return;
	/* A pending error would fail the send, and leave the receiver waiting. */
	getsockopt(act->peer->fds[0], SOL_SOCKET, SO_ERROR, &act->result->value, &size);
	if (pthread_create(&sender, NULL, transfer_send_late, (void *)act))
		errx(1, "pthread_create");
	errno = 0;
	len = recv(act->fd, received, transfer_await_len(act), MSG_WAITALL);
	pthread_join(sender, NULL);
	transfer_end(act, len);
}
