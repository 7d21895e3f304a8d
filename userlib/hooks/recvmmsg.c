// SPDX-License-Identifier: MIT
/* recvmmsg on a UDP session: many records under one lock and one commit. */
#include <errno.h>

#include "base/clock.h"
#include "base/libc.h"
#include "event/spin.h"
#include "io/batch.h"
#include "io/call.h"
#include "io/cmsg.h"
#include "ring/udp.h"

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

/* The timeout ends no wait: as in the kernel, it is looked at only after a datagram. */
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

/* Writes only what recvmsg does not read, so the call can still be the kernel's. */
static bool gather_copy(const struct gather *g, const struct session *s, struct mmsghdr *message,
			const struct splitstack_datagram *record, uint32_t *control_len)
{
	struct msghdr *msg = &message->msg_hdr;
	struct cmsg_result control;
	struct buffer buffer;
	uint32_t len;

	if (unlikely(!buffer_init(&buffer, msg->msg_iov, msg->msg_iovlen) ||
		     (msg->msg_name && (int)msg->msg_namelen < 0)))
		return false;
	len = size_min(record->len, buffer.left);
	buffer_copy(&buffer, (char *)(record + 1), len, false);
	if (msg->msg_name) {
		union sender from;
		socklen_t from_len = udp_name_sender(record, s->family, &from);

		memcpy(msg->msg_name, &from, size_min(from_len, msg->msg_namelen));
	}
	control = cmsg_write(&s->slot, record, msg);
	*control_len = control.len;
	msg->msg_flags = control.flags | (g->flags & MSG_CMSG_CLOEXEC) |
			 (len < record->len ? MSG_TRUNC : 0);
	message->msg_len = g->flags & MSG_TRUNC ? record->len : len;
	return true;
}

/* Takes up to @most datagrams. RING_TOO_SMALL if the next message is for the kernel to judge. */
static enum outcome gather_from_ring(struct gather *g, const struct session *s, unsigned int most)
{
	socklen_t name_len = s->family == AF_INET ? sizeof(struct sockaddr_in) :
						    sizeof(struct sockaddr_in6);
	struct mmsghdr *messages = g->messages + g->done;
	uint32_t control_len[GATHER_PER_COMMIT], taken = 0;
	unsigned int count = 0;
	struct span span;
	enum outcome outcome = ring_peek(&s->slot, &span);

	if (outcome != RING_READY)
		return outcome;
	for (most = size_min(most, GATHER_PER_COMMIT); count < most && taken < span.len; count++) {
		const struct splitstack_datagram *record = (void *)(span.data + taken);

		if (!gather_copy(g, s, &messages[count], record, &control_len[count]))
			break;
		taken += udp_record_size(record->len);
	}
	if (unlikely(!count))
		return RING_TOO_SMALL;
	if (unlikely(!ring_commit(&s->slot.control->rx.consumed, &span, taken)))
		return RING_RECALLED;
	for (unsigned int i = 0; i < count; i++) {
		messages[i].msg_hdr.msg_controllen = control_len[i];
		if (messages[i].msg_hdr.msg_name)
			messages[i].msg_hdr.msg_namelen = name_len;
	}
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
		receive_leave(g->fd, s);
	}
	if (likely(outcome == RING_READY))
		return 0;
	batch_flush();
	if (outcome == RING_BLOCKED && (g->flags & MSG_DONTWAIT))
		return -EAGAIN;
	if (outcome == RING_BLOCKED || outcome == RING_ASK)
		return gather_from_kernel(g, MSG_SPLITSTACK);
	if (outcome == RING_RECALLED)
		descriptor_recalled(g->fd);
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
	if (err == GATHER_DECLINED)
		return CALL_DECLINED;
	errno = -err;
	return -1;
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
