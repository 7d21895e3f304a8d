// SPDX-License-Identifier: MIT
/* IPv4 and IPv6 socket addresses behind one type. */
#include <netdb.h>
#include <string.h>

#include "address.h"
#include "util.h"

union address address_parse(const char *text, uint16_t port)
{
	const struct addrinfo hints = { .ai_flags = AI_NUMERICHOST, .ai_socktype = SOCK_STREAM };
	union address address = { .v6 = {} };
	struct addrinfo *found;

	if (getaddrinfo(text, NULL, &hints, &found))
		die_usage("'%s' is not a numeric IPv4 or IPv6 address", text);
	memcpy(&address, found->ai_addr, found->ai_addrlen);
	freeaddrinfo(found);
	if (address.any.sa_family == AF_INET6)
		address.v6.sin6_port = htons(port);
	else
		address.v4.sin_port = htons(port);
	return address;
}

struct address_text address_format(const union address *address)
{
	struct address_text name;
	int error = getnameinfo(&address->any, sizeof(*address), name.text, sizeof(name.text),
				NULL, 0, NI_NUMERICHOST);

	if (error)
		die("cannot format an address: %s", gai_strerror(error));
	return name;
}

union address address_local(int fd)
{
	union address address = { .v6 = {} };
	socklen_t length = sizeof(address);

	if (getsockname(fd, &address.any, &length))
		die("cannot get a socket's address: %m");
	return address;
}

uint16_t address_port(const union address *address)
{
	if (address->any.sa_family == AF_INET6)
		return ntohs(address->v6.sin6_port);
	return ntohs(address->v4.sin_port);
}
