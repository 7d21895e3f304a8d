// SPDX-License-Identifier: GPL-2.0
/*
 * The outboard thread rings a process's doorbells for it, from another CPU. It
 * is one more caller of the doorbell's work and has no state of TCP's, so a
 * recall need not know of it. It lives in its owner's cgroups.
 */
#include <linux/cgroup.h>
#include <linux/kthread.h>
#include <linux/sched/clock.h>
#include <net/busy_poll.h>

#include "main.h"
#include "outboard.h"
#include "tcp.h"

/* It polls for the longest spin of its sessions after their last send, or for this. */
#define SS_OUTBOARD_POLL_MIN_NS	NSEC_PER_MSEC

struct ss_outboard {
	struct ss_session __rcu *sessions[SPLITSTACK_OUTBOARD_SESSIONS];
	unsigned int seats;		/* of sessions[], that have ever been taken */
	unsigned int users;		/* sessions, and migrations under way */
	struct list_head link;
	struct pid *owner;
	u32 cpu;
	struct task_struct *thread;
	struct completion started;
	int err;			/* of the start */
	struct work_struct stop_work;
};

/* Guards the list, users, and writes to sessions[] and seats. */
static DEFINE_SPINLOCK(ss_outboards_lock);
static LIST_HEAD(ss_outboards);

static bool ss_outboard_is_with(struct task_struct *owner)
{
	return rcu_access_pointer(owner->cgroups) == rcu_access_pointer(current->cgroups);
}

/*
 * The owner may have pinned itself to a part of its cpuset. Joining that set gives
 * the thread all of its CPUs, which is how the others are known.
 */
static int ss_outboard_join(struct ss_outboard *outboard, struct task_struct *owner)
{
	int err = cgroup_attach_task_all(owner, current);

	if (err)
		return err;
	set_user_nice(current, task_nice(owner));
	if (!cpumask_test_cpu(outboard->cpu, current->cpus_ptr) &&
	    !cpumask_test_cpu(outboard->cpu, &owner->cpus_mask))
		return -EPERM;
	return set_cpus_allowed_ptr(current, cpumask_of(outboard->cpu));
}

/* False if the thread is not in its owner's cgroups, and so must not work. */
static bool ss_outboard_follow(struct ss_outboard *outboard)
{
	struct task_struct *owner = get_pid_task(outboard->owner, PIDTYPE_TGID);
	bool with;

	if (!owner)
		return false;
	if (!ss_outboard_is_with(owner))
		ss_outboard_join(outboard, owner);
	with = ss_outboard_is_with(owner);
	put_task_struct(owner);
	return with;
}

/* Tells the program whether the ring is @polled, and sends what is in it. True if it had to. */
static bool ss_outboard_serve(const struct ss_outboard *outboard, struct ss_session *s, bool polled)
{
	struct ss_slot *slot = rcu_dereference(s->slot);

	if (!slot || !ss_session_is_lent(s) ||
	    (READ_ONCE(slot->polled) == polled &&
	     READ_ONCE(slot->polled_to) == ss_ring_committed(&slot->control->tx.produced)))
		return false;
	spin_lock_bh(&s->sk->sk_lock.slock);
	if (!sock_owned_by_user_nocheck(s->sk) && ss_session_is_live(s) && s->outboard == outboard) {
		slot = ss_session_slot(s);
		if (slot->polled != polled) {
			WRITE_ONCE(slot->polled, polled);
			ss_tcp_publish_settings(s);
			smp_mb(); /* (I) */
		}
		WRITE_ONCE(slot->polled_to, ss_ring_committed(&slot->control->tx.produced));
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
	unsigned long tick = jiffies - 1;
	u64 now, until = 0;

	do {
		if (tick != jiffies && !ss_outboard_follow(outboard))
			return;
		tick = jiffies;
		now = local_clock();
		until = max(until, now + ss_outboard_pass(outboard, true));
		cond_resched();
		cpu_relax();
	} while (now < until && !kthread_should_stop());
}

static void ss_outboard_sleep(struct ss_outboard *outboard)
{
	while (ss_outboard_pass(outboard, false) && !kthread_should_stop())
		cond_resched();
	/* A wake-up that is missed here costs the program one more doorbell. */
	set_current_state(TASK_INTERRUPTIBLE);
	if (!kthread_should_stop())
		schedule();
	__set_current_state(TASK_RUNNING);
}

static int ss_outboard_run(void *arg)
{
	struct ss_outboard *outboard = arg;
	struct task_struct *owner = get_pid_task(outboard->owner, PIDTYPE_TGID);

	/* One of its threads is waiting for us, so it is there. */
	outboard->err = ss_outboard_join(outboard, owner);
	put_task_struct(owner);
	complete(&outboard->started);
	while (!kthread_should_stop()) {
		ss_outboard_sleep(outboard);
		ss_outboard_poll(outboard);
	}
	return 0;
}

static void ss_outboard_free(struct ss_outboard *outboard)
{
	if (!IS_ERR(outboard->thread))
		kthread_stop(outboard->thread);
	put_pid(outboard->owner);
	kfree(outboard);
}

static void ss_outboard_stop(struct work_struct *work)
{
	ss_outboard_free(container_of(work, struct ss_outboard, stop_work));
}

static struct ss_outboard *ss_outboard_create(u32 cpu)
{
	struct ss_outboard *outboard = kzalloc(sizeof(*outboard), GFP_KERNEL_ACCOUNT);
	int err;

	if (!outboard)
		return ERR_PTR(-ENOMEM);
	outboard->users = 1;
	outboard->owner = get_pid(task_tgid(current));
	outboard->cpu = cpu;
	init_completion(&outboard->started);
	INIT_WORK(&outboard->stop_work, ss_outboard_stop);
	outboard->thread = kthread_run(ss_outboard_run, outboard, "outboard/%d", current->tgid);
	if (!IS_ERR(outboard->thread))
		wait_for_completion(&outboard->started);
	err = PTR_ERR_OR_ZERO(outboard->thread) ?: outboard->err;
	if (err) {
		ss_outboard_free(outboard);
		return ERR_PTR(err);
	}
	spin_lock(&ss_outboards_lock);
	list_add(&outboard->link, &ss_outboards);
	spin_unlock(&ss_outboards_lock);
	return outboard;
}

/* The calling process's thread on @cpu, until ss_outboard_put(). */
struct ss_outboard *ss_outboard_get(u32 cpu)
{
	struct ss_outboard *outboard;

	if (cpu >= nr_cpu_ids || !cpu_online(cpu))
		return ERR_PTR(-ENXIO);
	spin_lock(&ss_outboards_lock);
	list_for_each_entry(outboard, &ss_outboards, link) {
		if (outboard->owner == task_tgid(current) && outboard->cpu == cpu) {
			outboard->users++;
			spin_unlock(&ss_outboards_lock);
			return outboard;
		}
	}
	spin_unlock(&ss_outboards_lock);
	return ss_outboard_create(cpu);
}

void ss_outboard_put(struct ss_outboard *outboard)
{
	if (!outboard)
		return;
	spin_lock(&ss_outboards_lock);
	if (!--outboard->users) {
		list_del(&outboard->link);
		queue_work(ss_workqueue, &outboard->stop_work);
	}
	spin_unlock(&ss_outboards_lock);
}

/* Puts @to in the seat of @from; either may be NULL. False if there is no such seat. */
static bool ss_outboard_reseat(struct ss_outboard *outboard, const struct ss_session *from,
			       struct ss_session *to)
{
	unsigned int seat;

	spin_lock(&ss_outboards_lock);
	for (seat = 0; seat < ARRAY_SIZE(outboard->sessions); seat++) {
		if (rcu_access_pointer(outboard->sessions[seat]) == from) {
			rcu_assign_pointer(outboard->sessions[seat], to);
			WRITE_ONCE(outboard->seats, max(outboard->seats, seat + 1));
			outboard->users += !!to;
			break;
		}
	}
	spin_unlock(&ss_outboards_lock);
	return seat < ARRAY_SIZE(outboard->sessions);
}

/* @outboard may be NULL. The session has no slot, or one that has not been polled yet. */
int ss_outboard_assign(struct ss_session *s, struct ss_outboard *outboard)
{
	if (s->outboard == outboard)
		return 0;
	if (s->outboard)
		ss_outboard_reseat(s->outboard, s, NULL);
	ss_outboard_put(s->outboard);
	s->outboard = NULL;
	if (outboard && !ss_outboard_reseat(outboard, NULL, s))
		return -ENOSPC;
	s->outboard = outboard;
	return 0;
}

void ss_outboard_wake(const struct ss_session *s)
{
	wake_up_process(s->outboard->thread);
}
