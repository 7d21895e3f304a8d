/* SPDX-License-Identifier: MIT */
/* Finding a cgroup by its path or its unit. A failure ends the program, and names the cause. */
#ifndef TOOLS_CGROUP_H
#define TOOLS_CGROUP_H

/* Each gives a descriptor. @path may be a directory, or as in /proc/PID/cgroup. */
int cgroup_open(const char *path);
int cgroup_open_unit(const char *unit);

#endif
