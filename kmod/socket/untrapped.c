// SPDX-License-Identifier: GPL-2.0
/*
 * Callers that the traps do not see.
 *
 * If a socket was shared when it got its traps, some thread may have loaded the
 * old operations just before. After a tasks-RCU grace period that thread has
 * left or is asleep on the socket, where it can be found.
 *
 * Such a thread may also replace the operations (kTLS and IPV6_ADDRFORM do), as
 * a retired session's callers do openly. The socket is then released without
 * our trap, so these sessions are watched and ended once it is dead.
 */
#include <linux/module.h>

#include "socket/untrapped.h"
#include "socket/wait.h"

#define SS_STRAY_REAP_INTERVAL	HZ

static LIST_HEAD(ss_strays);
static DEFINE_SPINLOCK(ss_strays_lock);
static unsigned long ss_graces_begun, ss_graces_over;

static void ss_stray_reap(struct work_struct *work);
static DECLARE_DEFERRABLE_WORK(ss_reap_work, ss_stray_reap);

static void ss_stray_reap(struct work_struct *work)
{
	struct ss_session *s, *next;
	LIST_HEAD(dead);

	/* The release trap takes a session off the list before its socket is dead. */
	spin_lock(&ss_strays_lock);
	list_for_each_entry_safe(s, next, &ss_strays, stray)
		if (sock_flag(s->sk, SOCK_DEAD))
			list_move(&s->stray, &dead);
	if (!list_empty(&ss_strays))
		schedule_delayed_work(&ss_reap_work, SS_STRAY_REAP_INTERVAL);
	spin_unlock(&ss_strays_lock);

	list_for_each_entry_safe(s, next, &dead, stray) {
		ss_session_end(s);
		module_put(THIS_MODULE);
	}
}

void ss_stray_watch(struct ss_session *s)
{
	spin_lock(&ss_strays_lock);
	list_move(&s->stray, &ss_strays);
	schedule_delayed_work(&ss_reap_work, SS_STRAY_REAP_INTERVAL);
	spin_unlock(&ss_strays_lock);
}

void ss_stray_forget(struct ss_session *s)
{
	if (list_empty(&s->stray))
		return;
	spin_lock(&ss_strays_lock);
	list_del_init(&s->stray);
	spin_unlock(&ss_strays_lock);
}

static void ss_stray_wait_grace(struct work_struct *work)
{
	unsigned long grace;

	spin_lock(&ss_strays_lock);
	grace = ++ss_graces_begun;
	spin_unlock(&ss_strays_lock);
	synchronize_rcu_tasks();
	WRITE_ONCE(ss_graces_over, grace);
}

static DECLARE_WORK(ss_grace_work, ss_stray_wait_grace);

/* The traps are in place. */
void ss_stray_begin_grace(struct ss_session *s)
{
	ss_stray_watch(s);
	spin_lock(&ss_strays_lock);
	s->grace = ss_graces_begun + 1;
	spin_unlock(&ss_strays_lock);
	queue_work(system_long_wq, &ss_grace_work);
}

bool ss_stray_grace_is_over(const struct ss_session *s)
{
	return READ_ONCE(ss_graces_over) >= s->grace;
}

/*
 * Is a thread asleep in the kernel's own data call? TCP's wait with
 * woken_wake_function(). UDP's are exclusive and name a task, unlike epoll's.
 */
bool ss_stray_has_sleeper(struct sock *sk)
{
	struct wait_queue_entry *entry;
	struct socket_wq *wq;
	bool found = false;

	rcu_read_lock();
	wq = rcu_dereference(sk->sk_wq);
	if (skwq_has_sleeper(wq)) {
		spin_lock_irq(&wq->wait.lock);
		list_for_each_entry(entry, &wq->wait.head, entry)
			found |= entry->func == woken_wake_function ||
				 ((entry->flags & WQ_FLAG_EXCLUSIVE) && entry->private &&
				  entry->func != ss_wait_wake);
		spin_unlock_irq(&wq->wait.lock);
	}
	rcu_read_unlock();
	return found;
}

void ss_stray_exit(void)
{
	cancel_work_sync(&ss_grace_work);
	cancel_delayed_work_sync(&ss_reap_work);
}
