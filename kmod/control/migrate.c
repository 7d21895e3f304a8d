// SPDX-License-Identifier: GPL-2.0
/* A session's way out of the kernel, and into a larger slot; and the other ioctls on a socket. */
#include <linux/fdtable.h>

#include "control/control.h"
#include "core/cause.h"
#include "core/recall.h"
#include "core/table.h"
#include "path/ingress.h"
#include "socket/socket.h"
#include "trace.h"

#define SS_MIGRATE_ACK	(SPLITSTACK_MIGRATE_ACK_NOW | SPLITSTACK_MIGRATE_ACK_LATE)
#define SS_MIGRATE_FLAGS	(SPLITSTACK_MIGRATE_QUEUED | SPLITSTACK_MIGRATE_INDIRECT | \
				 SS_MIGRATE_ACK | SPLITSTACK_MIGRATE_OUTBOARD | \
				 SPLITSTACK_MIGRATE_SHORTCUT | SPLITSTACK_MIGRATE_CAPTURE | \
				 SPLITSTACK_MIGRATE_SERVE | SPLITSTACK_MIGRATE_HEADERS)
#define SS_MIGRATE_RIVALS	(SPLITSTACK_MIGRATE_SERVE | SPLITSTACK_MIGRATE_OUTBOARD)

/* A system call's references to its descriptor's file: fdget() takes one in a shared table. */
static int ss_migrate_held_by_call(void)
{
	return atomic_read(&current->files->count) > 1;
}

/* The same for a data call. Requests of io_uring may share one, so their count shows nothing. */
static int ss_migrate_held_by_data_call(void)
{
#ifdef CONFIG_IO_URING
	if (current->io_uring || (current->flags & PF_IO_WORKER))
		return -1;
#endif
	return ss_migrate_held_by_call();
}

/* An ioctl's references to the socket's file. */
static int ss_migrate_held(const struct ss_caller *caller, const struct socket *sock)
{
	return 1 + (caller->via == sock->sk && ss_migrate_held_by_call());
}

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
	smp_store_release(&sock->ops, &ss_native(sock->sk)->traps);
	/* A thread that takes the file after we have counted finds the traps. */
	smp_mb();
	if (!ss_migrate_file_is_private(sock, held))
		ss_untrapped_begin_grace(s);
	return s;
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
	/* The program's closes matter only to its rings. */
	WRITE_ONCE(s->owner, ss_slot_is_shared(slot) ? current->files : NULL);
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
	else
		s->proto->start(s);
}

static enum splitstack_reason ss_migrate_afford(struct ss_session *s, struct ss_slot *slot)
{
	return s->proto->afford && !s->proto->afford(s, slot) ? SPLITSTACK_REASON_MEMORY :
								SPLITSTACK_REASON_NONE;
}

static enum splitstack_reason ss_migrate_grow(struct ss_session *s, struct ss_slot *slot)
{
	struct ss_slot *old = ss_session_slot(s);
	enum splitstack_reason last = s->reason;

	if (!ss_slot_is_bare(old) && s->owner != current->files)
		return SPLITSTACK_REASON_SHARED;
	if (slot->tx.size < old->tx.size || slot->rx.size < old->rx.size ||
	    slot->serves != old->serves)
		return SPLITSTACK_REASON_RING;
	if (ss_migrate_afford(s, slot))
		return SPLITSTACK_REASON_MEMORY;
	if (old->channel)
		ss_session_freeze(s, SPLITSTACK_REASON_SHORTCUT);
	if (!ss_migrate_begin(s))
		return s->reason;

	ss_slot_freeze(old, SPLITSTACK_REASON_NONE);
	s->proto->reclaim(s);
	ss_slot_take_over(slot, old);
	ss_migrate_set_slot(s, slot);
	ss_slot_release(old);
	ss_tell_parts(migrating, s, false);
	if (!ss_slot_is_bare(slot))
		this_cpu_inc(s->net->stats->resizes);
	ss_migrate_finish(s, last);
	return SPLITSTACK_REASON_NONE;
}

static bool ss_migrate_is_forbidden(struct ss_session *s)
{
	struct ss_part *const *part;

	for (part = ss_parts; *part; part++)
		if ((*part)->objects && (*part)->objects(s))
			return true;
	return !READ_ONCE(ss_enabled) || READ_ONCE(s->kept);
}

static enum splitstack_reason ss_migrate_last_objection(struct ss_session *s,
							const struct ss_slot *slot)
{
	if (ss_migrate_is_forbidden(s))
		return SPLITSTACK_REASON_ADMIN;
	if (atomic_read(&s->callers) || (atomic_read(&s->readers) && !ss_slot_is_bare(slot)) ||
	    ss_untrapped_has_sleeper(s))
		return SPLITSTACK_REASON_CALLER;
	return SPLITSTACK_REASON_NONE;
}

static enum splitstack_reason ss_migrate_out(struct ss_session *s, struct socket *sock,
					     struct ss_slot *slot, int held)
{
	enum splitstack_reason last = s->reason, reason;

	if (s->retired)
		return SPLITSTACK_REASON_POLICY;
	if (!ss_migrate_file_is_private(sock, held) && !ss_untrapped_grace_is_over(s))
		return SPLITSTACK_REASON_SHARED;

	ss_migrate_begin(s);
	/* Either we see ss_session_enter() and ss_admin_recall_one(), or they see the state. */
	smp_mb();
	reason = ss_migrate_last_objection(s, slot) ?: ss_migrate_afford(s, slot);
	if (reason) {
		spin_lock_bh(&s->lock);
		WRITE_ONCE(s->state, SS_IN_KERNEL);
		spin_unlock_bh(&s->lock);
		return reason;
	}

	slot->tx.head = 0;
	slot->tx.tail = 0;
	slot->rx.head = 0;
	slot->rx.tail = 0;
	slot->sent = 0;
	ss_migrate_set_slot(s, slot);
	ss_session_take_callbacks(s);
	s->proto->export(s);
	ss_tell_parts(migrating, s, true);

	ss_trace(migrate, s, last);
	s->migrations++;
	this_cpu_inc(s->net->stats->migrations);
	this_cpu_inc(s->net->stats->sessions);
	ss_migrate_finish(s, last);
	return SPLITSTACK_REASON_NONE;
}

static void ss_migrate_note_user(struct ss_session *s, struct task_struct *task, kuid_t uid)
{
	struct pid *pid = get_pid(task_tgid(task));

	spin_lock_bh(&s->lock);
	swap(s->pid, pid);
	s->uid = uid;
	spin_unlock_bh(&s->lock);
	put_pid(pid);
}

/* Makes sure that the socket has a session, or says why it cannot. */
static enum splitstack_reason ss_migrate_trap(struct socket *sock, struct ss_session **s, int held)
{
	if (!ss_native(sock->sk)->proto->is_open(sock->sk))
		return SPLITSTACK_REASON_STATE;
	/* Traps without a session are a child's, and hold the module in their own way. */
	if (!ss_trap_is_plain(sock) || (!*s && sock->ops != ss_native(sock->sk)->ops))
		return SPLITSTACK_REASON_POLICY;
	/* A session would hold the module, which its administrator may want to unload. */
	if (!*s && !READ_ONCE(ss_enabled))
		return SPLITSTACK_REASON_ADMIN;
	*s = *s ?: ss_migrate_set_traps(sock, held);
	return *s ? SPLITSTACK_REASON_NONE : SPLITSTACK_REASON_MEMORY;
}

/* The same, and the session is the caller's. */
static enum splitstack_reason ss_migrate_adopt(struct socket *sock, struct ss_session **s, int held)
{
	enum splitstack_reason reason = ss_migrate_trap(sock, s, held);

	if (!reason)
		ss_migrate_note_user(*s, current, current_euid());
	return reason;
}

/*
 * The same for another @task, under RCU. The socket is locked, and this never sleeps.
 * No count of references can show that @task is not in a call.
 */
struct ss_session *ss_migrate_adopt_for(struct socket *sock, struct task_struct *task)
{
	struct ss_session *s = ss_table_find(sock->sk);

	if (ss_migrate_trap(sock, &s, -1))
		return NULL;
	ss_migrate_note_user(s, task, __task_cred(task)->euid);
	return s;
}

/* The program has asked for a move, so an attachment gives way. The socket is locked. */
static void ss_migrate_leave_to_program(struct ss_session *s)
{
	if (ss_session_is_attached(s))
		ss_session_recall_locked(s, SPLITSTACK_REASON_RETURNED);
	WRITE_ONCE(s->mover, SS_MOVED_BY_PROGRAM);
}

/* A served session's only way on is from no rings to its first. Any other is by the kernel. */
static bool ss_migrate_starts_over(const struct ss_session *s, const struct ss_slot *slot)
{
	const struct ss_slot *old = ss_session_slot(s);

	if (!old || !old->serves)
		return false;
	return ss_slot_is_bare(old) ? !slot->serves : s->owner == current->files;
}

static enum splitstack_reason ss_migrate_locked(struct socket *sock, struct ss_slot *slot,
						struct splitstack_migrate *request, int held)
{
	struct ss_session *s = ss_table_find(sock->sk);
	enum splitstack_reason reason;

	if (s && READ_ONCE(s->state) == SS_FROZEN)
		ss_session_recall_locked(s, s->reason);
	if (s && ss_migrate_starts_over(s, slot))
		ss_session_recall_locked(s, SPLITSTACK_REASON_RETURNED);
	if (s && ss_session_slot(s))
		return ss_migrate_grow(s, slot);
	if (s) {
		ss_summary_update(s);
		ss_session_restore_callbacks(s->sk);
	}
	reason = ss_migrate_adopt(sock, &s, held);
	if (reason)
		return reason;
	ss_cause_blame(s, SPLITSTACK_CAUSE_NONE);
	WRITE_ONCE(s->flags, request->flags & s->proto->flags);
	WRITE_ONCE(s->tx_detour, SPLITSTACK_DETOUR_UNTRIED);
	WRITE_ONCE(s->rx_detour, SPLITSTACK_DETOUR_UNTRIED);
	return s->proto->refusal(s, slot, request) ?: ss_migrate_out(s, sock, slot, held);
}

static int ss_migrate_refuse(struct sock *sk, struct splitstack_migrate *request,
			     enum splitstack_reason reason)
{
	request->reason = reason;
	trace_splitstack_refuse(sk, reason, false);
	ss_net_count_refusal(ss_net(sock_net(sk)), reason);
	return -EAGAIN;
}

static enum splitstack_reason ss_migrate_lack(const struct ss_slot *error)
{
	return PTR_ERR(error) == -EDQUOT ? SPLITSTACK_REASON_LIMIT : SPLITSTACK_REASON_MEMORY;
}

/*
 * For an attachment, at the start of a data call, which is then charged for it. The session
 * is in the kernel, the socket is locked, and its namespace has the packet filter.
 */
enum splitstack_reason ss_migrate_in_call(struct ss_session *s, struct socket *sock, u32 flags)
{
	struct splitstack_migrate request = {
		.flags = flags | SPLITSTACK_MIGRATE_SERVE | SPLITSTACK_MIGRATE_HEADERS,
	};
	struct ss_slot *slot = ss_slot_claim(0);
	enum splitstack_reason reason;

	if (IS_ERR(slot)) {
		reason = ss_migrate_lack(slot);
	} else {
		slot->serves = s->proto->is_stream;
		reason = ss_migrate_locked(sock, slot, &request, ss_migrate_held_by_data_call());
		if (reason)
			ss_slot_release(slot);
	}
	if (reason) {
		ss_cause_set_reason(s, reason);
		ss_trace(refuse, s, reason);
		ss_net_count_refusal(s->net, reason);
	}
	return reason;
}

/* Likewise for a stream that is live, and has neither rings nor a channel. It can do without. */
void ss_migrate_add_private_rings(struct ss_session *s)
{
	struct ss_slot *slot = ss_slot_claim_private();

	if (IS_ERR(slot))
		return;
	slot->serves = true;
	if (ss_migrate_grow(s, slot))
		ss_slot_release(slot);
}

static int ss_migrate_socket(struct socket *sock, struct splitstack_migrate *request, int held)
{
	const struct ss_proto *proto = ss_native(sock->sk)->proto;
	bool serves = request->flags & proto->flags & SPLITSTACK_MIGRATE_SERVE;
	struct sock *sk = sock->sk;
	struct ss_session *s;
	struct ss_slot *slot;
	int err;

	if (!request->slot && !serves)
		return -EINVAL;
	/* Before its namespace gets the packet filter, for which all traffic there would pay. */
	if (!READ_ONCE(ss_enabled) && !ss_table_find(sk))
		return ss_migrate_refuse(sk, request, SPLITSTACK_REASON_ADMIN);
	slot = ss_slot_claim(request->slot);
	if (IS_ERR(slot) && request->slot)
		return PTR_ERR(slot);
	if (IS_ERR(slot))
		return ss_migrate_refuse(sk, request, ss_migrate_lack(slot));
	slot->serves = serves;
	err = ss_ip_hook_add(sock_net(sk));
	if (err) {
		ss_slot_release(slot);
		return err;
	}

	lock_sock(sk);
	request->queued = 0;
	request->outboard_error = 0;
	s = ss_table_find(sk);
	if (s)
		ss_migrate_leave_to_program(s);
	request->reason = ss_migrate_locked(sock, slot, request, held);
	s = s ?: ss_table_find(sk);
	if (s)
		WRITE_ONCE(s->mover, SS_MOVED_BY_PROGRAM);
	if (!request->reason) {
		request->generation = slot->generation;
		WRITE_ONCE(s->fd, request->fd);
		WRITE_ONCE(s->spin_max_ns, request->spin_us * NSEC_PER_USEC);
		WRITE_ONCE(s->spin_backoff, (struct splitstack_backoff) {});
	} else if (s && !ss_session_slot(s)) {
		ss_cause_set_reason(s, request->reason);
	}
	release_sock(sk);

	if (request->reason) {
		ss_slot_release(slot);
		return ss_migrate_refuse(sk, request, request->reason);
	}
	if (request->flags & SPLITSTACK_MIGRATE_OUTBOARD)
		request->outboard_error = EOPNOTSUPP;	/* unless a part serves it */
	ss_tell_parts(migrated, s, request);
	err = request->slot ? ss_close_watch_add(request->fd, sock->file) : 0;
	if (err)
		ss_session_recall(s, SPLITSTACK_REASON_CLOSED);
	return err;
}

/* Counts a socket of another of IP's transports, whose program may wonder why it gains nothing. */
static void ss_migrate_refuse_protocol(int fd)
{
	struct socket *sock;
	struct sock *sk;
	int err;

	sock = sockfd_lookup(fd, &err);
	if (!sock)
		return;
	sk = sock->sk;
	if (sk && (sk->sk_family == AF_INET || sk->sk_family == AF_INET6) &&
	    sk->sk_type != SOCK_RAW) {
		trace_splitstack_refuse(sk, SPLITSTACK_REASON_PROTOCOL, false);
		ss_net_count_refusal(ss_net(sock_net(sk)), SPLITSTACK_REASON_PROTOCOL);
	}
	sockfd_put(sock);
}

static int ss_migrate(void *arg, const struct ss_caller *caller)
{
	struct splitstack_migrate *request = arg;
	struct socket *sock __free(ss_socket) = NULL;

	if ((request->flags & ~SS_MIGRATE_FLAGS) || request->spin_us > SPLITSTACK_SPIN_MAX ||
	    (request->flags & SS_MIGRATE_ACK) == SS_MIGRATE_ACK ||
	    (request->flags & SS_MIGRATE_RIVALS) == SS_MIGRATE_RIVALS)
		return -EINVAL;
	sock = ss_command_socket(request->fd, request->cookie);
	if (sock == ERR_PTR(-EPROTONOSUPPORT))
		ss_migrate_refuse_protocol(request->fd);
	if (IS_ERR(sock))
		return PTR_ERR(sock);
	return ss_migrate_socket(sock, request, ss_migrate_held(caller, sock));
}

static int ss_migrate_enrol(void *arg, const struct ss_caller *caller)
{
	const struct splitstack_enrol *request = arg;
	struct ss_session *s;
	struct socket *sock __free(ss_socket) = NULL;
	int err = -EAGAIN;

	if (request->reason && request->reason != SPLITSTACK_REASON_LIMIT &&
	    request->reason != SPLITSTACK_REASON_MEMORY)
		return -EINVAL;
	sock = ss_command_socket(request->fd, 0);
	if (IS_ERR(sock))
		return PTR_ERR(sock);
	lock_sock(sock->sk);
	s = ss_table_find(sock->sk);
	if (s || !ss_migrate_adopt(sock, &s, ss_migrate_held(caller, sock)))
		err = ss_summary_enrol(s, request->key);
	if (!err && request->reason && !ss_session_slot(s)) {
		ss_summary_update(s);
		ss_cause_set_reason(s, request->reason);
	}
	release_sock(sock->sk);
	return err;
}

static int ss_migrate_return(void *arg, const struct ss_caller *caller)
{
	const struct splitstack_return *request = arg;
	struct ss_session *s;
	struct socket *sock __free(ss_socket) = NULL;

	if (request->flags & ~SPLITSTACK_RETURN_BULK)
		return -EINVAL;
	sock = ss_command_socket(request->fd, 0);
	if (IS_ERR(sock))
		return PTR_ERR(sock);
	s = ss_table_find(sock->sk);
	if (!s)
		return 0;
	lock_sock(s->sk);
	ss_migrate_leave_to_program(s);
	ss_session_recall_locked(s, request->flags ? SPLITSTACK_REASON_BULK :
						     SPLITSTACK_REASON_RETURNED);
	release_sock(s->sk);
	return 0;
}

static int ss_migrate_query(void *arg, const struct ss_caller *caller)
{
	struct splitstack_query *query = arg;
	struct ss_session *s;
	struct socket *sock __free(ss_socket) = NULL;

	if (query->flags || query->reserved)
		return -EINVAL;
	sock = ss_command_socket(query->fd, 0);
	if (IS_ERR(sock))
		return PTR_ERR(sock);

	*query = (struct splitstack_query) {
		.fd = query->fd,
		.cookie = ss_sock_cookie(sock->sk),
		.family = sock->sk->sk_family,
		.protocol = sock->sk->sk_protocol,
	};
	s = ss_table_find(sock->sk);
	if (s) {
		ss_session_service(s);
		while (ss_session_catch_up(s) && !fatal_signal_pending(current))
			cond_resched();
		query->migrated = ss_session_is_out(s);
		query->reason = READ_ONCE(s->reason);
		query->migrations = READ_ONCE(s->migrations);
		query->recalls = READ_ONCE(s->recalls);
		query->tx_bytes = atomic64_read(&s->tx_bytes);
		query->rx_bytes = atomic64_read(&s->rx_bytes);
	}
	return 0;
}

struct ss_part ss_migrate_part = {
	.features = SPLITSTACK_FEATURE_TCP | SPLITSTACK_FEATURE_UDP | SPLITSTACK_FEATURE_DIRECT |
		    SPLITSTACK_FEATURE_LOANS | SPLITSTACK_FEATURE_ACK |
		    SPLITSTACK_FEATURE_DATAGRAMS | SPLITSTACK_FEATURE_CONTROLS |
		    SPLITSTACK_FEATURE_CAPTURE | SPLITSTACK_FEATURE_SERVE |
		    SPLITSTACK_FEATURE_HEADERS,
	.commands = {
		SS_COMMAND(MIGRATE, migrate, queued, ss_migrate),
		SS_COMMAND(RETURN, return, flags, ss_migrate_return),
		SS_COMMAND(QUERY, query, rx_bytes, ss_migrate_query),
		SS_COMMAND(ENROL, enrol, reason, ss_migrate_enrol),
	},
};
