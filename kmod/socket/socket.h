/* SPDX-License-Identifier: GPL-2.0 */
#ifndef SS_SOCKET_H
#define SS_SOCKET_H

#include <linux/kernel_stat.h>
#include <linux/sched/clock.h>
#include <linux/sched/signal.h>
#include <linux/sched/stat.h>

#include "parts.h"

/* Spinning pays only while this CPU has nothing else to do. */
static inline bool ss_spin_may_go_on(void)
{
	return single_task_running() && !need_resched() && !signal_pending(current);
}

/* For how long this CPU has spun. */
DECLARE_PER_CPU(u64, ss_spin_ns);

struct ss_spin {
	u64 until;
	u64 at;			/* these two as of the last turn */
	unsigned long work;
};

/* Changes when the spinner has lost its CPU, to arriving packets or to another task. */
static inline unsigned long ss_spin_other_work(void)
{
	return raw_cpu_read(kstat.softirqs[NET_RX_SOFTIRQ]) + current->nivcsw;
}

static inline struct ss_spin ss_spin_begin(u64 spin_ns)
{
	u64 now = local_clock();

	return (struct ss_spin) { now + spin_ns, now, ss_spin_other_work() };
}

/* A turn is over. It counts as spinning if it was @in_vain, and nothing else ran meanwhile. */
static inline void ss_spin_count(struct ss_spin *spin, bool in_vain)
{
	u64 now = local_clock();
	unsigned long work = ss_spin_other_work();

	if (in_vain && work == spin->work)
		this_cpu_add(ss_spin_ns, now - spin->at);
	spin->at = now;
	spin->work = work;
}

static inline bool ss_spin_goes_on(struct ss_spin *spin)
{
	ss_spin_count(spin, true);
	return ss_spin_may_go_on() && spin->at < spin->until;
}

/* A timeout covers the whole call, which only the kernel's own can ensure over several waits. */
static inline bool ss_wait_is_timed(long timeout)
{
	return timeout && timeout != MAX_SCHEDULE_TIMEOUT;
}

/* close_watch.c */
int ss_close_watch_add(int fd, struct file *file);

/* serve.c */
int ss_serve_send(struct ss_session *s, struct socket *sock, struct msghdr *msg, bool by_reference);
int ss_serve_receive(struct ss_session *s, struct socket *sock, struct msghdr *msg, size_t len,
		     int flags, int *done);
u32 ss_serve_send_cause(const struct ss_session *s, struct msghdr *msg, bool by_reference);
u32 ss_serve_receive_cause(const struct ss_session *s, size_t len, int flags);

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
