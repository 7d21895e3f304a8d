// SPDX-License-Identifier: GPL-2.0
/* An attachment's life, and which cgroups and sockets it takes in. */
#include <linux/hashtable.h>
#include <linux/sched/signal.h>

#include "attach/attach.h"

DEFINE_MUTEX(ss_attach_mutex);	/* see attach.h */
LIST_HEAD(ss_attachments);
static DEFINE_HASHTABLE(ss_attached_cgroups, 6);

static void ss_attachment_free(struct kref *ref)
{
	struct ss_attachment *a = container_of(ref, struct ss_attachment, ref);

	if (a->cgroup)
		cgroup_put(a->cgroup);
	put_pid(a->pid);
	put_cred(a->cred);
	kfree(a);
}

/* Never sleeps. */
void ss_attachment_put(struct ss_attachment *a)
{
	if (a)
		kref_put(&a->ref, ss_attachment_free);
}

static bool ss_rule_has(const struct splitstack_rule *rule, const struct in6_addr *address,
			u16 port)
{
	return port && port >= rule->first_port && port <= rule->last_port &&
	       ipv6_prefix_equal(address, (const struct in6_addr *)rule->address, rule->prefix);
}

static bool ss_rules_match(const struct splitstack_rule *rule, int count, const struct sock *sk)
{
	struct in6_addr local, peer;

	ss_sock_addresses(sk, &local, &peer);
	for (; count--; rule++)
		if (ss_rule_has(rule, &local, sk->sk_num) ||
		    ss_rule_has(rule, &peer, ntohs(sk->sk_dport)))
			return true;
	return false;
}

bool ss_attachment_chooses(const struct ss_attachment *a, const struct sock *sk)
{
	return (!a->only || ss_rules_match(a->rules, a->only, sk)) &&
	       (!a->except || !ss_rules_match(a->rules + a->only, a->except, sk));
}

/* @a is not in the list. It is about to enter that, with a @change of 1, or has left. */
static void ss_attachment_count_siblings(struct ss_attachment *a, int change)
{
	struct ss_attachment *other;

	list_for_each_entry(other, &ss_attachments, node) {
		if (!uid_eq(other->cred->euid, a->cred->euid))
			continue;
		other->siblings += change;
		a->siblings += change;
	}
}

/* Takes over the caller's reference. */
void ss_attachment_publish(struct ss_attachment *a)
{
	static u64 serial;

	a->serial = ++serial;
	ss_attachment_count_siblings(a, 1);
	list_add_tail(&a->node, &ss_attachments);
	if (a->cgroup)
		hash_add(ss_attached_cgroups, &a->by_cgroup, (unsigned long)a->cgroup);
}

static bool ss_attachment_may_take(const struct ss_attachment *a, struct task_struct *task)
{
	const struct cred *old = override_creds(a->cred);
	bool may = ss_rights_cover(task);

	revert_creds(old);
	return may;
}

/* The nearest cgroup counts, and of its attachments the newest. @now may be NULL. */
static struct ss_attachment *ss_attachment_of_cgroup(struct task_struct *task,
						     const struct ss_attachment *now)
{
	struct ss_attachment *a;
	struct cgroup *cgroup;

	for (cgroup = task_dfl_cgroup(task); cgroup; cgroup = cgroup_parent(cgroup))
		hash_for_each_possible(ss_attached_cgroups, a, by_cgroup, (unsigned long)cgroup)
			if (a->cgroup == cgroup && (a == now || ss_attachment_may_take(a, task)))
				return a;
	return NULL;
}

/* Under RCU. An attachment of the process itself comes first, if it has a right to it. */
void ss_attachment_follow_cgroup(struct task_struct *task)
{
	const struct ss_process *process = ss_process_find(task_tgid(task));
	const struct ss_attachment *now = process && process->vetted ? process->attachment : NULL;
	struct ss_attachment *a = now && !now->cgroup ? NULL : ss_attachment_of_cgroup(task, now);

	if (a && a != now)
		ss_process_add(task, a);
}

/* No event tells a module that a process has been moved into a cgroup. */
void ss_attachment_follow_cgroups(void)
{
	struct task_struct *task;

	if (hash_empty(ss_attached_cgroups))
		return;
	rcu_read_lock();
	for_each_process(task)
		if (!(task->flags & PF_KTHREAD))
			ss_attachment_follow_cgroup(task);
	rcu_read_unlock();
}

void ss_attachment_end(struct ss_attachment *a)
{
	ss_process_remove_all(a);
	list_del(&a->node);
	ss_attachment_count_siblings(a, -1);
	hash_del(&a->by_cgroup);
	if (kref_read(&a->ref) > 1)
		ss_attached_recall(a);
	ss_attachment_put(a);
}
