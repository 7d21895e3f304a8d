/* SPDX-License-Identifier: MIT */
/* A socket for the example servers, made by ordinary calls. */
#ifndef EXAMPLES_LISTEN_H
#define EXAMPLES_LISTEN_H

#include <err.h>
#include <netinet/in.h>
#include <stdlib.h>
#include <unistd.h>

/* On every address, of both IP versions. */
static inline int listen_on(int type, const char *port)
{
	struct sockaddr_in6 address = { .sin6_family = AF_INET6 };
	int fd = socket(AF_INET6, type, 0);
	char *end;
	long number = strtol(port, &end, 10);

	if (*end || number < 1 || number > 65535)
		errx(2, "the port must be a number from 1 to 65535, not '%s'", port);
	address.sin6_port = htons(number);
	if (fd < 0 || bind(fd, (struct sockaddr *)&address, sizeof(address)) ||
	    (type == SOCK_STREAM && listen(fd, SOMAXCONN)))
		err(1, "port %ld", number);
	return fd;
}

#endif
