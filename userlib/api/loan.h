/* SPDX-License-Identifier: MIT */
/* The private part of a struct splitstack_buffer. */
#ifndef USERLIB_API_LOAN_H
#define USERLIB_API_LOAN_H

#include <unistd.h>

#include "libsplitstack.h"
#include "session/session.h"

enum loan_kind {
	LOAN_NONE,
	LOAN_HEAP,
	LOAN_RX,	/* counted in rx.loans, which keeps the slot mapped */
	LOAN_TX,	/* locks the sending half, which keeps the slot mapped */
};

struct __attribute__((may_alias)) loan {
	enum loan_kind kind;
	pid_t pid;		/* of the lender; a fork child has no rings mapped */
	union {
		void *heap;
		struct {
			struct splitstack_control *control;
			void *base;
			size_t length;
			uint32_t from;
			uint32_t to;
			int fd;		/* for the doorbell that reopens TCP's window, or -1 */
		} rx;
		struct {
			struct session *session;
			struct span span;
		} tx;
	};
};

static inline struct loan *loan_of(struct splitstack_buffer *buffer)
{
	_Static_assert(sizeof(struct loan) <= sizeof(buffer->opaque), "the ABI has room");
	return (struct loan *)buffer->opaque;
}

static inline pid_t loan_pid(void)
{
	const struct process *process = load_relaxed(&this_process);

	return process ? load_relaxed(&process->pid) : getpid();
}

/* The fallback where no ring can be used. Returns false with errno set. */
bool loan_from_heap(struct splitstack_buffer *buffer, size_t len);

/* The receiving half is locked. */
void loan_from_rx(struct splitstack_buffer *buffer, const struct session *s, int fd,
		  const struct span *span);

#endif
