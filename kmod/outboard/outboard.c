// SPDX-License-Identifier: GPL-2.0
/*
 * The outboard thread stands in for a process's doorbells, from another CPU. It
 * is one more caller of the doorbell's work and has no state of TCP's, so a
 * recall need not know of it.
 *
 * It joins the cgroups of the task that starts it, and never moves: only a task
 * that is known to be alive is known to be in a cgroup that is.
 *
 * A cgroup with a kthread in it never counts as frozen, not even once that has left. So
 * this is a user-mode helper that never gets to its exec: the freezer signals it like any
 * other task, and it answers every signal by ending.
 */
#include <linux/cgroup.h>
#include <linux/umh.h>
#include <net/busy_poll.h>

#include "socket/socket.h"
#include "tcp/tcp.h"

struct ss_outboard {
	struct ss_session __rcu *sessions[SPLITSTACK_OUTBOARD_SESSIONS];
	unsigned int seats;		/* of sessions[], that have ever been taken */
	unsigned int users;		/* sessions, and migrations under way */
	unsigned long unused_at;
	struct list_head link;
	struct pid *owner;
	struct pid *waker;		/* the task that it is working for */
	u32 cpu;
	struct ss_quota quota;
	struct task_struct *thread;	/* held */
	struct task_struct *starter;	/* until started */
	struct completion started;
	struct completion ended;
	int err;			/* why it does not run, or no longer */
};

/* A session's. Under the socket lock. */
struct ss_outboard_seat {
	struct ss_outboard *outboard;
	u32 polled_to;		/* tx.produced, as the thread last saw it */
};

#define ss_outboard_seat(s)	((struct ss_outboard_seat *)ss_part_state(&ss_outboard_part, s))

/* Guards the list, users, unused_at, waker, and writes to sessions[] and seats. */
static DEFINE_SPINLOCK(ss_outboards_lock);
static LIST_HEAD(ss_outboards);

static bool ss_outboard_is_with(const struct task_struct *thread, const struct task_struct *task)
{
	return rcu_access_pointer(thread->cgroups) == rcu_access_pointer(task->cgroups);
}

/*
 * The starter may have pinned itself to a part of its cpuset. Joining that set gives
 * the thread all of its CPUs, which is how the others are known.
 */
static int ss_outboard_join(const struct ss_outboard *outboard)
{
	int err = set_cpus_allowed_ptr(current, cpu_possible_mask) ?:
		  cgroup_attach_task_all(outboard->starter, current);

	if (err)
		return err;
	set_user_nice(current, task_nice(outboard->starter));
	if (!cpumask_test_cpu(outboard->cpu, current->cpus_ptr) &&
	    !cpumask_test_cpu(outboard->cpu, &outboard->starter->cpus_mask))
		return -EPERM;
	return set_cpus_allowed_ptr(current, cpumask_of(outboard->cpu));
}

/* Work for a program that has moved would be charged to the wrong cgroup. */
static bool ss_outboard_may_work(const struct ss_outboard *outboard)
{
	const struct task_struct *waker;
	bool may;

	rcu_read_lock();
	spin_lock_bh(&ss_outboards_lock);
	waker = pid_task(outboard->waker, PIDTYPE_PID);
	spin_unlock_bh(&ss_outboards_lock);
	may = waker && !(READ_ONCE(waker->flags) & PF_EXITING) &&
	      ss_outboard_is_with(current, waker);
	rcu_read_unlock();
	return may;
}

/* Once the program has been told that it is not polled, its sends are its own to announce. */
static bool ss_outboard_has_work(const struct ss_session *s, const struct ss_slot *slot,
				 bool polled)
{
	u32 produced = ss_ring_committed(&slot->control->tx.produced);

	return !!(READ_ONCE(slot->tx_flags) & SPLITSTACK_TX_POLLED) != polled ||
	       (polled && READ_ONCE(ss_outboard_seat(s)->polled_to) != produced);
}

/* Tells the program whether the ring is @polled, and sends what is in it. True if it had to. */
static bool ss_outboard_serve(const struct ss_outboard *outboard, struct ss_session *s, bool polled)
{
	struct ss_slot *slot = rcu_dereference(s->slot);

	if (!slot || !ss_session_is_out(s) || !ss_outboard_has_work(s, slot, polled))
		return false;
	spin_lock_bh(&s->sk->sk_lock.slock);
	if (!sock_owned_by_user_nocheck(s->sk) && ss_session_is_live(s) &&
	    ss_outboard_seat(s)->outboard == outboard) {
		slot = ss_session_slot(s);
		if (!!(slot->tx_flags & SPLITSTACK_TX_POLLED) != polled) {
			WRITE_ONCE(slot->tx_flags, slot->tx_flags ^ SPLITSTACK_TX_POLLED);
			ss_tcp_publish_settings(s);
			smp_mb(); /* (I) */
		}
		WRITE_ONCE(ss_outboard_seat(s)->polled_to,
			   ss_ring_committed(&slot->control->tx.produced));
		ss_tcp_send_committed(s);
	}
	spin_unlock_bh(&s->sk->sk_lock.slock);
	return true;
}

/* Returns for how long to go on polling because of what it found, or 0. */
static u32 ss_outboard_pass(const struct ss_outboard *outboard, bool polled)
{
	unsigned int seat, seats = READ_ONCE(outboard->seats);
	u32 poll_ns = 0;

	rcu_read_lock();
	for (seat = 0; seat < seats; seat++) {
		struct ss_session *s = rcu_dereference(outboard->sessions[seat]);

		if (s && ss_outboard_serve(outboard, s, polled))
			poll_ns = max3(poll_ns, READ_ONCE(s->spin_max_ns),
				       (u32)SS_OUTBOARD_POLL_MIN_NS);
		if (s && polled && ss_session_is_live(s) && sk_can_busy_loop(s->sk))
			sk_busy_loop(s->sk, true);
	}
	rcu_read_unlock();
	return poll_ns;
}

static void ss_outboard_poll(struct ss_outboard *outboard)
{
	struct ss_spin spin = ss_spin_begin(0);
	unsigned long tick = jiffies - 1;
	u64 now, until = 0;
	u32 poll_ns;

	do {
		if (time_after(jiffies, tick) && !ss_outboard_may_work(outboard))
			return;
		tick = jiffies;
		now = spin.at;
		poll_ns = ss_outboard_pass(outboard, true);
		until = max(until, now + poll_ns);
		ss_spin_count(&spin, !poll_ns);
		cond_resched();
		cpu_relax();
	} while (now < until && !signal_pending(current));
}

static void ss_outboard_sleep(struct ss_outboard *outboard)
{
	while (ss_outboard_pass(outboard, false) && !signal_pending(current))
		cond_resched();
	/* A wake-up that is missed here costs the program one more doorbell. */
	schedule_timeout_interruptible(MAX_SCHEDULE_TIMEOUT);
}

/* Its sessions get a new thread when they migrate again. */
static void ss_outboard_give_up(struct ss_outboard *outboard)
{
	unsigned int seat;

	spin_lock_bh(&ss_outboards_lock);
	outboard->err = -EINTR;
	spin_unlock_bh(&ss_outboards_lock);
	rcu_read_lock();
	for (seat = 0; seat < ARRAY_SIZE(outboard->sessions); seat++) {
		struct ss_session *s = rcu_dereference(outboard->sessions[seat]);

		if (s)
			ss_session_freeze(s, SPLITSTACK_REASON_ADMIN);
	}
	rcu_read_unlock();
}

static int ss_outboard_run(struct subprocess_info *helper, struct cred *unused)
{
	struct ss_outboard *outboard = helper->data;

	task_lock(current);
	snprintf(current->comm, sizeof(current->comm), "outboard/%d", pid_nr(outboard->owner));
	task_unlock(current);
	outboard->thread = get_task_struct(current);
	outboard->err = ss_outboard_join(outboard);
	if (outboard->err)
		return outboard->err;
	complete(&outboard->started);
	for (ss_outboard_sleep(outboard); !signal_pending(current); ss_outboard_sleep(outboard))
		ss_outboard_poll(outboard);
	ss_outboard_give_up(outboard);
	return -EINTR;
}

/* Also if it could not be started. */
static void ss_outboard_ended(struct subprocess_info *helper)
{
	struct ss_outboard *outboard = helper->data;

	complete(&outboard->started);
	complete(&outboard->ended);
}

static int ss_outboard_start(struct ss_outboard *outboard)
{
	struct subprocess_info *helper;

	init_completion(&outboard->started);
	init_completion(&outboard->ended);
	outboard->err = -EAGAIN;
	helper = call_usermodehelper_setup("/", NULL, NULL, GFP_KERNEL, ss_outboard_run,
					   ss_outboard_ended, outboard);
	if (!helper) {
		complete(&outboard->ended);
		return -ENOMEM;
	}
	/* A failure shows in outboard->err, like those that come later. */
	call_usermodehelper_exec(helper, UMH_NO_WAIT);
	wait_for_completion(&outboard->started);
	return READ_ONCE(outboard->err);
}

static void ss_outboard_free(struct ss_outboard *outboard)
{
	if (outboard->thread)
		send_sig(SIGKILL, outboard->thread, 1);
	wait_for_completion(&outboard->ended);
	if (outboard->thread)
		put_task_struct(outboard->thread);
	put_pid(outboard->owner);
	put_pid(outboard->waker);
	ss_quota_uncharge(&outboard->quota);
	kfree(outboard);
}

/* Ends the threads that have been unused for @linger. True if others are unused. */
static bool ss_outboard_end_unused(unsigned long linger)
{
	struct ss_outboard *outboard, *next;
	bool others = false;
	LIST_HEAD(ended);

	spin_lock_bh(&ss_outboards_lock);
	list_for_each_entry_safe(outboard, next, &ss_outboards, link) {
		if (!outboard->users && time_after_eq(jiffies, outboard->unused_at + linger))
			list_move(&outboard->link, &ended);
		else
			others |= !outboard->users;
	}
	spin_unlock_bh(&ss_outboards_lock);
	list_for_each_entry_safe(outboard, next, &ended, link)
		ss_outboard_free(outboard);
	return others;
}

static void ss_outboard_reap(struct work_struct *work)
{
	if (ss_outboard_end_unused(SS_OUTBOARD_LINGER))
		queue_delayed_work(system_long_wq, to_delayed_work(work), SS_OUTBOARD_LINGER);
}

static DECLARE_DELAYED_WORK(ss_outboard_reaper, ss_outboard_reap);

static struct ss_outboard *ss_outboard_create(u32 cpu)
{
	struct ss_outboard *outboard = kzalloc(sizeof(*outboard), GFP_KERNEL_ACCOUNT);
	int err = outboard ? ss_quota_charge(&outboard->quota, THREAD_SIZE) : -ENOMEM;

	if (err) {
		kfree(outboard);
		return ERR_PTR(err);
	}
	outboard->users = 1;
	outboard->owner = get_pid(task_tgid(current));
	outboard->cpu = cpu;
	outboard->starter = current;
	err = ss_outboard_start(outboard);
	if (err) {
		ss_outboard_free(outboard);
		return ERR_PTR(err);
	}
	spin_lock_bh(&ss_outboards_lock);
	list_add(&outboard->link, &ss_outboards);
	spin_unlock_bh(&ss_outboards_lock);
	return outboard;
}

/* The calling process's thread on @cpu, until ss_outboard_put(). */
static struct ss_outboard *ss_outboard_get(u32 cpu)
{
	struct ss_outboard *outboard;

	if (cpu >= nr_cpu_ids || !cpu_online(cpu))
		return ERR_PTR(-ENXIO);
	spin_lock_bh(&ss_outboards_lock);
	list_for_each_entry(outboard, &ss_outboards, link) {
		if (outboard->owner == task_tgid(current) && outboard->cpu == cpu &&
		    !outboard->err && ss_outboard_is_with(outboard->thread, current)) {
			outboard->users++;
			spin_unlock_bh(&ss_outboards_lock);
			return outboard;
		}
	}
	spin_unlock_bh(&ss_outboards_lock);
	return ss_outboard_create(cpu);
}

static void ss_outboard_put(struct ss_outboard *outboard)
{
	spin_lock_bh(&ss_outboards_lock);
	outboard->unused_at = jiffies;
	if (!--outboard->users)
		queue_delayed_work(system_long_wq, &ss_outboard_reaper, SS_OUTBOARD_LINGER);
	spin_unlock_bh(&ss_outboards_lock);
}

/* Puts @to in the seat of @from; either may be NULL. False if there is no such seat. */
static bool ss_outboard_reseat(struct ss_outboard *outboard, const struct ss_session *from,
			       struct ss_session *to)
{
	unsigned int seat;

	spin_lock_bh(&ss_outboards_lock);
	for (seat = 0; seat < ARRAY_SIZE(outboard->sessions); seat++) {
		if (rcu_access_pointer(outboard->sessions[seat]) == from) {
			rcu_assign_pointer(outboard->sessions[seat], to);
			WRITE_ONCE(outboard->seats, max(outboard->seats, seat + 1));
			outboard->users += !!to;
			break;
		}
	}
	spin_unlock_bh(&ss_outboards_lock);
	return seat < ARRAY_SIZE(outboard->sessions);
}

static void ss_outboard_wake(struct ss_session *s)
{
	struct ss_outboard *outboard = ss_outboard_seat(s)->outboard;
	struct pid *waker = get_pid(task_pid(current));

	spin_lock_bh(&ss_outboards_lock);
	swap(outboard->waker, waker);
	spin_unlock_bh(&ss_outboards_lock);
	put_pid(waker);
	wake_up_process(outboard->thread);
}

/* The session's slot is going, or is new and not polled yet. */
static void ss_outboard_leave(struct ss_session *s)
{
	struct ss_outboard *outboard = ss_outboard_seat(s)->outboard;

	if (!outboard)
		return;
	s->hear_doorbell = NULL;
	ss_outboard_seat(s)->outboard = NULL;
	ss_outboard_reseat(outboard, s, NULL);
	ss_outboard_put(outboard);
}

static void ss_outboard_migrating(struct ss_session *s, bool first)
{
	ss_outboard_leave(s);
}

static int ss_outboard_take(struct ss_session *s, u32 cpu)
{
	struct ss_outboard *outboard = ss_outboard_get(cpu);
	int err = 0;

	if (IS_ERR(outboard))
		return PTR_ERR(outboard);
	lock_sock(s->sk);
	if (ss_session_is_live(s) && !ss_outboard_seat(s)->outboard) {
		err = ss_outboard_reseat(outboard, NULL, s) ? 0 : -ENOSPC;
		ss_outboard_seat(s)->outboard = err ? NULL : outboard;
		s->hear_doorbell = err ? NULL : ss_outboard_wake;
	}
	release_sock(s->sk);
	ss_outboard_put(outboard);
	return err;
}

static void ss_outboard_migrated(struct ss_session *s, struct splitstack_migrate *request)
{
	if (request->flags & READ_ONCE(s->flags) & SPLITSTACK_MIGRATE_OUTBOARD)
		request->outboard_error = -ss_outboard_take(s, request->outboard_cpu);
}

/* No session is left. */
static void ss_outboard_exit(void)
{
	cancel_delayed_work_sync(&ss_outboard_reaper);
	ss_outboard_end_unused(0);
}

struct ss_part ss_outboard_part = {
	.exit = ss_outboard_exit,
	.features = SPLITSTACK_FEATURE_OUTBOARD,
	.session_size = sizeof(struct ss_outboard_seat),
	.migrating = ss_outboard_migrating,
	.migrated = ss_outboard_migrated,
	.recalled = ss_outboard_leave,
};
