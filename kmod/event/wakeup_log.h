/* SPDX-License-Identifier: GPL-2.0 */
#ifndef SS_JOURNAL_H
#define SS_JOURNAL_H

#include "core/session.h"

/* The session whose readers this CPU is waking, until a journal has noted it. */
DECLARE_PER_CPU(const struct ss_session *, ss_journal_cause);

/* Calls @wake for an arrival. Bottom halves are off. */
static inline void ss_journal_announce(const struct ss_session *s, void (*wake)(struct sock *sk))
{
	this_cpu_write(ss_journal_cause, s);
	wake(s->sk);
	this_cpu_write(ss_journal_cause, NULL);
}

static inline void ss_journal_data_ready(const struct ss_session *s)
{
	ss_journal_announce(s, ss_kind(s->sk)->data_ready);
}

int ss_journal_mmap(struct vm_area_struct *vma);
int ss_journal_attach(const struct splitstack_attach *request);

#endif
