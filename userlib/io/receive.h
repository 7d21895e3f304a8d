/* SPDX-License-Identifier: MIT */
/*
 * The steps of every receive. With the RX half locked: peek, copy or lend the bytes, commit
 * and leave. If there were none, receive_must_fail() says whether to go on to the kernel.
 */
#ifndef USERLIB_IO_RECEIVE_H
#define USERLIB_IO_RECEIVE_H

#include "io/call.h"
#include "io/cmsg.h"
#include "ring/tcp.h"
#include "ring/udp.h"

/* Finds the stream's unread bytes, or the next datagram and, if @named, its sender. */
static inline enum outcome receive_peek(const struct session *s, bool named, struct datagram *next)
{
	return s->is_tcp ? ring_peek(&s->slot, &next->span) :
			   udp_peek(&s->slot, named ? s->family : AF_UNSPEC, next);
}

/* Consumes @len bytes of a stream, or the whole datagram. */
static inline enum tcp_commit receive_commit(const struct session *s, const struct datagram *next,
					     size_t len)
{
	if (s->is_tcp)
		return tcp_commit_read(&s->slot, &next->span, len);
	return udp_commit_read(&s->slot, next) ? TCP_QUIET : TCP_RECALLED;
}

void receive_leave(int fd, struct session *s, bool notify);
bool receive_must_fail(int fd, enum outcome outcome, int flags);

/*
 * Copies a datagram as recvmsg does, and returns that call's result. It leaves @msg itself alone,
 * so that the kernel can repeat the call. After the commit, receive_report() fills that in.
 */
size_t receive_copy_record(const struct session *s, const struct splitstack_datagram *record,
			   const struct msghdr *msg, const struct buffer *buffer, int flags,
			   struct cmsg_result *control);
void receive_report(const struct session *s, struct msghdr *msg, int flags,
		    struct cmsg_result control);

/* The usual case of one buffer, done at once. It declines whatever takes more than that. */
ssize_t receive_quickly(const struct descriptor *d, int fd, void *buf, size_t len, int flags);
ssize_t receive_message(int fd, struct msghdr *msg, int flags, bool is_message);

#endif
