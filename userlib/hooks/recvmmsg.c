// SPDX-License-Identifier: MIT
/* recvmmsg on a UDP session: many records under one lock and one commit. */
#include <errno.h>

#include "base/clock.h"
#include "base/libc.h"
#include "event/spin.h"
#include "io/batch.h"
#include "io/receive.h"

#define GATHER_FLAGS	\
	(MSG_DONTWAIT | MSG_WAITFORONE | MSG_WAITALL | MSG_TRUNC | MSG_NOSIGNAL | MSG_CMSG_CLOEXEC)
#define GATHER_DECLINED		1

struct gather {
	int fd;
	int flags;
	struct mmsghdr *messages;
	unsigned int count;
	unsigned int done;
	struct timespec *timeout;
	int64_t deadline_ns;
};

/* As in the kernel, the timeout is checked only after a datagram, and never ends a wait. */
static bool gather_has_time(const struct gather *g)
{
	int64_t left;

	if (likely(!g->timeout))
		return true;
	left = g->deadline_ns - clock_now_ns();
	left = left > 0 ? left : 0;
	*g->timeout = (struct timespec) { left / NSEC_PER_SEC, left % NSEC_PER_SEC };
	return left;
}

/* Takes up to @most datagrams. RING_TOO_SMALL leaves a doubtful msghdr to the kernel. */
static enum outcome gather_from_ring(struct gather *g, const struct session *s, unsigned int most)
{
	struct mmsghdr *messages = g->messages + g->done;
	struct cmsg_result control[GATHER_PER_COMMIT];
	uint32_t count = 0, taken = 0;
	struct span span;
	enum outcome outcome = ring_peek(&s->slot, &span);

	if (outcome != RING_READY)
		return outcome;
	for (most = size_min(most, GATHER_PER_COMMIT); count < most && taken < span.len; count++) {
		const struct splitstack_datagram *record = (void *)(span.data + taken);
		const struct msghdr *msg = &messages[count].msg_hdr;
		struct buffer buffer;

		if (unlikely(!buffer_init(&buffer, msg->msg_iov, msg->msg_iovlen) ||
			     (msg->msg_name && (int)msg->msg_namelen < 0)))
			break;
		messages[count].msg_len = receive_copy_record(s, record, msg, &buffer, g->flags,
							      &control[count]);
		taken += udp_record_size(record->len);
	}
	if (unlikely(!count))
		return RING_TOO_SMALL;
	if (unlikely(!ring_commit(&s->slot.control->rx.consumed, &span, taken)))
		return RING_RECALLED;
	for (uint32_t i = 0; i < count; i++)
		receive_report(s, &messages[i].msg_hdr, g->flags, control[i]);
	g->done += count;
	return RING_READY;
}

/* With @tag, this is the wait for the ring. Returns 0 or -errno. */
static int gather_from_kernel(struct gather *g, int tag)
{
	struct mmsghdr *message = &g->messages[g->done];
	int flags = (g->flags & ~MSG_WAITFORONE) | tag | (g->done ? MSG_SPLITSTACK_REST : 0);
	int saved = errno, err;
	ssize_t len = LIBC(recvmsg)(g->fd, &message->msg_hdr, flags);

	if (len >= 0) {
		message->msg_len = len;
		g->done++;
		return 0;
	}
	err = -errno;
	errno = saved;
	return err;
}

/* Returns 0 with more received, GATHER_DECLINED, or -errno: SPLITSTACK_ERING to look again. */
static int gather_step(struct gather *g)
{
	struct session *s = descriptor_enter(g->fd, HALF_RX);
	bool late = g->timeout && clock_now_ns() >= g->deadline_ns;
	enum outcome outcome = RING_TOO_SMALL;

	if (likely(s && !s->is_tcp))
		outcome = gather_from_ring(g, s, late ? 1 : g->count - g->done);
	if (likely(s)) {
		spin_note_receive(g->fd);
		receive_leave(g->fd, s, false);
	}
	if (likely(outcome == RING_READY))
		return 0;
	batch_flush();
	if (receive_must_fail(g->fd, outcome, g->flags))
		return -EAGAIN;
	if (outcome == RING_BLOCKED || outcome == RING_ASK)
		return gather_from_kernel(g, MSG_SPLITSTACK);
	return g->done ? gather_from_kernel(g, 0) : GATHER_DECLINED;
}

static int gather(struct gather *g)
{
	int err;

	call_test_cancel();
	do {
		err = gather_step(g);
		if (g->done && (g->flags & MSG_WAITFORONE))
			g->flags |= MSG_DONTWAIT;
	} while (err == -SPLITSTACK_ERING || (!err && gather_has_time(g) && g->done < g->count));
	if (g->done)
		return (int)g->done;
	return err == GATHER_DECLINED ? CALL_DECLINED : (int)call_fail(-err);
}

static bool gather_set_deadline(struct gather *g)
{
	const struct timespec *timeout = g->timeout;

	if (timeout->tv_sec < 0 || timeout->tv_sec >= INT32_MAX || timeout->tv_nsec < 0 ||
	    timeout->tv_nsec >= NSEC_PER_SEC)
		return false;
	g->deadline_ns = clock_now_ns() + timeout->tv_sec * NSEC_PER_SEC + timeout->tv_nsec;
	return true;
}

PUBLIC FLATTEN int recvmmsg(int fd, struct mmsghdr *messages, unsigned int count, int flags,
			    struct timespec *timeout)
{
	struct gather g = { fd, flags, messages, count, 0, timeout, 0 };
	int ret = CALL_DECLINED;

	if (!descriptor_is_ignored(descriptor_find(fd)) && messages && count &&
	    !(flags & ~GATHER_FLAGS) && (!timeout || gather_set_deadline(&g)))
		ret = gather(&g);
	if (ret != CALL_DECLINED)
		return ret;
	batch_flush();
	return LIBC(recvmmsg)(fd, messages, count, flags, timeout);
}
