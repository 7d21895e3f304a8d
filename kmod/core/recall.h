/* SPDX-License-Identifier: GPL-2.0 */
#ifndef SS_RECALL_H
#define SS_RECALL_H

#include "core/session.h"

void ss_session_take_callbacks(struct ss_session *s);
void ss_session_restore_callbacks(struct sock *sk);
void ss_session_freeze(struct ss_session *s, enum splitstack_reason reason);
void ss_session_freeze_sock(const struct sock *sk, enum splitstack_reason reason);
void ss_session_import_work(struct work_struct *work);
void ss_session_recall_locked(struct ss_session *s, enum splitstack_reason reason);
void ss_session_recall(struct ss_session *s, enum splitstack_reason reason);
void ss_session_service(struct ss_session *s);
void ss_session_catch_up(struct ss_session *s);

/* Around one of the kernel's own calls that needs the session. In all of these @s may be NULL. */
void ss_session_enter(struct ss_session *s, enum splitstack_reason reason);
void ss_session_leave(struct ss_session *s);
int ss_session_recvmsg(struct ss_session *s, struct socket *sock, struct msghdr *msg, size_t len,
		       int flags);

/* The result of @call, made between ss_session_enter() and ss_session_leave(). */
#define ss_session_call(s, call) ({				\
	struct ss_session *__s = (s);				\
	ssize_t __ret;						\
								\
	ss_session_enter(__s, SPLITSTACK_REASON_CALL);		\
	__ret = (call);						\
	ss_session_leave(__s);					\
	__ret;							\
})

#endif
