/* SPDX-License-Identifier: MIT */
/*
 * All that the library knows of sessions is in memory that a fork wipes, however
 * it is made. So all zeroes is the valid, empty state of everything here.
 */
#ifndef USERLIB_SESSION_PROCESS_H
#define USERLIB_SESSION_PROCESS_H

#include <sys/queue.h>
#include <sys/types.h>

#include "base/lock.h"
#include "base/tuning.h"
#include "ring/ring.h"

/* Deferred doorbells: see io/batch.h. Each has a cache line. */
struct batch {
	struct lock lock;
	struct splitstack_batch *shared;
	int64_t began_ns;
	int fd;			/* the last socket added; ioctls go through it */
} __attribute__((aligned(64)));

LIST_HEAD(session_list, session);
TAILQ_HEAD(session_queue, session);

struct process {
	struct descriptor *descriptors[DESCRIPTOR_CHUNKS];
	struct batch batches[BATCHES];
	uint32_t batchers;	/* threads that have chosen one */
	uint32_t epolls;	/* the last serial number given to an epoll instance */
	uint32_t epoll_changes[EPOLL_COUNTERS];	/* by serial number: see interest_changes() */
	uint32_t epolls_shared;	/* instances up to this serial are shared with a child */

	struct lock lock;	/* guards all below, and which session a descriptor has */
	int saved_errno;	/* the holder's */
	pid_t pid;
	bool claimed;		/* the module knows that this process moves its own sockets */
	uint32_t epoch;
	struct session_list by_cookie[SESSION_BUCKETS];
	struct session_list unused;
	struct session_queue migrated;
	struct slot spare[SPARE_SLOTS];	/* the oldest first */
	int spares;
	uint32_t mappings;	/* of slots and views */
	size_t mapped;
};

/* NULL while the library only passes calls on. The memory is never freed. */
extern struct process *this_process;

void *process_allocate(size_t size);
bool process_is_self(struct process *process);
bool process_is_current(void);
struct process *process_lock_to_look(void);
struct process *process_lock(void);
void process_unlock(struct process *process);
void process_stand_down(void);

/* A hint: it needs no lock, and a recall shows only once it has been noted. */
static inline bool process_has_sessions(void)
{
	const struct process *process = load_acquire(&this_process);

	return process && load_relaxed(&TAILQ_FIRST(&process->migrated));
}

#endif
