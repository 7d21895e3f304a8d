/* SPDX-License-Identifier: MIT */
/* The UDP engine: turns the RX ring's records into what recvmsg reports. */
#ifndef USERLIB_UDP_H
#define USERLIB_UDP_H

#include <netinet/in.h>

#include "ring.h"

struct datagram {
	struct span span;	/* of the payload */
	socklen_t from_len;
	union {
		struct sockaddr_in in;
		struct sockaddr_in6 in6;
	} from;
};

/* Finds the next datagram, with its sender as a socket of @family, if any, gives it. */
enum outcome udp_peek(const struct slot *slot, int family, struct datagram *datagram);

/* False if the session was recalled first. */
bool udp_commit_read(const struct slot *slot, const struct datagram *datagram);

#endif
