// SPDX-License-Identifier: MIT
/* Sessions: migrating them, growing their rings, and noting that they have gone. */
#include <errno.h>
#include <netinet/in.h>
#include <unistd.h>

#include "policy/settings.h"
#include "session/device.h"
#include "session/session.h"
#include "session/slot.h"
#include "session/summary.h"

/* The RX ring takes the window that a new connection has offered, or the largest datagram. */
#define TX_SIZE_FIRST		(32U << 10)
#define RX_SIZE_FIRST		(128U << 10)
#define RING_SIZE_MAX		SPLITSTACK_JOIN_RING_MAX
#define RING_GROWTH		4

/* A UDP socket may be connected anew, so the settings are asked again after this many calls. */
#define CALLS_UNCHOSEN		1024

/* Joining costs about as much as this many calls save, and comes before the first sweep. */
#define CALLS_BEFORE_JOIN	16
#define BYTES_BEFORE_JOIN	(16U << 10)

/*
 * The ends of a shortcut migrate one at a time, also after a cut, so each has pardons:
 * at first, and after a join. One puts off a return for bulk, or waives a wait for loss.
 */
#define GRACE_FIRST		1
#define GRACE_AFTER_JOIN			4
#define GRACE_CALLS		256

#define SESSIONS_PER_CHUNK	256
#define SWEEP_STEPS		8

static void session_reset_sizes(struct session *s)
{
	uint32_t page = getpagesize();

	s->tx_size = s->options.tx_size ?: page > TX_SIZE_FIRST ? page : TX_SIZE_FIRST;
	s->rx_size = s->options.rx_size ?: RX_SIZE_FIRST;
}

void session_retune(struct session *s)
{
	session_reset_sizes(s);
	store_relaxed(&s->outboard_error, 0);
}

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
	s->grace = GRACE_FIRST;
	s->backoff = (struct backoff) { 0 };
	store_relaxed(&s->returned, false);
	store_relaxed(&s->chosen, false);
	store_relaxed(&s->no_slot_reason, SPLITSTACK_REASON_NONE);
	/* A summary counts from the first call, so the session is made early. */
	store_relaxed(&s->wait, summary_key && !settings.eager ? BACKOFF_FIRST - 1 : 0);
	s->options = options_default(s->is_tcp);
	session_retune(s);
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

/* One that still has a slot, because a half was locked, is left to the sweep. */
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

static uint32_t session_larger_size(uint32_t size, uint32_t needed)
{
	if (size >= RING_SIZE_MAX)
		return size;
	do
		size *= RING_GROWTH;
	while (size < needed && size < RING_SIZE_MAX);
	return size_min(size, RING_SIZE_MAX);
}

static void session_learn(struct session *s, uint32_t reason, uint32_t wait)
{
	if (reason == SPLITSTACK_REASON_RING)
		s->rx_size = session_larger_size(s->rx_size, 0);
	else if (reason == SPLITSTACK_REASON_IDLE)
		session_reset_sizes(s);
	/* The socket's own buffer may not last for the few calls of a first wait. */
	if (!s->is_tcp && (s->options.flags & SPLITSTACK_MIGRATE_CAPTURE) &&
	    wait <= 2 * BACKOFF_FIRST)
		wait = 0;
	store_relaxed(&s->wait, settings.eager ? 0 : wait);
}

/* What has passed through a ring, as calls, less the cost of copying it out and back full. */
static uint32_t session_bulk_calls(const __u64 *word, const struct ring *ring)
{
	uint32_t bytes = (uint32_t)load_relaxed(word);

	return (bytes - size_min(bytes, 4UL * ring->size)) / BACKOFF_CALL_BYTES;
}

static bool session_use_grace(struct session *s)
{
	if (!s->grace)
		return false;
	s->grace--;
	return true;
}

/* If the module has recalled the session, takes back its slot and backs off. */
void session_note_recall(struct process *process, struct session *s)
{
	uint32_t reason, calls;

	if (!s->epoch || session_is_migrated(s) || !session_lock_halves(s))
		return;
	reason = load_relaxed(&s->slot.control->reason);
	calls = s->half[HALF_TX].calls + s->half[HALF_RX].calls - HALVES * CALLS_AT_START +
		session_bulk_calls(&s->slot.control->tx.produced, &s->slot.tx) +
		session_bulk_calls(&s->slot.control->rx.consumed, &s->slot.rx) +
		session_bulk_calls(&s->slot.control->rx.taken, &s->slot.rx);
	/* Between two ends that were about to pair, packets are out of order rather than lost. */
	if (reason == SPLITSTACK_REASON_LOSS &&
	    (load_relaxed(&s->slot.control->offer) || session_use_grace(s)))
		reason = SPLITSTACK_REASON_SHORTCUT;
	if (reason == SPLITSTACK_REASON_BULK)
		s->grace = 0;
	session_learn(s, reason, backoff_recalled(&s->backoff, reason, calls));
	session_drop_slot(process, s);
	session_unlock_halves(s);
	session_free_if_unused(process, s);
}

static bool session_has_long_calls(struct session *s)
{
	const struct splitstack_control *control = s->slot.control;
	uint32_t least = s->grace * GRACE_CALLS ?: BULK_CALLS_MIN;

	return bulk_judge(&s->bulk[HALF_TX], load_relaxed(&s->half[HALF_TX].calls),
			  load_relaxed(&control->tx.produced), least) ||
	       (bulk_judge(&s->bulk[HALF_RX], load_relaxed(&s->half[HALF_RX].calls),
			   load_relaxed(&control->rx.consumed), least) &&
		load_relaxed(&s->long_reads));
}

static bool session_is_bulk(struct session *s)
{
	if (!s->is_tcp || settings.eager || load_relaxed(&s->chosen))
		return false;
	/* A shortcut makes no more copies than the kernel. */
	if (s->slot.exposed || load_relaxed(&s->slot.control->offer))
		return false;
	return session_has_long_calls(s);
}

/* Makes no system call for a session that is to stay. */
static void session_inspect(struct process *process, struct session *s)
{
	struct splitstack_return request = { .fd = s->fd, .flags = SPLITSTACK_RETURN_BULK };

	if ((session_is_migrated(s) && !session_is_bulk(s)) || !process_is_self(process))
		return;
	if (session_is_migrated(s))
		device_ioctl(s->fd, SPLITSTACK_IOC_RETURN, &request);
	session_note_recall(process, s);
}

/* An idle session makes no call that would notice its recall, so go and look. */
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

/* The program can do without rings, unless it has asked for them by size. */
static int session_find_slot(struct process *process, const struct session *s, int fd,
			     struct slot *slot)
{
	struct splitstack_layout layout = {
		.tx_size = s->tx_size,
		.rx_size = s->rx_size,
		.flags = s->options.tx_size || s->options.rx_size ? 0 : SPLITSTACK_LAYOUT_OPTIONAL,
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
		for (int half = 0; half < HALVES; half++) {
			s->half[half].calls = CALLS_AT_START;
			s->bulk[half] = (struct bulk) { .calls = CALLS_AT_START };
		}
		/* A queue that has come along is no call's doing. */
		s->bulk[HALF_TX].position = load_relaxed(&slot->control->tx.produced);
		store_relaxed(&s->long_reads, false);
		if (!load_relaxed(&slot->control->nearby))
			s->grace = 0;
	}
	s->slot = *slot;
	s->rx_fixed = false;
	process->epoch = process->epoch % UINT32_MAX + 1;
	store_relaxed(&s->epoch, process->epoch);
	TAILQ_INSERT_TAIL(&process->migrated, s, migrated);
}

/* Moves the session into a slot of its sizes, from the kernel or from the slot that it has. */
static int session_move(struct process *process, struct session *s, int fd, uint32_t *reason)
{
	bool queued = backoff_wants_queue(&s->backoff);
	struct splitstack_migrate request = {
		.fd = fd,
		.flags = s->options.flags | (queued ? SPLITSTACK_MIGRATE_QUEUED : 0),
		.cookie = s->cookie,
		.spin_us = s->options.spin_us,
		.outboard_cpu = s->options.outboard_cpu,
	};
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
	/* A slot says that it is free an instant before it is, and may be emptied since. */
	if (err == -EBUSY)
		err = -EAGAIN;
	else
		*reason = request.reason;
	slot.generation = request.generation;
	s->fd = err ? s->fd : fd;
	/* Asking again would start and stop a thread at each attempt. */
	if (request.outboard_error) {
		store_relaxed(&s->outboard_error, (int)request.outboard_error);
		s->options.flags &= ~SPLITSTACK_MIGRATE_OUTBOARD;
	}
	if (err && queued && request.queued > s->tx_size)
		s->tx_size = session_larger_size(s->tx_size, request.queued);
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
	if (s->returned)
		return false;
	if (!settings_choose(fd)) {
		store_relaxed(&s->wait, CALLS_UNCHOSEN);
		return false;
	}
	if (s->wait)
		summary_enrol(fd, SPLITSTACK_REASON_NONE);
	return !s->wait;
}

int session_migrate(struct process *process, struct session *s, int fd)
{
	uint32_t reason;
	int err;

	summary_enrol(fd, SPLITSTACK_REASON_NONE);
	err = session_move(process, s, fd, &reason);
	/* The module has not heard of an attempt that found no slot. */
	if (s->no_slot_reason)
		summary_enrol(fd, s->no_slot_reason);
	if (err)
		session_learn(s, reason, backoff_refused(&s->backoff, reason));
	return err;
}

/* A stream joins at once: its packets might soon overtake each other, and so recall it. */
COLD bool session_should_join(const struct session *s, enum half half)
{
	const struct splitstack_control *control = s->slot.control;
	uint32_t bytes = half == HALF_TX ? load_relaxed(&control->tx.produced) :
					   load_relaxed(&control->rx.consumed);

	return settings.eager || bytes >= BYTES_BEFORE_JOIN ||
	       s->half[half].calls - CALLS_AT_START >= CALLS_BEFORE_JOIN;
}

/* Takes up the module's offer, which comes again if this leads nowhere. */
void session_join(struct process *process, struct session *s)
{
	uint32_t pairing;

	if (!s->epoch)
		return;
	store_relaxed(&s->slot.control->offer, 0);
	if (s->slot.peer.control || !session_lock_halves(s))
		return;
	pairing = slot_join(process, &s->slot, s->fd, s->cookie);
	if (s->slot.exposed) {
		/* The RX ring is about to fall out of use. */
		store_relaxed(&s->rx_fixed, true);
		s->grace = GRACE_AFTER_JOIN;
	} else if (pairing == SPLITSTACK_PAIRING_PEER || pairing == SPLITSTACK_PAIRING_CHANGE) {
		/* The peer has been recalled since it was heard. */
		s->grace = s->grace ?: GRACE_FIRST;
	}
	session_unlock_halves(s);
}

/* Enlarges one ring, to @size at least. */
int session_grow(struct process *process, struct session *s, int fd, enum half half, uint32_t size)
{
	uint32_t *wanted = half == HALF_TX ? &s->tx_size : &s->rx_size;
	uint32_t now = half == HALF_TX ? s->slot.tx.size : s->slot.rx.size;
	uint32_t reason = SPLITSTACK_REASON_RING;
	int err = -ENOSPC;

	if (now < RING_SIZE_MAX && size <= RING_SIZE_MAX) {
		*wanted = session_larger_size(now, size);
		err = session_move(process, s, fd, &reason);
	}
	/* A shortcut has just ended for this, and the next one is to have the larger ring. */
	if (err && reason != SPLITSTACK_REASON_SHORTCUT)
		*wanted = now;
	if (err && half == HALF_RX)
		store_relaxed(&s->rx_fixed, true);
	return err;
}
