/* SPDX-License-Identifier: GPL-2.0 */
/* The limits on a run: its cgroup, and the host's tcp_mem. A failure ends the test. */
#ifndef ENDURANCE_SCARCITY_H
#define ENDURANCE_SCARCITY_H

#include "plan.h"

/* Call it in the host's first network namespace, the only one that shows tcp_mem. */
void scarcity_init(void);

/* @kernel_peak is the memory that the plan took on kernel sockets, or 0 if not known. */
void scarcity_begin(const struct plan *plan, long kernel_peak);
void scarcity_end(void);

/* Moves the caller into the run's cgroup. */
void scarcity_join(void);

/* Starts or ends a squeeze if it is time. Returns the time to the next change. */
int64_t scarcity_follow(const struct plan *plan, int64_t elapsed);

void scarcity_kill_all(void);
bool scarcity_has_killed(void);
long scarcity_peak(void);
int64_t scarcity_cpu_time(void);

#endif
