/* SPDX-License-Identifier: GPL-2.0 */
#ifndef SS_SOCKET_H
#define SS_SOCKET_H

#include <linux/sched/signal.h>
#include <linux/sched/stat.h>

#include "parts.h"

/* Spinning pays only while this CPU has nothing else to do. */
static inline bool ss_spin_may_go_on(void)
{
	return single_task_running() && !need_resched() && !signal_pending(current);
}

/* close_watch.c */
int ss_close_watch_add(int fd, struct file *file);

/* serve.c */
int ss_serve_send(struct ss_session *s, struct socket *sock, struct msghdr *msg, bool by_reference);
int ss_serve_receive(struct ss_session *s, struct socket *sock, struct msghdr *msg, size_t len,
		     int flags, int *done);

/* trap.c */
bool ss_trap_is_plain(const struct socket *sock);
int ss_trap_init(void);

/* untrapped.c */
void ss_untrapped_watch(struct ss_session *s);
void ss_untrapped_forget(struct ss_session *s);
void ss_untrapped_begin_grace(struct ss_session *s);
bool ss_untrapped_grace_is_over(const struct ss_session *s);
bool ss_untrapped_has_sleeper(const struct ss_session *s);

/* wait.c */
int ss_wait_wake(struct wait_queue_entry *entry, unsigned int mode, int sync, void *key);

/* These return 0 to have the kernel take the call, and -SPLITSTACK_ERING for the ring. */
int ss_wait_to_receive(struct ss_session *s, struct socket *sock, int flags);
int ss_wait_to_send(struct ss_session *s, struct socket *sock, int flags);

#endif
