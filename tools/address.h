/* SPDX-License-Identifier: MIT */
#ifndef TOOLS_ADDRESS_H
#define TOOLS_ADDRESS_H

#include <net/if.h>
#include <netinet/in.h>
#include <stdint.h>
#include <sys/socket.h>

union address {
	struct sockaddr any;
	struct sockaddr_in v4;
	struct sockaddr_in6 v6;
};

/* An address in numeric form, with its scope if it has one and without a port. */
struct address_text {
	char text[INET6_ADDRSTRLEN + IF_NAMESIZE];
};

/* All of these end the program when they fail. */
union address address_parse(const char *text, uint16_t port);
struct address_text address_format(const union address *address);
union address address_local(int fd);

uint16_t address_port(const union address *address);

#endif
