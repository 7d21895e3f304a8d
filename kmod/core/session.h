/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A session exists from the first attempt to migrate a socket until the socket
 * is released, so whoever holds the socket's file may use it.
 *
 * Lock order: the socket lock, the session's lock, UDP's queue locks. For those
 * of the shortcut, see shortcut.h.
 *
 *   SS_IN_KERNEL <-> SS_MIGRATING <-> SS_MIGRATED -> SS_FROZEN -> SS_IN_KERNEL
 *
 * A recall has two steps. Freezing stops the program's commits; it needs only
 * the session's lock, so it can be done anywhere. Importing gives the rings'
 * contents to the socket; it sleeps, and falls to the next caller or to a work
 * item. Every other change of state, and any change of slot, holds both locks.
 *
 * The socket lock guards the rings of a TCP session; the session's lock guards
 * those of a UDP session.
 */
#ifndef SS_SESSION_H
#define SS_SESSION_H

#include "core/native.h"
#include "core/net.h"
#include "core/slot.h"
#include "shortcut/lane.h"
#include "shortcut/pairing.h"
#include "sock.h"
#include "udp/state.h"

enum ss_place {
	SS_IN_KERNEL,
	SS_MIGRATING,
	SS_MIGRATED,
	SS_FROZEN,
};

/* What the next acknowledgment is owed for, where that decides whether it can wait. */
enum ss_tcp_debt {
	SS_DEBT_PLAIN,
	SS_DEBT_UNPUSHED,		/* one full segment, with more to come */
	SS_DEBT_SEVERAL,
};

/* What TCP needs beyond struct tcp_sock, which stays current. See tcp.h. */
struct ss_tcp {
	u32 tx_base;			/* sequence number of position 0 */
	u32 packets_out;
	int cpu;			/* that last sent data */
	u32 recalled_una;		/* snd_una at the last import */
	u32 segs_in;			/* TCP's count when the obstacles were last tested */
	u32 rtt_end;			/* position whose acknowledgment ends a sample */
	u32 lap_end;			/* position a window past the lap's start */
	u64 rtt_start_us;		/* 0 while no sample is being taken */
	u64 lap_start_us;
	u32 tick;			/* the jiffy in which the clock was last read */
	unsigned long progress_at;	/* when the oldest wait for the peer began */
	unsigned long owed_at;		/* when an acknowledgment became owed */
	bool flush;			/* send what waits, corked or not */
	enum ss_tcp_debt debt;
};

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
	u32 charged;			/* see charge.h */
	unsigned long active_at;
	atomic64_t tx_bytes;
	atomic64_t rx_bytes;
	union {
		struct ss_tcp tcp;
		struct ss_udp udp;
	};

	struct hlist_node flow;		/* see flow.h */
	struct ss_outboard *outboard;	/* under the socket lock */
	u32 flags;			/* SPLITSTACK_MIGRATE_*, of the last migration */
	u8 tx_detour;			/* of the last packet */
	u8 rx_detour;
	struct ss_pairing pairing;

	u32 bell;			/* see batch.c */
	bool doorbell_owed;		/* under the socket's spinlock */
	int fd;				/* by which it last migrated */
	u32 spin_max_ns;
	u32 spin_ns;
	atomic_t spinless_waits;

	fl_owner_t owner;		/* the descriptor table that migrated it */
	struct pid *pid;		/* that last tried to; under the session's lock */
	kuid_t uid;
	bool retired;			/* the traps are gone for good */
	bool kept;			/* in the kernel, by an administrator */
	unsigned long grace;		/* see stray.c */
	struct list_head stray;
	u64 migrations;
	u64 recalls;
	u64 shortcut_bytes;
	atomic64_t tx_kernel;		/* UDP's payload that the kernel has carried */
	atomic64_t rx_kernel;
	struct ss_member *member;	/* of a tally; under the socket lock */
	struct timer_list watchdog;
	struct work_struct import_work;
	struct rcu_head rcu;
};

/* All are called with the socket locked. Only import may sleep. */
struct ss_proto {
	/* Why the socket cannot move into @slot now. */
	enum splitstack_reason (*refusal)(struct ss_session *s, const struct ss_slot *slot,
					  struct splitstack_migrate *request);
	/* Takes over from the socket. */
	void (*export)(struct ss_session *s);
	/* Gives the socket what is in the frozen rings, and ends the charge. It cannot fail. */
	void (*import)(struct ss_session *s);
	/* Reads the commit words. */
	void (*reclaim)(struct ss_session *s);
	/* Reclaims, checks that the session may stay, and does what is pending. */
	void (*service)(struct ss_session *s);
	/* Acts on deadlines that have passed, and arms the watchdog for the rest. */
	void (*expire)(struct ss_session *s);
	/* The session is ending, and in the kernel. May be NULL. */
	void (*end)(struct ss_session *s);
};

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
static inline bool ss_session_is_lent(const struct ss_session *s)
{
	enum ss_place state = READ_ONCE(s->state);

	return state == SS_MIGRATED || state == SS_MIGRATING;
}

static inline bool ss_session_captures(const struct ss_session *s)
{
	return (READ_ONCE(s->flags) & SPLITSTACK_MIGRATE_CAPTURE) && !sk_is_tcp(s->sk);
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

/* How many bytes are unread in the RX ring and the peer's lane, if any. Needs no lock. */
static inline u32 ss_session_unread(const struct ss_session *s)
{
	const struct ss_slot *slot;
	u32 unread;

	rcu_read_lock();
	slot = rcu_dereference(s->slot);
	unread = slot ? ss_slot_unread(slot) + ss_lane_unread(slot) : 0;
	rcu_read_unlock();
	return unread;
}

struct ss_session *ss_session_create(struct sock *sk);
void ss_session_end(struct ss_session *s);
void ss_session_take_callbacks(struct ss_session *s);
void ss_session_restore_callbacks(struct sock *sk);
void ss_session_freeze(struct ss_session *s, enum splitstack_reason reason);
void ss_session_freeze_sock(const struct sock *sk, enum splitstack_reason reason);
void ss_session_recall_locked(struct ss_session *s, enum splitstack_reason reason);
void ss_session_recall(struct ss_session *s, enum splitstack_reason reason);
void ss_session_service(struct ss_session *s);
void ss_session_catch_up(struct ss_session *s);
int ss_session_init(void);
void ss_session_exit(void);

#endif
