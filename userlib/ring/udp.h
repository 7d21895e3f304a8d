/* SPDX-License-Identifier: MIT */
/* The UDP engine: turns the RX ring's records into what recvmsg reports. */
#ifndef USERLIB_RING_UDP_H
#define USERLIB_RING_UDP_H

#include <netinet/in.h>

#include "ring/ring.h"

union sender {
	struct sockaddr_in in;
	struct sockaddr_in6 in6;
};

struct datagram {
	struct span span;	/* of the payload */
	socklen_t from_len;
	union sender from;
};

static inline uint32_t udp_record_size(uint32_t len)
{
	return (sizeof(struct splitstack_datagram) + len + SPLITSTACK_DATAGRAM_ALIGN - 1) &
	       ~(SPLITSTACK_DATAGRAM_ALIGN - 1);
}

static inline socklen_t udp_name_length(int family)
{
	return family == AF_INET ? sizeof(struct sockaddr_in) : sizeof(struct sockaddr_in6);
}

static inline const struct splitstack_datagram *udp_record(const struct datagram *datagram)
{
	return (const struct splitstack_datagram *)datagram->span.data - 1;
}

/* Returns the length of the address that a socket of @family gives. */
socklen_t udp_name_sender(const struct splitstack_datagram *record, int family, union sender *from);

/* Finds the next datagram, with its sender as a socket of @family, if any, gives it. */
enum outcome udp_peek(const struct slot *slot, int family, struct datagram *datagram);

/* False if the session was recalled first. */
bool udp_commit_read(const struct slot *slot, const struct datagram *datagram);

#endif
