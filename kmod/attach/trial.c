// SPDX-License-Identifier: GPL-2.0
/*
 * A trial turns one service's sessions off and on, and measures it either way. Nothing is noted
 * in a session: while the trial is off it objects to each migration, so its end undoes all.
 */
#include <linux/pid_namespace.h>
#include <linux/rcupdate_wait.h>
#include <linux/tracepoint.h>

#include "attach/attach.h"
#include "attach/meter.h"
#include "core/recall.h"
#include "core/table.h"
#include "socket/socket.h"

struct ss_trial {
	struct list_head node;
	const struct file *device;	/* it lasts as long as this */
	const struct cred *cred;	/* its maker's */
	struct pid *pid;		/* one of these two is its target */
	struct cgroup *cgroup;
	struct tracepoint *closes;
	struct mutex lock;		/* one call at a time */
	bool is_off;
	struct ss_meter meter;
};

struct ss_trial_walk {
	struct ss_trial *trial;
	kuid_t uid;			/* of the process */
	int fd;
	int err;
};

/* Read under RCU. They are few, since every migration and close on the host asks each. */
static LIST_HEAD(ss_trials);
static DEFINE_MUTEX(ss_trials_lock);

/* Under RCU. */
static bool ss_trial_has(const struct ss_trial *t, struct task_struct *task)
{
	return t->cgroup ? ss_target_names(NULL, t->cgroup, task) : ss_task_descends(task, t->pid);
}

/* For a socket of user @uid. */
static bool ss_trial_has_right(const struct ss_trial *t, kuid_t uid, const struct sock *sk)
{
	const struct cred *old;
	bool has;

	if (uid_eq(uid, t->cred->euid))
		return true;
	old = override_creds(t->cred);
	has = ss_rights_cover_net(sock_net(sk));
	revert_creds(old);
	return has;
}

/* Is it the service that is calling on @sk? Under RCU. */
static bool ss_trial_has_caller(const struct ss_trial *t, const struct sock *sk)
{
	return in_task() && ss_trial_has(t, current) && ss_trial_has_right(t, current_euid(), sk);
}

bool ss_trial_objects(struct ss_session *s)
{
	const struct ss_trial *t;
	bool objects = false;

	rcu_read_lock();
	list_for_each_entry_rcu(t, &ss_trials, node)
		objects |= READ_ONCE(t->is_off) && ss_trial_has_caller(t, s->sk);
	rcu_read_unlock();
	return objects;
}

void ss_trial_session_ended(struct ss_session *s)
{
	struct ss_trial *t;

	rcu_read_lock();
	list_for_each_entry_rcu(t, &ss_trials, node)
		ss_meter_end_session(&t->meter, s, ss_trial_has_caller(t, s->sk));
	rcu_read_unlock();
}

/* A brief connection is seen by no walk, and has no session. Its close is all there is. */
static void ss_trial_state_changed(void *trial, const struct sock *sk, int from, int to)
{
	struct ss_trial *t = trial;

	if (!ss_meter_state_is_open(from) || ss_meter_state_is_open(to) || sk->sk_kern_sock ||
	    sk->sk_protocol != IPPROTO_TCP)
		return;
	rcu_read_lock();
	/* A task that polls a device takes strangers' resets too. */
	ss_meter_end_connection(&t->meter, sk, !in_softirq() && ss_trial_has_caller(t, sk));
	rcu_read_unlock();
}

static void ss_trial_see_socket(struct socket *sock, void *arg)
{
	struct ss_session *s = ss_table_find(sock->sk);
	struct ss_trial_walk *walk = arg;
	struct ss_trial *t = walk->trial;

	/* A descriptor may be shared with another user's process, which has the session. */
	if (!ss_trial_has_right(t, walk->uid, sock->sk) ||
	    (s && !ss_trial_has_right(t, READ_ONCE(s->uid), sock->sk)))
		return;
	if (!ss_meter_see(&t->meter, sock->sk, s))
		walk->err = -ENOMEM;
	if (s && t->is_off)
		ss_session_freeze(s, SPLITSTACK_REASON_ADMIN);
}

static int ss_trial_see_batch(struct task_struct *thread, void *arg)
{
	struct ss_trial_walk *walk = arg;
	int budget = SS_SWEEP_BATCH;

	walk->uid = __task_cred(thread)->euid;
	return ss_target_visit(thread->files, walk->fd, &budget, ss_trial_see_socket, walk);
}

/* Goes by number, so that it can sleep between batches. */
static int ss_trial_walk(struct ss_trial *t, u32 *processes)
{
	struct ss_trial_walk walk = { t };
	struct task_struct *task;
	struct pid *pid;
	int next = 1;

	*processes = 0;
	rcu_read_lock();
	while ((pid = find_ge_pid(next, &init_pid_ns)) && !fatal_signal_pending(current)) {
		task = pid_task(pid, PIDTYPE_TGID);
		if (pid_nr(pid) != next)
			walk.fd = 0;
		if (task && ss_trial_has(t, task) && ss_rights_cover(task)) {
			*processes += !walk.fd && !(task->exit_state && thread_group_empty(task));
			walk.fd = ss_target_search(task, ss_trial_see_batch, &walk);
		} else {
			walk.fd = 0;
		}
		next = pid_nr(pid) + !walk.fd;
		cond_resched_rcu();
	}
	rcu_read_unlock();
	return walk.err;
}

static void ss_trial_read_clocks(struct splitstack_trial *to)
{
	int cpu;

	to->time_ns = ktime_get_ns();
	to->busy_ns = ss_busy_ns();
	to->spin_ns = 0;
	for_each_online_cpu(cpu)
		to->spin_ns += READ_ONCE(per_cpu(ss_spin_ns, cpu));
}

static void ss_trial_free(struct ss_trial *t)
{
	ss_meter_clear(&t->meter);
	if (t->cgroup)
		cgroup_put(t->cgroup);
	put_pid(t->pid);
	put_cred(t->cred);
	kvfree(t);
}

static int ss_trial_start(struct ss_trial *t, const struct splitstack_trial *request)
{
	int err = ss_target_find(request->target, request->pid, request->cgroup, &t->pid,
				 &t->cgroup);

	if (err)
		return err;
	rcu_read_lock();
	err = ss_rights_cover_target(t->pid, t->cgroup) ? 0 : -EPERM;
	rcu_read_unlock();
	if (err)
		return err;
	t->closes = ss_process_find_tracepoint("inet_sock_set_state");
	err = t->closes ? ss_busy_get() : -ENOENT;
	if (err)
		return err;
	err = tracepoint_probe_register(t->closes, ss_trial_state_changed, t);
	if (err)
		ss_busy_put();
	return err;
}

static struct ss_trial *ss_trial_find(const struct file *device)
{
	struct ss_trial *t, *found = NULL;

	rcu_read_lock();
	list_for_each_entry_rcu(t, &ss_trials, node)
		if (t->device == device)
			found = t;
	rcu_read_unlock();
	return found;
}

static struct ss_trial *ss_trial_create(const struct file *device,
					const struct splitstack_trial *request)
{
	struct ss_trial *t;
	int err, count = 0;

	guard(mutex)(&ss_trials_lock);
	list_for_each_entry(t, &ss_trials, node) {
		if (t->device == device || uid_eq(t->cred->euid, current_euid()))
			return ERR_PTR(-EBUSY);
		count++;
	}
	/* A user namespace gives one user many numbers. */
	if (count >= SS_TRIALS_MAX && !capable(CAP_NET_ADMIN))
		return ERR_PTR(-EBUSY);
	t = kvzalloc(sizeof(*t), GFP_KERNEL_ACCOUNT);
	if (!t)
		return ERR_PTR(-ENOMEM);
	t->device = device;
	t->cred = get_current_cred();
	mutex_init(&t->lock);
	ss_meter_init(&t->meter);
	err = ss_trial_start(t, request);
	if (err) {
		ss_trial_free(t);
		return ERR_PTR(err);
	}
	list_add_rcu(&t->node, &ss_trials);
	return t;
}

int ss_trial_run(void *arg, const struct ss_caller *caller)
{
	struct splitstack_trial *request = arg;
	struct ss_trial *t;
	int err;

	if (request->target > SPLITSTACK_TARGET_CGROUP || request->reserved ||
	    (request->flags & ~SPLITSTACK_TRIAL_OFF))
		return -EINVAL;
	t = ss_trial_find(caller->device) ?: ss_trial_create(caller->device, request);
	if (IS_ERR(t))
		return PTR_ERR(t);
	guard(mutex)(&t->lock);
	/* Pairs with ss_migrate_out(): a migration sees this, or the walk freezes it. */
	smp_store_mb(t->is_off, request->flags & SPLITSTACK_TRIAL_OFF);
	err = ss_trial_walk(t, &request->processes);
	ss_trial_read_clocks(request);
	ss_meter_read(&t->meter, request);
	return err;
}

void ss_trial_close(struct file *device)
{
	struct ss_trial *t = ss_trial_find(device);

	if (!t)
		return;
	mutex_lock(&ss_trials_lock);
	list_del_rcu(&t->node);
	mutex_unlock(&ss_trials_lock);
	tracepoint_probe_unregister(t->closes, ss_trial_state_changed, t);
	tracepoint_synchronize_unregister();
	synchronize_rcu();
	ss_busy_put();
	ss_trial_free(t);
}
