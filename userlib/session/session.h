/* SPDX-License-Identifier: MIT */
#ifndef USERLIB_SESSION_SESSION_H
#define USERLIB_SESSION_SESSION_H

#include "policy/policy.h"
#include "session/process.h"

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
		uint32_t calls;		/* carried since the migration */
	} half[HALVES];
	uint32_t epoch;			/* names this migration in the process; 0 if none */
	struct slot slot;
	bool is_tcp;
	bool rx_fixed;			/* its RX ring must not grow */
	int family;

	struct policy policy;
	uint32_t no_slot_reason;	/* why the last attempt found no slot, or 0 */
	int fd;				/* that it migrated by; closing that recalls it */
	int outboard_error;		/* of the last migration */
	uint64_t cookie;
	unsigned int descriptors;

	LIST_ENTRY(session) link;	/* in by_cookie or unused */
	TAILQ_ENTRY(session) migrated;
};

/* The process is locked for all of these. Failures are -errno. */
struct session *session_get(struct process *process, const struct splitstack_query *socket);
void session_put(struct process *process, struct session *s);
bool session_is_due(struct session *s, int fd);
int session_migrate(struct process *process, struct session *s, int fd);
void session_keep_served(struct process *process, struct session *s, int fd);
int session_grow(struct process *process, struct session *s, int fd, enum half half,
		 uint32_t size);
void session_join(struct process *process, struct session *s);
void session_inspect(struct process *process, struct session *s);
bool session_is_migrated(const struct session *s);
bool session_sweep(struct process *process, const struct session *except);
void session_note_recall(struct process *process, struct session *s);

#endif
