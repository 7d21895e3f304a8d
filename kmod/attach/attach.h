/* SPDX-License-Identifier: GPL-2.0 */
/*
 * An attachment has processes. A sweep searches their descriptors and puts the traps on busy
 * sockets; each of those then migrates in one of its program's own calls.
 */
#ifndef SS_ATTACH_H
#define SS_ATTACH_H

#include <linux/cgroup.h>
#include <linux/cred.h>

#include "control/control.h"

/* Its list holds a reference, and so does each session. Only the first group changes. */
struct ss_attachment {
	struct list_head node;		/* by serial number */
	struct hlist_node by_cgroup;
	struct kref ref;
	struct list_head queue;		/* its processes, the next to be searched first */
	u32 processes;			/* with queue and has_ended, under the processes' lock */
	bool has_ended;
	u32 siblings;			/* its maker's other attachments */

	u64 serial;
	const struct cred *cred;	/* its maker's */
	struct pid *pid;		/* one of these two is its target */
	struct cgroup *cgroup;
	u32 target;
	u32 flags;
	u32 spin_us;
	u64 tally;
	u16 only;
	u16 except;
	struct splitstack_rule rules[];
};

/* A process that is in an attachment. It is freed under the mutex, and after a grace period. */
struct ss_process {
	struct hlist_node by_pid;
	struct list_head node;
	struct pid *pid;		/* held, so that its number cannot mislead */
	struct ss_attachment *attachment;
	int next_fd;			/* where its search goes on */
	/* Each is an ss_process_image(), or 0. */
	u64 claimed;			/* by its library */
	u64 vetted;			/* the attachment had a right to it when last asked */
	struct rcu_head rcu;
};

/* Guards the attachments and their processes, but for a child that joins. A sweep holds it. */
extern struct mutex ss_attach_mutex;
extern struct list_head ss_attachments;

/* Under RCU. With lockdep, for_each_thread() needs a symbol that is not exported. */
#define ss_for_each_thread(task, thread) \
	list_for_each_entry_rcu(thread, &(task)->signal->thread_head, thread_node)

/* Changes when the process executes another program. */
static inline u64 ss_process_image(const struct task_struct *task)
{
	return READ_ONCE(task->self_exec_id) + 1;
}

static inline bool ss_attachment_is_eager(const struct ss_attachment *a)
{
	return a->flags & SPLITSTACK_ATTACHMENT_EAGER;
}

/* attachment.c; the mutex is held for the last four. */
void ss_attachment_put(struct ss_attachment *a);
bool ss_attachment_chooses(const struct ss_attachment *a, const struct sock *sk);
void ss_attachment_publish(struct ss_attachment *a);
void ss_attachment_follow_cgroup(struct task_struct *task);
void ss_attachment_follow_cgroups(void);
void ss_attachment_end(struct ss_attachment *a);

/* process.c; the mutex is held for all that change or take a process. */
struct ss_process *ss_process_find(const struct pid *pid);
bool ss_process_is_left_to(struct task_struct *task, const struct ss_attachment *a);
int ss_process_add(struct task_struct *task, struct ss_attachment *a);
void ss_process_remove(struct ss_process *process);
void ss_process_remove_all(struct ss_attachment *a);
struct ss_process *ss_process_first(struct ss_attachment *a);
void ss_process_requeue(struct ss_process *process);
bool ss_process_claim(void);
struct tracepoint *ss_process_find_tracepoint(const char *name);
int ss_process_init(void);
void ss_process_exit(void);

/* rights.c; each judges by the current credentials, under RCU. */
bool ss_rights_own(struct task_struct *task);
bool ss_rights_cover_net(const struct net *net);
bool ss_rights_cover(struct task_struct *task);
bool ss_rights_cover_target(const struct pid *pid, struct cgroup *cgroup);

/* session.c */
void ss_attached_offer(struct socket *sock, struct task_struct *task, struct ss_attachment *a);
void ss_attached_recall(const struct ss_attachment *a);

/* target.c */
int ss_target_find(u32 target, u32 number, int fd, struct pid **pid, struct cgroup **cgroup);
bool ss_target_names(const struct pid *pid, struct cgroup *cgroup, struct task_struct *task);
int ss_target_search(struct task_struct *task, int (*search)(struct task_struct *thread, void *arg),
		     void *arg);
int ss_target_visit(struct files_struct *files, unsigned int fd, int *budget,
		    void (*visit)(struct socket *sock, void *arg), void *arg);

/* busy.c; the time is kept between a get and its put, both of which sleep. */
int ss_busy_get(void);
void ss_busy_put(void);
u64 ss_busy_ns(void);

/* trial.c */
int ss_trial_run(void *arg, const struct ss_caller *caller);
void ss_trial_close(struct file *device);
bool ss_trial_objects(struct ss_session *s);
void ss_trial_session_ended(struct ss_session *s);

/* sweep.c; the mutex is held for the first three. */
void ss_sweep_forget_ended(void);
void ss_sweep_attachment(struct ss_attachment *a, int budget);
void ss_sweep_start(const struct ss_attachment *a);
void ss_sweep_wake(void);
void ss_sweep_init(void);
void ss_sweep_exit(void);

#endif
