/* SPDX-License-Identifier: GPL-2.0 */
#ifndef SS_LIFETIME_H
#define SS_LIFETIME_H

#include "core/session.h"

struct ss_session *ss_session_create(struct sock *sk);
void ss_session_end(struct ss_session *s);
int ss_core_init(void);
void ss_core_drain(void);
void ss_core_exit(void);

#endif
