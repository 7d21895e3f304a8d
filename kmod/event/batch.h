/* SPDX-License-Identifier: GPL-2.0 */
#ifndef SS_BATCH_H
#define SS_BATCH_H

#include "core/session.h"

void ss_batch_add_session(struct ss_session *s);
void ss_batch_remove_session(struct ss_session *s);

int ss_batch_mmap(struct vm_area_struct *vma);
int ss_batch_arm(const struct splitstack_arm *request);
int ss_batch_ring(const struct splitstack_ring *request);

#endif
