// SPDX-License-Identifier: MIT
#include "policy/backoff.h"
#include "uapi/splitstack.h"

#define PENALTY_MAX	16384
#define RETRY_GAP_MAX	63
/* However long the host has been disabled, sessions are soon back after it is enabled. */
#define ADMIN_GAP	256
/* A gigabyte, in long calls. */
#define BULK_GAP	((1U << 30) / BACKOFF_CALL_BYTES)

/* A sender that is found busy this often in a row has a queue that will not drain. */
#define RETRIES_UNTIL_BULK	4

struct backoff_price {
	uint32_t calls;
	uint32_t factor;
};

static uint32_t backoff_raise(struct backoff *backoff, uint32_t factor)
{
	backoff->penalty = size_min((backoff->penalty ?: BACKOFF_FIRST) * (size_t)factor,
				    PENALTY_MAX);
	return backoff->penalty;
}

uint32_t backoff_refused(struct backoff *backoff, uint32_t reason)
{
	switch (reason) {
	case SPLITSTACK_REASON_QUEUED:
	case SPLITSTACK_REASON_CALLER:
	case SPLITSTACK_REASON_SHARED:
	case SPLITSTACK_REASON_RING:
		/* These pass soon. Uneven gaps keep clear of the program's own rhythm. */
		return backoff->retries++ % (RETRY_GAP_MAX + 1);
	case SPLITSTACK_REASON_ADMIN:
		return ADMIN_GAP;
	default:
		return backoff_raise(backoff, 2);
	}
}

bool backoff_wants_queue(const struct backoff *backoff)
{
	return backoff->retries >= RETRIES_UNTIL_BULK;
}

/* A recall is repaid by this many carried calls, and otherwise lengthens the wait by a factor. */
static struct backoff_price backoff_price(uint32_t reason)
{
	switch (reason) {
	case SPLITSTACK_REASON_OVERDUE:
	case SPLITSTACK_REASON_LOSS:
	case SPLITSTACK_REASON_CONGESTION:
	case SPLITSTACK_REASON_TRANSMIT:
		return (struct backoff_price) { 256, 4 };
	default:
		return (struct backoff_price) { 32, 2 };
	}
}

uint32_t backoff_recalled(struct backoff *backoff, uint32_t reason, uint32_t calls_carried)
{
	struct backoff_price price = backoff_price(reason);

	backoff->retries = 0;
	if (reason == SPLITSTACK_REASON_BULK)
		return BULK_GAP;
	if (calls_carried < price.calls)
		return backoff_raise(backoff, price.factor);
	backoff->penalty = 0;
	return BACKOFF_FIRST;
}
