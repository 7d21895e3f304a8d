/* SPDX-License-Identifier: GPL-2.0 */
#ifndef SS_ADMIN_H
#define SS_ADMIN_H

#include "core/part.h"

extern struct ss_part ss_admin_part;

void ss_admin_describe(struct splitstack_session *to, struct ss_session *s);

#endif
