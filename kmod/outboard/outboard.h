/* SPDX-License-Identifier: GPL-2.0 */
#ifndef SS_OUTBOARD_H
#define SS_OUTBOARD_H

#include "core/part.h"

extern struct ss_part ss_outboard_part;

#endif
