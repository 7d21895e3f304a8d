/* SPDX-License-Identifier: MIT */
#ifndef USERLIB_SESSION_SESSION_H
#define USERLIB_SESSION_SESSION_H

#include "policy/backoff.h"
#include "policy/bulk.h"
#include "policy/options.h"
#include "session/process.h"

/* The first sweep comes early, to find out a bulk transfer. */
#define CALLS_AT_START	(-(uint32_t)BULK_CALLS_MIN)

enum half {
	HALF_TX,
	HALF_RX,
	HALVES
};

/*
 * One socket, shared by its descriptors. The memory is only ever reused for
 * another session, so a stale pointer is safe to lock and to test.
 *
 * The slot and the epoch change only with the process and both halves locked:
 * a thread that holds a half may still be copying, long after a recall.
 */
struct session {
	struct {
		struct lock lock;
		uint32_t calls;		/* carried since the migration, from CALLS_AT_START */
	} half[HALVES];
	bool long_reads;		/* the last had room for over BULK_READ_BYTES */
	bool chosen;			/* by the program, so its long calls stay */
	uint32_t epoch;			/* names this migration in the process; 0 if none */
	struct slot slot;
	bool is_tcp;
	bool rx_fixed;			/* its RX ring is not to grow */
	int family;

	uint32_t wait;			/* calls until the next attempt; counted without a lock */
	bool returned;			/* by the program, which alone may migrate it again */
	uint32_t no_slot_reason;		/* why the last attempt found no slot, or 0 */
	struct backoff backoff;
	uint32_t grace;		/* setbacks still to be overlooked */
	struct bulk bulk[HALVES];
	int fd;				/* of the migration; a close of it ends that */
	struct options options;
	int outboard_error;		/* of the last migration */
	uint32_t tx_size;		/* for the next slot */
	uint32_t rx_size;
	uint64_t cookie;
	unsigned int descriptors;

	LIST_ENTRY(session) link;	/* in by_cookie or unused */
	TAILQ_ENTRY(session) migrated;
};

static inline void session_choose(struct session *s)
{
	store_relaxed(&s->chosen, true);
}

/* With @half locked. */
bool session_should_join(const struct session *s, enum half half);

/* The process is locked for all of these. Failures are -errno. */
struct session *session_get(struct process *process, const struct splitstack_query *socket);
void session_put(struct process *process, struct session *s);
void session_retune(struct session *s);
bool session_is_due(struct session *s, int fd);
int session_migrate(struct process *process, struct session *s, int fd);
int session_grow(struct process *process, struct session *s, int fd, enum half half,
		 uint32_t size);
void session_join(struct process *process, struct session *s);
bool session_is_migrated(const struct session *s);
bool session_sweep(struct process *process, const struct session *except);
void session_note_recall(struct process *process, struct session *s);

#endif
