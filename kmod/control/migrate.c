// SPDX-License-Identifier: GPL-2.0
/* A session's way out of the kernel, and from one slot into a larger one. */
#include <net/inet_sock.h>

#include "control/admin.h"
#include "control/migrate.h"
#include "control/summary.h"
#include "core/table.h"
#include "core/watchdog.h"
#include "outboard/outboard.h"
#include "path/flow.h"
#include "socket/close_watch.h"
#include "socket/untrapped.h"
#include "tcp/filter.h"
#include "trace.h"
#include "udp/udp.h"

/* With one descriptor and the caller's @held references, no other call can be under way. */
static bool ss_migrate_file_is_private(const struct socket *sock, int held)
{
	return file_count(sock->file) <= 1 + held;
}

static struct ss_session *ss_migrate_set_traps(struct socket *sock, int held)
{
	struct ss_session *s = ss_session_create(sock->sk);

	if (!s)
		return NULL;
	/* A trap that is reached finds the session. */
	smp_store_release(&sock->ops, &ss_kind(sock->sk)->traps);
	/* A thread that takes the file after we have counted finds the traps. */
	smp_mb();
	if (!ss_migrate_file_is_private(sock, held))
		ss_stray_begin_grace(s);
	return s;
}

static void ss_migrate_set_state(struct ss_session *s, enum ss_place state)
{
	spin_lock_bh(&s->lock);
	WRITE_ONCE(s->state, state);
	spin_unlock_bh(&s->lock);
}

/* Returns false if the session was frozen, and so cannot move. */
static bool ss_migrate_begin(struct ss_session *s)
{
	bool frozen;

	spin_lock_bh(&s->lock);
	frozen = s->state == SS_FROZEN;
	if (!frozen) {
		WRITE_ONCE(s->state, SS_MIGRATING);
		s->reason = SPLITSTACK_REASON_NONE;
	}
	spin_unlock_bh(&s->lock);
	return !frozen;
}

static void ss_migrate_set_slot(struct ss_session *s, struct ss_slot *slot)
{
	ss_slot_open(slot);
	WRITE_ONCE(slot->sk, s->sk);
	spin_lock_bh(&s->lock);
	rcu_assign_pointer(s->slot, slot);
	spin_unlock_bh(&s->lock);
}

/* @last is the reason to go on showing if nothing has frozen the session meanwhile. */
static void ss_migrate_finish(struct ss_session *s, enum splitstack_reason last)
{
	enum splitstack_reason frozen;

	s->active_at = jiffies;
	spin_lock_bh(&s->lock);
	frozen = s->reason;
	s->reason = last;
	WRITE_ONCE(s->state, SS_MIGRATED);
	spin_unlock_bh(&s->lock);

	ss_watchdog_start(s);
	if (frozen)
		ss_session_freeze(s, frozen);
	else if (sk_is_tcp(s->sk))
		s->proto->service(s);
	else
		ss_udp_drain(s);
}

static enum splitstack_reason ss_migrate_grow(struct ss_session *s, struct ss_slot *slot)
{
	struct ss_slot *old = ss_session_slot(s);
	enum splitstack_reason last = s->reason;

	if (s->owner != current->files)
		return SPLITSTACK_REASON_SHARED;
	if (slot->tx.size < old->tx.size || slot->rx.size < old->rx.size)
		return SPLITSTACK_REASON_RING;
	if (ss_lane_of(old))
		ss_session_freeze(s, SPLITSTACK_REASON_SHORTCUT);
	if (!ss_migrate_begin(s))
		return s->reason;

	ss_slot_freeze(old, SPLITSTACK_REASON_NONE);
	s->proto->reclaim(s);
	ss_ring_move(&slot->tx, &old->tx);
	ss_ring_move(&slot->rx, &old->rx);
	slot->sent = old->sent;
	ss_migrate_set_slot(s, slot);
	ss_slot_release(old);
	this_cpu_inc(s->net->stats->resizes);
	ss_migrate_finish(s, last);
	return SPLITSTACK_REASON_NONE;
}

static enum splitstack_reason ss_migrate_last_objection(struct ss_session *s)
{
	if (!ss_admin_is_enabled() || READ_ONCE(s->kept))
		return SPLITSTACK_REASON_ADMIN;
	if (atomic_read(&s->callers) || (s->grace && ss_stray_has_sleeper(s->sk)))
		return SPLITSTACK_REASON_CALLER;
	return SPLITSTACK_REASON_NONE;
}

static enum splitstack_reason ss_migrate_out(struct ss_session *s, struct socket *sock,
					     struct ss_slot *slot, int held)
{
	enum splitstack_reason last = s->reason, reason;

	if (s->retired)
		return SPLITSTACK_REASON_POLICY;
	if (!ss_migrate_file_is_private(sock, held) && !ss_stray_grace_is_over(s))
		return SPLITSTACK_REASON_SHARED;

	ss_migrate_begin(s);
	/* Pairs with ss_trap_enter() and ss_admin_recall_one(): we see them, or they the state. */
	smp_mb();
	reason = ss_migrate_last_objection(s);
	if (reason) {
		ss_migrate_set_state(s, SS_IN_KERNEL);
		return reason;
	}

	WRITE_ONCE(s->owner, current->files);
	slot->tx.head = 0;
	slot->tx.tail = 0;
	slot->rx.head = 0;
	slot->rx.tail = 0;
	slot->sent = 0;
	ss_migrate_set_slot(s, slot);
	ss_session_take_callbacks(s);
	s->proto->export(s);
	ss_flow_add(s);
	ss_pairing_begin(s);

	trace_splitstack_migrate(s->sk, last);
	s->migrations++;
	this_cpu_inc(s->net->stats->migrations);
	this_cpu_inc(s->net->stats->sessions);
	ss_migrate_finish(s, last);
	return SPLITSTACK_REASON_NONE;
}

static bool ss_migrate_is_session(const struct sock *sk)
{
	return sk_is_tcp(sk) ? sk->sk_state == TCP_ESTABLISHED : inet_sk(sk)->inet_num;
}

static void ss_migrate_note_caller(struct ss_session *s)
{
	struct pid *pid = get_pid(task_tgid(current));

	spin_lock_bh(&s->lock);
	swap(s->pid, pid);
	s->uid = current_euid();
	spin_unlock_bh(&s->lock);
	put_pid(pid);
}

/* Makes sure that the socket has a session, or says why it cannot. */
static enum splitstack_reason ss_migrate_adopt(struct socket *sock, struct ss_session **s, int held)
{
	if (!ss_migrate_is_session(sock->sk))
		return SPLITSTACK_REASON_STATE;
	/* Traps without a session are a child's, and hold the module in their own way. */
	if (!ss_kind_is_plain(sock) || (!*s && sock->ops != ss_kind(sock->sk)->ops))
		return SPLITSTACK_REASON_POLICY;
	/* A session would hold the module, which its administrator may want to unload. */
	if (!*s && !ss_admin_is_enabled())
		return SPLITSTACK_REASON_ADMIN;
	*s = *s ?: ss_migrate_set_traps(sock, held);
	if (!*s)
		return SPLITSTACK_REASON_MEMORY;
	ss_migrate_note_caller(*s);
	return SPLITSTACK_REASON_NONE;
}

static void ss_migrate_note_attempt(struct ss_session *s, const struct splitstack_migrate *request)
{
	WRITE_ONCE(s->flags, request->flags);
	WRITE_ONCE(s->tx_detour, SPLITSTACK_DETOUR_UNTRIED);
	WRITE_ONCE(s->rx_detour, SPLITSTACK_DETOUR_UNTRIED);
}

static enum splitstack_reason ss_migrate_locked(struct socket *sock, struct ss_slot *slot,
						struct splitstack_migrate *request, int held)
{
	struct ss_session *s = ss_table_find(sock->sk);
	enum splitstack_reason reason;

	if (s && READ_ONCE(s->state) == SS_FROZEN)
		ss_session_recall_locked(s, s->reason);
	if (s && ss_session_slot(s))
		return ss_migrate_grow(s, slot);
	if (s) {
		ss_tally_update(s);
		ss_session_restore_callbacks(s->sk);
	}
	reason = ss_migrate_adopt(sock, &s, held);
	if (reason)
		return reason;
	ss_migrate_note_attempt(s, request);
	return s->proto->refusal(s, slot, request) ?: ss_migrate_out(s, sock, slot, held);
}

static struct ss_outboard *ss_migrate_find_outboard(const struct sock *sk,
						    struct splitstack_migrate *request)
{
	struct ss_outboard *outboard = NULL;

	if (request->flags & SPLITSTACK_MIGRATE_OUTBOARD)
		outboard = sk_is_tcp(sk) ? ss_outboard_get(request->outboard_cpu) :
					   ERR_PTR(-EOPNOTSUPP);
	request->outboard_error = -PTR_ERR_OR_ZERO(outboard);
	return IS_ERR(outboard) ? NULL : outboard;
}

/* @held is how many references the calling thread has to the socket's file. */
int ss_migrate(struct socket *sock, struct splitstack_migrate *request, int held)
{
	struct ss_outboard *outboard;
	struct sock *sk = sock->sk;
	struct ss_session *s;
	struct ss_slot *slot;
	int err;

	slot = ss_slot_claim(request->slot);
	if (IS_ERR(slot))
		return PTR_ERR(slot);
	err = sk_is_tcp(sk) ? ss_filter_hook(sock_net(sk)) : 0;
	if (err) {
		ss_slot_release(slot);
		return err;
	}

	outboard = ss_migrate_find_outboard(sk, request);
	lock_sock(sk);
	request->queued = 0;
	request->reason = ss_migrate_locked(sock, slot, request, held);
	s = ss_table_find(sk);
	if (!request->reason) {
		request->generation = slot->generation;
		WRITE_ONCE(s->fd, request->fd);
		WRITE_ONCE(s->spin_max_ns, request->spin_us * NSEC_PER_USEC);
		WRITE_ONCE(s->spin_ns, s->spin_max_ns);
		if (ss_outboard_assign(s, outboard))
			request->outboard_error = ENOSPC;
	} else if (s && !ss_session_slot(s)) {
		s->reason = request->reason;
	}
	release_sock(sk);
	ss_outboard_put(outboard);

	if (request->reason) {
		trace_splitstack_refuse(sk, request->reason);
		ss_net_count_refusal(ss_net(sock_net(sk)), request->reason);
		ss_slot_release(slot);
		return -EAGAIN;
	}
	err = ss_descriptor_watch(request->fd, sock->file);
	if (err)
		ss_session_recall(s, SPLITSTACK_REASON_CLOSED);
	return err;
}

int ss_migrate_enrol(struct socket *sock, const struct splitstack_enrol *request, int held)
{
	struct ss_session *s;
	int err = -EAGAIN;

	lock_sock(sock->sk);
	s = ss_table_find(sock->sk);
	if (s || !ss_migrate_adopt(sock, &s, held))
		err = ss_tally_enrol(s, request->key);
	if (!err && request->reason && !ss_session_slot(s)) {
		ss_tally_update(s);
		s->reason = request->reason;
	}
	release_sock(sock->sk);
	return err;
}
