/* SPDX-License-Identifier: MIT */
/* When a session should next try to migrate, counted in its data calls. */
#ifndef USERLIB_POLICY_BACKOFF_H
#define USERLIB_POLICY_BACKOFF_H

#include "base/compiler.h"

/* More calls than a connection with one request makes. */
#define BACKOFF_FIRST	8

/* A long buffer counts as one more call for each this many bytes. */
#define BACKOFF_CALL_BYTES	8192

struct backoff {
	uint32_t penalty;
	uint32_t retries;
};

/* Each returns how many calls to leave to the kernel before the next attempt. */
uint32_t backoff_refused(struct backoff *backoff, uint32_t reason);
uint32_t backoff_recalled(struct backoff *backoff, uint32_t reason, uint32_t calls_carried);

/* Is it time to take the send queue along, rather than wait for it to empty? */
bool backoff_wants_queue(const struct backoff *backoff);

#endif
