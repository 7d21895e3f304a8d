/* SPDX-License-Identifier: GPL-2.0 */
/* What the kernel's runs of one seed excuse. */
#ifndef ENDURANCE_ORACLE_H
#define ENDURANCE_ORACLE_H

#include "trial.h"

struct oracle {
	unsigned int runs;
	bool had[FAULT_COUNT];
	long peak;
	int64_t longest;		/* wait of any step */
	int64_t waited[PLAN_STEPS];	/* the longest of each step */
};

void oracle_reset(struct oracle *oracle, const struct plan *plan);
void oracle_learn(struct oracle *oracle, const struct plan *plan, const struct outcome *kernel);

int64_t oracle_allowance(const struct oracle *oracle, const struct plan *plan, uint32_t step);

/* The worst thing in @outcome that the kernel does not excuse, if any. */
struct failure oracle_judge(const struct oracle *oracle, const struct plan *plan,
			    const struct outcome *outcome);

#endif
