/* SPDX-License-Identifier: GPL-2.0 */
#ifndef SS_VIEW_H
#define SS_VIEW_H

#include "core/slot.h"

/* The caller keeps @slot until it has revoked the view. */
struct file *ss_view_map(const struct ss_slot *slot, struct splitstack_join *request);
void ss_view_revoke(struct file *view);

#endif
