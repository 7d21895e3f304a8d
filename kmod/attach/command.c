// SPDX-License-Identifier: GPL-2.0
/* The ioctls on attachments. */
#include <linux/nsproxy.h>
#include <linux/sched/signal.h>

#include "attach/attach.h"

#define SS_ATTACH_FLAGS	(SPLITSTACK_ATTACHMENT_EAGER | SPLITSTACK_MIGRATE_INDIRECT | \
			 SPLITSTACK_MIGRATE_SHORTCUT)

DEFINE_FREE(ss_attachment, struct ss_attachment *,
	    IS_ERR_OR_NULL(_T) ? (void)0 : ss_attachment_put(_T))

static size_t ss_attach_rules_size(const struct ss_attachment *a)
{
	return (a->only + a->except) * sizeof(*a->rules);
}

static int ss_attach_read_rules(struct ss_attachment *a, const void __user *from)
{
	int i;

	if (copy_from_user(a->rules, from, ss_attach_rules_size(a)))
		return -EFAULT;
	for (i = 0; i < a->only + a->except; i++)
		if (a->rules[i].prefix > 128 || a->rules[i].first_port > a->rules[i].last_port)
			return -EINVAL;
	return 0;
}

static struct ss_attachment *ss_attach_create(const struct splitstack_attachment *request)
{
	struct ss_attachment *a;
	int err;

	if (request->target > SPLITSTACK_TARGET_CGROUP || (request->flags & ~SS_ATTACH_FLAGS) ||
	    request->spin_us > SPLITSTACK_SPIN_MAX || request->only > SPLITSTACK_RULES_MAX ||
	    request->except > SPLITSTACK_RULES_MAX)
		return ERR_PTR(-EINVAL);
	a = kzalloc(struct_size(a, rules, request->only + request->except), GFP_KERNEL_ACCOUNT);
	if (!a)
		return ERR_PTR(-ENOMEM);
	kref_init(&a->ref);
	INIT_LIST_HEAD(&a->queue);
	a->cred = get_current_cred();
	a->target = request->target;
	a->flags = request->flags;
	a->spin_us = request->spin_us;
	a->tally = request->tally;
	a->only = request->only;
	a->except = request->except;
	err = ss_attach_read_rules(a, u64_to_user_ptr(request->rules)) ?:
	      ss_target_find(a->target, request->pid, request->cgroup, &a->pid, &a->cgroup);
	if (!err)
		return a;
	ss_attachment_put(a);
	return ERR_PTR(err);
}

/* Under RCU. A parent comes before its children in the list, and so has been taken. */
static bool ss_attach_descends(const struct ss_attachment *a, struct task_struct *task)
{
	const struct ss_process *parent;

	if (a->cgroup || !pid_alive(task))
		return false;
	parent = ss_process_find(task_tgid(rcu_dereference(task->real_parent)));
	return parent && parent->attachment == a;
}

/* A child that is born meanwhile joins its parent, or comes later in the list. */
static int ss_attach_take_processes(struct ss_attachment *a)
{
	struct task_struct *task;
	int err = 0;

	if (a->target == SPLITSTACK_TARGET_CALLER)
		return ss_process_add(current, a);
	if (!ss_rights_cover_target(a->pid, a->cgroup))
		return -EPERM;
	for_each_process(task)
		if (!err && (ss_target_names(a->pid, a->cgroup, task) ||
			     ss_attach_descends(a, task)) && ss_rights_cover(task))
			err = ss_process_add(task, a);
	return err;
}

static bool ss_attach_is_visible(const struct ss_attachment *a)
{
	return uid_eq(a->cred->euid, current_euid()) ||
	       ns_capable_noaudit(a->cred->user_ns, CAP_NET_ADMIN);
}

/* Ends those that @new has left empty, or whose place it takes. */
static void ss_attach_end_replaced(const struct ss_attachment *new)
{
	struct ss_attachment *a, *next;

	list_for_each_entry_safe(a, next, &ss_attachments, node)
		if (a != new && (a->cgroup ? a->cgroup == new->cgroup && ss_attach_is_visible(a) :
					     !READ_ONCE(a->processes)))
			ss_attachment_end(a);
}

static int ss_attach_add(void *arg, const struct ss_caller *caller)
{
	struct splitstack_attachment *request = arg;
	struct ss_attachment *a = ss_attach_create(request);
	int err;

	if (IS_ERR(a))
		return PTR_ERR(a);
	guard(mutex)(&ss_attach_mutex);
	ss_attachment_publish(a);
	rcu_read_lock();
	err = ss_attach_take_processes(a);
	rcu_read_unlock();
	if (err) {
		ss_attachment_end(a);
		return err;
	}
	ss_attach_end_replaced(a);
	if (a->target != SPLITSTACK_TARGET_CALLER) {
		flush_workqueue(ss_workqueue);	/* so that what those had is back in the kernel */
		ss_sweep_attachment(a, SS_SWEEP_RATE);
	}
	ss_sweep_start(a);
	request->serial = a->serial;
	request->uid = from_kuid_munged(current_user_ns(), a->cred->euid);
	request->processes = READ_ONCE(a->processes);
	return 0;
}

/* The process that one is named after may have gone, and left its children. */
static bool ss_attach_has_target(const struct ss_attachment *a, const struct cgroup *cgroup,
				 u32 pid)
{
	return cgroup ? a->cgroup == cgroup : pid && pid_vnr(a->pid) == pid;
}

static int ss_attach_remove(void *arg, const struct ss_caller *caller)
{
	const struct splitstack_attachment *request = arg;
	u32 pid = request->target == SPLITSTACK_TARGET_CALLER ? task_tgid_vnr(current) :
								request->pid;
	struct ss_attachment *a, *next;
	struct cgroup *cgroup = NULL;
	int err = -ENOENT;

	if (request->target > SPLITSTACK_TARGET_CGROUP)
		return -EINVAL;
	if (request->target == SPLITSTACK_TARGET_CGROUP)
		cgroup = cgroup_get_from_fd(request->cgroup);
	if (IS_ERR(cgroup))
		return PTR_ERR(cgroup);
	mutex_lock(&ss_attach_mutex);
	list_for_each_entry_safe(a, next, &ss_attachments, node) {
		if (!ss_attach_has_target(a, cgroup, pid) || !ss_attach_is_visible(a))
			continue;
		ss_attachment_end(a);
		err = 0;
	}
	mutex_unlock(&ss_attach_mutex);
	if (cgroup)
		cgroup_put(cgroup);
	flush_workqueue(ss_workqueue);
	return err;
}

static bool ss_attach_has_process(const struct ss_attachment *a, u32 pid)
{
	const struct ss_process *process;
	bool has;

	rcu_read_lock();
	process = ss_process_find(find_vpid(pid));
	has = process && process->attachment == a && process->vetted;
	rcu_read_unlock();
	return has;
}

static struct ss_attachment *ss_attach_get_next(const struct splitstack_attachment *request)
{
	struct ss_attachment *a;

	ss_sweep_forget_ended();
	list_for_each_entry(a, &ss_attachments, node) {
		if (a->serial <= request->serial || !ss_attach_is_visible(a) ||
		    (request->pid && !ss_attach_has_process(a, request->pid)))
			continue;
		kref_get(&a->ref);
		return a;
	}
	return NULL;
}

static int ss_attach_write_path(const struct ss_attachment *a, char __user *to)
{
	char *path __free(kfree) = kzalloc(SPLITSTACK_PATH_MAX, GFP_KERNEL);

	if (!path)
		return -ENOMEM;
	if (a->cgroup)
		cgroup_path_ns(a->cgroup, path, SPLITSTACK_PATH_MAX, current->nsproxy->cgroup_ns);
	return copy_to_user(to, path, SPLITSTACK_PATH_MAX) ? -EFAULT : 0;
}

/* The caller's memory may be slow to come, so it is written with no lock held. */
static int ss_attach_next(void *arg, const struct ss_caller *caller)
{
	struct ss_attachment *a __free(ss_attachment) = NULL;
	struct splitstack_attachment *request = arg;

	mutex_lock(&ss_attach_mutex);
	a = ss_attach_get_next(request);
	mutex_unlock(&ss_attach_mutex);
	if (!a)
		return -ENOENT;
	request->target = a->target;
	request->pid = pid_vnr(a->pid);
	request->flags = a->flags;
	request->spin_us = a->spin_us;
	request->only = a->only;
	request->except = a->except;
	request->serial = a->serial;
	request->uid = from_kuid_munged(current_user_ns(), a->cred->euid);
	request->processes = READ_ONCE(a->processes);
	if (copy_to_user(u64_to_user_ptr(request->rules), a->rules, ss_attach_rules_size(a)))
		return -EFAULT;
	return ss_attach_write_path(a, u64_to_user_ptr(request->path));
}

static int ss_attach_claim(void *arg, const struct ss_caller *caller)
{
	const struct splitstack_claim *request = arg;

	if (request->flags)
		return -EINVAL;
	if (ss_process_claim() || list_empty(&ss_attachments))
		return 0;
	/* The next sweep may be about to find it in a cgroup. */
	guard(mutex)(&ss_attach_mutex);
	rcu_read_lock();
	ss_attachment_follow_cgroup(current);
	rcu_read_unlock();
	ss_process_claim();
	return 0;
}

static int ss_attach_init(void)
{
	ss_sweep_init();
	return ss_process_init();
}

static void ss_attach_exit(void)
{
	ss_process_exit();
	mutex_lock(&ss_attach_mutex);
	while (!list_empty(&ss_attachments))
		ss_attachment_end(list_first_entry(&ss_attachments, struct ss_attachment, node));
	mutex_unlock(&ss_attach_mutex);
	ss_sweep_exit();
}

struct ss_part ss_attach_part = {
	.init = ss_attach_init,
	.exit = ss_attach_exit,
	.features = SPLITSTACK_FEATURE_ATTACHMENTS | SPLITSTACK_FEATURE_TRIAL,
	.commands = {
		SS_COMMAND(ATTACHMENT_ADD, attachment, processes, ss_attach_add),
		SS_COMMAND(ATTACHMENT_REMOVE, attachment, processes, ss_attach_remove),
		SS_COMMAND(ATTACHMENT_NEXT, attachment, processes, ss_attach_next),
		SS_COMMAND(CLAIM, claim, flags, ss_attach_claim),
		SS_COMMAND(TRIAL, trial, kernel_bytes, ss_trial_run),
	},
	.closed = ss_trial_close,
	.objects = ss_trial_objects,
	.ended = ss_trial_session_ended,
};
