/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Which option or call keeps a session in the kernel. Whoever is about to refuse or recall for
 * one blames it first. SOL_SOCKET options pass the traps, and so are looked for afterwards.
 */
#ifndef SS_CAUSE_H
#define SS_CAUSE_H

#include "core/session.h"

#define SS_CAUSE(kind, detail)	\
	(SPLITSTACK_CAUSE_##kind | (u32)(detail) << SPLITSTACK_CAUSE_DETAIL_SHIFT)
#define SS_CAUSE_NAME_MAX	(BIT(SPLITSTACK_CAUSE_LEVEL_SHIFT) - 1)

static inline u32 ss_cause_option(u32 level, u32 name)
{
	if (level > SS_CAUSE_NAME_MAX || name > SS_CAUSE_NAME_MAX)
		return SPLITSTACK_CAUSE_NONE;
	return SS_CAUSE(OPTION, level << SPLITSTACK_CAUSE_LEVEL_SHIFT | name);
}

/* Passes on @cause. @s may be NULL. */
static inline u32 ss_cause_blame(struct ss_session *s, u32 cause)
{
	if (s)
		WRITE_ONCE(s->blamed, cause);
	return cause;
}

/* An option that asks for IPv6's control messages, among these bits of rxopt; or 0. */
u32 ss_cause_of_rxopt(u16 bits);
/* The session's lock is held, or else it is in the kernel and its socket is locked. */
void ss_cause_set_reason(struct ss_session *s, enum splitstack_reason reason);

#endif
