/* SPDX-License-Identifier: GPL-2.0 */
/* The packets of scripted.h, on a tun device. Each connection has a peer address of its own. */
#ifndef SELFTESTS_SCRIPTED_LINK_H
#define SELFTESTS_SCRIPTED_LINK_H

#include <netinet/in.h>

#include "scripted.h"

#define LINK_BLOCKS_MAX	3
#define LINK_MTU	1500
#define LINK_SCALE	6	/* of the peer's window */
#define TH_ECE		0x40
#define TH_CWR		0x80

struct block {
	uint32_t from, to;
};

struct segment {
	uint32_t seq, ack, tsval, tsecr;
	uint16_t len, window;
	uint8_t flags, ecn, scale;
	int blocks;
	struct block block[LINK_BLOCKS_MAX];
};

struct tun_link {
	const struct script *script;
	int fd;
	uint8_t addresses[32];		/* the peer's, then the socket's */
	uint16_t port;
	uint32_t isn;			/* the socket's; both streams have the same bytes */
};

/* Returns a listener for the peer to connect to. */
int link_open(struct tun_link *link, const struct script *script);

/* The bytes of either stream from @position on, for at least 64 KiB. */
const uint8_t *link_bytes(uint32_t position);

/* The bytes of a packet that are not payload. */
int link_overhead(const struct tun_link *link);

/* The peer's first sequence number is 0. */
void link_send(struct tun_link *link, const struct segment *segment);
void link_send_too_big(struct tun_link *link, const struct segment *segment, int mtu);

/* Gives @take each segment of the packets that have left. The socket's first number is 0 too. */
void link_receive(struct tun_link *link, void (*take)(void *arg, const struct segment *segment),
		  void *arg);

#endif
