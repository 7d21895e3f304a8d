// SPDX-License-Identifier: GPL-2.0
/* The life of a session, and its way back into the kernel. */
#include <linux/module.h>

#include "control/summary.h"
#include "core/session.h"
#include "core/table.h"
#include "core/watchdog.h"
#include "core/work.h"
#include "event/batch.h"
#include "outboard/outboard.h"
#include "path/flow.h"
#include "shortcut/shortcut.h"
#include "socket/untrapped.h"
#include "tcp/tcp.h"
#include "trace.h"
#include "udp/udp.h"

static struct kmem_cache *ss_session_cache __ro_after_init;

/* Unlocks the socket. */
static void ss_session_import(struct ss_session *s)
{
	if (READ_ONCE(s->state) == SS_FROZEN)
		ss_session_recall_locked(s, s->reason);
	release_sock(s->sk);
}

static void ss_session_import_work(struct work_struct *work)
{
	struct ss_session *s = container_of(work, struct ss_session, import_work);

	if (ss_sock_trylock(s->sk))
		ss_session_import(s);
	else
		ss_watchdog_arm(s, jiffies + 1);
}

/* The socket is locked. */
struct ss_session *ss_session_create(struct sock *sk)
{
	struct ss_session *s = kmem_cache_zalloc(ss_session_cache, SS_GFP_SPARE);

	if (!s)
		return NULL;
	s->sk = sk;
	s->proto = sk->sk_type == SOCK_STREAM ? &ss_tcp_proto : &ss_udp_proto;
	s->net = ss_net(sock_net(sk));
	s->uid = current_euid();
	spin_lock_init(&s->lock);
	INIT_LIST_HEAD(&s->stray);
	INIT_WORK(&s->import_work, ss_session_import_work);
	ss_watchdog_init(s);
	sock_hold(sk);
	__module_get(THIS_MODULE);
	ss_table_add(s);
	ss_batch_add_session(s);
	return s;
}

static void ss_session_free(struct rcu_head *rcu)
{
	struct ss_session *s = container_of(rcu, struct ss_session, rcu);

	sock_put(s->sk);
	put_pid(s->pid);
	kmem_cache_free(ss_session_cache, s);
}

/* The socket's file has gone. The caller drops the session's hold on the module. */
void ss_session_end(struct ss_session *s)
{
	ss_stray_forget(s);
	lock_sock(s->sk);
	ss_session_recall_locked(s, SPLITSTACK_REASON_CLOSED);
	if (s->proto->end)
		s->proto->end(s);
	release_sock(s->sk);
	cancel_work_sync(&s->import_work);	/* first, as it may arm the watchdog */
	timer_delete_sync(&s->watchdog);
	ss_tally_leave(s);
	ss_batch_remove_session(s);
	ss_table_remove(s);
	call_rcu(&s->rcu, ss_session_free);
}

static bool ss_session_stop_commits(struct ss_session *s, enum splitstack_reason reason)
{
	lockdep_assert_held(&s->lock);
	if (s->state == SS_MIGRATING)
		s->reason = reason;	/* the migration freezes it on finishing */
	if (s->state != SS_MIGRATED)
		return false;
	/* The program may have seen the cut, and made its real call, before we were told. */
	if (reason == SPLITSTACK_REASON_CALL && ss_shortcut_has_ended(ss_session_slot(s)))
		reason = SPLITSTACK_REASON_SHORTCUT;
	s->reason = reason;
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
	struct ss_lane *lane = NULL;

	rcu_read_lock();
	spin_lock_bh(&s->lock);
	if (ss_session_stop_commits(s, reason)) {
		struct ss_slot *slot = ss_session_slot(s);

		lane = ss_lane_of(slot);
		if (reason == SPLITSTACK_REASON_ADMIN || reason == SPLITSTACK_REASON_MEMORY ||
		    (reason != SPLITSTACK_REASON_CLOSED &&
		     (lane || ss_slot_written_since(slot, READ_ONCE(slot->tx.tail)))))
			queue_work(ss_workqueue, &s->import_work);
		else
			ss_watchdog_arm(s, jiffies + 1);
	}
	spin_unlock_bh(&s->lock);
	if (lane)
		ss_shortcut_cut(lane->shortcut, SPLITSTACK_PAIRING_NONE);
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
	ss_kind(sk)->state_change(sk);
}

static void ss_session_error_report(struct sock *sk)
{
	/* A device's interrupt may queue a timestamp. The next packet or wait finds that. */
	if (!in_hardirq() && !irqs_disabled())
		ss_session_freeze_sock(sk, SPLITSTACK_REASON_ERROR);
	ss_kind(sk)->error_report(sk);
}

void ss_session_take_callbacks(struct ss_session *s)
{
	struct sock *sk = s->sk;

	write_lock_bh(&sk->sk_callback_lock);
	WRITE_ONCE(sk->sk_data_ready, sk_is_tcp(sk) ? ss_tcp_data_ready : ss_udp_data_ready);
	WRITE_ONCE(sk->sk_state_change, ss_session_state_change);
	WRITE_ONCE(sk->sk_error_report, ss_session_error_report);
	write_unlock_bh(&sk->sk_callback_lock);
}

/* A sockmap or a tunnel that took the socket while it was migrated puts ours back as it leaves. */
void ss_session_restore_callbacks(struct sock *sk)
{
	const struct ss_kind *kind = ss_kind(sk);

	write_lock_bh(&sk->sk_callback_lock);
	if (sk->sk_data_ready == ss_tcp_data_ready || sk->sk_data_ready == ss_udp_data_ready)
		WRITE_ONCE(sk->sk_data_ready, kind->data_ready);
	if (sk->sk_state_change == ss_session_state_change)
		WRITE_ONCE(sk->sk_state_change, kind->state_change);
	if (sk->sk_error_report == ss_session_error_report)
		WRITE_ONCE(sk->sk_error_report, kind->error_report);
	write_unlock_bh(&sk->sk_callback_lock);
}

static void ss_session_count_recall(struct ss_session *s)
{
	struct splitstack_stats __percpu *stats = s->net->stats;

	this_cpu_dec(stats->sessions);
	if (s->reason == SPLITSTACK_REASON_RETURNED) {
		this_cpu_inc(stats->returns);
		trace_splitstack_return(s->sk, s->reason);
		return;
	}
	trace_splitstack_recall(s->sk, s->reason);
	s->recalls++;
	this_cpu_inc(stats->recalls);
	this_cpu_inc(stats->recalled[s->reason]);
}

/* Only where the kernel's answer may be news: any other wake-up is a false edge for epoll. */
static void ss_session_wake_after_import(struct ss_session *s, bool unannounced)
{
	struct sock *sk = s->sk;

	if (sock_flag(sk, SOCK_DEAD))
		return;
	smp_mb(); /* either we see SOCK_NOSPACE, or ss_tcp_poll() sees the slot gone */
	if (sk_is_tcp(sk) && test_bit(SOCK_NOSPACE, &sk->sk_socket->flags)) {
		sk_set_bit(SOCKWQ_ASYNC_NOSPACE, sk);
		sk->sk_write_space(sk);
	}
	if (unannounced || s->reason == SPLITSTACK_REASON_CALLER ||
	    (sk_is_tcp(sk) && READ_ONCE(sk->sk_rcvlowat) > 1 &&
	     tcp_epollin_ready(sk, READ_ONCE(sk->sk_rcvlowat))))
		sk->sk_data_ready(sk);
}

void ss_session_recall_locked(struct ss_session *s, enum splitstack_reason reason)
{
	struct ss_slot *slot = ss_session_slot(s);
	bool unannounced = false;
	struct ss_lane *lane;

	if (!slot)
		return;
	spin_lock_bh(&s->lock);
	ss_session_stop_commits(s, reason);
	spin_unlock_bh(&s->lock);

	lane = ss_lane_of(slot);
	if (lane) {
		ss_shortcut_leave(lane);
		unannounced = ss_lane_owes_wake_up(lane->back);
	}
	ss_pairing_end(s);
	ss_outboard_assign(s, NULL);
	ss_flow_remove(s);
	ss_session_restore_callbacks(s->sk);
	s->proto->reclaim(s);
	s->proto->import(s);
	ss_session_count_recall(s);
	ss_tally_update(s);

	spin_lock_bh(&s->lock);
	/* Pairs with the acquire in ss_trap_enter() and orders the import before poll. */
	smp_store_release(&s->state, SS_IN_KERNEL);
	RCU_INIT_POINTER(s->slot, NULL);
	spin_unlock_bh(&s->lock);
	ss_slot_release(slot);
	if (lane)
		ss_shortcut_put(lane->shortcut);
	ss_session_wake_after_import(s, unannounced);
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

/* Reading from a ring tells the module nothing, so look before reporting its counters. */
void ss_session_catch_up(struct ss_session *s)
{
	spin_lock_bh(&s->sk->sk_lock.slock);
	if (!sock_owned_by_user_nocheck(s->sk) && ss_session_is_live(s))
		s->proto->reclaim(s);
	spin_unlock_bh(&s->sk->sk_lock.slock);
}

int __init ss_session_init(void)
{
	ss_session_cache = KMEM_CACHE(ss_session, SLAB_HWCACHE_ALIGN | SLAB_ACCOUNT);
	return ss_session_cache ? 0 : -ENOMEM;
}

void ss_session_exit(void)
{
	kmem_cache_destroy(ss_session_cache);
}
