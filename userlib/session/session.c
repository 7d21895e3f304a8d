// SPDX-License-Identifier: MIT
/* Sessions: migrating them, growing their rings, and noting that they have gone. */
#include <errno.h>
#include <netinet/in.h>

#include "session/device.h"
#include "session/session.h"
#include "session/slot.h"
#include "session/summary.h"

static struct session *session_allocate(struct process *process)
{
	struct session *s = LIST_FIRST(&process->unused);

	if (s) {
		LIST_REMOVE(s, link);
		return s;
	}
	s = process_allocate(SESSIONS_PER_CHUNK * sizeof(*s));
	for (int i = 1; s && i < SESSIONS_PER_CHUNK; i++)
		LIST_INSERT_HEAD(&process->unused, &s[i], link);
	return s;
}

struct session *session_get(struct process *process, const struct splitstack_query *socket)
{
	size_t bucket = socket->cookie % SESSION_BUCKETS;
	struct session *s;

	for (s = LIST_FIRST(&process->by_cookie[bucket]); s; s = LIST_NEXT(s, link)) {
		if (s->cookie == socket->cookie) {
			s->descriptors++;
			return s;
		}
	}
	s = session_allocate(process);
	if (!s)
		return NULL;
	s->cookie = socket->cookie;
	s->is_tcp = socket->protocol == IPPROTO_TCP;
	s->family = socket->family;
	s->descriptors = 1;
	store_relaxed(&s->no_slot_reason, SPLITSTACK_REASON_NONE);
	store_relaxed(&s->outboard_error, 0);
	/* A summary counts from the first call, so the session is made early. */
	policy_init(&s->policy, s->is_tcp, summary_key);
	LIST_INSERT_HEAD(&process->by_cookie[bucket], s, link);
	return s;
}

static bool session_lock_halves(struct session *s)
{
	if (!lock_take(&s->half[HALF_TX].lock))
		return false;
	if (lock_take(&s->half[HALF_RX].lock))
		return true;
	lock_drop(&s->half[HALF_TX].lock);
	return false;
}

static void session_unlock_halves(struct session *s)
{
	lock_drop(&s->half[HALF_RX].lock);
	lock_drop(&s->half[HALF_TX].lock);
}

static void session_drop_slot(struct process *process, struct session *s)
{
	store_relaxed(&s->epoch, 0);
	TAILQ_REMOVE(&process->migrated, s, migrated);
	slot_put(process, &s->slot);
}

/* A session that kept its slot, because a half was locked, is left to the sweep. */
static void session_free_if_unused(struct process *process, struct session *s)
{
	if (s->descriptors || s->epoch)
		return;
	LIST_REMOVE(s, link);
	LIST_INSERT_HEAD(&process->unused, s, link);
}

void session_put(struct process *process, struct session *s)
{
	if (!--s->descriptors && s->epoch && session_lock_halves(s)) {
		session_drop_slot(process, s);
		session_unlock_halves(s);
	}
	session_free_if_unused(process, s);
}

bool session_is_migrated(const struct session *s)
{
	struct span span;

	return s->epoch && ring_open(&s->slot, &s->slot.control->rx.consumed, &span);
}

static uint32_t session_calls(const struct session *s)
{
	return load_relaxed(&s->half[HALF_TX].calls) + load_relaxed(&s->half[HALF_RX].calls);
}

/* If the module has recalled the session, takes back its slot and tells the policy. */
void session_note_recall(struct process *process, struct session *s)
{
	if (!s->epoch || session_is_migrated(s) || !session_lock_halves(s))
		return;
	policy_recalled(&s->policy, &s->slot, session_calls(s));
	session_drop_slot(process, s);
	session_unlock_halves(s);
	session_free_if_unused(process, s);
}

/* Returns a session with rings that are the wrong ones. Makes no system call for any other. */
void session_inspect(struct process *process, struct session *s)
{
	struct splitstack_return request = { .fd = s->fd };
	uint32_t sends = load_relaxed(&s->half[HALF_TX].calls);
	bool stays = !s->epoch || (session_is_migrated(s) &&
				   !policy_should_return(&s->policy, &s->slot, sends));

	if (stays || !process_is_self(process))
		return;
	if (session_is_migrated(s))
		device_ioctl(s->fd, SPLITSTACK_IOC_RETURN, &request);
	session_note_recall(process, s);
}

/* An idle session makes no call that would notice its recall, so check a few in turn. */
bool session_sweep(struct process *process, const struct session *except)
{
	bool found = false;

	for (int i = 0; i < SWEEP_STEPS && !TAILQ_EMPTY(&process->migrated); i++) {
		struct session *s = TAILQ_FIRST(&process->migrated);

		TAILQ_REMOVE(&process->migrated, s, migrated);
		TAILQ_INSERT_TAIL(&process->migrated, s, migrated);
		if (s != except)
			session_inspect(process, s);
		found |= !s->epoch;
	}
	return found;
}

/* The module may reclaim the rings, unless the program has chosen their size. */
static int session_find_slot(struct process *process, const struct session *s, int fd,
			     struct slot *slot)
{
	const struct policy *p = &s->policy;
	struct splitstack_layout layout = {
		.tx_size = policy_ring_size(p, HALF_TX),
		.rx_size = policy_ring_size(p, HALF_RX),
		.flags = p->options.tx_size || p->options.rx_size ? 0 : SPLITSTACK_LAYOUT_OPTIONAL,
	};

	if (slot_take_spare(process, &layout, slot))
		return 0;
	session_sweep(process, s);
	if (slot_take_spare(process, &layout, slot))
		return 0;
	return slot_create(process, fd, &layout, slot);
}

static void session_set_slot(struct process *process, struct session *s, const struct slot *slot)
{
	if (s->epoch) {
		session_drop_slot(process, s);
	} else {
		s->half[HALF_TX].calls = 0;
		s->half[HALF_RX].calls = 0;
	}
	s->slot = *slot;
	s->rx_fixed = false;
	process->epoch = process->epoch % UINT32_MAX + 1;
	store_relaxed(&s->epoch, process->epoch);
	TAILQ_INSERT_TAIL(&process->migrated, s, migrated);
}

static struct splitstack_migrate session_request(const struct session *s, int fd, enum stage stage)
{
	return (struct splitstack_migrate) {
		.fd = fd,
		.flags = policy_migrate_flags(&s->policy, stage),
		.cookie = s->cookie,
		.spin_us = s->policy.options.spin_us,
		.outboard_cpu = s->policy.options.outboard_cpu,
	};
}

/* Has the module serve its real calls. The library then only counts them. */
static int session_serve(const struct session *s, int fd, uint32_t *reason)
{
	struct splitstack_migrate request = session_request(s, fd, STAGE_MODULE);
	int err = device_ioctl(fd, SPLITSTACK_IOC_MIGRATE, &request);

	*reason = request.reason;
	return err;
}

/* Moves the session into a slot of its sizes, from the kernel or from the slot that it has. */
static int session_move(struct process *process, struct session *s, int fd, uint32_t *reason)
{
	struct policy *p = &s->policy;
	struct splitstack_migrate request = session_request(s, fd, policy_stage(p));
	struct slot slot;
	int err;

	err = session_find_slot(process, s, fd, &slot);
	*reason = err == -ENOMEM ? SPLITSTACK_REASON_MEMORY : SPLITSTACK_REASON_LIMIT;
	store_relaxed(&s->no_slot_reason, err ? *reason : SPLITSTACK_REASON_NONE);
	if (err)
		return err == -EDQUOT || err == -ENOMEM ? -EAGAIN : err;
	*reason = SPLITSTACK_REASON_CALLER;
	if (!session_lock_halves(s)) {
		slot_put(process, &slot);
		return -EAGAIN;
	}

	request.slot = (uintptr_t)slot.base;
	err = device_ioctl(fd, SPLITSTACK_IOC_MIGRATE, &request);
	/* A spare slot may still be in use for an instant, or have been emptied since. */
	if (err == -EBUSY)
		err = -EAGAIN;
	else
		*reason = request.reason;
	slot.generation = request.generation;
	slot.serves = request.flags & SPLITSTACK_MIGRATE_SERVE;
	s->fd = err ? s->fd : fd;
	/* Asking again would start and stop a thread at each attempt. */
	if (request.outboard_error) {
		store_relaxed(&s->outboard_error, (int)request.outboard_error);
		p->options.flags &= ~SPLITSTACK_MIGRATE_OUTBOARD;
	}
	if (err && (request.flags & SPLITSTACK_MIGRATE_QUEUED) && !slot.serves &&
	    request.queued > p->size[HALF_TX])
		p->size[HALF_TX] = policy_larger_size(p->size[HALF_TX], request.queued);
	if (err)
		slot_put(process, &slot);
	else
		session_set_slot(process, s, &slot);
	session_unlock_halves(s);
	return err;
}

/* Whether a session in the kernel should try to migrate by itself now. */
bool session_is_due(struct session *s, int fd)
{
	if (!policy_allows(&s->policy, fd))
		return false;
	if (s->policy.wait)
		summary_enrol(fd, SPLITSTACK_REASON_NONE);
	return !s->policy.wait;
}

/* Returns 0 only if the session has rings now. */
int session_migrate(struct process *process, struct session *s, int fd)
{
	enum stage stage = policy_stage(&s->policy);
	uint32_t reason, unused;
	int err;

	summary_enrol(fd, SPLITSTACK_REASON_NONE);
	if (stage == STAGE_MODULE)
		err = session_serve(s, fd, &reason);
	else
		err = session_move(process, s, fd, &reason);
	if (!err && stage == STAGE_MODULE) {
		policy_served(&s->policy);
		return -EAGAIN;
	}
	if (!err)
		return 0;
	policy_refused(&s->policy, reason);
	if (stage == STAGE_MODULE || !s->no_slot_reason)
		return err;
	/* The module has not heard of an attempt that found no slot. */
	summary_enrol(fd, s->no_slot_reason);
	if (policy_stage(&s->policy) != STAGE_RINGS)
		session_serve(s, fd, &unused);
	return err;
}

void session_keep_served(struct process *process, struct session *s, int fd)
{
	if (s->epoch || policy_stage(&s->policy) == STAGE_RINGS || !session_is_due(s, fd))
		return;
	s->policy.stage = STAGE_MODULE;
	session_migrate(process, s, fd);
}

/* Accepts the module's offer of a shortcut. If that fails, the module offers again. */
void session_join(struct process *process, struct session *s)
{
	uint32_t pairing;
	bool willing;

	if (!s->epoch)
		return;
	store_relaxed(&s->slot.control->offer, 0);
	if (s->slot.peer.control || !session_lock_halves(s))
		return;
	willing = slot_join(process, &s->slot, s->fd, s->cookie, &pairing);
	policy_joined(&s->policy, willing, pairing);
	/* A shortcut's reader has no more use for its RX ring. */
	if (s->slot.exposed)
		store_relaxed(&s->rx_fixed, true);
	session_unlock_halves(s);
	session_inspect(process, s);
}

/* Enlarges one ring, to @size at least. */
int session_grow(struct process *process, struct session *s, int fd, enum half half, uint32_t size)
{
	uint32_t *wanted = &s->policy.size[half];
	uint32_t now = half == HALF_TX ? s->slot.tx.size : s->slot.rx.size;
	uint32_t reason = SPLITSTACK_REASON_RING;
	int err = -ENOSPC;

	if (s->slot.serves || policy_stage(&s->policy) != STAGE_RINGS)
		return -EAGAIN;
	if (now < RING_SIZE_MAX && size <= RING_SIZE_MAX) {
		*wanted = policy_larger_size(now, size);
		err = session_move(process, s, fd, &reason);
	}
	/* If the attempt ended a shortcut, keep the larger size for the next migration. */
	if (err && reason != SPLITSTACK_REASON_SHORTCUT)
		*wanted = now;
	if (err && half == HALF_RX)
		store_relaxed(&s->rx_fixed, true);
	return err;
}
