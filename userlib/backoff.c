// SPDX-License-Identifier: MIT
#include "backoff.h"
#include "uapi/splitstack.h"

#define PENALTY_MAX	16384
#define RETRY_GAP_MAX	63

/* The calls that repay a migration and its recall, and those that repay a late repair too. */
#define CALLS_WORTHWHILE	32
#define CALLS_WORTH_A_LOSS	4096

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
	default:
		return backoff_raise(backoff, 2);
	}
}

static bool backoff_blames_network(uint32_t reason)
{
	return reason == SPLITSTACK_REASON_LOSS || reason == SPLITSTACK_REASON_OVERDUE ||
	       reason == SPLITSTACK_REASON_CONGESTION || reason == SPLITSTACK_REASON_TRANSMIT;
}

uint32_t backoff_recalled(struct backoff *backoff, uint32_t reason, uint32_t calls_carried)
{
	bool network = backoff_blames_network(reason);

	backoff->retries = 0;
	if (calls_carried < (network ? CALLS_WORTH_A_LOSS : CALLS_WORTHWHILE))
		return backoff_raise(backoff, network ? 8 : 2);
	backoff->penalty = 0;
	return BACKOFF_FIRST;
}
