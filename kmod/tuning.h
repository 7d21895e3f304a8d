/* SPDX-License-Identifier: GPL-2.0 */
/* The module's tuning constants, each with its reason. */
#ifndef SS_TUNING_H
#define SS_TUNING_H

/* Tables. Their chains stay short up to a few hundred thousand sessions. */
#define SS_TABLE_BITS		16
#define SS_FLOW_BITS		14

/* Optional slots may have one part in this many of whatever memory limits their program. */
#define SS_QUOTA_SHARE		10
/* Making a slot costs as much as dozens of calls, so the next connection may have this one. */
#define SS_SLOT_UNUSED_MAX	HZ
/* Without rings an idle session holds only its place in a quota, and a pool is soon back. */
#define SS_BARE_IDLE_FACTOR	12
/*
 * Reclaim that frees nothing ends in a kill, so it waits this long for each batch of recalls.
 * That covers a shortcut's grace period, and bounds the wait for a socket that is locked.
 */
#define SS_SHRINKER_PATIENCE	(HZ / 10)
#define SS_SHRINKER_BATCH	32

/* The timer wheel rounds no wait of up to 62 ticks, if its own clock is not behind. */
#define SS_WATCHDOG_TICKS_MAX	60

/* Below this, a second pass over the payload costs less than asking whether the device sums. */
#define SS_TCP_SUM_MIN		128
/* Up to this, copying a chunk into its packet costs less than sharing its page. */
#define SS_TCP_COPY_MAX		1024
/* Up to this, a served session's second copy of an arrival costs less than a real call. */
#define SS_TCP_RING_ARRIVAL_MAX	SZ_4K
/* Twice the pages in the largest usual send buffer. Only tiny sends could need more. */
#define SS_CHUNKS_MAX		2048
/* A reader frees imported bytes in pieces of this size, and only then does its window open. */
#define SS_IMPORT_CHUNK		SZ_32K
/* A write of more buffers would take in the backlog while the queues are incomplete. */
#define SS_IMPORT_BUFFERS	8U

/* Up to this, a datagram's second copy costs less than a real call. It covers a jumbo frame. */
#define SS_UDP_RING_ARRIVAL_MAX	(9 * SZ_1K)
/* A ring may hold millions of datagrams, and a packet waits for no more than this many. */
#define SS_UDP_BUDGET		256
/* This many are released with the session locked once, when no packet is waiting. */
#define SS_UDP_CATCH_UP		16384
/* This many are sent with bottom halves off once: a round of a device's poll. */
#define SS_UDP_RUN_MAX		NAPI_POLL_WEIGHT

/* How often to look for an untrapped reader, which only a wake-up hides from a migration. */
#define SS_UNTRAPPED_LOOK_INTERVAL	(HZ / 4)
/* How long a socket that was closed without its traps may keep the module loaded. */
#define SS_UNTRAPPED_REAP_INTERVAL	HZ
/* This many are looked at with bottom halves off once, and the rest wait their turn. */
#define SS_UNTRAPPED_REAP_BATCH		1024

/* How long a verdict of the firewall is trusted: the most that a silent change can be late. */
#define SS_TRUST_LEASE		(HZ / 10)

/* How soon a session that has been refused a shortcut is invited to ask again. */
#define SS_PAIRING_RETRY	HZ
/* A temporary refusal is retried on the next packet instead, at most this often. */
#define SS_PAIRING_PROMPT_TRIES	8
/* A lane is counted often enough that no position can go half way round unseen. */
#define SS_LANE_LOOK_INTERVAL	(HZ / 10)
/* Unanswered probes that end a shortcut. TCP may take one unseen, if its socket is busy. */
#define SS_LANE_PROBES_MAX	4
/* A handover walks its reader's queue. With this much in that, a packet costs no more. */
#define SS_HANDOVER_QUEUE_MAX	SZ_256K

/* The outboard thread polls for the longest spin of its sessions, or for this: a sleep is dear. */
#define SS_OUTBOARD_POLL_MIN_NS	NSEC_PER_MSEC
/* Starting one is slow, so it outlasts a brief recall; but it keeps its cgroup in use. */
#define SS_OUTBOARD_LINGER	(HZ / 2)

/* An attachment's processes are searched this often: a shorter connection has little to gain. */
#define SS_SWEEP_INTERVAL	(HZ / 10)
/* Descriptors a second for each attachment: about 0.2% of a CPU, however many it has. */
#define SS_SWEEP_RATE		40000
/* One user's attachments together get this many times that at most. */
#define SS_SWEEP_SHARES		16U
/* Passing over this many unused descriptors costs as much as looking at one. */
#define SS_SWEEP_GAP		1024U
/* Looking at a process costs as much as this many. */
#define SS_SWEEP_PROCESS_COST	8
/* A process waits for no more than this many to be searched before it can open or close one. */
#define SS_SWEEP_BATCH		128
#define SS_PROCESS_BITS		10
/* A connection that has had this many segments loses under 3% if it ends as it migrates. */
#define SS_ATTACH_SEGMENTS	128
/* An attached session is looked at once in this many calls, which makes that next to free. */
#define SS_ATTACH_CALLS		64
/* As many calls with private rings would save what making them costs. */
#define SS_ATTACH_CALLS_BEFORE_RINGS	(2 * SS_ATTACH_CALLS)
/* It holds the longest message for which a second copy costs less than a buffer of its own. */
#define SS_PRIVATE_RING_SIZE	SZ_4K
/* This many served calls save several times what a migration and its recall cost. */
#define SS_ATTACH_REPAID	256
/* Attempts this rare cost next to nothing. */
#define SS_ATTACH_BACKOFF_MAX	16384
/* A sender that has been refused this often in a row will not drain its queue. */
#define SS_ATTACH_QUEUE_TRIES	4

/* Each trial adds a few dozen instructions to every close on the host. */
#define SS_TRIALS_MAX		16

/* Room for the sessions that appear between counting them and describing them. */
#define SS_LIST_SLACK		64
/* An administrator waits this long for a locked socket: longer than any call that is not stuck. */
#define SS_ADMIN_PATIENCE	HZ

#endif
