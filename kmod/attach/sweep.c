// SPDX-License-Identifier: GPL-2.0
/*
 * Searching attached processes for sockets. Nothing else is hooked, so a socket that is not
 * chosen pays nothing. The timers are deferrable: an idle CPU is not woken, and has no busy
 * socket to find. They stop while libraries have claimed all the processes.
 */
#include <linux/memcontrol.h>
#include <linux/sched/isolation.h>
#include <linux/sched/mm.h>
#include <linux/sched/signal.h>

#include "attach/attach.h"

struct ss_search {
	struct ss_attachment *attachment;
	int budget;		/* descriptors that this sweep may still look at */
	struct task_struct *task;
	int fd;
	bool is_own;
};

static DEFINE_PER_CPU(struct timer_list, ss_sweep_timer);
/* These are written under the mutex. */
static unsigned long ss_sweep_at, ss_sweep_pause, ss_sweep_all_at;
/* Full sweeps that are still to come. The timers run while it is not 0. */
static atomic_t ss_sweeps_left;

static void ss_sweep_socket(struct socket *sock, void *arg)
{
	const struct ss_search *search = arg;

	if (search->is_own || ss_rights_cover_net(sock_net(sock->sk)))
		ss_attached_offer(sock, search->task, search->attachment);
}

/* @task is locked, and pays for the sessions. Returns where to go on, or 0. */
static int ss_sweep_table(struct task_struct *task, void *arg)
{
	struct mem_cgroup *memcg = get_mem_cgroup_from_mm(task->mm), *old;
	struct ss_search *search = arg;
	int fd;

	search->task = task;
	search->is_own = ss_rights_own(task);
	old = set_active_memcg(memcg);
	fd = ss_target_visit(task->files, search->fd, &search->budget, ss_sweep_socket, search);
	set_active_memcg(old);
	mem_cgroup_put(memcg);
	return fd;
}

/* NULL if it has ended, or left its attachment's cgroup. Under RCU. */
static struct task_struct *ss_sweep_task(const struct ss_process *process)
{
	struct task_struct *task = pid_task(process->pid, PIDTYPE_TGID);
	struct cgroup *cgroup = process->attachment->cgroup;

	return task && (!cgroup || task_under_cgroup_hierarchy(task, cgroup)) ? task : NULL;
}

/* Searches a batch, and returns as ss_sweep_table() does. Under RCU. */
static int ss_sweep_process(struct ss_search *search, struct ss_process *process)
{
	struct task_struct *task = ss_sweep_task(process);
	u64 image = task ? ss_process_image(task) : 0;

	WRITE_ONCE(process->vetted, task && ss_rights_cover(task) ? image : 0);
	if (!task || !READ_ONCE(ss_enabled) || !ss_process_is_left_to(task, search->attachment))
		return 0;
	if (ss_attachment_is_eager(search->attachment))
		WRITE_ONCE(ss_sweep_pause, 1);
	search->fd = process->next_fd;
	return ss_target_search(task, ss_sweep_table, search);
}

/* Goes on where the last sweep stopped, for @budget descriptors or once round at most. */
void ss_sweep_attachment(struct ss_attachment *a, int budget)
{
	const struct cred *old = override_creds(a->cred);
	struct ss_search search = { a, budget };
	u32 left = READ_ONCE(a->processes);

	while (left && search.budget > 0) {
		struct ss_process *process = ss_process_first(a);

		rcu_read_lock();
		process->next_fd = ss_sweep_process(&search, process);
		rcu_read_unlock();
		if (!process->next_fd) {
			ss_process_requeue(process);
			left--;
		}
		search.budget -= SS_SWEEP_PROCESS_COST;
		cond_resched();
	}
	revert_creds(old);
}

/* Once round, which leaves the rest in their order. */
static void ss_sweep_forget_processes(struct ss_attachment *a)
{
	u32 left;

	for (left = READ_ONCE(a->processes); left; left--) {
		struct ss_process *process = ss_process_first(a);
		struct task_struct *task;

		rcu_read_lock();
		task = ss_sweep_task(process);
		if (task && READ_ONCE(process->claimed) != ss_process_image(task))
			ss_sweep_wake();
		rcu_read_unlock();
		if (task)
			ss_process_requeue(process);
		else
			ss_process_remove(process);
		cond_resched();
	}
}

/* Also keeps the sweeps going, if there is anything for them to find. */
void ss_sweep_forget_ended(void)
{
	struct ss_attachment *a, *next;

	list_for_each_entry_safe(a, next, &ss_attachments, node) {
		ss_sweep_forget_processes(a);
		if (a->cgroup ? !(a->cgroup->self.flags & CSS_ONLINE) : !READ_ONCE(a->processes))
			ss_attachment_end(a);
		else if (a->cgroup)
			ss_sweep_wake();
	}
}

/* For a sweep that stands for @ticks. A user's many attachments share what a few would get. */
static int ss_sweep_budget(const struct ss_attachment *a, unsigned int ticks)
{
	return DIV_ROUND_UP(SS_SWEEP_RATE * ticks / HZ * SS_SWEEP_SHARES,
			    max(a->siblings + 1, SS_SWEEP_SHARES));
}

/* An eager attachment is searched at every tick, but no faster on the whole. */
static void ss_sweep(struct work_struct *work)
{
	struct ss_attachment *a;
	bool all;

	guard(mutex)(&ss_attach_mutex);
	all = time_after_eq(jiffies, ss_sweep_all_at);
	if (all) {
		ss_sweep_all_at = jiffies + SS_SWEEP_INTERVAL;
		ss_sweep_forget_ended();
		ss_attachment_follow_cgroups();
		atomic_dec_if_positive(&ss_sweeps_left);
	}
	WRITE_ONCE(ss_sweep_pause, SS_SWEEP_INTERVAL);
	list_for_each_entry(a, &ss_attachments, node) {
		if (ss_attachment_is_eager(a))
			ss_sweep_attachment(a, ss_sweep_budget(a, 1));
		else if (all)
			ss_sweep_attachment(a, ss_sweep_budget(a, SS_SWEEP_INTERVAL));
	}
	WRITE_ONCE(ss_sweep_at, jiffies + ss_sweep_pause);
}

static DECLARE_WORK(ss_sweep_work, ss_sweep);

/* Each CPU has a timer, since one on an idle CPU would wait however busy the others were. */
static void ss_sweep_tick(struct timer_list *timer)
{
	unsigned long next = READ_ONCE(ss_sweep_at);

	if (!atomic_read(&ss_sweeps_left))
		return;
	if (time_after_eq(jiffies, next)) {
		queue_work(system_unbound_wq, &ss_sweep_work);
		next = jiffies + READ_ONCE(ss_sweep_pause);
	}
	mod_timer(timer, next);
}

static void ss_sweep_arm(void *unused)
{
	mod_timer(this_cpu_ptr(&ss_sweep_timer), jiffies + 1);
}

static void ss_sweep_soon(void)
{
	WRITE_ONCE(ss_sweep_pause, 1);
	WRITE_ONCE(ss_sweep_at, jiffies);
	on_each_cpu_mask(housekeeping_cpumask(HK_TYPE_TIMER), ss_sweep_arm, NULL, true);
}

static void ss_sweep_resume(struct work_struct *work)
{
	guard(mutex)(&ss_attach_mutex);
	ss_sweep_all_at = jiffies;
	ss_sweep_soon();
}

static DECLARE_WORK(ss_sweep_resume_work, ss_sweep_resume);

/* One whole sweep will follow any that is under way. Never sleeps. */
void ss_sweep_wake(void)
{
	if (!atomic_xchg(&ss_sweeps_left, 2))
		queue_work(system_unbound_wq, &ss_sweep_resume_work);
}

/* @a is new. */
void ss_sweep_start(const struct ss_attachment *a)
{
	ss_sweep_wake();
	if (ss_attachment_is_eager(a) && ss_sweep_pause != 1)
		ss_sweep_soon();
}

void ss_sweep_init(void)
{
	int cpu;

	for_each_possible_cpu(cpu)
		timer_setup(per_cpu_ptr(&ss_sweep_timer, cpu), ss_sweep_tick,
			    TIMER_DEFERRABLE | TIMER_PINNED);
}

/* No attachment is left, and nothing can wake the sweeps. */
void ss_sweep_exit(void)
{
	int cpu;

	cancel_work_sync(&ss_sweep_resume_work);
	for_each_possible_cpu(cpu)
		timer_delete_sync(per_cpu_ptr(&ss_sweep_timer, cpu));
	cancel_work_sync(&ss_sweep_work);
}
