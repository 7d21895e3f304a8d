/* SPDX-License-Identifier: GPL-2.0 WITH Linux-syscall-note */
/*
 * The interface of /dev/splitstack. These comments are its specification.
 *
 * A session is one TCP connection or one bound UDP socket. A program maps a
 * slot, migrates a session into it, and then sends and receives through the
 * slot's rings. The module may recall the session at any instant. The socket
 * stays real throughout: an ordinary system call on it recalls the session if
 * it must, and is always right.
 *
 * Growth. Structures grow at their end. The module takes the size from the
 * ioctl number: it reads missing fields as zero, and refuses unknown nonzero
 * ones with E2BIG. Reserved fields are zero. Behaviour that a program has to
 * know about is announced by a feature bit and asked for by a flag.
 */
#ifndef _UAPI_SPLITSTACK_H
#define _UAPI_SPLITSTACK_H

#include <linux/ioctl.h>
#include <linux/types.h>

#define SPLITSTACK_DEVICE		"/dev/splitstack"

#define SPLITSTACK_FEATURE_TCP		(1ULL << 0)
#define SPLITSTACK_FEATURE_UDP		(1ULL << 1)
#define SPLITSTACK_FEATURE_DIRECT	(1ULL << 2)	/* the direct path */
#define SPLITSTACK_FEATURE_ADMIN	(1ULL << 3)	/* LIST, RECALL and HOST */
#define SPLITSTACK_FEATURE_LOANS	(1ULL << 4)	/* rx.loans */
#define SPLITSTACK_FEATURE_OUTBOARD	(1ULL << 5)
#define SPLITSTACK_FEATURE_ACK		(1ULL << 6)	/* SPLITSTACK_MIGRATE_ACK_* */
#define SPLITSTACK_FEATURE_TALLY	(1ULL << 7)	/* TALLY and ENROL */
#define SPLITSTACK_FEATURE_SPIN		(1ULL << 8)	/* SPIN */
#define SPLITSTACK_FEATURE_JOURNAL	(1ULL << 9)	/* journals, and ATTACH */
#define SPLITSTACK_FEATURE_BATCH	(1ULL << 10)	/* batches, RING and ARM */
#define SPLITSTACK_FEATURE_DATAGRAMS	(1ULL << 11)	/* MSG_SPLITSTACK_DATAGRAMS */
#define SPLITSTACK_FEATURE_CONTROLS	(1ULL << 12)	/* rx.controls */
#define SPLITSTACK_FEATURE_CAPTURE	(1ULL << 13)	/* SPLITSTACK_MIGRATE_CAPTURE */
#define SPLITSTACK_FEATURE_SHORTCUT	(1ULL << 14)	/* the shortcut, JOIN; with SPIN, WATCH */
#define SPLITSTACK_FEATURE_OPTIONAL	(1ULL << 15)	/* SPLITSTACK_LAYOUT_OPTIONAL */
#define SPLITSTACK_FEATURE_CALL		(1ULL << 16)	/* handles, SPLITSTACK_SO_CALL and MAP */
#define SPLITSTACK_FEATURE_SERVE	(1ULL << 17)	/* SPLITSTACK_MIGRATE_SERVE */
#define SPLITSTACK_FEATURE_HEADERS	(1ULL << 18)	/* SPLITSTACK_MIGRATE_HEADERS */
#define SPLITSTACK_FEATURE_ATTACHMENTS	(1ULL << 19)	/* ATTACHMENT_*, and CLAIM */
#define SPLITSTACK_FEATURE_CAUSES	(1ULL << 20)	/* causes, and CHOOSE_DESCENDANTS */
#define SPLITSTACK_FEATURE_TRIAL	(1ULL << 21)

/* Why a session was refused or left the library. See splitstack_reasons.h. */
enum splitstack_reason {
	SPLITSTACK_REASON_NONE,
	SPLITSTACK_REASON_RETURNED,
	SPLITSTACK_REASON_CLOSED,
	SPLITSTACK_REASON_CALL,
	SPLITSTACK_REASON_OPTION,
	SPLITSTACK_REASON_STATE,
	SPLITSTACK_REASON_QUEUED,
	SPLITSTACK_REASON_CALLER,
	SPLITSTACK_REASON_SHARED,
	SPLITSTACK_REASON_RING,
	SPLITSTACK_REASON_SEGMENT,
	SPLITSTACK_REASON_LOSS,
	SPLITSTACK_REASON_CONGESTION,
	SPLITSTACK_REASON_OVERDUE,
	SPLITSTACK_REASON_WINDOW,
	SPLITSTACK_REASON_MTU,
	SPLITSTACK_REASON_TRANSMIT,
	SPLITSTACK_REASON_ERROR,
	SPLITSTACK_REASON_BYPASS,
	SPLITSTACK_REASON_IDLE,
	SPLITSTACK_REASON_MEMORY,
	SPLITSTACK_REASON_LIMIT,
	SPLITSTACK_REASON_CORRUPT,
	SPLITSTACK_REASON_POLICY,
	SPLITSTACK_REASON_ADMIN,
	SPLITSTACK_REASON_BULK,
	SPLITSTACK_REASON_SHORTCUT,
	SPLITSTACK_REASON_PROTOCOL,
	SPLITSTACK_REASON_COUNT		/* grows, up to SPLITSTACK_REASON_SLOTS */
};

#define SPLITSTACK_REASON_SLOTS		64

/* A cause says which option or call is behind a reason. It is one of these, with a detail. */
enum splitstack_cause {
	SPLITSTACK_CAUSE_NONE,		/* the reason says all that is known */
	SPLITSTACK_CAUSE_OPTION,	/* detail: its level, shifted, and its name */
	SPLITSTACK_CAUSE_SEND_FLAG,	/* detail: the number of the MSG_* bit */
	SPLITSTACK_CAUSE_RECEIVE_FLAG,	/* likewise */
	SPLITSTACK_CAUSE_CONTROL,	/* a send had control messages */
	SPLITSTACK_CAUSE_EMPTY,		/* a send or receive had no length */
	SPLITSTACK_CAUSE_UNSEEN,	/* one came past the library, to a session with rings */
	SPLITSTACK_CAUSE_SPLICE,	/* or sendfile */
	SPLITSTACK_CAUSE_TIMEOUT,	/* a call had to wait under SO_SNDTIMEO or SO_RCVTIMEO */
	SPLITSTACK_CAUSE_CONNECT,
	SPLITSTACK_CAUSE_SHUTDOWN,
	SPLITSTACK_CAUSE_IOCTL,		/* detail: the low 16 bits of its number */
	SPLITSTACK_CAUSE_DATAGRAM,	/* one was too long for the short path, or for its route */
	SPLITSTACK_CAUSE_MTU_PROBING,
	SPLITSTACK_CAUSE_ACCURATE_ECN,
	SPLITSTACK_CAUSE_COUNT		/* grows */
};

#define SPLITSTACK_CAUSE_MASK		0x7fU
#define SPLITSTACK_CAUSE_MIXED		0x80U	/* in a tally: there were others as well */
#define SPLITSTACK_CAUSE_DETAIL_SHIFT	8
#define SPLITSTACK_CAUSE_LEVEL_SHIFT	12	/* within the detail */

/*
 * Why a packet of a migrated session went through the IP layer, rather than on
 * the direct path between device and ring. See splitstack_detours.h.
 */
enum splitstack_detour {
	SPLITSTACK_DETOUR_NONE,
	SPLITSTACK_DETOUR_UNTRIED,
	SPLITSTACK_DETOUR_SETTING,
	SPLITSTACK_DETOUR_NETFILTER,
	SPLITSTACK_DETOUR_CGROUP,
	SPLITSTACK_DETOUR_IPSEC,
	SPLITSTACK_DETOUR_READER,
	SPLITSTACK_DETOUR_ROUTE,
	SPLITSTACK_DETOUR_NEIGHBOUR,
	SPLITSTACK_DETOUR_DEVICE,
	SPLITSTACK_DETOUR_SOCKET,
	SPLITSTACK_DETOUR_PACKET,
	SPLITSTACK_DETOUR_COUNT		/* grows, up to 32 */
};

/* Whether a session has a shortcut, or why not. See splitstack_pairings.h. */
enum splitstack_pairing {
	SPLITSTACK_PAIRING_NONE,
	SPLITSTACK_PAIRING_PAIRED,
	SPLITSTACK_PAIRING_PENDING,
	SPLITSTACK_PAIRING_SETTING,
	SPLITSTACK_PAIRING_PEER,
	SPLITSTACK_PAIRING_PATH,
	SPLITSTACK_PAIRING_CHANGE,
	SPLITSTACK_PAIRING_NETFILTER,
	SPLITSTACK_PAIRING_DEVICE,
	SPLITSTACK_PAIRING_READER,
	SPLITSTACK_PAIRING_CGROUP,
	SPLITSTACK_PAIRING_IPSEC,
	SPLITSTACK_PAIRING_LIMIT,
	SPLITSTACK_PAIRING_COUNT	/* grows */
};

/*
 * Shared memory
 * -------------
 *
 * A slot is one mapping: a control block, a TX ring and an RX ring. Each ring
 * is mapped twice in a row, so any run of up to its size is contiguous.
 *
 * A position counts the bytes that have entered a ring since the migration,
 * modulo 2^32. The byte at position p is at offset p & (size - 1).
 *
 * The program takes effect only through the commit words: tx.produced, rx.consumed
 * and, on a shortcut, rx.taken. Each holds a position, the generation of the
 * migration, and SPLITSTACK_GONE. To send or receive:
 *
 *	word = load(commit word)			(A) acquire
 *	if the word is gone or of another generation: make the real call
 *	bound = load(tx.acked or rx.produced)		(B) acquire
 *	copy into or out of the ring
 *	if (!compare_and_swap(commit word, word, word with the new position))
 *		make the real call			(C) full barrier
 *
 * The module moves tx.acked and rx.produced with a release store (D), which
 * pairs with (B), and reads a commit word with an acquire load (E), which pairs
 * with (C). A recall sets SPLITSTACK_GONE in both words by an atomic OR (F) and
 * then imports exactly what they say. So an operation is either wholly in the
 * import or fails at (C), wherever its thread is stopped.
 *
 * After (D) of tx.acked the module has a full barrier (G) before it reads
 * tx.produced. A program that sees unacknowledged data after (C) therefore
 * knows that the module will see its bytes without a doorbell.
 *
 * An outboard thread clears SPLITSTACK_TX_POLLED and has a full barrier (I)
 * before its last look at tx.produced. So a program that sees the flag after (C)
 * needs no doorbell either.
 *
 * Outside a shortcut, the module keeps its own copy of every field that it writes,
 * and never reads one back. A commit word that moves backwards or out of its ring is
 * ignored, and the session is recalled with SPLITSTACK_REASON_CORRUPT.
 */
#define SPLITSTACK_GONE			(1ULL << 63)
#define SPLITSTACK_GENERATION_SHIFT	32
#define SPLITSTACK_GENERATION_MASK	0x7fffffffU

#define SPLITSTACK_RING_MIN		(1U << 12)	/* and at least a page */
#define SPLITSTACK_RING_MAX		(1U << 28)

#define SPLITSTACK_TX_NODELAY		(1U << 0)	/* TCP_NODELAY is set */
#define SPLITSTACK_TX_CORK		(1U << 1)	/* TCP_CORK is set */
#define SPLITSTACK_TX_POLLED		(1U << 2)	/* by an outboard thread */
#define SPLITSTACK_TX_LANE		(1U << 3)	/* its lane is open */

/* The sending half of a TCP session. UDP does not use it. */
struct splitstack_tx {
	/* Written by the program. */
	__aligned_u64 produced;	/* commit word: end of the accepted bytes */
	__u32 lent;		/* nonzero keeps an optional slot's rings in place */
	__u32 reserved0[13];

	/* Written by the module. */
	__u32 acked;		/* the ring is free from here back */
	__u32 sent;		/* end of the transmitted bytes */
	__u32 small;		/* end of the last short segment, for Nagle's rule */
	__u32 limit;		/* the send buffer is full at this position */
	__u32 mss;
	__u32 flags;		/* SPLITSTACK_TX_* */
	__u32 bell;		/* names the session in a batch; 0 if it cannot be in one */
	__u32 buffer;		/* shortcut: how much may wait in the lane */
	__u32 wake_below;	/* shortcut: wake the writer when less is unread; or 0 */
	__u32 reserved1[7];
};

/* An empty ring is not the whole answer: ask with MSG_SPLITSTACK. */
#define SPLITSTACK_RX_ASK		(1U << 0)
/* The ring limits the session; migrate it again into a larger one. */
#define SPLITSTACK_RX_GROW		(1U << 1)
/* The acknowledgment can wait: replies have been prompt, or more data is to come. */
#define SPLITSTACK_RX_INTERACTIVE	(1U << 2)
/* With SPLITSTACK_RX_ASK: bytes wait behind the ring's, and only a real call reads them all. */
#define SPLITSTACK_RX_QUEUED		(1U << 3)

/* The control messages that a UDP socket's options ask for, in the kernel's order. */
#define SPLITSTACK_CMSG_TIMESTAMP	(1U << 0)
#define SPLITSTACK_CMSG_TIMESTAMPNS	(1U << 1)
#define SPLITSTACK_CMSG_TIMESTAMPING	(1U << 2)	/* in software */
#define SPLITSTACK_CMSG_RXQ_OVFL	(1U << 3)
#define SPLITSTACK_CMSG_GRO		(1U << 4)
#define SPLITSTACK_CMSG_IPV6_PKTINFO	(1U << 5)
#define SPLITSTACK_CMSG_IP_PKTINFO	(1U << 6)
#define SPLITSTACK_CMSG_TIME64		(1U << 7)	/* times in their _NEW forms */
/* Only with SPLITSTACK_MIGRATE_HEADERS. Each is for the datagrams of its own version of IP. */
#define SPLITSTACK_CMSG_IP_TTL		(1U << 8)
#define SPLITSTACK_CMSG_IP_TOS		(1U << 9)
#define SPLITSTACK_CMSG_IPV6_HOPLIMIT	(1U << 10)
#define SPLITSTACK_CMSG_IPV6_TCLASS	(1U << 11)

/*
 * rx.loans lets a program go on using bytes that it has consumed. While its count
 * is not 0, the module leaves the ring alone from its position on. Set it before
 * (C). Its top bit is the program's own, and a migration clears the whole word. A
 * TCP session whose loans hold over half of the ring may be recalled.
 */
#define SPLITSTACK_LOANS_SHIFT		32
#define SPLITSTACK_LOANS_MASK		0x7fffffffU

/* The receiving half. The ring holds TCP's bytes, or UDP's records. */
struct splitstack_rx {
	/* Written by the program. */
	__aligned_u64 consumed;	/* commit word: end of what has been read */
	__aligned_u64 loans;	/* a count and a position */
	__aligned_u64 taken;	/* shortcut: commit word for the peer's lane; 0 until it opens */
	__u32 promised;		/* shortcut: end of the reported bytes; the module writes it too */
	__u32 reserved0[9];

	/* Written by the module. */
	__u32 produced;		/* end of what has arrived */
	__u32 flags;		/* SPLITSTACK_RX_* */
	__u32 acked;		/* TCP: the peer has been told of all before this */
	__u32 edge;		/* TCP: right edge of the advertised window */
	__u32 window;		/* TCP: the window that an empty ring would offer */
	__u32 mss;		/* TCP: the most window that the peer may wait for */
	__u32 controls;		/* UDP: SPLITSTACK_CMSG_* */
	__u32 wake;		/* shortcut: nonzero if a reader may be waiting */
	__u32 reserved1[8];
};

/* In busy, for good: the module has taken the rings of this optional slot. */
#define SPLITSTACK_SLOT_EMPTIED		2

struct splitstack_control {
	/* Written by the module. */
	__u32 busy;		/* nonzero until the recall is complete (release);
				 * only then can the slot take another session
				 */
	__u32 reason;		/* why the session left; stored before (F) */
	__u32 offer;		/* set when JOIN is worth a try; the program clears it */
	__u32 nearby;		/* as the session left the kernel, an offer seemed possible */
	__u32 reserved[12];

	struct splitstack_tx tx;
	struct splitstack_rx rx;
};

/*
 * A record in the RX ring of a UDP session. The payload follows, and then
 * padding to SPLITSTACK_DATAGRAM_ALIGN. A recall rebuilds the unread datagrams
 * from their records; it checks len, and the rest reaches only this socket.
 */
struct splitstack_datagram {
	__u32 len;		/* of the payload */
	__be16 port;		/* the sender's */
	__u8 version;		/* of IP: 4 or 6 */
	__u8 hops;		/* TTL or hop limit */
	__be32 flowinfo;	/* as in IPv6; IPv4's TOS is the traffic class */
	__u32 ifindex;		/* as packet info would report */
	__u32 scope_id;		/* as in sockaddr_in6 */
	__u32 drops;		/* as SO_RXQ_OVFL would report */
	__aligned_u64 stamp;	/* of arrival, in ns of CLOCK_REALTIME; 0 if none was taken */
	__be32 saddr[4];	/* IPv4 addresses are v4-mapped */
	__be32 daddr[4];
	__be32 spec_dst;	/* as in struct in_pktinfo */
	__u16 segment;		/* as UDP_GRO would report; 0 for a single datagram */
	__u16 reserved;
};

#define SPLITSTACK_DATAGRAM_ALIGN	8U

/*
 * The shortcut
 * ------------
 *
 * When the two ends of a TCP connection have both joined, each program has a view:
 * a read-only mapping of the other's control block and TX ring. A lane is one
 * direction, in which the reader copies straight from the writer's TX ring. The
 * module opens each lane when it has nothing in flight. Its bytes are never sent,
 * and take no sequence numbers.
 *
 * The writer's lane is open once tx.flags has SPLITSTACK_TX_LANE. From then on the
 * position of the peer's rx.taken stands for tx.acked, and that plus tx.buffer for
 * tx.limit. After (C) the writer rings the doorbell if the peer's rx.wake is set.
 *
 * The reader's is open once rx.taken has its generation; the RX ring then gets no
 * more. After the last of that, the reader goes on with rx.taken as its commit word
 * and the peer's tx.produced as its bound. After (C) it rings the doorbell, with
 * MSG_SPLITSTACK_ACK, if less than the peer's tx.wake_below is left. The module has
 * a full barrier (L) between setting either of those fields and looking at the lane.
 *
 * Nothing in a view is to be trusted. If the peer's word is gone, of another
 * generation, or more than the ring's size away, make the real call. Do the same if
 * the lane is empty short of rx.promised, which both the module and the reader move
 * on by compare-and-swap when they report bytes, and which the reader keeps from
 * falling behind. A recall resets the connection if a lane is out of its ring, or
 * short of those.
 *
 * A recall of either end recalls both, and sets SPLITSTACK_GONE in all four words.
 * What either end was told had arrived joins the reader's receive queue, and the
 * rest is the writer's unsent data. Before the slots cease to be busy, the views turn
 * into zeroes. A slot cannot grow once it has joined: the attempt is a recall.
 */

/*
 * Doorbell and wait
 * -----------------
 *
 * These are send and receive calls on the socket itself with MSG_SPLITSTACK, so
 * that O_NONBLOCK, timeouts, signals and security modules apply as ever. They
 * do not recall. If the session is in the kernel, or goes there during the
 * wait, they act as the ordinary call and return its result.
 *
 * receive	Waits until the RX ring has something, then fails with
 *		SPLITSTACK_ERING: the caller should look at the ring again.
 * TCP send	Transmits what has been committed; MSG_MORE holds back a last,
 *		short segment. With a length of zero that is all, and it returns
 *		0. Otherwise it waits until tx.limit leaves room, then fails with
 *		SPLITSTACK_ERING.
 * UDP send	Transmits the caller's buffer by the module's short path. Nothing
 *		is kept for retransmission, so no ring stands in between.
 */
#define MSG_SPLITSTACK			0x200000
/*
 * The call is the remainder of one that has moved data, and leaves any error
 * pending. Where that call would have ended early, TCP returns 0 and a UDP
 * receive fails with EAGAIN.
 */
#define MSG_SPLITSTACK_REST		0x400000
/* TCP send: also acknowledge, if that would tell the peer anything new. */
#define MSG_SPLITSTACK_ACK		0x800000
/*
 * UDP send: each element of the vector is a datagram, to which the control messages
 * apply. Returns how many went by the short path, which stops at an empty one and
 * may take none.
 */
#define MSG_SPLITSTACK_DATAGRAMS	0x1000000

#define SPLITSTACK_ERING		ERESTART

/*
 * Ioctls
 * ------
 *
 * Those that name a socket fail with EBADF, ENOTSOCK, or EPROTONOSUPPORT if it
 * is not TCP or UDP. An open file of the device has no state but its tally and its trial.
 */

/*
 * The program can do without the slot. Mapping it then reclaims no memory, and fails with
 * ENOMEM if such slots would have over a tenth of the host's memory or of the cgroup's, or
 * more than is left of either, or if it would be in the last tenth of RLIMIT_AS.
 *
 * The module empties the slot once it has been without a session for a second, or when
 * memory is wanted, for which it recalls the session. The control block stays, but the
 * rings become scratch memory. It spares a slot whose rx.loans has a count, or whose
 * tx.lent was set before a full barrier and a load of tx.produced that was not gone.
 */
#define SPLITSTACK_LAYOUT_OPTIONAL	(1U << 0)

/*
 * SPLITSTACK_IOC_LAYOUT describes a slot with the given ring sizes, which are
 * powers of two (EINVAL). mmap(NULL, length, PROT_READ | PROT_WRITE, MAP_SHARED,
 * device, mmap_offset) then makes one, or fails with EDQUOT past the
 * administrator's limits. A child does not inherit it.
 */
struct splitstack_layout {
	__u32 tx_size;			/* in */
	__u32 rx_size;			/* in */
	__u32 flags;			/* in: SPLITSTACK_LAYOUT_* */
	__u32 reserved;
	__aligned_u64 features;		/* out: SPLITSTACK_FEATURE_* */
	__aligned_u64 mmap_offset;	/* out */
	__aligned_u64 length;		/* out */
	__aligned_u64 control_offset;	/* out: these three are within the mapping */
	__aligned_u64 tx_offset;
	__aligned_u64 rx_offset;
};

#define SPLITSTACK_SPIN_MAX		1000000

/*
 * Move TCP's send queue into the TX ring too, rather than refuse with
 * SPLITSTACK_REASON_QUEUED, if it fits and is being acknowledged without loss.
 */
#define SPLITSTACK_MIGRATE_QUEUED	(1U << 0)
/* Keep the session off the direct path. */
#define SPLITSTACK_MIGRATE_INDIRECT	(1U << 1)
/* TCP, one at most: acknowledge each segment at once, or wait for a reply when RFC 5681 allows. */
#define SPLITSTACK_MIGRATE_ACK_NOW	(1U << 2)
#define SPLITSTACK_MIGRATE_ACK_LATE	(1U << 3)
/*
 * TCP: have the process's kernel thread on outboard_cpu poll the TX ring, for
 * spin_us or 1 ms after each send. The session migrates even if it cannot have
 * one, and outboard_error says why:
 *
 * ENXIO	the CPU is not online
 * EPERM	it is outside the process's cpuset
 * EDQUOT	a thread counts as a slot, and is past the limits
 * ENOSPC	the thread has SPLITSTACK_OUTBOARD_SESSIONS already
 * EOPNOTSUPP	the socket is UDP, whose errors a send has to report at once
 */
#define SPLITSTACK_MIGRATE_OUTBOARD	(1U << 4)
/* TCP: look for the other end on this host. Not with INDIRECT or OUTBOARD, which win. */
#define SPLITSTACK_MIGRATE_SHORTCUT	(1U << 5)
/*
 * UDP: fill the whole RX ring whatever SO_RCVBUF is, and never recall for being idle. A
 * recall leaves what exceeds SO_RCVBUF in the slot, which is busy until real calls have
 * read that, or the session has moved to another slot whose RX ring is no smaller.
 */
#define SPLITSTACK_MIGRATE_CAPTURE	(1U << 10)
/*
 * TCP: serve real sends and receives without a recall. The rings are then only a cache for
 * short messages, and limit neither buffer nor window. With a slot of 0 there are none, and the
 * session may be idle for longer, and a close does not recall it; a later MIGRATE can give it
 * rings. They do not grow, and cannot be in a view or have an outboard thread (EINVAL).
 *
 * What arrives behind the RX ring sets SPLITSTACK_RX_QUEUED before anyone is woken. A real send
 * closes the TX ring by clearing the generation in tx.produced. It opens again, at a later
 * position, once all has been acknowledged. A real receive may move rx.consumed. So a commit
 * can fail without a recall, and the real call is then right as ever. A send or receive of
 * some length with MSG_SPLITSTACK is served too, rather than fail with SPLITSTACK_ERING.
 */
#define SPLITSTACK_MIGRATE_SERVE	(1U << 11)
/*
 * UDP: the program writes the control messages for a datagram's hop limit and traffic class.
 * Without this, a socket that asks for one is refused or recalled, with SPLITSTACK_REASON_OPTION.
 * With it, unless the session is a capture, a long datagram stays in the socket's queue even
 * if the ring has room; SPLITSTACK_RX_ASK says so.
 */
#define SPLITSTACK_MIGRATE_HEADERS	(1U << 12)

#define SPLITSTACK_OUTBOARD_SESSIONS	64

/*
 * SPLITSTACK_IOC_MIGRATE moves a session into a slot. If this process has
 * migrated it already, it moves to the new slot with its data and positions,
 * which is how rings grow; they cannot shrink. Closing any of the process's
 * descriptors of the socket makes the session gone before close returns.
 *
 * EAGAIN	refused; the reason says why, and the socket works as before
 * EBUSY	the slot holds a session, or has been emptied
 * EINVAL	no slot starts at that address, or a field is out of range
 * ENOLCK	a POSIX lock on the socket hides its closes; it is back in the kernel
 * ESTALE	the socket's cookie is not the one given
 *
 * EPROTONOSUPPORT for another of IP's transports, such as MPTCP, counts as a refusal
 * with SPLITSTACK_REASON_PROTOCOL.
 */
struct splitstack_migrate {
	__s32 fd;			/* in */
	__u32 flags;			/* in: SPLITSTACK_MIGRATE_* */
	__aligned_u64 slot;		/* in: address of the mapping; 0 for none, with SERVE */
	__aligned_u64 cookie;		/* in: SO_COOKIE of the socket meant, or 0 */
	__u32 spin_us;			/* in: longest poll before a wait sleeps */
	__u32 reason;			/* out */
	__u32 generation;		/* out: as in the commit words */
	__u32 queued;			/* out: bytes in the send queue, if refused */
	__u32 outboard_cpu;		/* in */
	__u32 outboard_error;		/* out: an errno, or 0 */
};

/* Count it as a recall, for SPLITSTACK_REASON_BULK. */
#define SPLITSTACK_RETURN_BULK		(1U << 0)

/* SPLITSTACK_IOC_RETURN puts the session in the kernel, wherever it was. */
struct splitstack_return {
	__s32 fd;
	__u32 flags;			/* SPLITSTACK_RETURN_* */
};

/*
 * SPLITSTACK_IOC_QUERY describes a socket. It first has the module look at the
 * session again, so it also serves to announce a changed SOL_SOCKET option.
 */
struct splitstack_query {
	__s32 fd;			/* in */
	__u32 flags;			/* in: none yet */
	__aligned_u64 cookie;		/* out, as is all below: SO_COOKIE */
	__u16 family;
	__u16 protocol;
	__u32 migrated;			/* 1 or 0 */
	__u32 reason;			/* of the last refusal, return or recall */
	__u32 reserved;
	__aligned_u64 migrations;
	__aligned_u64 recalls;
	__aligned_u64 tx_bytes;		/* payload carried while migrated */
	__aligned_u64 rx_bytes;
};

/* SPLITSTACK_IOC_STATS gives the counters of the caller's network namespace. */
struct splitstack_stats {
	__aligned_u64 sessions;		/* migrated now */
	__aligned_u64 migrations;
	__aligned_u64 returns;
	__aligned_u64 recalls;
	__aligned_u64 refusals;
	__aligned_u64 resizes;
	__aligned_u64 tx_bytes;		/* payload sent while migrated */
	__aligned_u64 rx_bytes;		/* payload that programs read while migrated */
	__aligned_u64 tx_packets;
	__aligned_u64 rx_packets;
	__aligned_u64 resets;		/* connections that a recall had to abort */
	__aligned_u64 drops;		/* datagrams that sessions' sockets have dropped */
	__aligned_u64 tx_direct;	/* those of tx_packets that took the direct path */
	__aligned_u64 rx_direct;
	__aligned_u64 recalled[SPLITSTACK_REASON_SLOTS];
	__aligned_u64 refused[SPLITSTACK_REASON_SLOTS];
	__aligned_u64 shortcuts;	/* times that a session's lane has opened */
	__aligned_u64 tx_shortcut;	/* those of tx_bytes that took a shortcut */
	__aligned_u64 rx_shortcut;
	__aligned_u64 in_module;	/* those of sessions whose programs have no rings */
};

/* Look beyond the caller's network namespace. */
#define SPLITSTACK_CHOOSE_EVERYWHERE	(1U << 0)
/* Let pid match the process's descendants too. */
#define SPLITSTACK_CHOOSE_DESCENDANTS	(1U << 1)

/*
 * Which sessions an ioctl is about; a field that is 0 matches all. A session is
 * known from the first attempt to migrate it, or from when an attachment finds it,
 * until its socket is closed. It is the user's whose process last tried or had it,
 * and only that user can choose it, or one with CAP_NET_ADMIN over its namespace.
 */
struct splitstack_choice {
	__aligned_u64 cookie;
	__u32 pid;			/* in the caller's PID namespace */
	__u32 flags;			/* SPLITSTACK_CHOOSE_* */
};

struct splitstack_session {
	__aligned_u64 cookie;
	__aligned_u64 netns;		/* inode number of the namespace */
	__u32 pid;			/* that made the last attempt; 0 if out of sight */
	__u32 uid;
	__u16 family;
	__u16 protocol;
	__be16 sport;
	__be16 dport;			/* 0 if it is not connected */
	__be32 saddr[4];		/* IPv4 addresses are v4-mapped */
	__be32 daddr[4];
	__u32 migrated;			/* 1 or 0 */
	__u32 reason;			/* of the last refusal, return or recall */
	__u32 tx_detour;		/* of the last packet, if it is migrated */
	__u32 rx_detour;
	__u32 tx_size;			/* of the rings, if it is migrated */
	__u32 rx_size;
	__u32 tx_queued;		/* bytes in them */
	__u32 rx_queued;
	__aligned_u64 migrations;
	__aligned_u64 recalls;
	__aligned_u64 tx_bytes;		/* payload carried while migrated */
	__aligned_u64 rx_bytes;
	__aligned_u64 tx_total;		/* payload sent or read in either place: for TCP */
	__aligned_u64 rx_total;		/* ever, and for UDP since the first attempt */
	__u32 pairing;			/* enum splitstack_pairing */
	__u32 reserved;
	__aligned_u64 peer;		/* the other end's cookie, if it is paired */
	__aligned_u64 shortcut_bytes;	/* those of tx_bytes and rx_bytes that took a shortcut */
	__aligned_u64 attachment;	/* serial number of the one that moves it; or 0 */
	__u32 cause;			/* of the reason */
	__u32 declined;			/* cause for which the kernel last sent, with no recall */
};

/* SPLITSTACK_IOC_LIST describes the chosen sessions, in no order. */
struct splitstack_list {
	struct splitstack_choice choice;	/* in */
	__aligned_u64 sessions;		/* in: address of an array of struct splitstack_session */
	__u32 size;			/* in: of one element; at most 4096 */
	__u32 capacity;			/* in: of the array, in elements */
	__u32 count;			/* out: elements written */
	__u32 total;			/* out: sessions found; ask again if it is more */
};

/* Refuse the sessions until SPLITSTACK_HOST_ENABLE, rather than let them migrate again. */
#define SPLITSTACK_RECALL_KEEP		(1U << 0)

/* SPLITSTACK_IOC_RECALL takes the chosen sessions back, with SPLITSTACK_REASON_ADMIN. */
struct splitstack_recall {
	struct splitstack_choice choice;	/* in */
	__u32 flags;			/* in: SPLITSTACK_RECALL_* */
	__u32 total;			/* out: sessions found */
	__u32 recalled;			/* out: those of them that were migrated */
	__u32 reserved;
};

/* One of these at most. They need CAP_NET_ADMIN on the host (EPERM). */
#define SPLITSTACK_HOST_ENABLE		(1U << 0)
#define SPLITSTACK_HOST_DISABLE		(1U << 1)	/* recall all, and refuse to migrate */

/* SPLITSTACK_IOC_HOST says how things stand, after any change that it was asked for. */
struct splitstack_host {
	__u32 flags;			/* in: SPLITSTACK_HOST_* */
	__u32 enabled;			/* out: 1 or 0 */
	__u32 tx_detours;		/* out: 1 << each detour that may hold for any */
	__u32 rx_detours;		/* session in the caller's network namespace */
};

#define SPLITSTACK_SPIN_FDS		1024

/*
 * SPLITSTACK_IOC_SPIN waits as poll does, for descriptors of any kind, but never
 * sleeps. It writes nothing to the array. It returns 0 if a descriptor is ready
 * or has been woken, which poll may then confirm.
 *
 * EAGAIN	the time is up, the CPU is wanted, or it is the only one
 * EINTR	a signal handler has run, whatever SA_RESTART says
 */
struct splitstack_spin {
	__aligned_u64 fds;		/* address of an array of struct pollfd */
	__u32 count;			/* at most SPLITSTACK_SPIN_FDS */
	__u32 spin_us;			/* at most SPLITSTACK_SPIN_MAX */
	__u32 flags;			/* none yet */
	__u32 reserved;
};

#define SPLITSTACK_JOURNAL_OFFSET	0x40000000
#define SPLITSTACK_JOURNAL_ENTRIES	256U

struct splitstack_wakeup {
	__s32 fd;			/* by which the session last migrated, or -1 */
	__u32 cookie;			/* the low half of its SO_COOKIE */
};

/*
 * A journal has an entry for each wake-up of one epoll instance, so that a
 * program can know without a system call which members may have become ready.
 * An entry names a session if the wake-up came of an arrival in a ring or lane.
 * If that session is a member for input, and something else woke the instance
 * as well, another entry has -1.
 *
 * mmap(NULL, sizeof(struct splitstack_journal), PROT_READ | PROT_WRITE,
 * MAP_SHARED, device, SPLITSTACK_JOURNAL_OFFSET) makes one. It counts as a slot
 * in the administrator's limits, and a child does not inherit it.
 *
 * The module only writes here. Entry n is at n % SPLITSTACK_JOURNAL_ENTRIES, and
 * is complete once head has passed it by a release store (H). Nothing waits for
 * the reader, which loads head again to learn whether it has been overtaken.
 */
struct splitstack_journal {
	__u32 head;
	__u32 reserved[15];
	struct splitstack_wakeup entries[SPLITSTACK_JOURNAL_ENTRIES];
};

/*
 * SPLITSTACK_IOC_ATTACH has a journal follow an epoll instance, which then stays
 * open until the journal is unmapped.
 *
 * EBUSY	the journal follows one already
 * EINVAL	no journal starts at that address, or fd is not an epoll instance
 */
struct splitstack_attach {
	__aligned_u64 journal;		/* address of the mapping */
	__s32 fd;
	__u32 flags;			/* none yet */
};

/*
 * SPLITSTACK_IOC_TALLY gives the sums over the sessions, open or closed, that
 * have been enrolled in this file's tally. Each counts from its enrolment. The
 * first call makes the tally.
 */
struct splitstack_tally {
	__aligned_u64 key;		/* lets any process enrol, while the file is open */
	__aligned_u64 sessions;
	__aligned_u64 migrations;
	__aligned_u64 recalls;
	__aligned_u64 tx_bytes;		/* payload carried while migrated */
	__aligned_u64 rx_bytes;
	__u32 detours;			/* 1 << the last of each migration, either way */
	__u32 reserved;
	/* The rest of the payload, by the session's reason at the time. */
	__aligned_u64 missed[SPLITSTACK_REASON_SLOTS];
	__aligned_u64 attached_bytes;	/* those of tx_bytes and rx_bytes that no library saw */
	__u32 causes[SPLITSTACK_REASON_SLOTS];	/* the last that was known, for each of missed */
};

/*
 * SPLITSTACK_IOC_ENROL puts a session in a tally, if it is not there yet. The
 * session is known from then on, as after an attempt to migrate it.
 *
 * EAGAIN	the socket is no session yet, or can never migrate; or the host is disabled
 * EBUSY	it is in another tally
 * ENOENT	no tally has that key
 */
struct splitstack_enrol {
	__aligned_u64 key;
	__s32 fd;
	__u32 reason;			/* 0, or LIMIT or MEMORY if it has found no slot */
};

#define SPLITSTACK_BATCH_OFFSET		0x50000000
#define SPLITSTACK_BATCH_BELLS		64U
#define SPLITSTACK_BATCH_DELAY_US	2000

/*
 * SPLITSTACK_IOC_RING rings the doorbells of several TCP sessions, with no flags
 * and without asking security modules. It passes over a number that is not the
 * tx.bell of a session which this process has migrated.
 */
struct splitstack_ring {
	__aligned_u64 bells;		/* address of an array of __u32 */
	__u32 count;			/* at most SPLITSTACK_BATCH_BELLS */
	__u32 flags;			/* none yet */
};

/*
 * A batch lists doorbells that a program has put off, so that the module can ring
 * them if the program does not. It is made and limited as a journal is, at
 * SPLITSTACK_BATCH_OFFSET. To put one off:
 *
 *	if count is 0: add 1 to serial
 *	bells[count] = tx.bell
 *	add 1 to count					(J) full barrier
 *	if armed is 0: SPLITSTACK_IOC_ARM
 *
 * and later, to ring them all, SPLITSTACK_IOC_RING and then count = 0.
 *
 * An armed batch has a timer, which looks twice in SPLITSTACK_BATCH_DELAY_US.
 * When serial has not changed since its last look it clears armed, has a full
 * barrier (K), and stops. If count is not 0 it then sets late and rings.
 */
struct splitstack_batch {
	/* Written by the module. */
	__u32 armed;
	__u32 late;			/* for the program to clear */
	__u32 reserved[14];

	/* Written by the program. */
	__u32 serial;
	__u32 count;			/* more than fit counts as all that fit */
	__u32 bells[SPLITSTACK_BATCH_BELLS];
};

/* SPLITSTACK_IOC_ARM starts a batch's timer. EINVAL if no batch starts at that address. */
struct splitstack_arm {
	__aligned_u64 batch;		/* address of the mapping */
	__u32 flags;			/* none yet */
	__u32 reserved;
};

/* The largest TX ring, at either end, that can join. */
#define SPLITSTACK_JOIN_RING_MAX	(1U << 23)

/*
 * SPLITSTACK_IOC_JOIN agrees to a shortcut for a session that this process has
 * migrated. It zeroes the free part of the TX ring, so no send may be under way.
 * Once the peer has agreed too, it maps the view, which a child does not inherit
 * and which the program is to unmap when it has done with the session.
 *
 * A session that serves real calls gets no view, and its ring is neither zeroed nor shown.
 * If its peer is an attachment's, the call agrees to the module's handing bytes over between
 * them, and then fails with EAGAIN.
 *
 * EAGAIN	refused; pairing says why
 * EINPROGRESS	the peer may see the TX ring from now on, but has yet to agree
 * ENOSPC	the session serves real calls, and nothing else is in the way
 * EALREADY	the view has been mapped
 * ESTALE	the socket's cookie is not the one given
 */
struct splitstack_join {
	__s32 fd;			/* in */
	__u32 flags;			/* in: none yet */
	__aligned_u64 cookie;		/* in: SO_COOKIE of the socket meant, or 0 */
	__u32 pairing;			/* out, as is all below */
	__u32 generation;		/* the peer's */
	__u32 tx_size;			/* of the peer's ring, which is there twice */
	__u32 reserved;
	__aligned_u64 address;		/* of the view */
	__aligned_u64 length;
	__aligned_u64 control_offset;	/* these two are within it */
	__aligned_u64 tx_offset;
};

#define SPLITSTACK_WATCH_WORDS		64

struct splitstack_word {
	__aligned_u64 address;		/* of a __u64 */
	__aligned_u64 value;
};

/*
 * SPLITSTACK_IOC_WATCH spins until a word does not have its value, or cannot be read.
 * It ends as SPIN does. Unlike poll, it asks no peer for a doorbell.
 */
struct splitstack_watch {
	__aligned_u64 words;		/* address of an array of struct splitstack_word */
	__u32 count;			/* at most SPLITSTACK_WATCH_WORDS */
	__u32 spin_us;			/* at most SPLITSTACK_SPIN_MAX */
	__u32 flags;			/* none yet */
	__u32 reserved;
};

/*
 * Calls without a descriptor
 * --------------------------
 *
 * A library cannot hide a descriptor from its program. So mmap(NULL, a page, PROT_NONE,
 * MAP_SHARED, device, SPLITSTACK_HANDLE_OFFSET) makes a handle, which stands for the open
 * device as a descriptor does, and which a child inherits. Then, on any TCP or UDP socket,
 *
 *	getsockopt(socket, SOL_IP, SPLITSTACK_SO_CALL, &call, &(socklen_t){ sizeof(call) })
 *
 * makes the ioctl and returns its result. It fails with ENODEV if there is no such handle.
 */
#define SPLITSTACK_HANDLE_OFFSET	0x60000000
#define SPLITSTACK_SO_CALL		0xE580

struct splitstack_call {
	__aligned_u64 handle;		/* address of the mapping */
	__aligned_u64 argument;		/* address of the ioctl's structure */
	__u32 request;			/* SPLITSTACK_IOC_* */
	__u32 flags;			/* none yet */
};

/* SPLITSTACK_IOC_MAP is mmap(NULL, length, PROT_READ | PROT_WRITE, MAP_SHARED, device, offset). */
struct splitstack_map {
	__aligned_u64 offset;		/* in */
	__aligned_u64 length;		/* in */
	__aligned_u64 address;		/* out */
};

/*
 * Attachments
 * -----------
 *
 * An attachment has the module migrate the busy sockets of some processes by itself, and
 * serve all their calls. It passes over a session for which MIGRATE or RETURN has been
 * asked. A process is in one attachment at most, and its new children join that. The
 * attachment ends with its last process, with its cgroup, or with the module.
 *
 * It acts with the rights that its maker had. Those cover a process whose user and group IDs
 * are all the maker's, and which is dumpable and has no further capability; and any socket
 * over whose network namespace the maker has CAP_NET_ADMIN.
 */
enum splitstack_target {
	SPLITSTACK_TARGET_CALLER,	/* the calling process */
	SPLITSTACK_TARGET_PROCESS,	/* a process, and the descendants that it has already */
	SPLITSTACK_TARGET_CGROUP,	/* all that are or will be in a cgroup, or below it */
};

/* Matches a socket if either end has such an address and such a port. */
struct splitstack_rule {
	__be32 address[4];		/* IPv4 addresses are v4-mapped */
	__u32 prefix;			/* bits of it that count, up to 128 */
	__u16 first_port;		/* in host order */
	__u16 last_port;
};

#define SPLITSTACK_RULES_MAX		32
#define SPLITSTACK_PATH_MAX		4096

/* Take a socket at its first call, and never back off. For tests. */
#define SPLITSTACK_ATTACHMENT_EAGER	(1U << 31)

/*
 * SPLITSTACK_IOC_ATTACHMENT_ADD makes one, which takes its processes from any other.
 *
 * EBADF	cgroup is not a directory of the version 2 hierarchy
 * EPERM	the caller has no right to that process, or to one in that cgroup
 * ESRCH	there is no such process
 *
 * SPLITSTACK_IOC_ATTACHMENT_REMOVE ends those with this target, and recalls their sessions
 * with SPLITSTACK_REASON_ADMIN. It reads only the first three fields, and fails with ENOENT
 * if there is none. A caller sees its own user's, and those made in a user namespace over
 * which it has CAP_NET_ADMIN.
 *
 * SPLITSTACK_IOC_ATTACHMENT_NEXT describes the first with a higher serial number, or fails
 * with ENOENT. If pid is not 0, it has to have that process. It fills in all but cgroup and
 * tally, up to twice SPLITSTACK_RULES_MAX rules, and a cgroup's path.
 */
struct splitstack_attachment {
	__u32 target;			/* enum splitstack_target */
	__u32 pid;			/* in the caller's PID namespace; 0 if out of sight */
	__s32 cgroup;			/* a descriptor */
	__u32 flags;			/* ATTACHMENT_*, MIGRATE_INDIRECT, MIGRATE_SHORTCUT */
	__u32 spin_us;
	__u16 only;			/* how many rules choose sockets; 0 chooses all */
	__u16 except;			/* how many more then leave some out */
	__aligned_u64 rules;		/* address of an array of struct splitstack_rule */
	__aligned_u64 tally;		/* key of one in which to enrol its sessions; or 0 */
	__aligned_u64 path;		/* address of SPLITSTACK_PATH_MAX bytes, for NEXT */
	__aligned_u64 serial;		/* out; in as well, for NEXT */
	__u32 uid;			/* out: its maker's */
	__u32 processes;		/* out */
};

/*
 * SPLITSTACK_IOC_CLAIM says that the calling process migrates its own sockets. If it is
 * attached, it and its new children are left alone until they execute another program.
 */
struct splitstack_claim {
	__u32 flags;			/* none yet */
};

/* Keep the service's sessions in the kernel, with SPLITSTACK_REASON_ADMIN. */
#define SPLITSTACK_TRIAL_OFF		(1U << 0)

/*
 * SPLITSTACK_IOC_TRIAL turns a service's sessions off or on, and reads its traffic and the
 * host's CPU time. The service is a process with its descendants, or a cgroup, as the first
 * call on an open file of the device names it. The trial ends when that file is closed, and
 * leaves nothing behind. Starting one needs the rights that attaching would, and it then
 * covers only the sockets whose sessions its maker could recall.
 *
 * The counts only grow, and mean something only as differences between calls.
 *
 * EBUSY	the user has a trial on another file, or the host has too many
 * EBADF, EPERM and ESRCH are as for SPLITSTACK_IOC_ATTACHMENT_ADD.
 */
struct splitstack_trial {
	__u32 target;			/* in: enum splitstack_target */
	__u32 pid;			/* in */
	__s32 cgroup;			/* in: a descriptor */
	__u32 flags;			/* in: SPLITSTACK_TRIAL_* */
	__u32 processes;		/* out, as is all below: the service's, now */
	__u32 reserved;
	__aligned_u64 time_ns;
	__aligned_u64 busy_ns;		/* for which the host's CPUs were not idle */
	__aligned_u64 spin_ns;		/* the part of that in which the module spun, for anyone */
	/* The payload of all its TCP connections, however brief, and of its UDP sessions. */
	__aligned_u64 bytes;
	__aligned_u64 carried;		/* the part of that which moved while migrated */
	__aligned_u64 shortcut;		/* the part of that which took a shortcut */
	/* The sends and receives that moved data while its sessions were in the kernel. */
	__aligned_u64 kernel_calls;
	__aligned_u64 kernel_bytes;
};

#define SPLITSTACK_IOC_TYPE	0xE5
#define SPLITSTACK_IOC_LAYOUT	_IOWR(SPLITSTACK_IOC_TYPE, 0x80, struct splitstack_layout)
#define SPLITSTACK_IOC_MIGRATE	_IOWR(SPLITSTACK_IOC_TYPE, 0x81, struct splitstack_migrate)
#define SPLITSTACK_IOC_RETURN	_IOW(SPLITSTACK_IOC_TYPE, 0x82, struct splitstack_return)
#define SPLITSTACK_IOC_QUERY	_IOWR(SPLITSTACK_IOC_TYPE, 0x83, struct splitstack_query)
#define SPLITSTACK_IOC_STATS	_IOR(SPLITSTACK_IOC_TYPE, 0x84, struct splitstack_stats)
#define SPLITSTACK_IOC_LIST	_IOWR(SPLITSTACK_IOC_TYPE, 0x85, struct splitstack_list)
#define SPLITSTACK_IOC_RECALL	_IOWR(SPLITSTACK_IOC_TYPE, 0x86, struct splitstack_recall)
#define SPLITSTACK_IOC_HOST	_IOWR(SPLITSTACK_IOC_TYPE, 0x87, struct splitstack_host)
#define SPLITSTACK_IOC_TALLY	_IOR(SPLITSTACK_IOC_TYPE, 0x88, struct splitstack_tally)
#define SPLITSTACK_IOC_ENROL	_IOW(SPLITSTACK_IOC_TYPE, 0x89, struct splitstack_enrol)
#define SPLITSTACK_IOC_SPIN	_IOW(SPLITSTACK_IOC_TYPE, 0x90, struct splitstack_spin)
#define SPLITSTACK_IOC_ATTACH	_IOW(SPLITSTACK_IOC_TYPE, 0x91, struct splitstack_attach)
#define SPLITSTACK_IOC_RING	_IOW(SPLITSTACK_IOC_TYPE, 0x92, struct splitstack_ring)
#define SPLITSTACK_IOC_ARM	_IOW(SPLITSTACK_IOC_TYPE, 0x93, struct splitstack_arm)
#define SPLITSTACK_IOC_JOIN	_IOWR(SPLITSTACK_IOC_TYPE, 0x94, struct splitstack_join)
#define SPLITSTACK_IOC_WATCH	_IOW(SPLITSTACK_IOC_TYPE, 0x95, struct splitstack_watch)
#define SPLITSTACK_IOC_MAP	_IOWR(SPLITSTACK_IOC_TYPE, 0x96, struct splitstack_map)
#define SPLITSTACK_IOC_CLAIM	_IOW(SPLITSTACK_IOC_TYPE, 0x97, struct splitstack_claim)
#define SPLITSTACK_IOC_ATTACHMENT_ADD	\
	_IOWR(SPLITSTACK_IOC_TYPE, 0x98, struct splitstack_attachment)
#define SPLITSTACK_IOC_ATTACHMENT_REMOVE	\
	_IOW(SPLITSTACK_IOC_TYPE, 0x99, struct splitstack_attachment)
#define SPLITSTACK_IOC_ATTACHMENT_NEXT	\
	_IOWR(SPLITSTACK_IOC_TYPE, 0x9a, struct splitstack_attachment)
#define SPLITSTACK_IOC_TRIAL	_IOWR(SPLITSTACK_IOC_TYPE, 0x9b, struct splitstack_trial)

#endif /* _UAPI_SPLITSTACK_H */
