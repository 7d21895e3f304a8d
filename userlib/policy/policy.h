/* SPDX-License-Identifier: MIT */
/*
 * When a session moves, and into how large a ring. The policy only decides: it is told what
 * happened, and session/ makes the moves. Time is counted in the session's data calls.
 */
#ifndef USERLIB_POLICY_POLICY_H
#define USERLIB_POLICY_POLICY_H

#include "base/tuning.h"
#include "policy/options.h"
#include "ring/ring.h"

/* Each costs more to enter than the last, and saves more on each call. */
enum stage {
	STAGE_MODULE,	/* the module serves real calls, and there are no rings */
	STAGE_SHORT,	/* the same, with small rings for short messages */
	STAGE_RINGS,	/* all passes through rings: for a shortcut, for UDP, and on request */
};

struct backoff {
	uint32_t penalty;	/* the last wait, which the next failure multiplies */
	uint32_t retries;	/* temporary refusals in a row */
};

/* The process's lock guards all but the first three fields, on which races do no harm. */
struct policy {
	bool requested;		/* the program asked for rings */
	bool returned;		/* by the program, which alone may migrate it again */
	uint32_t wait;		/* calls until the next attempt to migrate */
	bool is_tcp;
	enum stage stage;	/* of the next attempt, unless the program has chosen */
	uint32_t served;	/* calls since it entered STAGE_MODULE, while it is there */
	uint32_t grace;		/* recalls for which it keeps to STAGE_RINGS, awaiting a shortcut */
	uint32_t size[HALVES];	/* of the next rings in that stage */
	struct backoff backoff;
	struct options options;
};

/* @early is for a session that is made at its socket's first call. */
void policy_init(struct policy *p, bool is_tcp, bool early);
void policy_reset_sizes(struct policy *p);
uint32_t policy_larger_size(uint32_t size, uint32_t needed);

/* Counts a real call. True if it is time to think of an attempt. */
static inline bool policy_count_call(struct policy *p)
{
	uint32_t wait = load_relaxed(&p->wait);

	if (wait)
		store_relaxed(&p->wait, wait - 1);
	return !wait && !load_relaxed(&p->returned);
}

void policy_count_bytes(struct policy *p, size_t len);

/* Can the process afford another migration? If not, ask again BACKOFF_FIRST calls later. */
bool policy_has_credit(void);
bool policy_allows(struct policy *p, int fd);
enum stage policy_stage(const struct policy *p);
uint32_t policy_ring_size(const struct policy *p, enum half half);
uint32_t policy_migrate_flags(const struct policy *p, enum stage stage);
/* @sends and @calls are those that the slot has carried. */
bool policy_should_return(const struct policy *p, const struct slot *slot, uint32_t sends);
bool policy_should_join(const struct policy *p, const struct slot *slot, enum half half,
			uint32_t calls);

void policy_served(struct policy *p);
void policy_refused(struct policy *p, uint32_t reason);
void policy_recalled(struct policy *p, const struct slot *slot, uint32_t calls);
/* What SPLITSTACK_IOC_JOIN said: the slot has joined or could, or else @pairing says why not. */
void policy_joined(struct policy *p, bool willing, uint32_t pairing);

#endif
