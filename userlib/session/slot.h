/* SPDX-License-Identifier: MIT */
#ifndef USERLIB_SESSION_SLOT_H
#define USERLIB_SESSION_SLOT_H

#include "session/process.h"

/* In rx.loans: no session has the slot, and its last borrower is to unmap it. */
#define SLOT_ABANDONED	(1ULL << 63)

static inline uint32_t slot_loans(uint64_t word)
{
	return word >> SPLITSTACK_LOANS_SHIFT & SPLITSTACK_LOANS_MASK;
}

void slot_init(void);

/* The process is locked for all of these. */
bool slot_take_spare(struct process *process, const struct splitstack_layout *wanted,
		     struct slot *slot);
int slot_create(struct process *process, int fd, struct splitstack_layout *layout,
		struct slot *slot);
bool slot_join(struct process *process, struct slot *slot, int fd, uint64_t cookie,
	       uint32_t *pairing);
void slot_put(struct process *process, struct slot *slot);

#endif
