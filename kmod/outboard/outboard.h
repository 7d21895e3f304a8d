/* SPDX-License-Identifier: GPL-2.0 */
#ifndef SS_OUTBOARD_H
#define SS_OUTBOARD_H

#include "core/session.h"

struct ss_outboard *ss_outboard_get(u32 cpu);
void ss_outboard_put(struct ss_outboard *outboard);
void ss_outboard_exit(void);

/* The socket is locked for these. */
int ss_outboard_assign(struct ss_session *s, struct ss_outboard *outboard);
void ss_outboard_wake(const struct ss_session *s);

#endif
