// SPDX-License-Identifier: MIT
/* sendmmsg on a UDP session: one system call and one route for a run of like messages. */
#include <errno.h>

#include "base/libc.h"
#include "io/call.h"

#define SCATTER_FLAGS	(MSG_DONTWAIT | MSG_NOSIGNAL)

static bool scatter_is_carried(int fd)
{
	struct session *s = descriptor_enter(fd, HALF_TX);
	bool is_udp, migrated;

	if (!s)
		return false;
	is_udp = !s->is_tcp;
	migrated = session_is_migrated(s);
	descriptor_leave(s, HALF_TX);
	if (!migrated)
		descriptor_recalled(fd);
	return is_udp && migrated;
}

static bool scatter_goes_with(const struct msghdr *msg, const struct msghdr *first)
{
	if (msg->msg_iovlen != 1 || !msg->msg_iov || !msg->msg_iov->iov_base ||
	    msg->msg_iov->iov_len - 1 >= UINT16_MAX || msg->msg_controllen ||
	    msg->msg_namelen != first->msg_namelen)
		return false;
	return msg->msg_name == first->msg_name ||
	       (msg->msg_name && first->msg_name &&
		msg->msg_namelen <= sizeof(struct sockaddr_storage) &&
		!memcmp(msg->msg_name, first->msg_name, msg->msg_namelen));
}

/* Sends from the start of @messages. Returns how many went, 0 if the first two differ, or -1. */
static int scatter_run(int fd, struct mmsghdr *messages, unsigned int count, int flags)
{
	struct iovec vector[SCATTER_RUN_MAX];
	struct msghdr run = messages->msg_hdr;
	unsigned int len;
	int sent;

	count = size_min(count, SCATTER_RUN_MAX);
	for (len = 0; len < count && scatter_goes_with(&messages[len].msg_hdr, &run); len++)
		vector[len] = *messages[len].msg_hdr.msg_iov;
	if (len < 2)
		return 0;
	run.msg_iov = vector;
	run.msg_iovlen = len;
	sent = (int)LIBC(sendmsg)(fd, &run, flags | MSG_SPLITSTACK | MSG_SPLITSTACK_DATAGRAMS);
	for (int i = 0; i < sent && i < (int)len; i++)
		messages[i].msg_len = vector[i].iov_len;
	return sent;
}

static int scatter(int fd, struct mmsghdr *messages, unsigned int count, int flags)
{
	unsigned int done = 0;
	int saved = errno, sent;

	do {
		sent = scatter_run(fd, messages + done, count - done, flags);
		done += sent > 0 ? sent : 0;
	} while (sent > 0 && done < count);
	if (!sent)
		sent = LIBC(sendmmsg)(fd, messages + done, count - done, flags | MSG_SPLITSTACK);
	else if (sent > 0)
		return (int)done;
	if (!done)
		return sent;
	/* As in the kernel, an error after the first message is lost. */
	errno = saved;
	return (int)done + (sent > 0 ? sent : 0);
}

PUBLIC int sendmmsg(int fd, struct mmsghdr *messages, unsigned int count, int flags)
{
	if (descriptor_is_ignored(descriptor_find(fd)) || !messages || !count ||
	    (flags & ~SCATTER_FLAGS) || !scatter_is_carried(fd))
		return LIBC(sendmmsg)(fd, messages, count, flags);
	return scatter(fd, messages, size_min(count, IOV_MAX), flags);
}
