/* SPDX-License-Identifier: GPL-2.0 */
#ifndef SS_CONTROL_H
#define SS_CONTROL_H

#include "parts.h"

/* admin.c */
void ss_admin_describe(struct splitstack_session *to, struct ss_session *s);

/* migrate.c */
struct ss_session *ss_migrate_adopt_for(struct socket *sock, struct task_struct *task);
enum splitstack_reason ss_migrate_in_call(struct ss_session *s, struct socket *sock, u32 flags);
void ss_migrate_add_private_rings(struct ss_session *s);

/* summary.c; the socket is locked for these, which may sleep. */
int ss_summary_enrol(struct ss_session *s, u64 key);
void ss_summary_update(struct ss_session *s);

#endif
