// SPDX-License-Identifier: GPL-2.0
/* Whose sockets may be attached: much as for ptrace, or else by CAP_NET_ADMIN. */
#include <linux/nsproxy.h>
#include <linux/user_namespace.h>

#include "attach/attach.h"

static bool ss_rights_cover_ids(const struct cred *theirs)
{
	kuid_t uid = current_euid();

	return uid_eq(theirs->uid, uid) && uid_eq(theirs->euid, uid) && uid_eq(theirs->suid, uid) &&
	       gid_eq(theirs->egid, theirs->gid) && gid_eq(theirs->sgid, theirs->gid) &&
	       in_egroup_p(theirs->gid);
}

/* A user has all capabilities in the namespaces that it has made, as for a rootless container. */
static bool ss_rights_cover_capabilities(const struct cred *theirs)
{
	const struct cred *ours = current_cred();
	const struct user_namespace *ns;

	if (theirs->user_ns == ours->user_ns)
		return cap_issubset(theirs->cap_permitted, ours->cap_permitted);
	for (ns = theirs->user_ns; ns; ns = ns->parent)
		if (ns->parent == ours->user_ns && uid_eq(ns->owner, ours->euid))
			return true;
	return cap_isclear(theirs->cap_permitted);
}

/* @task is locked. */
bool ss_rights_own(struct task_struct *task)
{
	const struct cred *theirs = __task_cred(task);

	return task->mm && ss_task_is_dumpable(task) &&
	       ss_rights_cover_ids(theirs) && ss_rights_cover_capabilities(theirs);
}

bool ss_rights_cover_net(const struct net *net)
{
	return ns_capable_noaudit(net->user_ns, CAP_NET_ADMIN);
}

/* A process that is ending has no sockets to come, and so is nobody's to refuse. */
bool ss_rights_cover(struct task_struct *task)
{
	struct task_struct *thread;
	bool alive = false, covered = true;

	ss_for_each_thread(task, thread) {
		task_lock(thread);
		alive = thread->nsproxy && !(thread->flags & PF_EXITING);
		if (alive)
			covered = ss_rights_own(thread) ||
				  ss_rights_cover_net(thread->nsproxy->net_ns);
		task_unlock(thread);
		if (alive)
			break;
	}
	return covered;
}

bool ss_rights_cover_target(const struct pid *pid, struct cgroup *cgroup)
{
	struct task_struct *task;

	for_each_process(task)
		if (ss_target_names(pid, cgroup, task) && !ss_rights_cover(task))
			return false;
	return true;
}
