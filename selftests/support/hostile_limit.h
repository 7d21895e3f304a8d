/* SPDX-License-Identifier: GPL-2.0 */
/* Conditions that make a call fail before it reaches the socket, or half way through. */
#ifndef SELFTESTS_HOSTILE_LIMIT_H
#define SELFTESTS_HOSTILE_LIMIT_H

#include <stdbool.h>

#define HOSTILE_USER	65534

enum hostile_limit {
	HOSTILE_UNLIMITED,
	HOSTILE_NO_FILES,	/* fs.file-max, which root may exceed */
	HOSTILE_NO_NETWORK,	/* an AppArmor profile */
	HOSTILE_NO_DESCRIPTORS,	/* RLIMIT_NOFILE */
	HOSTILE_NO_MEMORY,	/* a full cgroup */
	HOSTILE_FAULTS,		/* one failed allocation, if the kernel can inject that */
};

/* Root sets the host up, and puts it back. */
void hostile_limit_begin(enum hostile_limit limit);
void hostile_limit_end(enum hostile_limit limit);

/*
 * Puts the calling thread under the limit for good, as HOSTILE_USER. It has to be
 * root before only for HOSTILE_NO_MEMORY.
 */
void hostile_limit_enter(enum hostile_limit limit);

/* How accept then fails on any socket, or 0 if that varies. */
int hostile_limit_error(enum hostile_limit limit);

/* Has the @nth allocation from now fail in the thread that is under HOSTILE_FAULTS. */
void hostile_fault_arm(int nth);
/* True if the allocation was reached. */
bool hostile_fault_disarm(void);

#endif
