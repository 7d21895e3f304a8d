/* SPDX-License-Identifier: GPL-2.0 */
#ifndef SS_STRAY_H
#define SS_STRAY_H

#include "core/session.h"

void ss_stray_watch(struct ss_session *s);
void ss_stray_forget(struct ss_session *s);
void ss_stray_begin_grace(struct ss_session *s);
bool ss_stray_grace_is_over(const struct ss_session *s);
bool ss_stray_has_sleeper(struct sock *sk);
void ss_stray_exit(void);

#endif
