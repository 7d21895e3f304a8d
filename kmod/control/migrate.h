/* SPDX-License-Identifier: GPL-2.0 */
#ifndef SS_MIGRATE_H
#define SS_MIGRATE_H

#include "core/part.h"

extern struct ss_part ss_migrate_part;

#endif
