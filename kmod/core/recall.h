/* SPDX-License-Identifier: GPL-2.0 */
#ifndef SS_RECALL_H
#define SS_RECALL_H

#include "core/session.h"

void ss_session_take_callbacks(struct ss_session *s);
void ss_session_restore_callbacks(struct sock *sk);
void ss_session_freeze(struct ss_session *s, enum splitstack_reason reason);
void ss_session_freeze_sock(const struct sock *sk, enum splitstack_reason reason);
void ss_session_import_work(struct work_struct *work);
void ss_session_import_first(struct ss_session *s);
void ss_session_recall_locked(struct ss_session *s, enum splitstack_reason reason);
void ss_session_recall(struct ss_session *s, enum splitstack_reason reason);
void ss_session_service(struct ss_session *s);
bool ss_session_catch_up(struct ss_session *s);

/* Keeps the session in the kernel until ss_session_leave(). From here on @s may be NULL. */
static inline void ss_session_enter(struct ss_session *s, enum splitstack_reason reason)
{
	if (!s)
		return;
	atomic_inc(&s->callers);
	/* Pairs with ss_migrate_out(): it sees this caller, or we see its state. */
	smp_mb__after_atomic();
	/* Pairs with ss_session_recall_locked(). */
	if (smp_load_acquire(&s->state) != SS_IN_KERNEL)
		ss_session_recall(s, reason);
}

static inline void ss_session_leave(struct ss_session *s)
{
	if (s)
		atomic_dec_return_release(&s->callers);
}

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

static inline int ss_session_recvmsg(struct ss_session *s, struct socket *sock, struct msghdr *msg,
				     size_t len, int flags)
{
	flags &= ~SS_MSG_FLAGS;
	return ss_session_call(flags & MSG_ERRQUEUE ? NULL : s,
			       ss_native_ops(sock)->recvmsg(sock, msg, len, flags));
}

#endif
