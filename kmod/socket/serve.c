// SPDX-License-Identifier: GPL-2.0
/*
 * Real calls on a session that serves them: the protocol moves what it can, and this waits for
 * the rest. Each returns -EOPNOTSUPP for a call that is the kernel's, or what is left of one.
 */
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
