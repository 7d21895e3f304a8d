/* SPDX-License-Identifier: GPL-2.0 */
/* One epoll set for all of a process's ends that do not block. */
#ifndef ENDURANCE_EVENT_LOOP_H
#define ENDURANCE_EVENT_LOOP_H

#include "end.h"

/* Returns when it has closed them all. It leaves alone the ends that have a thread. */
void event_loop_run(struct end *ends, uint32_t count);

#endif
