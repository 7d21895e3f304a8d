/* SPDX-License-Identifier: GPL-2.0 */
/* One run of the workload, watched from outside. A failure to set up ends the test. */
#ifndef ENDURANCE_TRIAL_H
#define ENDURANCE_TRIAL_H

#include "ledger.h"
#include "uapi/splitstack.h"

/* A connection as it was at its failure, or else during its longest wait. */
struct sighting {
	bool seen;
	int64_t waiting;
	int64_t elapsed;
	struct progress ends[2];
	struct splitstack_session sessions[2];	/* zero if the module knows of none */
};

struct outcome {
	unsigned int variation;
	struct failure failure;
	int64_t elapsed;
	long peak;				/* of memory, in bytes */
	struct splitstack_stats stats;		/* of this run, in both namespaces */
	struct sighting sightings[PLAN_CONNECTIONS];
	int64_t waited[PLAN_STEPS];
};

struct trial {
	uint64_t seed;
	unsigned int variation;
	const char *library;	/* to preload; NULL for kernel sockets */
	long kernel_peak;	/* 0 if it is not known yet */
	bool attached;
};

void trial_init(const char *workload);
void trial_run(const struct trial *trial, struct outcome *outcome);

#endif
