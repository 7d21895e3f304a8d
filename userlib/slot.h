/* SPDX-License-Identifier: MIT */
#ifndef USERLIB_SLOT_H
#define USERLIB_SLOT_H

#include "process.h"

/* In rx.loans: no session has the slot, and its last borrower is to unmap it. */
#define SLOT_ABANDONED	(1ULL << 63)

static inline uint32_t slot_loans(uint64_t word)
{
	return word >> SPLITSTACK_LOANS_SHIFT & SPLITSTACK_LOANS_MASK;
}

/* The process is locked for all of these. */
bool slot_take_spare(struct process *process, uint32_t tx_size, uint32_t rx_size,
		     struct slot *slot);
int slot_create(uint32_t tx_size, uint32_t rx_size, struct slot *slot);
uint32_t slot_join(struct slot *slot, int fd, uint64_t cookie);
void slot_put(struct process *process, struct slot *slot);

/* Does the module still have a session in it? */
static inline bool slot_is_busy(const struct slot *slot)
{
	return load_acquire(&slot->control->busy);
}

#endif
