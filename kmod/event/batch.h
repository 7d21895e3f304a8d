/* SPDX-License-Identifier: GPL-2.0 */
#ifndef SS_BATCH_H
#define SS_BATCH_H

#include "core/part.h"

extern struct ss_part ss_batch_part;

#endif
