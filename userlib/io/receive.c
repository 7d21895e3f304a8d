// SPDX-License-Identifier: MIT
/* Receiving on a migrated session. */
#include <errno.h>

#include "io/call.h"
#include "io/cmsg.h"
#include "ring/tcp.h"
#include "ring/udp.h"

#define RECEIVE_FLAGS	\
	(MSG_DONTWAIT | MSG_PEEK | MSG_WAITALL | MSG_TRUNC | MSG_NOSIGNAL | MSG_CMSG_CLOEXEC)

/* Unlocks the session, and enlarges its ring if the module has asked for that. */
void receive_leave(int fd, struct session *s)
{
	bool grow = (load_relaxed(&s->slot.control->rx.flags) & SPLITSTACK_RX_GROW) &&
		    !load_relaxed(&s->rx_fixed);

	descriptor_leave(s, HALF_RX);
	if (unlikely(grow))
		descriptor_grow(fd, HALF_RX, 0);
}

/* What recvmsg reports beside the bytes. */
static void receive_report(const struct call *call, const void *from, socklen_t from_len,
			   const struct cmsg_result *control)
{
	struct msghdr *msg = call->msg;

	if (msg->msg_name) {
		if (from_len)
			memcpy(msg->msg_name, from, size_min(from_len, msg->msg_namelen));
		msg->msg_namelen = from_len;
	}
	msg->msg_controllen = control->len;
	msg->msg_flags = control->flags | (call->flags & MSG_CMSG_CLOEXEC);
}

/* Moves the call on by as much of @span as it has room for, unless the commit is lost. */
static enum tcp_commit receive_span(struct call *call, const struct slot *slot,
				    const struct span *span)
{
	size_t len = size_min(span->len, call->buffer.left);
	enum tcp_commit commit = TCP_QUIET;

	if (likely(!(call->flags & MSG_TRUNC)))
		buffer_copy(&call->buffer, span->data, len, false);
	if (likely(!(call->flags & MSG_PEEK)))
		commit = tcp_commit_read(slot, span, len);
	else if (ring_reads_lane(slot) || !ring_is_unchanged(slot, span))
		commit = TCP_RECALLED;	/* a shortcut's writer could change what a peek has seen */
	if (likely(commit != TCP_RECALLED)) {
		buffer_advance(&call->buffer, len);
		receive_report(call, NULL, 0, &(struct cmsg_result) { 0 });
	}
	return commit;
}

/* Takes what there is, and unlocks the session. */
static enum outcome receive_stream(struct call *call, struct session *s)
{
	struct span span;
	enum outcome outcome = ring_peek(&s->slot, &span);
	enum tcp_commit commit = TCP_QUIET;
	bool notify;

	store_relaxed(&s->policy.long_reads, call->buffer.left > BULK_READ_BYTES);
	if (outcome == RING_READY)
		commit = receive_span(call, &s->slot, &span);
	notify = commit == TCP_NOTIFY;
	while (outcome == RING_READY && commit != TCP_RECALLED && call->buffer.left &&
	       !(call->flags & MSG_PEEK) && ring_has_seam(&s->slot, &span)) {
		outcome = ring_peek(&s->slot, &span);
		if (outcome != RING_READY)
			break;
		commit = receive_span(call, &s->slot, &span);
		notify = true;	/* both ends may have something to learn here */
	}
	receive_leave(call->fd, s);
	if (notify)
		call_notify_after_read(call->fd);
	return unlikely(commit == TCP_RECALLED) ? RING_RECALLED : outcome;
}

/* Takes one datagram, and unlocks the session. */
static enum outcome receive_datagram(struct call *call, struct session *s, ssize_t *result)
{
	struct datagram datagram;
	enum outcome outcome = udp_peek(&s->slot, s->family, &datagram);
	struct cmsg_result control = { 0 };
	size_t len = 0;

	if (outcome == RING_READY) {
		len = size_min(datagram.span.len, call->buffer.left);
		buffer_copy(&call->buffer, datagram.span.data, len, false);
		control = cmsg_write(&s->slot, udp_record(&datagram), call->msg);
		if (call->flags & MSG_PEEK ?
		    !ring_is_unchanged(&s->slot, &datagram.span) :
		    !udp_commit_read(&s->slot, &datagram))
			outcome = RING_RECALLED;
	}
	receive_leave(call->fd, s);
	if (outcome == RING_READY) {
		control.flags |= len < datagram.span.len ? MSG_TRUNC : 0;
		receive_report(call, &datagram.from, datagram.from_len, &control);
		*result = (ssize_t)(call->flags & MSG_TRUNC ? datagram.span.len : len);
	}
	return outcome;
}

/* The ring has not finished the call. Returns as call_wait() does. */
static bool receive_more(struct call *call, enum outcome outcome, bool is_tcp, struct session **s,
			 ssize_t *result)
{
	if (unlikely(outcome == RING_RECALLED)) {
		descriptor_recalled(call->fd);
		*result = call_finish_in_kernel(call);
		return false;
	}
	/* O_NONBLOCK is another process's to change, so only the flag spares the system call. */
	if (outcome == RING_BLOCKED && (call->flags & MSG_DONTWAIT)) {
		errno = EAGAIN;
		*result = -1;
		return false;
	}
	return call_wait(call, is_tcp, s, result);
}

static ssize_t receive_tcp(struct call *call, struct session *s)
{
	bool all = (call->flags & (MSG_WAITALL | MSG_DONTWAIT)) == MSG_WAITALL;
	enum outcome outcome;
	ssize_t result;

	do {
		outcome = receive_stream(call, s);
		/* A short read says that nothing is left, and what a recall took brings no edge. */
		if (unlikely(outcome == RING_RECALLED) && call->buffer.done && !all)
			call->flags |= MSG_DONTWAIT;
		else if (call->buffer.done && (!all || !call->buffer.left))
			return (ssize_t)call->buffer.done;
		/* To wait for more than a peek has seen is to wait with data in the ring. */
		if (unlikely(call->buffer.done && (call->flags & MSG_PEEK)))
			return CALL_DECLINED;
	} while (receive_more(call, outcome, true, &s, &result));
	return result;
}

static ssize_t receive_udp(struct call *call, struct session *s)
{
	enum outcome outcome;
	ssize_t result;

	do
		outcome = receive_datagram(call, s, &result);
	while (outcome != RING_READY && receive_more(call, outcome, false, &s, &result));
	return result;
}

/* Returns the length read, or CALL_DECLINED with the reason in *outcome. */
static ssize_t receive_bytes(struct session *s, void *buf, size_t len, enum outcome *outcome,
			     enum tcp_commit *commit)
{
	struct datagram datagram;

	*outcome = s->is_tcp ? ring_peek(&s->slot, &datagram.span) :
			       udp_peek(&s->slot, AF_UNSPEC, &datagram);
	if (*outcome != RING_READY || ring_has_seam(&s->slot, &datagram.span))
		return CALL_DECLINED;
	store_relaxed(&s->policy.long_reads, s->is_tcp && len > BULK_READ_BYTES);
	len = size_min(len, datagram.span.len);
	memcpy(buf, datagram.span.data, len);
	if (s->is_tcp)
		*commit = tcp_commit_read(&s->slot, &datagram.span, len);
	else if (udp_commit_read(&s->slot, &datagram))
		*commit = TCP_QUIET;
	return *commit == TCP_RECALLED ? CALL_DECLINED : (ssize_t)len;
}

ssize_t call_receive_quickly(const struct descriptor *d, int fd, void *buf, size_t len, int flags)
{
	enum tcp_commit commit = TCP_RECALLED;
	enum outcome outcome;
	struct session *s;
	ssize_t ret;

	if (unlikely((flags & ~(MSG_DONTWAIT | MSG_NOSIGNAL)) || !buf || !len))
		return CALL_DECLINED;
	call_test_cancel();
	s = descriptor_lock(d, HALF_RX);
	if (unlikely(!s))
		return CALL_DECLINED;
	ret = receive_bytes(s, buf, len, &outcome, &commit);
	receive_leave(fd, s);
	if (unlikely(commit == TCP_NOTIFY))
		call_notify_after_read(fd);
	if (outcome != RING_BLOCKED || !(flags & MSG_DONTWAIT))
		return ret;
	errno = EAGAIN;
	return -1;
}

ssize_t call_receive(int fd, struct msghdr *msg, int flags, bool is_message)
{
	struct call call = {
		.fd = fd,
		.flags = flags,
		.half = HALF_RX,
		.is_message = is_message,
		.msg = msg,
	};
	struct session *s;

	if (unlikely((flags & ~RECEIVE_FLAGS) || (msg->msg_name && (int)msg->msg_namelen < 0)))
		return CALL_DECLINED;
	s = call_begin(&call);
	if (!s)
		return CALL_DECLINED;
	/* The one common use of no buffer is to ask for a datagram's length. */
	if (unlikely(!call.buffer.left && (s->is_tcp || !(flags & MSG_TRUNC)))) {
		descriptor_leave(s, HALF_RX);
		return CALL_DECLINED;
	}
	return s->is_tcp ? receive_tcp(&call, s) : receive_udp(&call, s);
}
