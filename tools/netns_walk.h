/* SPDX-License-Identifier: MIT */
/* Visiting every network namespace. A failure ends the program, and names the cause. */
#ifndef TOOLS_NETNS_WALK_H
#define TOOLS_NETNS_WALK_H

#include <stdint.h>

/*
 * Calls @visit once inside each namespace that has a process or a name in /run/netns, and
 * leaves the caller in the last. @name is "host" for that of process 1, or else the name in
 * /run/netns, or else the cgroup of the first process.
 */
void netns_walk(void (*visit)(uint64_t inode, const char *name, void *data), void *data);

#endif
