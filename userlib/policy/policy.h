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

/* A half counts its calls from here, so that the first sweep is early and finds bulk transfers. */
#define CALLS_AT_START	(-(uint32_t)BULK_CALLS_MIN)

struct backoff {
	uint32_t penalty;	/* the last wait, which the next failure multiplies */
	uint32_t retries;	/* temporary refusals in a row */
};

/* A half's counts when its calls were last averaged. */
struct sample {
	uint32_t calls;
	uint32_t position;
};

/* The process's lock guards all but the first four fields, on which races do no harm. */
struct policy {
	bool long_reads;	/* the last read had room for over BULK_READ_BYTES */
	bool requested;		/* the program asked for rings, so long calls do not end them */
	bool returned;		/* by the program, which alone may migrate it again */
	uint32_t wait;		/* calls until the next attempt to migrate */
	bool is_tcp;
	uint32_t grace;		/* each puts off a return for bulk, or excuses a recall for loss */
	uint32_t size[HALVES];	/* of the next slot's rings */
	struct backoff backoff;
	struct sample sample[HALVES];
	struct options options;
};

/* @early is for a session that is made at its socket's first call. */
void policy_init(struct policy *p, bool is_tcp, bool early);
void policy_reset_sizes(struct policy *p);
uint32_t policy_larger_size(uint32_t size, uint32_t needed);

/* Counts a call that the kernel carries. True if it is time for an attempt. */
bool policy_count_call(struct policy *p);
void policy_count_bytes(struct policy *p, size_t len);

bool policy_allows(struct policy *p, int fd);
uint32_t policy_migrate_flags(const struct policy *p);
bool policy_should_return(struct policy *p, const struct slot *slot, uint32_t tx_calls,
			  uint32_t rx_calls);
bool policy_should_join(const struct slot *slot, enum half half, uint32_t calls);

void policy_migrated(struct policy *p, const struct slot *slot);
void policy_refused(struct policy *p, uint32_t reason);
void policy_recalled(struct policy *p, const struct slot *slot, uint32_t carried);
void policy_joined(struct policy *p, const struct slot *slot, uint32_t pairing);

#endif
