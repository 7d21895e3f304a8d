/* SPDX-License-Identifier: GPL-2.0 */
/*
 * For the capture_* tests: numbered datagrams from end 0 to end 1 of one network
 * with jumbo frames. A failure to set up ends the test.
 */
#ifndef SELFTESTS_CAPTURE_H
#define SELFTESTS_CAPTURE_H

#include <netinet/in.h>

#include "checked.h"
#include "compat.h"
#include "observe.h"

#define CAPTURE_BATCH	32

/* An IPv4 address is its own; an IPv6 one may be v4-mapped. */
union place {
	struct sockaddr any;
	struct sockaddr_in in;
	struct sockaddr_in6 in6;
};

extern struct network capture_network;

/* Makes the network, and keeps the caller on one CPU, where datagrams stay in order. */
void capture_start(void);
void capture_pin(int cpu);

union place capture_place(const char *address, int port);
socklen_t capture_place_len(const union place *place);
int capture_port(int fd);

/* A socket of @end, bound to @address after setting the SOL_SOCKET option @reuse, if any. */
int capture_socket(int end, const char *address, int port, int reuse);
/* A socket of end 0, connected to @address at the port of @receiver. */
int capture_sender(const char *address, int receiver);

/* Migrates @fd into a ring of @size, so that a slow host cannot have it recalled as idle. */
bool capture_keeps(int fd, long size);

/* Datagrams @first and on, by sendmmsg and recvmmsg. False, with a comment, if one is wrong. */
bool capture_sends(int fd, uint32_t first, uint32_t count, size_t len);
bool capture_hears(int fd, uint32_t first, uint32_t count, size_t len);

/* The socket has been migrated once and for all, and the library has read @bytes. */
bool capture_carried(int fd, uint64_t bytes);
/* Sends from @sender until a datagram takes the direct path to @receiver. */
bool capture_goes_direct(int sender, int receiver);

#endif
