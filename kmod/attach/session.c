// SPDX-License-Identifier: GPL-2.0
/*
 * When an attached session migrates. As in the library, time is counted in its data calls, and
 * a recall that comes before the migration has paid for itself lengthens the next wait.
 */
#include "attach/attach.h"
#include "core/recall.h"
#include "core/table.h"
#include "path/ingress.h"

/* What each session keeps. It is written under the socket lock. */
struct ss_attached {
	struct ss_attachment *attachment;	/* held; or NULL */
	u64 serial;		/* the attachment's, for a reader without the lock */
	bool is_out;		/* as far as has been noted */
	u32 served;		/* calls since it migrated */
	u32 penalty;		/* the last wait, which the next failure doubles */
	u32 retries;		/* temporary refusals in a row */
};

#define ss_attached(s)	((struct ss_attached *)ss_part_state(&ss_attached_part, s))

static void ss_attached_set(struct ss_session *s, struct ss_attachment *a)
{
	struct ss_attached *at = ss_attached(s);

	ss_attachment_put(at->attachment);
	WRITE_ONCE(at->attachment, a);
	WRITE_ONCE(at->serial, a ? a->serial : 0);
	at->is_out = false;
	at->penalty = 0;
	at->retries = 0;
	if (s->mover != SS_MOVED_BY_PROGRAM)
		WRITE_ONCE(s->mover, a ? SS_MOVED_BY_ATTACHMENT : SS_MOVED_BY_NOBODY);
}

static bool ss_attached_is_worth_it(const struct ss_attachment *a, const struct sock *sk)
{
	const struct ss_proto *proto = ss_native(sk)->proto;

	return ss_attachment_is_eager(a) || !proto->is_busy || proto->is_busy(sk);
}

/* The sweep's mutex keeps an attachment that has not ended, and the socket's lock any other. */
static bool ss_attached_is_free(const struct ss_session *s, bool locked)
{
	const struct ss_attachment *a = s ? READ_ONCE(ss_attached(s)->attachment) : NULL;

	if (s && (READ_ONCE(s->mover) == SS_MOVED_BY_PROGRAM || READ_ONCE(s->retired) ||
		  READ_ONCE(s->state) != SS_IN_KERNEL))
		return false;
	return !a || !locked || a->has_ended;
}

/* A sweep has found @sock among the descriptors of @task. Never sleeps. */
void ss_attached_offer(struct socket *sock, struct task_struct *task, struct ss_attachment *a)
{
	struct sock *sk = sock->sk;
	struct ss_session *s = ss_table_find(sk);

	/* A summary is to count the sockets that never become busy, too. */
	if (!ss_native(sk)->proto->is_open(sk) || !ss_attached_is_free(s, false) ||
	    (s && READ_ONCE(ss_attached(s)->attachment) == a) ||
	    !(a->tally || ss_attached_is_worth_it(a, sk)) || !ss_attachment_chooses(a, sk))
		return;
	spin_lock_bh(&sk->sk_lock.slock);
	s = !sock_owned_by_user_nocheck(sk) && ss_attached_is_free(ss_table_find(sk), true) ?
	    ss_migrate_adopt_for(sock, task) : NULL;
	if (s) {
		kref_get(&a->ref);
		ss_attached_set(s, a);
		WRITE_ONCE(s->calls_left, 1);
	}
	spin_unlock_bh(&sk->sk_lock.slock);
}

static u32 ss_attached_back_off(struct ss_attached *at)
{
	at->retries = 0;
	at->penalty = clamp_t(u32, 2 * at->penalty, SS_ATTACH_CALLS, SS_ATTACH_BACKOFF_MAX);
	return at->penalty;
}

/* This and the next three return how many calls to let pass. */
static u32 ss_attached_refused(struct ss_attached *at, enum splitstack_reason reason)
{
	switch (reason) {
	case SPLITSTACK_REASON_QUEUED:
	case SPLITSTACK_REASON_CALLER:
	case SPLITSTACK_REASON_SHARED:
		/* Uneven gaps cannot fall into step with the program's own loop. */
		return at->retries++ % SS_ATTACH_CALLS + 1;
	case SPLITSTACK_REASON_ADMIN:
		return SS_ATTACH_REPAID;
	default:
		return ss_attached_back_off(at);
	}
}

static u32 ss_attached_migrate(struct ss_session *s, struct socket *sock)
{
	struct ss_attached *at = ss_attached(s);
	const struct ss_attachment *a = at->attachment;
	u32 flags = a->flags & ~SPLITSTACK_ATTACHMENT_EAGER;
	enum splitstack_reason reason;

	if (at->retries >= SS_ATTACH_QUEUE_TRIES)
		flags |= SPLITSTACK_MIGRATE_QUEUED;
	reason = ss_migrate_in_call(s, sock, flags);
	if (reason)
		return ss_attached_refused(at, reason);
	WRITE_ONCE(s->spin_max_ns, a->spin_us * NSEC_PER_USEC);
	at->retries = 0;
	at->is_out = true;
	at->served = 0;
	/* Either this sees the end, or ss_attached_recall() has seen the migration. */
	if (READ_ONCE(a->has_ended))
		ss_session_recall_locked(s, SPLITSTACK_REASON_ADMIN);
	return SS_ATTACH_CALLS;
}

/* Rings come before a shortcut, under which they could not be added. */
static u32 ss_attached_stay(struct ss_session *s)
{
	struct splitstack_control *control = ss_session_slot(s)->control;
	struct ss_attached *at = ss_attached(s);

	at->served = min(at->served + SS_ATTACH_CALLS, SS_ATTACH_REPAID);
	if (at->served == SS_ATTACH_CALLS_BEFORE_RINGS && s->proto->is_stream &&
	    !READ_ONCE(s->splices)) {
		ss_migrate_add_private_rings(s);
	} else if (at->served > SS_ATTACH_CALLS_BEFORE_RINGS && READ_ONCE(control->offer)) {
		WRITE_ONCE(control->offer, 0);
		ss_tell_parts(accept_offer, s);
	}
	return SS_ATTACH_CALLS;
}

static u32 ss_attached_decide(struct ss_session *s, struct socket *sock)
{
	struct ss_attached *at = ss_attached(s);
	const struct ss_attachment *a = at->attachment;
	bool was_out = at->is_out;

	if (ss_session_is_live(s))
		return ss_attached_stay(s);
	ss_session_recall_locked(s, s->reason);
	at->is_out = false;
	if (was_out && at->served == SS_ATTACH_REPAID)
		at->penalty = 0;
	else if (was_out && !ss_attachment_is_eager(a))
		return ss_attached_back_off(at);
	if (a->tally)
		ss_summary_enrol(s, a->tally);
	if (!ss_attached_is_worth_it(a, s->sk))
		return SS_ATTACH_CALLS;
	/* UDP shows no traffic to a sweep, so its first calls are counted here. */
	if (!s->proto->is_busy && !s->migrations && !at->penalty && !ss_attachment_is_eager(a))
		return ss_attached_back_off(at);
	/* Pairs with ss_ip_hook_add(). */
	return smp_load_acquire(&s->net->hooked) ? ss_attached_migrate(s, sock) : 0;
}

/* Is the caller one for whom the session's attachment acts? A UDP socket may have reconnected. */
static bool ss_attached_still_holds(const struct ss_session *s)
{
	const struct ss_attachment *a = ss_attached(s)->attachment;

	return ss_session_is_attached(s) && current->files && ss_process_is_left_to(current, a) &&
	       ss_attachment_chooses(a, s->sk);
}

/* Returns 0 if the session is attached no longer, or cannot go on without the packet filter. */
static u32 ss_attached_look(struct ss_session *s, struct socket *sock)
{
	u32 wait = 0;

	lock_sock(s->sk);
	if (ss_attached_still_holds(s)) {
		wait = ss_attached_decide(s, sock);
		wait = ss_attachment_is_eager(ss_attached(s)->attachment) ? !!wait : wait;
	} else {
		if (ss_session_is_attached(s))
			ss_session_recall_locked(s, SPLITSTACK_REASON_ADMIN);
		ss_attached_set(s, NULL);
	}
	WRITE_ONCE(s->calls_left, wait);
	release_sock(s->sk);
	return wait;
}

static void ss_attached_call_is_due(struct ss_session *s, struct socket *sock)
{
	if (ss_attached_look(s, sock) || !ss_session_is_attached(s))
		return;
	/* The filter is added with no socket locked, and only once a session needs it. */
	if (READ_ONCE(ss_enabled) && !ss_ip_hook_add(sock_net(s->sk)))
		ss_attached_look(s, sock);
	else
		WRITE_ONCE(s->calls_left, SS_ATTACH_REPAID);
}

static void ss_attached_recall_one(struct ss_session *s, void *a)
{
	if (READ_ONCE(ss_attached(s)->attachment) != a || !ss_session_is_attached(s))
		return;
	WRITE_ONCE(ss_attached(s)->serial, 0);
	ss_session_freeze(s, SPLITSTACK_REASON_ADMIN);
	WRITE_ONCE(s->calls_left, 1);
}

/* @a has ended. Each session lets go of it at its next call. */
void ss_attached_recall(const struct ss_attachment *a)
{
	ss_table_for_each(NULL, ss_attached_recall_one, (void *)a);
}

static void ss_attached_ended(struct ss_session *s)
{
	ss_attachment_put(ss_attached(s)->attachment);
}

static void ss_attached_describe(struct ss_session *s, struct splitstack_session *to)
{
	to->attachment = ss_session_is_attached(s) ? READ_ONCE(ss_attached(s)->serial) : 0;
}

struct ss_part ss_attached_part = {
	.session_size = sizeof(struct ss_attached),
	.call_is_due = ss_attached_call_is_due,
	.ended = ss_attached_ended,
	.describe = ss_attached_describe,
};
