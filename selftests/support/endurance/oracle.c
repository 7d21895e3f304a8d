// SPDX-License-Identifier: GPL-2.0
#include <stddef.h>
#include <string.h>

#include "oracle.h"

#define WAIT_FACTOR	3
/* Room for two retransmission timeouts, or for other connections' turns on the CPU. */
#define WAIT_SLACK	SECOND

void oracle_reset(struct oracle *oracle, const struct plan *plan)
{
	memset(oracle, 0, offsetof(struct oracle, waited[plan->step_count]));
}

void oracle_learn(struct oracle *oracle, const struct plan *plan, const struct outcome *kernel)
{
	oracle->runs++;
	oracle->had[kernel->failure.fault] = true;
	oracle->peak = oracle->peak ?: kernel->peak;
	for (uint32_t i = 0; i < plan->step_count; i++) {
		oracle->waited[i] = MAX(oracle->waited[i], kernel->waited[i]);
		oracle->longest = MAX(oracle->longest, kernel->waited[i]);
	}
}

int64_t oracle_allowance(const struct oracle *oracle, const struct plan *plan, uint32_t step)
{
	return WAIT_SLACK +
	       WAIT_FACTOR * (plan_is_chancy(plan) ? oracle->longest : oracle->waited[step]);
}

static struct failure oracle_judge_waits(const struct oracle *oracle, const struct plan *plan,
					 const struct outcome *outcome)
{
	struct failure worst = {};
	uint32_t connection = 0;
	int64_t most = 0;

	for (uint32_t i = 0; i < plan->step_count; i++) {
		int64_t excess = outcome->waited[i] - oracle_allowance(oracle, plan, i);

		connection += i > plan->connections[connection].last_step;
		if (excess <= most)
			continue;
		most = excess;
		worst = (struct failure){ FAULT_WAIT, 0, connection, !plan->steps[i].from, i };
	}
	return worst;
}

struct failure oracle_judge(const struct oracle *oracle, const struct plan *plan,
			    const struct outcome *outcome)
{
	enum fault fault = outcome->failure.fault;

	if (fault && !oracle->had[fault])
		return outcome->failure;
	/* A run that was cut short says nothing of how long its later steps would have taken. */
	if ((oracle->had[FAULT_KILL] || oracle->had[FAULT_SPIN]) && !oracle->had[FAULT_NONE])
		return (struct failure){};
	return oracle_judge_waits(oracle, plan, outcome);
}
