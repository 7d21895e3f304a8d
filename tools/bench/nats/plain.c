// SPDX-License-Identifier: MIT
/* The clients, as one thread that speaks the protocol on blocking sockets. */
#include <arpa/inet.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "clients.h"
#include "tools/util.h"

#define INBOX		"inbox"
#define TEXT_MAX	256

struct connection {
	int fd;
	FILE *input;
};

static struct connection requester, responder;
static char *request, *reply;

static void plain_send(const struct connection *c, const char *text)
{
	if (write(c->fd, text, strlen(text)) != (ssize_t)strlen(text))
		die("cannot write to the server: %m");
}

/* Reads up to a line that has this start. */
static void plain_await(const struct connection *c, const char *start)
{
	char line[TEXT_MAX];

	do {
		if (!fgets(line, sizeof(line), c->input) || strncmp(line, "-ERR", 4) == 0)
			die("the server has ended the connection");
		if (strcmp(line, "PING\r\n") == 0)
			plain_send(c, "PONG\r\n");
	} while (strncmp(line, start, strlen(start)) != 0);
}

static struct connection plain_connect(const char *port, const char *subscription)
{
	struct sockaddr_in address = {
		.sin_family = AF_INET,
		.sin_port = htons(parse_number("PORT", port, 1, UINT16_MAX)),
		.sin_addr = { htonl(INADDR_LOOPBACK) },
	};
	struct connection c = { .fd = socket(AF_INET, SOCK_STREAM, 0) };

	c.input = fdopen(c.fd, "r");
	if (!c.input || connect(c.fd, &address, sizeof(address)) ||
	    setsockopt(c.fd, IPPROTO_TCP, TCP_NODELAY, &(int){ 1 }, sizeof(int)))
		die("cannot connect: %m");
	plain_send(&c, "CONNECT {\"verbose\":false}\r\n");
	plain_send(&c, subscription);
	plain_send(&c, "PING\r\n");
	plain_await(&c, "PONG");
	return c;
}

/* The payload is a line of zeroes. */
static void plain_start(const char *port)
{
	responder = plain_connect(port, "SUB " SUBJECT " 1\r\n");
	requester = plain_connect(port, "SUB " INBOX " 1\r\n");
	request = xasprintf("PUB %s %s %d\r\n%0*d\r\n", SUBJECT, INBOX, PAYLOAD_SIZE,
			    PAYLOAD_SIZE, 0);
	reply = xasprintf("PUB %s %d\r\n%0*d\r\n", INBOX, PAYLOAD_SIZE, PAYLOAD_SIZE, 0);
}

static void plain_ask(void)
{
	plain_send(&requester, request);
	plain_await(&responder, "0");
	plain_send(&responder, reply);
	plain_await(&requester, "0");
}

const struct clients plain_clients = { plain_start, plain_ask };
