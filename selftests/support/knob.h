/* SPDX-License-Identifier: GPL-2.0 */
/* Settings and figures of the whole host, in /proc and /sys. A failure ends the test. */
#ifndef SELFTESTS_KNOB_H
#define SELFTESTS_KNOB_H

#include <stdbool.h>

#define KNOB_PARAMETER(name)	"/sys/module/splitstack/parameters/" name
#define KNOB_TCP_MEMORY		"/proc/sys/net/ipv4/tcp_mem"
#define KNOB_UDP_MEMORY		"/proc/sys/net/ipv4/udp_mem"

void knob_set(const char *path, const char *text);
/* Undoes every knob_set(), even one of a child that has died since. */
void knobs_restore(void);

/* A line of /proc/meminfo, in bytes. */
long knob_memory(const char *key);
/* It has fault injection, and pads each object and lock. */
bool knob_kernel_is_debug(void);

#endif
