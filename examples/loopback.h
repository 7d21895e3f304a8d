/* SPDX-License-Identifier: MIT */
/* A peer for the examples, made of ordinary socket calls. */
#ifndef EXAMPLES_LOOPBACK_H
#define EXAMPLES_LOOPBACK_H

#include <err.h>
#include <netinet/in.h>
#include <unistd.h>

static inline void loopback_pair(int fd[2])
{
	struct sockaddr_in in = { .sin_family = AF_INET, .sin_addr = { htonl(INADDR_LOOPBACK) } };
	struct sockaddr *address = (struct sockaddr *)&in;
	int listener = socket(AF_INET, SOCK_STREAM, 0);
	socklen_t len = sizeof(in);

	fd[0] = socket(AF_INET, SOCK_STREAM, 0);
	if (bind(listener, address, len) || listen(listener, 1) ||
	    getsockname(listener, address, &len) || connect(fd[0], address, len))
		err(1, "connect over loopback");
	fd[1] = accept(listener, NULL, NULL);
	if (fd[1] < 0)
		err(1, "accept");
	close(listener);
}

static inline void loopback_echo(int fd, ssize_t len)
{
	char data[64];

	if (len > (ssize_t)sizeof(data) || recv(fd, data, len, MSG_WAITALL) != len ||
	    send(fd, data, len, 0) != len)
		err(1, "echo");
}

#endif
