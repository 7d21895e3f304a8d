// SPDX-License-Identifier: GPL-2.0
/* What an attachment or a trial is about: a process or a cgroup, and the sockets that it has. */
#include <linux/fdtable.h>
#include <linux/sched/signal.h>

#include "attach/attach.h"

/* Gets a reference for one of the last two, from a process's @number or a cgroup's @fd. */
int ss_target_find(u32 target, u32 number, int fd, struct pid **pid, struct cgroup **cgroup)
{
	struct task_struct *task;
	struct cgroup *found;

	if (target == SPLITSTACK_TARGET_CGROUP) {
		found = cgroup_get_from_fd(fd);
		*cgroup = IS_ERR(found) ? NULL : found;
		return PTR_ERR_OR_ZERO(found);
	}
	rcu_read_lock();
	task = target == SPLITSTACK_TARGET_CALLER ? current :
						    pid_task(find_vpid(number), PIDTYPE_PID);
	if (task && !(task->flags & PF_KTHREAD))
		*pid = get_pid(task_tgid(task));
	rcu_read_unlock();
	return *pid ? 0 : -ESRCH;
}

/* Is @task the very process, or in the cgroup? Under RCU. */
bool ss_target_names(const struct pid *pid, struct cgroup *cgroup, struct task_struct *task)
{
	if (!cgroup)
		return task_tgid(task) == pid;
	return !(task->flags & PF_KTHREAD) && task_under_cgroup_hierarchy(task, cgroup);
}

/*
 * Calls @search with one of the process's threads locked, and passes on its result. That is a
 * thread which still has descriptors, as the first may not. Without any this gives 0. Under RCU.
 */
int ss_target_search(struct task_struct *task, int (*search)(struct task_struct *thread, void *arg),
		     void *arg)
{
	struct task_struct *thread;
	int ret = -1;

	ss_for_each_thread(task, thread) {
		task_lock(thread);
		if (thread->files && thread->mm)
			ret = search(thread, arg);
		task_unlock(thread);
		if (ret >= 0)
			return ret;
	}
	return 0;
}

/*
 * Visits the TCP and UDP sockets in a batch of descriptors. Returns where to go on, or 0.
 * Unlike iterate_fd(), this counts the gaps, which may be most of a large table.
 *
 * The table is locked, so a file needs no reference. One would outlast a close by the
 * program, which might then find its port still in use.
 */
int ss_target_visit(struct files_struct *files, unsigned int fd, int *budget,
		    void (*visit)(struct socket *sock, void *arg), void *arg)
{
	int stop = max(*budget - SS_SWEEP_BATCH, 0);
	const struct fdtable *table;

	spin_lock(&files->file_lock);
	table = files_fdtable(files);
	for (; fd < table->max_fds && *budget > stop; --*budget) {
		unsigned int end = min(fd + SS_SWEEP_GAP, table->max_fds);
		struct socket *sock;
		struct file *file;

		fd = find_next_bit(table->open_fds, end, fd);
		file = fd < end ? files_lookup_fd_locked(files, fd++) : NULL;
		sock = file ? sock_from_file(file) : NULL;
		if (sock && sock->sk && ss_command_knows(sock->sk))
			visit(sock, arg);
	}
	fd = fd < table->max_fds ? fd : 0;
	spin_unlock(&files->file_lock);
	return fd;
}
