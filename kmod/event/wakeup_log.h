/* SPDX-License-Identifier: GPL-2.0 */
#ifndef SS_WAKEUP_LOG_H
#define SS_WAKEUP_LOG_H

#include "core/part.h"

extern struct ss_part ss_wakeup_log_part;

#endif
