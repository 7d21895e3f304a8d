/* SPDX-License-Identifier: MIT */
/* Every threshold and size that the library could set otherwise, each with its reason. */
#ifndef USERLIB_BASE_TUNING_H
#define USERLIB_BASE_TUNING_H

/* When a session migrates. Waits are counted in its data calls. */
#define BACKOFF_FIRST		8	/* more calls than a connection with one request makes */
#define CREDIT_SERVED_CALL	64	/* what one saves; a call in the kernel earns 1 */
#define CREDIT_MIGRATION	640	/* what leaving the kernel and coming back costs */
#define CREDIT_FIRST		(16 * CREDIT_MIGRATION)	/* less than a program's start costs */
#define CREDIT_MAX		(256 * CREDIT_MIGRATION)	/* old gains excuse few losses */
#define CALLS_BEFORE_RINGS	128	/* as many in rings would save what making them costs */
#define BACKOFF_MAX		16384	/* attempts this rare cost next to nothing */
#define BACKOFF_CALL_BYTES	8192	/* copying this much costs about as much as a call */
#define BACKOFF_REPAID		32	/* carried calls that save what a recall costs */
#define BACKOFF_FACTOR		2	/* the attempts then grow only as the log of the calls */
#define RETRY_GAP_MAX		63	/* a temporary refusal is soon over */
#define RETRIES_BEFORE_QUEUE	4	/* a sender this often busy will not drain its queue */
#define CALLS_DISABLED		256	/* sessions soon return after "splitstack enable" */
#define CALLS_UNSELECTED	1024	/* a UDP socket may reconnect, and then match --only */
#define CALLS_IGNORED		65536	/* on a file; hooks see most reuses of its number */

/* Shortcuts. The ends migrate one at a time, so the first allows the other some grace. */
#define CALLS_BEFORE_JOIN	16	/* they save what joining costs, before the first sweep */
#define BYTES_BEFORE_JOIN	(16U << 10)	/* a stream must join before it is reordered */
#define GRACE_CALLS		256	/* time for the peer to get its own large rings */
#define GRACE_RECALLS		4	/* packets out of order may recall both ends meanwhile */

/* Rings and slots. */
#define TX_SIZE_SHORT		(4U << 10)	/* a longer send costs less as a real call */
#define RX_SIZE_SHORT		(8U << 10)	/* two of the longest arrivals that it gets */
#define TX_SIZE_FIRST		(32U << 10)	/* holds most replies */
#define RX_SIZE_FIRST		(128U << 10)	/* a first window, or the largest datagram */
#define RING_SIZE_MAX		SPLITSTACK_JOIN_RING_MAX	/* it can still join a shortcut */
#define RING_GROWTH		4	/* each step copies the ring, so take few */
#define SPARE_SLOTS		32	/* a new slot costs as much as dozens of calls */
#define SPARE_BYTES_MAX		(16U << 20)	/* spares count against the user's quota */
#define ADDRESS_SHARE		10	/* leaves the program 9/10 of its mappings and addresses */
#define RING_COPIES		4UL	/* a migration and a recall each copy a ring in and out */
#define CALLS_PER_SWEEP		256	/* a sweep takes the process's lock */
#define SWEEP_STEPS		8	/* bounds the delay of the call that sweeps */

/* Sending and receiving. */
#define SEND_FILE_MAX		(32U << 10)	/* beyond it, not copying outweighs a recall */
#define SCATTER_RUN_MAX		64	/* datagrams in one send; their vector is on the stack */
#define GATHER_PER_COMMIT	64	/* datagrams in one commit; a recall repeats the copies */
#define BORROW_RING_SHARE	4	/* a loan of 1/4 of the ring leaves the peer a window */
#define BORROW_COPY_MAX		(64U << 10)	/* more seldom arrives at once */
#define EMPTY_READS_PER_CALL	64	/* security modules and flow steering see only real calls */
#define LOCK_SPINS		256	/* enough for the holder to copy and commit */
#define LOCK_YIELDS		64	/* it was preempted; giving up costs a recall */

/* Batched doorbells. */
#define BATCH_BELLS		16	/* more would save little, and delay the first peers */
#define BATCH_SEND_MAX		4096	/* the peer could be working on a longer send already */
#define BATCH_HOLD_RATIO	32	/* a delay of more times the flush's cost is not repaid */
#define BATCH_PAUSE_FIRST	32	/* waits; only a busy loop batches at all */
#define BATCH_PAUSE_MAX		65536	/* waits; each failed trial delays a reply */
#define BATCH_PAUSE_DECAY	16	/* a success forgives 1/16, so mixed loops stay off */
#define DEFERRALS_PER_CALL	64	/* security modules see only real calls, so make some */

/* Event loops. */
#define DEFAULT_SPIN_US		200	/* over a LAN's round trip, under most servers' work */
#define SELECT_FDS_MAX		64	/* their poll set is on the stack */
#define ANSWERS_PER_CHECK	16	/* bounds the harm of an epoll_ctl that no hook saw */
#define ANSWERS_WITH_SHORTCUT	128	/* a check also costs each shortcut's writer a doorbell */
#define LOG_CREDIT_MAX		256	/* outlasts a burst of wake-ups by other files */
#define LOG_CREDIT_PER_CALL	2	/* the log pays if it answers two waits in three */
#define LOG_PAUSE_WAITS		8192	/* a failed trial of the log is cheap beside these */

/* Tables. Their pages cost nothing until they are used. */
#define DESCRIPTORS_PER_CHUNK	1024U	/* the usual RLIMIT_NOFILE */
#define DESCRIPTOR_CHUNKS	1024U	/* together, the usual fs.nr_open */
#define SESSIONS_PER_CHUNK	256	/* one mmap serves many connections */
#define SESSION_BUCKETS		1024U	/* searched only when a descriptor is identified */
#define BATCHES			128U	/* threads beyond these share a batch */
#define EPOLL_COUNTERS		256U	/* instances that share one make more real calls */
#define SUMMARY_WAIT_MS		10000	/* a stopped observer must not hang the program's exit */

#endif
