/* SPDX-License-Identifier: GPL-2.0 */
#ifndef SS_TRAP_H
#define SS_TRAP_H

#include "core/session.h"

#define SS_MSG_FLAGS	(MSG_SPLITSTACK | MSG_SPLITSTACK_REST | MSG_SPLITSTACK_ACK | \
			 MSG_SPLITSTACK_DATAGRAMS)

/* The operations that the traps stand in front of. */
static inline const struct proto_ops *ss_trap_base(const struct socket *sock)
{
	return ss_kind(sock->sk)->ops;
}

void ss_trap_enter(struct ss_session *s, enum splitstack_reason reason);
struct ss_session *ss_trap_call(struct socket *sock);
void ss_trap_leave(struct ss_session *s);
int ss_trap_recvmsg(struct ss_session *s, struct socket *sock, struct msghdr *msg, size_t len,
		    int flags);
int ss_trap_ioctl(struct ss_session *s, struct socket *sock, unsigned int cmd, unsigned long arg);
const struct proto_ops *ss_trap_spare_child(struct socket *sock, struct socket *child);
void ss_trap_build(struct proto_ops *traps, const struct socket *sample);

#endif
