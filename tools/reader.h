/* SPDX-License-Identifier: MIT */
/* The packet sockets and raw sockets that are owed sessions' packets, and whose they are. */
#ifndef TOOLS_READER_H
#define TOOLS_READER_H

#include <stdbool.h>
#include <stdint.h>

/* @text is as in "the packet socket of dhclient (process 7) reads IPv4 on eth0". */
typedef void reader_fn(const char *text, const char *remedy);

/*
 * Tells of each in this process's network namespace, and returns how many there are. Those for
 * all protocols stand in the way only of a shortcut, and count only @with_taps.
 */
int readers_visit(bool with_taps, reader_fn *visit);

#endif
