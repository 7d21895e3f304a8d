/* SPDX-License-Identifier: GPL-2.0 */
/* Seeds and their failures, in words. */
#ifndef ENDURANCE_REPORT_H
#define ENDURANCE_REPORT_H

#include "oracle.h"

void report_plan(const struct plan *plan);
void report_outcome(const char *who, const struct plan *plan, const struct outcome *outcome);
void report_failure(const struct plan *plan, const struct oracle *oracle,
		    const struct outcome *outcome, const struct failure *failure);

#endif
