/* SPDX-License-Identifier: GPL-2.0 */
#ifndef SS_UNTRAPPED_H
#define SS_UNTRAPPED_H

#include "core/part.h"

extern struct ss_part ss_untrapped_part;

void ss_untrapped_watch(struct ss_session *s);
void ss_untrapped_forget(struct ss_session *s);
void ss_untrapped_begin_grace(struct ss_session *s);
bool ss_untrapped_grace_is_over(const struct ss_session *s);
bool ss_untrapped_has_sleeper(const struct ss_session *s);

#endif
