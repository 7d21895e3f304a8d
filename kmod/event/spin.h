/* SPDX-License-Identifier: GPL-2.0 */
#ifndef SS_SPIN_H
#define SS_SPIN_H

#include "core/part.h"

extern struct ss_part ss_spin_part;

#endif
