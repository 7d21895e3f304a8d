/* SPDX-License-Identifier: GPL-2.0 */
#ifndef SS_ADMIN_H
#define SS_ADMIN_H

#include "core/session.h"

bool ss_admin_is_enabled(void);
void ss_admin_switch(bool enabled);
void ss_admin_describe(struct splitstack_session *to, struct ss_session *s);
void ss_admin_describe_host(struct splitstack_host *host);
struct splitstack_session *ss_admin_list(struct splitstack_list *list);
int ss_admin_recall(struct splitstack_recall *recall);

#endif
