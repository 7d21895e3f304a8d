/* SPDX-License-Identifier: MIT */
/*
 * A ring costs each end one more copy than the kernel makes, which only calls of
 * moderate length repay. This tells when a session's calls are too long.
 */
#ifndef USERLIB_POLICY_BULK_H
#define USERLIB_POLICY_BULK_H

#include "base/compiler.h"

#define BULK_CALLS_MIN		32
/* A long send is seen twice or more, as it waits for room. */
#define BULK_CALL_BYTES		(24U << 10)
/* A reader with no more room than one packet may fill is not counted. */
#define BULK_READ_BYTES		(64U << 10)

/* One half's counts when it was last judged. */
struct bulk {
	uint32_t calls;
	uint32_t position;
};

/* Passes no judgement on fewer than @least calls. */
static inline bool bulk_judge(struct bulk *last, uint32_t calls, uint32_t position, uint32_t least)
{
	uint32_t new_calls = calls - last->calls, new_bytes = position - last->position;

	if (new_calls < least)
		return false;
	*last = (struct bulk) { calls, position };
	return new_bytes / new_calls >= BULK_CALL_BYTES;
}

#endif
