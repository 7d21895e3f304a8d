/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A host that exists only as packets written to end 1 of a veth pair and read
 * from it: 10.0.0.9 and fd00::9. It talks to end 0 alone.
 */
#ifndef SELFTESTS_PACKETS_WIRE_H
#define SELFTESTS_PACKETS_WIRE_H

#include <netinet/in.h>
#include <stdint.h>

#include "pair.h"

#define WIRE_PACKET_MAX	2048

/* What is unusual about the IP packet. */
enum wire_oddity {
	WIRE_PLAIN,
	WIRE_BAD_SUM,		/* of TCP or UDP */
	WIRE_NO_SUM,
	WIRE_BAD_IP_SUM,	/* IPv6 has none, and gets a bad version */
	WIRE_CUT,		/* shorter than IP says */
	WIRE_PADDED,		/* longer than IP says */
	WIRE_OPTIONS,		/* IPv4 options, or IPv6 destination options */
	WIRE_BAD_OPTIONS,
	WIRE_FRAGMENTS,
	WIRE_FRAGMENTS_REVERSED,
	WIRE_FRAGMENTS_OVERLAP,
	WIRE_FRAGMENT_ALONE,
	WIRE_BROADCAST,		/* the frame's address, not the packet's */
	WIRE_OTHER_HOST,	/* likewise */
	WIRE_LAST_HOP,
	WIRE_CONGESTED,
	WIRE_ODDITIES
};

struct wire {
	struct network net;
	int family;
	int fd;
	int ifindex;
	uint16_t id;
};

/* The Internet checksum, in pieces of which only the last has an odd length. */
uint32_t sum_add(uint32_t sum, const void *data, size_t len);
uint16_t sum_finish(uint32_t sum);

/* Pins the caller to a CPU, whose queue then keeps the packets in order. */
void wire_create(struct wire *wire, int family);
void wire_destroy(struct wire *wire);

socklen_t wire_address(const struct wire *wire, uint16_t port, struct sockaddr_storage *address);

/* Fills in the checksum of a TCP or UDP packet, and sends it. */
void wire_send(struct wire *wire, int protocol, void *packet, size_t len, enum wire_oddity oddity);

/* Has end 0 answer a ping, which it does only after all that was sent before. */
void wire_mark(struct wire *wire);

/* The payload of end 0's next packet, or 0 at the answer to wire_mark(). */
size_t wire_receive(struct wire *wire, int *protocol, void *payload);

#endif
