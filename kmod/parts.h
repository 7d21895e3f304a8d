/* SPDX-License-Identifier: GPL-2.0 */
/* The parts that have more to them than a start and a stop. main.c puts them in order. */
#ifndef SS_PARTS_H
#define SS_PARTS_H

#include "core/part.h"

extern struct ss_part ss_untrapped_part;
extern struct ss_part ss_batch_part, ss_spin_part, ss_wakeup_log_part;
extern struct ss_part ss_shortcut_part;
extern struct ss_part ss_outboard_part;
extern struct ss_part ss_summary_part, ss_migrate_part, ss_admin_part, ss_device_part;
extern struct ss_part ss_attach_part, ss_attached_part;

#endif
