// SPDX-License-Identifier: MIT
/* Lending buffers to the program, and taking them back. */
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/socket.h>

#include "api/loan.h"
#include "io/call.h"
#include "ring/tcp.h"
#include "session/slot.h"

#define LOAN_ONE	(1ULL << SPLITSTACK_LOANS_SHIFT)

bool loan_from_heap(struct splitstack_buffer *buffer, size_t len)
{
	buffer->data = malloc(len ?: 1);
	if (!buffer->data)
		return false;
	buffer->len = len;
	loan_of(buffer)->kind = LOAN_HEAP;
	loan_of(buffer)->heap = buffer->data;
	return true;
}

static uint64_t loan_at(uint64_t word, uint32_t position)
{
	return (word & ~(uint64_t)UINT32_MAX) | position;
}

/* Comes before the commit that consumes the span, whose barrier publishes it. */
void loan_from_rx(struct splitstack_buffer *buffer, const struct session *s, int fd,
		  const struct span *span)
{
	__u64 *loans = &s->slot.control->rx.loans, word = load_relaxed(loans), next;
	struct loan *loan = loan_of(buffer);

	do
		next = LOAN_ONE + (slot_loans(word) ? word : span_position(span));
	while (!__atomic_compare_exchange_n(loans, &word, next, true, __ATOMIC_RELAXED,
					    __ATOMIC_RELAXED));
	buffer->data = span->data;
	loan->kind = LOAN_RX;
	loan->pid = loan_pid();
	loan->rx.control = s->slot.control;
	loan->rx.base = s->slot.base;
	loan->rx.length = s->slot.length;
	loan->rx.from = span_position(span);
	loan->rx.to = span_position(span);
	loan->rx.fd = s->is_tcp ? fd : -1;
}

/* Releasing the oldest loan frees its bytes. Those of others are freed with the last loan. */
static void loan_end_rx(const struct loan *loan)
{
	__u64 *loans = &loan->rx.control->rx.loans, word = load_relaxed(loans), next;
	bool notify = loan->rx.fd >= 0 && tcp_release_needs_doorbell(&loan->rx.control->rx);

	do {
		next = (uint32_t)word == loan->rx.from ? loan_at(word, loan->rx.to) : word;
		next -= LOAN_ONE;
	} while (!__atomic_compare_exchange_n(loans, &word, next, true, __ATOMIC_ACQ_REL,
					      __ATOMIC_RELAXED));
	if ((next & SLOT_ABANDONED) && !slot_loans(next))
		munmap(loan->rx.base, loan->rx.length);
	else if (notify)
		call_notify_after_read(loan->rx.fd);
}

static void loan_end_tx(struct session *s)
{
	store_release(&s->slot.control->tx.lent, 0);
	descriptor_leave(s, HALF_TX);
}

PUBLIC FLATTEN void splitstack_release(struct splitstack_buffer *buffer)
{
	struct loan *loan = loan_of(buffer);
	int saved = errno;

	if (loan->kind == LOAN_HEAP)
		free(loan->heap);
	else if (loan->kind == LOAN_RX && loan->pid == loan_pid())
		loan_end_rx(loan);
	else if (loan->kind == LOAN_TX && loan->pid == loan_pid())
		loan_end_tx(loan->tx.session);
	loan->kind = LOAN_NONE;
	buffer->data = NULL;
	buffer->len = 0;
	errno = saved;
}
