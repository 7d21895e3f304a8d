// SPDX-License-Identifier: GPL-2.0
/*
 * Real calls on a session that serves them: the protocol moves what it can, and this waits for
 * the rest. Each returns -EOPNOTSUPP for a call that is the kernel's, or what is left of one.
 */
#include "core/cause.h"
#include "socket/socket.h"

#define SS_SERVED_FLAGS		(MSG_DONTWAIT | MSG_NOSIGNAL | MSG_WAITALL | MSG_CMSG_COMPAT | \
				 SS_MSG_FLAGS)
#define SS_SERVED_SEND_FLAGS	(SS_SERVED_FLAGS | MSG_MORE | MSG_BATCH | MSG_SPLICE_PAGES)
#define SS_SERVED_RECEIVE_FLAGS	(SS_SERVED_FLAGS | MSG_PEEK | MSG_TRUNC | MSG_CMSG_CLOEXEC)

/* A program that spoils its commit words can make every wait end at once. */
static bool ss_serve_may_retry(void)
{
	cond_resched();
	return !fatal_signal_pending(current);
}

/* Returns 0 or an error. @msg says how far it got. */
int ss_serve_send(struct ss_session *s, struct socket *sock, struct msghdr *msg, bool by_reference)
{
	int err;

	if ((msg->msg_flags & ~SS_SERVED_SEND_FLAGS) || msg->msg_controllen || !msg_data_left(msg))
		return -EOPNOTSUPP;
	while ((err = s->proto->serve_send(s, msg, by_reference)) == -EAGAIN) {
		err = ss_wait_to_send(s, sock, msg->msg_flags);
		if (err != -SPLITSTACK_ERING)
			return err ?: -EOPNOTSUPP;
		if (!ss_serve_may_retry())
			return -EINTR;
	}
	return err;
}

/* Returns 0 or an error. Adds what it has read to *done, which starts at 0. */
int ss_serve_receive(struct ss_session *s, struct socket *sock, struct msghdr *msg, size_t len,
		     int flags, int *done)
{
	bool all = (flags & (MSG_WAITALL | MSG_DONTWAIT)) == MSG_WAITALL;
	int ret;

	/* Nothing would wake a peek that has seen only a part. */
	if ((flags & ~SS_SERVED_RECEIVE_FLAGS) || !len || (all && (flags & MSG_PEEK)))
		return -EOPNOTSUPP;
	msg->msg_namelen = 0;
	do {
		if (!ss_session_has_input(s)) {
			ret = ss_wait_to_receive(s, sock, flags);
			if (ret != -SPLITSTACK_ERING)
				return ret ?: -EOPNOTSUPP;
		}
		ret = s->proto->serve_receive(s, msg, min_t(size_t, len, INT_MAX) - *done, flags);
		if (ret < 0)
			return ret;
		*done += ret;
		if (*done == len || (*done && !all))
			return 0;
	} while (ss_serve_may_retry());
	return -EINTR;
}

/* Of a call that has nothing unusual in its arguments. */
static u32 ss_serve_plain_cause(const struct ss_session *s, int flags, long timeout)
{
	if (!ss_session_serves(s) && !(flags & MSG_SPLITSTACK))
		return SPLITSTACK_CAUSE_UNSEEN;
	return ss_wait_is_timed(timeout) ? SPLITSTACK_CAUSE_TIMEOUT : SPLITSTACK_CAUSE_NONE;
}

/* These two say why a call is about to recall the session, whether or not that serves any. */
u32 ss_serve_send_cause(const struct ss_session *s, struct msghdr *msg, bool by_reference)
{
	u32 flags = msg->msg_flags, odd = flags & ~SS_SERVED_SEND_FLAGS;

	if (msg->msg_controllen)
		return SPLITSTACK_CAUSE_CONTROL;
	if (odd)
		return SS_CAUSE(SEND_FLAG, __ffs(odd));
	if (!msg_data_left(msg))
		return SPLITSTACK_CAUSE_EMPTY;
	if (by_reference && !ss_session_serves(s))
		return SPLITSTACK_CAUSE_SPLICE;
	return ss_serve_plain_cause(s, flags, sock_sndtimeo(s->sk, flags & MSG_DONTWAIT));
}

u32 ss_serve_receive_cause(const struct ss_session *s, size_t len, int flags)
{
	u32 odd = flags & ~SS_SERVED_RECEIVE_FLAGS;

	if (flags & MSG_ERRQUEUE)
		return SPLITSTACK_CAUSE_NONE;	/* it does not recall */
	if (odd || (flags & (MSG_WAITALL | MSG_PEEK)) == (MSG_WAITALL | MSG_PEEK))
		return SS_CAUSE(RECEIVE_FLAG, __ffs(odd ?: MSG_PEEK));
	if (!len)
		return SPLITSTACK_CAUSE_EMPTY;
	return ss_serve_plain_cause(s, flags, sock_rcvtimeo(s->sk, flags & MSG_DONTWAIT));
}
