// SPDX-License-Identifier: MIT
#include <unistd.h>

#include "policy/policy.h"
#include "policy/settings.h"

static uint32_t backoff_raise(struct backoff *backoff, size_t factor)
{
	backoff->penalty = size_min((backoff->penalty ?: BACKOFF_FIRST) * factor, BACKOFF_MAX);
	return backoff->penalty;
}

/* This and backoff_recalled() return how many calls to leave to the kernel. */
static uint32_t backoff_refused(struct backoff *backoff, uint32_t reason)
{
	switch (reason) {
	case SPLITSTACK_REASON_QUEUED:
	case SPLITSTACK_REASON_CALLER:
	case SPLITSTACK_REASON_SHARED:
	case SPLITSTACK_REASON_RING:
		/* Temporary. Uneven gaps cannot fall into step with the program's own loop. */
		return backoff->retries++ % (RETRY_GAP_MAX + 1);
	case SPLITSTACK_REASON_ADMIN:
		return CALLS_DISABLED;
	default:
		return backoff_raise(backoff, BACKOFF_FACTOR);
	}
}

/* Is it time to take the send queue along, rather than wait for it to empty? */
static bool backoff_wants_queue(const struct backoff *backoff)
{
	return backoff->retries >= RETRIES_BEFORE_QUEUE;
}

/* The wait grows unless the migration carried enough calls to repay its recall. */
static uint32_t backoff_recalled(struct backoff *backoff, uint32_t reason, uint32_t carried)
{
	bool loss = reason == SPLITSTACK_REASON_OVERDUE || reason == SPLITSTACK_REASON_LOSS ||
		    reason == SPLITSTACK_REASON_CONGESTION || reason == SPLITSTACK_REASON_TRANSMIT;

	backoff->retries = 0;
	if (reason == SPLITSTACK_REASON_BULK)
		return BULK_PAUSE_BYTES / BACKOFF_CALL_BYTES;
	if (carried < (loss ? BACKOFF_LOSS_REPAID : BACKOFF_REPAID))
		return backoff_raise(backoff, loss ? BACKOFF_LOSS_FACTOR : BACKOFF_FACTOR);
	backoff->penalty = 0;
	return BACKOFF_FIRST;
}

void policy_init(struct policy *p, bool is_tcp, bool early)
{
	store_relaxed(&p->requested, false);
	store_relaxed(&p->returned, false);
	store_relaxed(&p->wait, early && !settings.eager ? BACKOFF_FIRST - 1 : 0);
	p->is_tcp = is_tcp;
	p->grace = GRACE_FIRST;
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

bool policy_count_call(struct policy *p)
{
	uint32_t wait = load_relaxed(&p->wait);

	if (wait)
		store_relaxed(&p->wait, wait - 1);
	return !wait && !load_relaxed(&p->returned);
}

/* A long buffer counts as several calls. */
void policy_count_bytes(struct policy *p, size_t len)
{
	uint32_t wait = load_relaxed(&p->wait);

	if (wait)
		store_relaxed(&p->wait, wait - size_min(wait, len / BACKOFF_CALL_BYTES));
}

/* May the session migrate without being asked to? */
bool policy_allows(struct policy *p, int fd)
{
	if (p->returned)
		return false;
	if (settings_choose(fd))
		return true;
	store_relaxed(&p->wait, CALLS_UNSELECTED);
	return false;
}

uint32_t policy_migrate_flags(const struct policy *p)
{
	return p->options.flags |
	       (backoff_wants_queue(&p->backoff) ? SPLITSTACK_MIGRATE_QUEUED : 0);
}

/* Were the calls since the last sample long on average? False until there are enough. */
static bool policy_is_bulk(struct sample *sample, uint32_t grace, uint32_t calls, uint32_t position)
{
	struct sample last = *sample;

	if (calls - last.calls < (grace * GRACE_CALLS ?: BULK_CALLS_MIN))
		return false;
	*sample = (struct sample) { calls, position };
	return (position - last.position) / (calls - last.calls) >= BULK_CALL_BYTES;
}

/* A ring costs one more copy than the kernel makes, which long calls do not repay. */
bool policy_should_return(struct policy *p, const struct slot *slot, uint32_t tx_calls,
			  uint32_t rx_calls)
{
	const struct splitstack_control *control = slot->control;

	if (!p->is_tcp || settings.eager || load_relaxed(&p->requested))
		return false;
	/* A shortcut makes no more copies than the kernel. */
	if (slot->exposed || load_relaxed(&control->offer))
		return false;
	return policy_is_bulk(&p->sample[HALF_TX], p->grace, tx_calls,
			      load_relaxed(&control->tx.produced)) ||
	       (policy_is_bulk(&p->sample[HALF_RX], p->grace, rx_calls,
			       load_relaxed(&control->rx.consumed)) &&
		load_relaxed(&p->long_reads));
}

/* Should it accept the shortcut that the module offers? */
COLD bool policy_should_join(const struct slot *slot, enum half half, uint32_t calls)
{
	uint32_t bytes = half == HALF_TX ? load_relaxed(&slot->control->tx.produced) :
					   load_relaxed(&slot->control->rx.consumed);

	return settings.eager || bytes >= BYTES_BEFORE_JOIN ||
	       calls - CALLS_AT_START >= CALLS_BEFORE_JOIN;
}

void policy_migrated(struct policy *p, const struct slot *slot)
{
	/* A send queue that was taken along is left out of the average. */
	uint32_t queued = load_relaxed(&slot->control->tx.produced);

	p->sample[HALF_TX] = (struct sample) { CALLS_AT_START, queued };
	p->sample[HALF_RX] = (struct sample) { CALLS_AT_START, 0 };
	store_relaxed(&p->long_reads, false);
	if (!load_relaxed(&slot->control->nearby))
		p->grace = 0;
}

static void policy_plan_attempt(struct policy *p, uint32_t reason, uint32_t wait)
{
	if (reason == SPLITSTACK_REASON_RING)
		p->size[HALF_RX] = policy_larger_size(p->size[HALF_RX], 0);
	else if (reason == SPLITSTACK_REASON_IDLE)
		policy_reset_sizes(p);
	/* During a capture, the socket's own buffer could overflow even in a short wait. */
	if (!p->is_tcp && (p->options.flags & SPLITSTACK_MIGRATE_CAPTURE) &&
	    wait <= BACKOFF_FACTOR * BACKOFF_FIRST)
		wait = 0;
	store_relaxed(&p->wait, settings.eager ? 0 : wait);
}

void policy_refused(struct policy *p, uint32_t reason)
{
	policy_plan_attempt(p, reason, backoff_refused(&p->backoff, reason));
}

/* The bytes that passed through a ring, less the cost of moving it, counted as calls. */
static uint32_t policy_bytes_as_calls(const __u64 *word, const struct ring *ring)
{
	uint32_t bytes = (uint32_t)load_relaxed(word);

	return (bytes - size_min(bytes, BULK_RING_COPIES * ring->size)) / BACKOFF_CALL_BYTES;
}

void policy_recalled(struct policy *p, const struct slot *slot, uint32_t carried)
{
	const struct splitstack_control *control = slot->control;
	uint32_t reason = load_relaxed(&control->reason);
	bool offered = load_relaxed(&control->offer);

	carried += policy_bytes_as_calls(&control->tx.produced, &slot->tx) +
		   policy_bytes_as_calls(&control->rx.consumed, &slot->rx) +
		   policy_bytes_as_calls(&control->rx.taken, &slot->rx);
	/* Between two ends that were about to pair, packets are out of order rather than lost. */
	if (reason == SPLITSTACK_REASON_LOSS && (offered || p->grace)) {
		p->grace -= !offered;
		reason = SPLITSTACK_REASON_SHORTCUT;
	}
	if (reason == SPLITSTACK_REASON_BULK)
		p->grace = 0;
	policy_plan_attempt(p, reason, backoff_recalled(&p->backoff, reason, carried));
}

void policy_joined(struct policy *p, const struct slot *slot, uint32_t pairing)
{
	if (slot->exposed)
		p->grace = GRACE_AFTER_JOIN;
	else if (pairing == SPLITSTACK_PAIRING_PEER || pairing == SPLITSTACK_PAIRING_CHANGE)
		p->grace = p->grace ?: GRACE_FIRST;	/* the peer was recalled since the offer */
}
