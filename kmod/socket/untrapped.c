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

#include "socket/socket.h"

struct ss_untrapped {
	struct list_head node;
	unsigned long grace;	/* that has to be over; 0 if the socket was not shared */
};

#define ss_untrapped(s)	((struct ss_untrapped *)ss_part_state(&ss_untrapped_part, s))

static LIST_HEAD(ss_untrapped_list);
static DEFINE_SPINLOCK(ss_untrapped_lock);
static unsigned long ss_graces_begun, ss_graces_over;

static void ss_untrapped_reap(struct work_struct *work);
static DECLARE_DEFERRABLE_WORK(ss_reap_work, ss_untrapped_reap);

static void ss_untrapped_reap(struct work_struct *work)
{
	struct ss_untrapped *watched, *next;
	int budget = SS_UNTRAPPED_REAP_BATCH;
	LIST_HEAD(alive);
	LIST_HEAD(dead);

	/* The release trap takes a session off the list before its socket is dead. */
	spin_lock_bh(&ss_untrapped_lock);
	list_for_each_entry_safe(watched, next, &ss_untrapped_list, node) {
		const struct sock *sk = ss_part_session(&ss_untrapped_part, watched)->sk;

		list_move_tail(&watched->node, sock_flag(sk, SOCK_DEAD) ? &dead : &alive);
		if (!--budget)
			break;
	}
	list_splice_tail(&alive, &ss_untrapped_list);
	if (!list_empty(&ss_untrapped_list))
		schedule_delayed_work(&ss_reap_work, SS_UNTRAPPED_REAP_INTERVAL);
	spin_unlock_bh(&ss_untrapped_lock);

	list_for_each_entry_safe(watched, next, &dead, node) {
		ss_session_end(ss_part_session(&ss_untrapped_part, watched));
		module_put(THIS_MODULE);
	}
}

void ss_untrapped_watch(struct ss_session *s)
{
	spin_lock_bh(&ss_untrapped_lock);
	list_move(&ss_untrapped(s)->node, &ss_untrapped_list);
	schedule_delayed_work(&ss_reap_work, SS_UNTRAPPED_REAP_INTERVAL);
	spin_unlock_bh(&ss_untrapped_lock);
}

void ss_untrapped_forget(struct ss_session *s)
{
	if (list_empty(&ss_untrapped(s)->node))
		return;
	spin_lock_bh(&ss_untrapped_lock);
	list_del_init(&ss_untrapped(s)->node);
	spin_unlock_bh(&ss_untrapped_lock);
}

static void ss_untrapped_wait_grace(struct work_struct *work)
{
	unsigned long grace;

	spin_lock_bh(&ss_untrapped_lock);
	grace = ++ss_graces_begun;
	spin_unlock_bh(&ss_untrapped_lock);
	synchronize_rcu_tasks();
	WRITE_ONCE(ss_graces_over, grace);
}

static DECLARE_WORK(ss_grace_work, ss_untrapped_wait_grace);

/* The traps are in place. */
void ss_untrapped_begin_grace(struct ss_session *s)
{
	ss_untrapped_watch(s);
	spin_lock_bh(&ss_untrapped_lock);
	ss_untrapped(s)->grace = ss_graces_begun + 1;
	spin_unlock_bh(&ss_untrapped_lock);
	queue_work(system_long_wq, &ss_grace_work);
}

bool ss_untrapped_grace_is_over(const struct ss_session *s)
{
	return READ_ONCE(ss_graces_over) >= ss_untrapped(s)->grace;
}

/*
 * Is a thread asleep in the kernel's own data call? TCP's wait with
 * woken_wake_function(). UDP's are exclusive and name a task, unlike epoll's.
 */
bool ss_untrapped_has_sleeper(const struct ss_session *s)
{
	struct wait_queue_entry *entry;
	struct socket_wq *wq;
	bool found = false;

	/* Without rings, UDP's own calls stay right for as long as they last. */
	if (!ss_untrapped(s)->grace || (!s->proto->is_stream && ss_session_is_attached(s)))
		return false;
	rcu_read_lock();
	wq = rcu_dereference(s->sk->sk_wq);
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

static void ss_untrapped_created(struct ss_session *s)
{
	INIT_LIST_HEAD(&ss_untrapped(s)->node);
}

static void ss_untrapped_look_later(struct ss_session *s, bool first)
{
	/* Without rings, such a reader finds all in the queue. */
	if (ss_untrapped(s)->grace && !ss_slot_is_bare(ss_session_slot(s)))
		ss_watchdog_arm(s, jiffies + SS_UNTRAPPED_LOOK_INTERVAL);
}

static enum splitstack_reason ss_untrapped_look(struct ss_session *s)
{
	ss_untrapped_look_later(s, false);
	if (READ_ONCE(s->sk->sk_prot) != ss_native(s->sk)->prot)
		return SPLITSTACK_REASON_POLICY;
	/* A served splice sleeps as TCP's own reader does, and keeps arrivals in the queue. */
	return !atomic_read(&s->callers) && ss_untrapped_has_sleeper(s) ?
	       SPLITSTACK_REASON_CALLER : SPLITSTACK_REASON_NONE;
}

static void ss_untrapped_exit(void)
{
	cancel_work_sync(&ss_grace_work);
	cancel_delayed_work_sync(&ss_reap_work);
}

struct ss_part ss_untrapped_part = {
	.exit = ss_untrapped_exit,
	.session_size = sizeof(struct ss_untrapped),
	.created = ss_untrapped_created,
	.migrating = ss_untrapped_look_later,
	.expire = ss_untrapped_look,
};
