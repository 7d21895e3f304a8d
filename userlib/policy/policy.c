// SPDX-License-Identifier: MIT
#include <unistd.h>

#include "policy/policy.h"
#include "policy/settings.h"

/*
 * What served calls have saved, less what migrations have cost. Nobody knows how long a connection
 * will last, so a process whose connections end too soon runs out, and then seldom tries.
 */
static uint32_t credit = CREDIT_FIRST;

static uint32_t backoff_raise(struct backoff *backoff)
{
	size_t last = backoff->penalty ?: BACKOFF_FIRST;

	backoff->penalty = size_min(last * BACKOFF_FACTOR, BACKOFF_MAX);
	return backoff->penalty;
}

static bool backoff_is_temporary(uint32_t reason)
{
	return reason == SPLITSTACK_REASON_QUEUED || reason == SPLITSTACK_REASON_CALLER ||
	       reason == SPLITSTACK_REASON_SHARED || reason == SPLITSTACK_REASON_RING;
}

/* This and backoff_recalled() return how many calls to leave to the kernel. */
static uint32_t backoff_refused(struct backoff *backoff, uint32_t reason)
{
	/* Uneven gaps cannot fall into step with the program's own loop. */
	if (backoff_is_temporary(reason))
		return backoff->retries++ % (RETRY_GAP_MAX + 1);
	return reason == SPLITSTACK_REASON_ADMIN ? CALLS_DISABLED : backoff_raise(backoff);
}

/* Is it time to take the send queue along, rather than wait for it to empty? */
static bool backoff_wants_queue(const struct backoff *backoff)
{
	return backoff->retries >= RETRIES_BEFORE_QUEUE;
}

/* The wait grows unless the migration carried enough calls to repay its recall. */
static uint32_t backoff_recalled(struct backoff *backoff, uint32_t carried)
{
	backoff->retries = 0;
	if (carried < BACKOFF_REPAID)
		return backoff_raise(backoff);
	backoff->penalty = 0;
	return BACKOFF_FIRST;
}

static enum stage policy_first_stage(void)
{
	return settings.eager ? STAGE_SHORT : STAGE_MODULE;
}

void policy_init(struct policy *p, bool is_tcp, bool early)
{
	store_relaxed(&p->requested, false);
	store_relaxed(&p->returned, false);
	store_relaxed(&p->wait, early && !settings.eager ? BACKOFF_FIRST - 1 : 0);
	p->is_tcp = is_tcp;
	p->stage = policy_first_stage();
	p->served = 0;
	p->grace = 0;
	p->backoff = (struct backoff) { 0 };
	p->options = options_default(is_tcp);
	policy_reset_sizes(p);
}

void policy_reset_sizes(struct policy *p)
{
	uint32_t page = getpagesize();

	p->size[HALF_TX] = p->options.tx_size ?: page > TX_SIZE_FIRST ? page : TX_SIZE_FIRST;
	p->size[HALF_RX] = p->options.rx_size ?: RX_SIZE_FIRST;
}

uint32_t policy_larger_size(uint32_t size, uint32_t needed)
{
	if (size >= RING_SIZE_MAX)
		return size;
	do
		size *= RING_GROWTH;
	while (size < needed && size < RING_SIZE_MAX);
	return size_min(size, RING_SIZE_MAX);
}

/* A long send counts as several calls. */
void policy_count_bytes(struct policy *p, size_t len)
{
	uint32_t wait = load_relaxed(&p->wait);

	if (wait)
		store_relaxed(&p->wait, wait - size_min(wait, len / BACKOFF_CALL_BYTES));
}

bool policy_has_credit(void)
{
	if (credit >= CREDIT_MIGRATION)
		return true;
	credit += BACKOFF_FIRST;
	return false;
}

/* Has a served session been busy enough for rings? */
static bool policy_count_served(struct policy *p)
{
	credit = size_min(credit + BACKOFF_FIRST * CREDIT_SERVED_CALL, CREDIT_MAX);
	p->served += BACKOFF_FIRST;
	return p->served > CALLS_BEFORE_RINGS;
}

/* May the session migrate now, without being asked to? */
bool policy_allows(struct policy *p, int fd)
{
	enum stage stage = policy_stage(p);

	if (p->returned)
		return false;
	if ((stage == STAGE_MODULE && !policy_has_credit()) ||
	    (stage == STAGE_SHORT && p->served && !policy_count_served(p))) {
		store_relaxed(&p->wait, BACKOFF_FIRST - 1);
		return false;
	}
	p->served = 0;
	if (settings_choose(fd))
		return true;
	store_relaxed(&p->wait, CALLS_UNSELECTED);
	return false;
}

static bool policy_is_chosen(const struct policy *p)
{
	return !p->is_tcp || load_relaxed(&p->requested) ||
	       (p->options.flags & SPLITSTACK_MIGRATE_OUTBOARD);
}

enum stage policy_stage(const struct policy *p)
{
	return policy_is_chosen(p) || p->grace ? STAGE_RINGS : p->stage;
}

uint32_t policy_ring_size(const struct policy *p, enum half half)
{
	uint32_t size = half == HALF_TX ? TX_SIZE_SHORT : RX_SIZE_SHORT, page = getpagesize();

	return policy_stage(p) == STAGE_RINGS ? p->size[half] : size > page ? size : page;
}

uint32_t policy_migrate_flags(const struct policy *p, enum stage stage)
{
	return p->options.flags | (stage == STAGE_RINGS ? 0 : SPLITSTACK_MIGRATE_SERVE) |
	       (backoff_wants_queue(&p->backoff) ? SPLITSTACK_MIGRATE_QUEUED : 0);
}

/* The bytes that passed through a ring, less the cost of moving it, counted as calls. */
static uint32_t policy_bytes_as_calls(const __u64 *word, const struct ring *ring)
{
	uint32_t bytes = (uint32_t)load_relaxed(word);

	return (bytes - size_min(bytes, RING_COPIES * ring->size)) / BACKOFF_CALL_BYTES;
}

static uint32_t policy_work_done(const struct slot *slot, uint32_t calls)
{
	const struct splitstack_control *control = slot->control;

	return calls + policy_bytes_as_calls(&control->tx.produced, &slot->tx) +
	       policy_bytes_as_calls(&control->rx.consumed, &slot->rx) +
	       policy_bytes_as_calls(&control->rx.taken, &slot->rx);
}

/*
 * Is it in the wrong stage? Without a shortcut, large rings cost long messages a copy. Each send
 * stands for a receive too: a program that polls makes any number before its peer can answer.
 */
bool policy_should_return(const struct policy *p, const struct slot *slot, uint32_t sends)
{
	if (slot->serves != (policy_stage(p) != STAGE_RINGS))
		return !slot->exposed;
	return !slot->serves && !slot->exposed && !policy_is_chosen(p) &&
	       policy_work_done(slot, 2 * sends) > GRACE_CALLS;
}

/* Should it accept the shortcut that the module offers? */
COLD bool policy_should_join(const struct policy *p, const struct slot *slot, enum half half,
			     uint32_t calls)
{
	uint32_t bytes = half == HALF_TX ? load_relaxed(&slot->control->tx.produced) :
					   load_relaxed(&slot->control->rx.consumed);

	/* Small rings only ask, and those that it got for the answer have been paid for. */
	return settings.eager || slot->serves || load_relaxed(&p->grace) == GRACE_RECALLS ||
	       bytes >= BYTES_BEFORE_JOIN || calls >= CALLS_BEFORE_JOIN;
}

void policy_served(struct policy *p)
{
	p->stage = STAGE_SHORT;
	p->backoff.retries = 0;
	p->served = 1;
	credit -= size_min(credit, CREDIT_MIGRATION);
	store_relaxed(&p->wait, BACKOFF_FIRST - 1);
}

static void policy_plan_attempt(struct policy *p, uint32_t reason, uint32_t wait)
{
	if (reason == SPLITSTACK_REASON_RING && policy_stage(p) == STAGE_RINGS) {
		/* What no ring can hold rules a shortcut out, but a served session needs none. */
		if (p->size[HALF_RX] >= RING_SIZE_MAX)
			p->grace = 0;
		p->size[HALF_RX] = policy_larger_size(p->size[HALF_RX], 0);
	} else if (reason == SPLITSTACK_REASON_IDLE) {
		policy_reset_sizes(p);
	}
	/* During a capture, the socket's own buffer could overflow even in a short wait. */
	if (!p->is_tcp && (p->options.flags & SPLITSTACK_MIGRATE_CAPTURE) &&
	    wait <= BACKOFF_FACTOR * BACKOFF_FIRST)
		wait = 0;
	store_relaxed(&p->wait, settings.eager ? 0 : wait);
}

void policy_refused(struct policy *p, uint32_t reason)
{
	if (!backoff_is_temporary(reason)) {
		credit -= size_min(credit, policy_stage(p) == STAGE_MODULE ? CREDIT_MIGRATION : 0);
		p->grace = 0;
	}
	policy_plan_attempt(p, reason, backoff_refused(&p->backoff, reason));
}

void policy_recalled(struct policy *p, const struct slot *slot, uint32_t calls)
{
	uint32_t reason = load_relaxed(&slot->control->reason);
	uint32_t work = policy_work_done(slot, calls);

	credit = size_min(credit + (size_t)calls * CREDIT_SERVED_CALL, CREDIT_MAX);
	p->stage = policy_first_stage();
	if (slot->serves && policy_stage(p) == STAGE_RINGS) {
		store_relaxed(&p->wait, 0);	/* it has left only to change its rings */
		return;
	}
	if (reason == SPLITSTACK_REASON_RETURNED ||
	    (reason == SPLITSTACK_REASON_IDLE && work < BACKOFF_REPAID))
		p->grace = 0;
	else if (p->grace)
		p->grace--;
	policy_plan_attempt(p, reason, backoff_recalled(&p->backoff, work));
}

void policy_joined(struct policy *p, bool willing, uint32_t pairing)
{
	if (willing)
		p->grace = GRACE_RECALLS;
	else if (pairing != SPLITSTACK_PAIRING_PEER && pairing != SPLITSTACK_PAIRING_CHANGE)
		p->grace = 0;	/* for those two, the peer is only between migrations */
}
