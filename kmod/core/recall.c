// SPDX-License-Identifier: GPL-2.0
/* A session's way back into the kernel. session.h explains its two steps. */
#include "core/cause.h"
#include "core/part.h"
#include "core/recall.h"
#include "core/table.h"
#include "trace.h"

/* Unlocks the socket. */
static void ss_session_import(struct ss_session *s)
{
	if (READ_ONCE(s->state) == SS_FROZEN)
		ss_session_recall_locked(s, s->reason);
	release_sock(s->sk);
}

void ss_session_import_work(struct work_struct *work)
{
	struct ss_session *s = container_of(work, struct ss_session, import_work);

	if (ss_sock_trylock(s->sk, &s->importing))
		ss_session_import(s);
	else
		ss_watchdog_arm(s, jiffies + 1);
}

/*
 * Locks the socket on the worker's behalf, so that the kernel keeps what arrives in the backlog
 * until the import. The caller has the socket's spinlock, and nobody has more.
 */
void ss_session_import_first(struct ss_session *s)
{
	s->sk->sk_lock.owned = 1;
	s->importing = true;
	queue_work(ss_workqueue, &s->import_work);
}

static bool ss_session_stop_commits(struct ss_session *s, enum splitstack_reason reason)
{
	const struct ss_channel *channel;

	lockdep_assert_held(&s->lock);
	if (s->state == SS_MIGRATING)
		s->reason = reason;	/* the migration freezes it on finishing */
	if (s->state != SS_MIGRATED)
		return false;
	/* The program may have seen its channel end, and made a real call, before we were told. */
	channel = ss_slot_channel(ss_session_slot(s));
	if (reason == SPLITSTACK_REASON_CALL && channel && READ_ONCE(channel->has_ended))
		reason = SPLITSTACK_REASON_SHORTCUT;
	ss_cause_set_reason(s, reason);
	WRITE_ONCE(s->state, SS_FROZEN);
	ss_slot_freeze(ss_session_slot(s), reason);
	return true;
}

/*
 * The program's next call imports, and it usually comes at once. So wake a
 * worker only if the peer, an administrator or reclaim is waiting, and otherwise allow a tick.
 */
void ss_session_freeze(struct ss_session *s, enum splitstack_reason reason)
{
	struct ss_channel *channel = NULL;

	rcu_read_lock();
	spin_lock_bh(&s->lock);
	if (ss_session_stop_commits(s, reason)) {
		struct ss_slot *slot = ss_session_slot(s);

		channel = ss_slot_channel(slot);
		if (reason == SPLITSTACK_REASON_ADMIN || reason == SPLITSTACK_REASON_MEMORY ||
		    (reason != SPLITSTACK_REASON_CLOSED &&
		     (channel || ss_slot_written_since(slot, READ_ONCE(slot->tx.tail)))))
			queue_work(ss_workqueue, &s->import_work);
		else
			ss_watchdog_arm(s, jiffies + 1);
	}
	spin_unlock_bh(&s->lock);
	if (channel)
		channel->ops->end(channel);
	rcu_read_unlock();
}

void ss_session_freeze_sock(const struct sock *sk, enum splitstack_reason reason)
{
	struct ss_session *s;

	rcu_read_lock();
	s = __ss_table_find(sk);
	if (s)
		ss_session_freeze(s, reason);
	rcu_read_unlock();
}

static void ss_session_state_change(struct sock *sk)
{
	ss_session_freeze_sock(sk, SPLITSTACK_REASON_STATE);
	ss_native(sk)->state_change(sk);
}

static void ss_session_error_report(struct sock *sk)
{
	/* A device's interrupt may queue a timestamp. The next packet or wait finds that. */
	if (!in_hardirq() && !irqs_disabled()) {
		ss_session_freeze_sock(sk, SPLITSTACK_REASON_ERROR);
		/* Disconnected behind the traps, it may listen, and its children copy ours. */
		if (sk->sk_type == SOCK_STREAM && sk->sk_state == TCP_CLOSE && !sk->sk_shutdown)
			ss_session_restore_callbacks(sk);
	}
	ss_native(sk)->error_report(sk);
}

void ss_session_take_callbacks(struct ss_session *s)
{
	struct sock *sk = s->sk;

	write_lock_bh(&sk->sk_callback_lock);
	WRITE_ONCE(sk->sk_data_ready, s->proto->data_ready);
	if (s->proto->write_space)
		WRITE_ONCE(sk->sk_write_space, s->proto->write_space);
	if (s->proto->backlog_rcv)
		WRITE_ONCE(sk->sk_backlog_rcv, s->proto->backlog_rcv);
	WRITE_ONCE(sk->sk_state_change, ss_session_state_change);
	WRITE_ONCE(sk->sk_error_report, ss_session_error_report);
	write_unlock_bh(&sk->sk_callback_lock);
}

/* A sockmap or a tunnel that took the socket while it was migrated puts ours back as it leaves. */
void ss_session_restore_callbacks(struct sock *sk)
{
	const struct ss_native *native = ss_native(sk);

	write_lock_bh(&sk->sk_callback_lock);
	if (sk->sk_data_ready == native->proto->data_ready)
		WRITE_ONCE(sk->sk_data_ready, native->data_ready);
	if (sk->sk_write_space == native->proto->write_space)
		WRITE_ONCE(sk->sk_write_space, native->write_space);
	if (sk->sk_state_change == ss_session_state_change)
		WRITE_ONCE(sk->sk_state_change, native->state_change);
	if (sk->sk_error_report == ss_session_error_report)
		WRITE_ONCE(sk->sk_error_report, native->error_report);
	WRITE_ONCE(sk->sk_backlog_rcv, sk->sk_prot->backlog_rcv);
	write_unlock_bh(&sk->sk_callback_lock);
}

static void ss_session_count_recall(struct ss_session *s)
{
	struct splitstack_stats __percpu *stats = s->net->stats;

	this_cpu_dec(stats->sessions);
	if (s->reason == SPLITSTACK_REASON_RETURNED) {
		this_cpu_inc(stats->returns);
		ss_trace(return, s, s->reason);
		return;
	}
	ss_trace(recall, s, s->reason);
	s->recalls++;
	this_cpu_inc(stats->recalls);
	this_cpu_inc(stats->recalled[s->reason]);
}

void ss_session_recall_locked(struct ss_session *s, enum splitstack_reason reason)
{
	struct ss_slot *slot = ss_session_slot(s);
	struct ss_channel *channel;
	bool unannounced;

	if (!slot)
		return;
	spin_lock_bh(&s->lock);
	ss_session_stop_commits(s, reason);
	spin_unlock_bh(&s->lock);

	channel = slot->channel;
	unannounced = channel && channel->ops->leave(channel);
	WRITE_ONCE(s->tag, 0);
	s->hear_tag = NULL;
	ss_session_restore_callbacks(s->sk);
	s->proto->reclaim(s);
	s->proto->import(s);
	ss_session_count_recall(s);
	ss_tell_parts(recalled, s);

	spin_lock_bh(&s->lock);
	/* Pairs with the acquire in ss_session_enter(). */
	smp_store_release(&s->state, SS_IN_KERNEL);
	smp_wmb(); /* a poll that finds no slot finds its bytes in the socket's queue */
	RCU_INIT_POINTER(s->slot, NULL);
	spin_unlock_bh(&s->lock);
	ss_slot_release(slot);
	if (channel)
		channel->ops->put(channel);

	/* Only where the kernel's answer may be news: any other wake-up is a false edge. */
	if (sock_flag(s->sk, SOCK_DEAD))
		return;
	if (s->proto->imported)
		s->proto->imported(s);
	if (unannounced || s->reason == SPLITSTACK_REASON_CALLER)
		s->sk->sk_data_ready(s->sk);
}

void ss_session_recall(struct ss_session *s, enum splitstack_reason reason)
{
	lock_sock(s->sk);
	ss_session_recall_locked(s, reason);
	release_sock(s->sk);
}

/* Has the session looked at again, and completes a recall if that starts one. */
void ss_session_service(struct ss_session *s)
{
	bool slow = lock_sock_fast(s->sk);

	if (ss_session_is_live(s))
		s->proto->service(s);
	unlock_sock_fast(s->sk, slow);
	if (READ_ONCE(s->state) == SS_FROZEN) {
		lock_sock(s->sk);
		ss_session_import(s);
	}
}

/*
 * Reading from a ring tells the module nothing, so look before reporting its counters.
 * True if there may be more to count, which the watchdog does unless the caller asks again.
 */
bool ss_session_catch_up(struct ss_session *s)
{
	bool more;

	spin_lock_bh(&s->sk->sk_lock.slock);
	more = !sock_owned_by_user_nocheck(s->sk) && ss_session_is_live(s) && s->proto->count(s);
	spin_unlock_bh(&s->sk->sk_lock.slock);
	return more;
}
