// SPDX-License-Identifier: GPL-2.0
/* Which attachment each process is in. A child joins its parent's, however soon that exits. */
#include <linux/binfmts.h>
#include <linux/hashtable.h>
#include <linux/tracepoint.h>

#include "attach/attach.h"

static DEFINE_HASHTABLE(ss_process_table, SS_PROCESS_BITS);
static DEFINE_SPINLOCK(ss_process_lock);
static struct tracepoint *ss_fork_tracepoint __ro_after_init;
static struct tracepoint *ss_exec_tracepoint __ro_after_init;

/* Under RCU. */
struct ss_process *ss_process_find(const struct pid *pid)
{
	struct ss_process *process;

	hash_for_each_possible_rcu(ss_process_table, process, by_pid, (unsigned long)pid)
		if (process->pid == pid)
			return process;
	return NULL;
}

/* Is it for @a to move the sockets of @task? */
bool ss_process_is_left_to(struct task_struct *task, const struct ss_attachment *a)
{
	const struct ss_process *process;
	bool left;

	rcu_read_lock();
	process = ss_process_find(task_tgid(task));
	left = process && READ_ONCE(process->attachment) == a &&
	       READ_ONCE(process->vetted) == ss_process_image(task) &&
	       READ_ONCE(process->claimed) != ss_process_image(task);
	rcu_read_unlock();
	return left;
}

/* Under the lock, and RCU. */
static struct ss_process *ss_process_join(struct task_struct *task, struct ss_attachment *a)
{
	struct ss_process *process = ss_process_find(task_tgid(task));

	if (process) {
		process->attachment->processes--;
		WRITE_ONCE(process->attachment, a);
		list_del(&process->node);
	} else {
		process = kzalloc(sizeof(*process), SS_GFP_SPARE);
		if (!process)
			return NULL;
		process->pid = get_pid(task_tgid(task));
		process->attachment = a;
		hash_add_rcu(ss_process_table, &process->by_pid, (unsigned long)process->pid);
	}
	process->next_fd = 0;
	list_add_tail(&process->node, &a->queue);
	a->processes++;
	return process;
}

/* Under RCU. The attachment has a right to it. */
int ss_process_add(struct task_struct *task, struct ss_attachment *a)
{
	struct ss_process *process;

	spin_lock(&ss_process_lock);
	process = ss_process_join(task, a);
	if (process)
		WRITE_ONCE(process->vetted, ss_process_image(task));
	spin_unlock(&ss_process_lock);
	return process ? 0 : -ENOMEM;
}

void ss_process_remove(struct ss_process *process)
{
	spin_lock(&ss_process_lock);
	process->attachment->processes--;
	hash_del_rcu(&process->by_pid);
	list_del(&process->node);
	spin_unlock(&ss_process_lock);
	put_pid(process->pid);
	kfree_rcu(process, rcu);
}

/* NULL if it has none. */
struct ss_process *ss_process_first(struct ss_attachment *a)
{
	struct ss_process *first;

	spin_lock(&ss_process_lock);
	first = list_first_entry_or_null(&a->queue, struct ss_process, node);
	spin_unlock(&ss_process_lock);
	return first;
}

void ss_process_requeue(struct ss_process *process)
{
	spin_lock(&ss_process_lock);
	list_move_tail(&process->node, &process->attachment->queue);
	spin_unlock(&ss_process_lock);
}

/* Once it has ended no child joins it, so this comes to an end too. */
void ss_process_remove_all(struct ss_attachment *a)
{
	struct ss_process *process;

	spin_lock(&ss_process_lock);
	WRITE_ONCE(a->has_ended, true);
	spin_unlock(&ss_process_lock);
	while ((process = ss_process_first(a))) {
		ss_process_remove(process);
		cond_resched();
	}
}

/* False if the caller is in no attachment. */
bool ss_process_claim(void)
{
	struct ss_process *process;

	rcu_read_lock();
	process = ss_process_find(task_tgid(current));
	if (process)
		WRITE_ONCE(process->claimed, ss_process_image(current));
	rcu_read_unlock();
	return process;
}

static void ss_process_inherit(const struct ss_process *parent, struct task_struct *task)
{
	struct ss_process *child = NULL;

	spin_lock(&ss_process_lock);
	/* A child that has been attached already stays: only the mutex may shorten a queue. */
	if (!hlist_unhashed(&parent->by_pid) && !parent->attachment->has_ended &&
	    !ss_process_find(task_tgid(task)))
		child = ss_process_join(task, parent->attachment);
	if (child) {
		WRITE_ONCE(child->claimed, READ_ONCE(parent->claimed));
		WRITE_ONCE(child->vetted, READ_ONCE(parent->vetted));
	}
	spin_unlock(&ss_process_lock);
	/* Only a sweep forgets the children that have ended. */
	ss_sweep_wake();
}

static void ss_process_forked(void *data, struct task_struct *parent, struct task_struct *child)
{
	const struct ss_process *process;

	rcu_read_lock();
	process = thread_group_leader(child) ? ss_process_find(task_tgid(parent)) : NULL;
	if (process)
		ss_process_inherit(process, child);
	rcu_read_unlock();
}

/* A library's claim has lapsed. */
static void ss_process_executed(void *data, struct task_struct *task, pid_t old_pid,
				struct linux_binprm *program)
{
	rcu_read_lock();
	if (ss_process_find(task_tgid(task)))
		ss_sweep_wake();
	rcu_read_unlock();
}

struct ss_tracepoint_search {
	const char *name;
	struct tracepoint *found;
};

static void ss_process_see_tracepoint(struct tracepoint *tracepoint, void *arg)
{
	struct ss_tracepoint_search *search = arg;

	if (!strcmp(tracepoint->name, search->name))
		search->found = tracepoint;
}

/* Few are exported. */
struct tracepoint *ss_process_find_tracepoint(const char *name)
{
	struct ss_tracepoint_search search = { name };

	for_each_kernel_tracepoint(ss_process_see_tracepoint, &search);
	return search.found;
}

int ss_process_init(void)
{
	int err;

	ss_fork_tracepoint = ss_process_find_tracepoint("sched_process_fork");
	ss_exec_tracepoint = ss_process_find_tracepoint("sched_process_exec");
	if (!ss_fork_tracepoint || !ss_exec_tracepoint)
		return -ENOENT;
	err = tracepoint_probe_register(ss_fork_tracepoint, ss_process_forked, NULL);
	if (err)
		return err;
	err = tracepoint_probe_register(ss_exec_tracepoint, ss_process_executed, NULL);
	if (err) {
		tracepoint_probe_unregister(ss_fork_tracepoint, ss_process_forked, NULL);
		tracepoint_synchronize_unregister();
	}
	return err;
}

void ss_process_exit(void)
{
	tracepoint_probe_unregister(ss_exec_tracepoint, ss_process_executed, NULL);
	tracepoint_probe_unregister(ss_fork_tracepoint, ss_process_forked, NULL);
	tracepoint_synchronize_unregister();
}
