/* SPDX-License-Identifier: GPL-2.0 */
#ifndef SS_TALLY_H
#define SS_TALLY_H

#include "core/session.h"

int ss_tally_read(struct file *file, struct splitstack_tally *sum);
void ss_tally_close(struct file *file);

/* The socket is locked for these two, which may sleep. */
int ss_tally_enrol(struct ss_session *s, u64 key);
void ss_tally_update(struct ss_session *s);

void ss_tally_leave(struct ss_session *s);

#endif
