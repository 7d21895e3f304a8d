/* SPDX-License-Identifier: MIT */
/*
 * From a descriptor to its session. The program may close and reuse a number in
 * ways that no hook sees, so an entry is trusted only for the one migration in
 * which the module confirmed it; a close ends that migration.
 */
#ifndef USERLIB_SESSION_DESCRIPTOR_H
#define USERLIB_SESSION_DESCRIPTOR_H

#include "policy/settings.h"
#include "session/session.h"
#include "session/summary.h"

/* What the last epoll_ctl on a descriptor asked for. */
struct interest {
	struct lock lock;	/* held across the call */
	uint64_t data;
	uint32_t events;
	uint32_t epoll;		/* the instance's serial number; 0 if it is in none */
	uint32_t pass;		/* the ready list's pass that last examined it */
	uint32_t reported;	/* its session's count of reads when it was last reported */
	bool disputed;		/* two calls overlapped, so either may have been the last */
};

struct descriptor {
	struct session *session;
	uint32_t epoch;		/* the session's, when it was confirmed */
	int32_t calls;		/* while it has no session; negative if it is not a socket */
	struct interest interest;
	uint32_t epoll;		/* its serial number, if a hook saw it made as an epoll instance */
	uint32_t deferrals;	/* of its doorbell; counted without a lock */
	uint32_t empty_reads;	/* that may ask fcntl before the next real call; likewise */
	struct ready_list *ready_list;	/* never freed; reused with the number */
};

struct descriptor *descriptor_get(int fd);
struct session *descriptor_enter_slowly(int fd, enum half half);
void descriptor_serve(int fd);
void descriptor_recalled(int fd);
bool descriptor_grow(int fd, enum half half, uint32_t size);
void descriptor_forget(int fd);
void descriptor_sweep(void);
void descriptor_join(struct session *s);
void descriptor_request_slowly(struct session *s);

uint32_t descriptor_reason(const struct splitstack_query *query);

/* These return 0 or -errno. */
int descriptor_migrate(int fd);
int descriptor_return(int fd);

static inline struct descriptor *descriptor_find(int fd)
{
	struct process *process = load_acquire(&this_process);
	unsigned int index = (unsigned int)fd / DESCRIPTORS_PER_CHUNK;
	struct descriptor *chunk;

	if (unlikely(!process || index >= DESCRIPTOR_CHUNKS))
		return NULL;
	chunk = load_acquire(&process->descriptors[index]);
	return likely(chunk) ? &chunk[(unsigned int)fd % DESCRIPTORS_PER_CHUNK] : NULL;
}

/* The result may be stale, unless the process is locked. */
static inline struct session *descriptor_session(int fd)
{
	const struct descriptor *d = descriptor_find(fd);

	return d ? load_relaxed(&d->session) : NULL;
}

/* The zero-copy calls want all of a session's bytes in its rings. */
static inline void descriptor_request(int fd)
{
	struct session *s = descriptor_session(fd);

	if (s && unlikely(!load_relaxed(&s->policy.requested)))
		descriptor_request_slowly(s);
}

/* Is this known not to be a socket? Every read and write of a file makes this test. */
static inline bool descriptor_is_ignored(struct descriptor *d)
{
	int32_t calls;

	if (unlikely(!d))
		return !load_relaxed(&this_process);
	calls = load_relaxed(&d->calls);
	if (calls >= 0)
		return false;
	store_relaxed(&d->calls, calls + 1);
	return true;
}

/* Counts a call that the kernel will carry. Threads race here, to no harm. */
static inline bool descriptor_is_due(struct descriptor *d)
{
	struct session *s = load_relaxed(&d->session);

	if (!s) {
		int32_t calls = load_relaxed(&d->calls);

		if (calls >= (settings.eager || summary_key ? 0 : BACKOFF_FIRST))
			return true;
		store_relaxed(&d->calls, calls + 1);
		return false;
	}
	if (load_relaxed(&s->epoch))
		return load_relaxed(&d->epoch) != load_relaxed(&s->epoch);
	return policy_count_call(&s->policy);
}

/* The same, for a caller that has a quicker way to the real call than descriptor_enter(). */
static inline bool descriptor_passes(struct descriptor *d)
{
	return d && !load_relaxed(&d->epoch) && !descriptor_is_due(d);
}

/* A long send that missed the fast path brings the next attempt to migrate nearer. */
static inline void descriptor_count_bytes(const struct descriptor *d, size_t len)
{
	struct session *s = d && len > BACKOFF_CALL_BYTES ? load_relaxed(&d->session) : NULL;

	if (s)
		policy_count_bytes(&s->policy, len);
}

/* The migrated session of @d with @half locked, or NULL. */
static inline struct session *descriptor_lock(const struct descriptor *d, enum half half)
{
	uint32_t epoch = load_acquire(&d->epoch);
	struct session *s = load_relaxed(&d->session);

	if (!s || !epoch || epoch != load_relaxed(&s->epoch) || !lock_take(&s->half[half].lock))
		return NULL;
	if (likely(epoch == s->epoch))
		return s;
	lock_drop(&s->half[half].lock);
	return NULL;
}

/* Begins a data call, which may migrate the session. Ends with descriptor_leave(). */
static inline struct session *descriptor_enter(int fd, enum half half)
{
	struct descriptor *d = descriptor_find(fd);
	struct session *s = likely(d) ? descriptor_lock(d, half) : NULL;

	return likely(s) ? s : descriptor_enter_slowly(fd, half);
}

static inline void descriptor_leave(struct session *s, enum half half)
{
	uint32_t calls = ++s->half[half].calls;
	bool join = unlikely(load_relaxed(&s->slot.control->offer)) &&
		    policy_should_join(&s->policy, &s->slot, half, calls);

	lock_drop(&s->half[half].lock);
	if (unlikely(join))
		descriptor_join(s);
	if (unlikely(!(calls % CALLS_PER_SWEEP)))
		descriptor_sweep();
}

#endif
