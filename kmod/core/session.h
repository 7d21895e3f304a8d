/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A session exists from when its socket gets the traps until the socket is
 * released, so whoever holds the socket's file may use it.
 *
 *   SS_IN_KERNEL <-> SS_MIGRATING <-> SS_MIGRATED -> SS_FROZEN -> SS_IN_KERNEL
 *
 * A recall has two steps. Freezing stops the program's commits; it needs only
 * the session's lock, so it can be done anywhere. Importing gives the rings'
 * contents to the socket; it sleeps, and falls to the next caller or to a work
 * item. Every other change of state, and any change of slot, holds both locks.
 *
 * The socket lock guards the rings of a TCP session; the session's lock guards
 * those of a UDP session. Documentation/design.rst has the order of all locks.
 */
#ifndef SS_SESSION_H
#define SS_SESSION_H

#include "core/channel.h"
#include "core/native.h"
#include "core/net.h"
#include "sock.h"
#include "uapi/splitstack_spin.h"

enum ss_place {
	SS_IN_KERNEL,
	SS_MIGRATING,
	SS_MIGRATED,
	SS_FROZEN,
};

/* Who decides when a session migrates. It changes under the socket lock. */
enum ss_mover {
	SS_MOVED_BY_NOBODY,
	SS_MOVED_BY_ATTACHMENT,	/* no program then shares its slot */
	SS_MOVED_BY_PROGRAM,	/* for good */
};

#define SS_MSG_FLAGS	(MSG_SPLITSTACK | MSG_SPLITSTACK_REST | MSG_SPLITSTACK_ACK | \
			 MSG_SPLITSTACK_DATAGRAMS)

enum ss_direction { SS_OUTWARD, SS_INWARD, SS_DIRECTIONS };

/* What the firewall has passed: see path/trust.h. It is written under the session's lock. */
struct ss_trust {
	struct nf_conn *entry;		/* conntrack's, held; or NULL */
	u32 ruleset;
	int ifindex[SS_DIRECTIONS];	/* of the last packet, or 0 if that is no precedent */
	unsigned long passed_at[SS_DIRECTIONS];
};

/* The parts that have asked for room in each session follow it: see part.h. */
struct ss_session {
	struct hlist_node node;
	struct sock *sk;
	const struct ss_proto *proto;
	struct ss_net *net;
	struct ss_slot __rcu *slot;
	enum ss_place state;
	enum splitstack_reason reason;
	spinlock_t lock;		/* see above */
	atomic_t callers;		/* threads in the kernel's own data calls */
	atomic_t readers;		/* those in a receive that only rings would starve */
	enum ss_mover mover;
	u32 calls_left;			/* until parts hear that a call is due; or 0 */
	u32 charged;			/* see charge.h */
	u32 flags;			/* SPLITSTACK_MIGRATE_*, of the last migration */
	u32 tag;			/* its packets carry this to sessions on this host; or 0 */
	unsigned long active_at;
	atomic64_t tx_bytes;
	atomic64_t rx_bytes;
	u64 cb[11];			/* the protocol's own state */

	struct hlist_node flow;		/* in the table of flows */
	u8 tx_detour;			/* of the last packet */
	u8 rx_detour;
	bool retired;			/* the traps are gone for good */
	bool splices;			/* it has been spliced from, which no ring serves */
	bool kept;			/* in the kernel, by an administrator */
	bool importing;			/* the socket has been locked for import_work */
	bool watchdog_is_distant;	/* see ss_watchdog_hasten() */
	struct ss_trust trust;
	/* Features set these two under the socket lock, and a recall clears them. */
	void (*hear_tag)(struct ss_session *s, const struct sk_buff *skb);
	void (*hear_doorbell)(struct ss_session *s);

	int fd;				/* by which it last migrated */
	u32 spin_max_ns;
	struct splitstack_backoff spin_backoff;

	kuid_t uid;
	fl_owner_t owner;		/* the descriptor table that migrated it */
	struct pid *pid;		/* that last tried to; under the session's lock */
	u64 migrations;
	u64 recalls;
	u32 cause;			/* of the reason: see cause.h */
	u32 blamed;
	/* Data calls while it was in the kernel. Threads race for these, to no harm. */
	u64 kernel_calls;
	u64 kernel_bytes;
	struct timer_list watchdog;
	struct work_struct import_work;
	struct rcu_head rcu;
};

/* All that the rest of the module knows of a protocol. */
struct ss_proto {
	u8 protocol;
	bool is_stream;
	u32 flags;			/* the SPLITSTACK_MIGRATE_* that apply to it */
	/* Is the socket far enough along to have a session? */
	bool (*is_open)(const struct sock *sk);
	/* Has it carried enough for an attachment to take an interest? May be NULL: yes. */
	bool (*is_busy)(const struct sock *sk);

	/* The socket is locked for these. This says why it cannot move into @slot now. */
	enum splitstack_reason (*refusal)(struct ss_session *s, const struct ss_slot *slot,
					  struct splitstack_migrate *request);
	/* Charges for what the program may put in @slot, before it can. May be NULL. */
	bool (*afford)(struct ss_session *s, struct ss_slot *slot);
	/* Takes over from the socket. */
	void (*export)(struct ss_session *s);
	/* The session has a new slot, and is live. May sleep. */
	void (*start)(struct ss_session *s);
	/* Reads the commit words, and releases all that they cover. May sleep. */
	void (*reclaim)(struct ss_session *s);
	/* As much of that as the counters need, in any context. True if it may have left some. */
	bool (*count)(struct ss_session *s);
	/* Reclaims, checks that the session may stay, and does what is pending. */
	void (*service)(struct ss_session *s);
	/* Acts on deadlines that have passed, and arms the watchdog for the rest. */
	void (*expire)(struct ss_session *s);
	/* Empties the frozen rings into the socket, and ends the charge. Sleeps, never fails. */
	void (*import)(struct ss_session *s);
	/* The session is back: wakes those for whom that is news. May be NULL. */
	void (*imported)(struct ss_session *s);
	/* The session is ending, and in the kernel. May be NULL. */
	void (*end)(struct ss_session *s);

	/* The rest come with no lock. These two take a packet at its device: see path/ingress.h. */
	unsigned int (*ingress_ipv4)(struct ss_session *s, struct sk_buff *skb, bool by_port);
	unsigned int (*ingress_ipv6)(struct ss_session *s, struct sk_buff *skb);
	/* Takes one that has come through IP, and may need pulling. Bottom halves are off. */
	unsigned int (*after_ip)(struct ss_session *s, struct sk_buff *skb, bool ipv4,
				 bool by_port);
	/* Stands in for the socket's own while the session is out of the kernel. */
	void (*data_ready)(struct sock *sk);
	/* Likewise. May be NULL. */
	void (*write_space)(struct sock *sk);
	int (*backlog_rcv)(struct sock *sk, struct sk_buff *skb);
	/* Fills in tx_total and rx_total, from the rest of @to. */
	void (*describe)(const struct ss_session *s, struct splitstack_session *to);

	/* Puts in the traps that it answers by itself. */
	void (*set_traps)(struct ss_native *native);
	/* Can a migrated session follow this option, which the kernel then sets as usual? */
	bool (*follows_option)(const struct ss_session *s, int level, int name);
	/* It has been set. Returns false if there is nothing to do but service. May be NULL. */
	bool (*option_changed)(struct ss_session *s, int level, int name);
	/* The kernel's own, unless this has an answer. May be NULL. */
	int (*getsockopt)(struct ss_session *s, struct socket *sock, int level, int name,
			  char __user *value, int __user *len);
	/* Answers an ioctl. Fails with EAGAIN if that takes a recall, or else with ENOIOCTLCMD. */
	int (*queue_length)(struct ss_session *s, unsigned int cmd);
	/* A stream's: is there room to send, or enough of it @to_wake a writer? */
	bool (*has_room)(const struct sock *sk, const struct ss_slot *slot, bool to_wake);
	/* A stream's, for SPLITSTACK_MIGRATE_SERVE. Neither waits: see socket/serve.c. */
	int (*serve_send)(struct ss_session *s, struct msghdr *msg, bool by_reference);
	/* For datagrams this follows a wait, and fails with SPLITSTACK_ERING to use the ring. */
	int (*serve_receive)(struct ss_session *s, struct msghdr *msg, u32 len, int flags);
	/* A wait to receive has ended. */
	void (*woken)(struct ss_session *s);
	/* A receive by the kernel. */
	int (*recvmsg)(struct ss_session *s, struct socket *sock, struct msghdr *msg, size_t len,
		       int flags);
	/* Keeps @err for the next call, as this is the rest of one, and gives its result. */
	int (*defer_error)(struct sock *sk, int err);
};

/* The session whose readers this CPU is waking, for whoever is woken to see. */
DECLARE_PER_CPU(const struct ss_session *, ss_session_waking);
/* False while the administrator has disabled the host. */
extern bool ss_enabled;

/* lifetime.c */
struct ss_session *ss_session_create(struct sock *sk);
void ss_session_call_is_due(struct ss_session *s, struct socket *sock);
void ss_session_end(struct ss_session *s);
bool ss_task_descends(struct task_struct *task, const struct pid *ancestor);
int ss_core_init(void);
void ss_core_exit(void);

/* watchdog.c */
void ss_watchdog_start(struct ss_session *s);
void ss_watchdog_hasten(struct ss_session *s, unsigned long deadline);
void ss_watchdog_fire(struct timer_list *timer);

static inline struct ss_slot *ss_session_slot(const struct ss_session *s)
{
	return rcu_dereference_protected(s->slot, lockdep_sock_is_held(s->sk) ||
						  lockdep_is_held(&s->lock));
}

static inline bool ss_session_is_live(const struct ss_session *s)
{
	return READ_ONCE(s->state) == SS_MIGRATED;
}

/* For a caller without locks, which may catch the rings growing. */
static inline bool ss_session_is_out(const struct ss_session *s)
{
	enum ss_place state = READ_ONCE(s->state);

	return state == SS_MIGRATED || state == SS_MIGRATING;
}

/* Likewise: may a real call be tried on it? */
static inline bool ss_session_serves(const struct ss_session *s)
{
	return (READ_ONCE(s->flags) & SPLITSTACK_MIGRATE_SERVE) && ss_session_is_out(s);
}

static inline bool ss_session_is_attached(const struct ss_session *s)
{
	return READ_ONCE(s->mover) == SS_MOVED_BY_ATTACHMENT;
}

/* For a file that includes trace.h. */
#define ss_trace(event, s, reason)	({						\
	const struct ss_session *__s = (s);						\
	trace_splitstack_##event(__s->sk, reason, ss_session_is_attached(__s));	\
})

static inline bool ss_session_captures(const struct ss_session *s)
{
	return READ_ONCE(s->flags) & SPLITSTACK_MIGRATE_CAPTURE;
}

/* A data call begins, with no lock held. Threads race for the count, to no harm. */
static inline void ss_session_count_call(struct ss_session *s, struct socket *sock)
{
	u32 left = READ_ONCE(s->calls_left);

	if (likely(!left))
		return;
	WRITE_ONCE(s->calls_left, left - 1);
	if (left == 1)
		ss_session_call_is_due(s, sock);
}

/* Passes on @ret, the result of one of the kernel's own sends or receives. @s may be NULL. */
static inline int ss_session_count_kernel(struct ss_session *s, int ret)
{
	if (s && ret > 0) {
		WRITE_ONCE(s->kernel_calls, READ_ONCE(s->kernel_calls) + 1);
		WRITE_ONCE(s->kernel_bytes, READ_ONCE(s->kernel_bytes) + ret);
	}
	return ret;
}

static inline void ss_session_count_tx(struct ss_session *s, u32 bytes, u32 packets)
{
	atomic64_add(bytes, &s->tx_bytes);
	this_cpu_add(s->net->stats->tx_bytes, bytes);
	this_cpu_add(s->net->stats->tx_packets, packets);
}

static inline void ss_session_count_rx(struct ss_session *s, u32 bytes)
{
	atomic64_add(bytes, &s->rx_bytes);
	this_cpu_add(s->net->stats->rx_bytes, bytes);
}

/* How many bytes are unread in the RX ring and the channel, if any. Needs no lock. */
static inline u32 ss_session_unread(const struct ss_session *s)
{
	const struct ss_channel *channel;
	const struct ss_slot *slot;
	u32 unread;

	rcu_read_lock();
	slot = rcu_dereference(s->slot);
	channel = slot ? ss_slot_channel(slot) : NULL;
	unread = (slot ? ss_slot_unread(slot) : 0) + (channel ? channel->ops->unread(channel) : 0);
	rcu_read_unlock();
	return unread;
}

/* Has it any there, or in the socket's queue behind them? */
static inline bool ss_session_has_input(const struct ss_session *s)
{
	/* Datagrams may be in a second queue, which their charge shows. */
	return !skb_queue_empty_lockless(&s->sk->sk_receive_queue) || ss_session_unread(s) ||
	       (!s->proto->is_stream && sk_rmem_alloc_get(s->sk));
}

/* Calls @wake for an arrival. Bottom halves are off. */
static inline void ss_session_wake(const struct ss_session *s, void (*wake)(struct sock *sk))
{
	this_cpu_write(ss_session_waking, s);
	wake(s->sk);
	this_cpu_write(ss_session_waking, NULL);
}

static inline void ss_session_data_ready(const struct ss_session *s)
{
	ss_session_wake(s, ss_native(s->sk)->data_ready);
}

/* Has the watchdog look by @deadline. Cheap while an earlier look is due. */
static inline void ss_watchdog_arm(struct ss_session *s, unsigned long deadline)
{
	if (!timer_pending(&s->watchdog) || READ_ONCE(s->watchdog_is_distant) ||
	    time_before(deadline, READ_ONCE(s->watchdog.expires)))
		ss_watchdog_hasten(s, deadline);
}

/* The key is unused unless a packet is timestamped, which ours never are, and no wire keeps it. */
#define ss_packet_tag(skb)	(skb_shinfo(skb)->tskey)

#endif
