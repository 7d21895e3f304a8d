/* SPDX-License-Identifier: GPL-2.0 */
#ifndef SS_SUMMARY_H
#define SS_SUMMARY_H

#include "core/part.h"

extern struct ss_part ss_summary_part;

void ss_summary_close(struct file *file);

/* The socket is locked for these two, which may sleep. */
int ss_summary_enrol(struct ss_session *s, u64 key);
void ss_summary_update(struct ss_session *s);

#endif
