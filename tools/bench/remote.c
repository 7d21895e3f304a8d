// SPDX-License-Identifier: MIT
/*
 * Workers on two hosts. The client makes one control connection for each stack, and the server
 * hands each to a new worker as its channel.
 */
#include <errno.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "control.h"
#include "process.h"
#include "tools/util.h"

#define HELLO_SECONDS 5
#define REPLY_SECONDS 30
/* A worker hears nothing while the other stack runs a bulk transfer, on however slow a link. */
#define REQUEST_SECONDS 300

static void channel_configure(int fd, int seconds)
{
	const struct timeval timeout = { .tv_sec = seconds };
	const int on = 1;

	if (setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof(timeout)) ||
	    setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof(timeout)) ||
	    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof(on)))
		die("cannot set up the control connection: %m");
}

/* Gives the descriptor, or -errno. */
static int channel_connect(const union address *server)
{
	int fd = socket(server->any.sa_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
	int error;

	if (fd < 0)
		return -errno;
	channel_configure(fd, REPLY_SECONDS);
	if (!connect(fd, &server->any, sizeof(*server)))
		return fd;
	error = errno == EINPROGRESS ? ETIMEDOUT : errno;
	close(fd);
	return -error;
}

/* Connects to the first of the host's addresses that answers, and leaves that in @server. */
static int channel_connect_host(const struct bench_options *options, union address *server)
{
	const struct addrinfo hints = {
		.ai_family = options->ipv6 ? AF_INET6 : AF_UNSPEC,
		.ai_socktype = SOCK_STREAM,
	};
	char *port = xasprintf("%u", options->port);
	struct addrinfo *found;
	int error = getaddrinfo(options->host, port, &hints, &found);
	int fd = -EHOSTUNREACH;

	free(port);
	if (error)
		die("cannot resolve '%s': %s", options->host, gai_strerror(error));
	for (const struct addrinfo *next = found; next && fd < 0; next = next->ai_next) {
		memcpy(server, next->ai_addr, next->ai_addrlen);
		fd = channel_connect(server);
	}
	freeaddrinfo(found);
	return fd;
}

static void remote_greet(const char *host, int channel, enum stack stack)
{
	const struct bench_request hello = { .operation = OPERATION_HELLO, .stack = stack };
	struct bench_reply reply;
	int error = control_send_request(channel, &hello);

	if (!error)
		error = control_receive_reply(channel, &reply, NULL, 0);
	if (error)
		die("cannot use the server on '%s': %s", host, control_strerror(error));
	if (reply.busy)
		die("the server on '%s' is busy with another client", host);
}

static void remote_start_stack(struct bench_rig *rig, const struct bench_options *options,
			       enum stack stack, int channel)
{
	union address local = address_local(channel);
	struct address_text client = address_format(&local);
	struct worker_config config = {
		.role = ROLE_CLIENT,
		.stack = stack,
		.port = bench_data_port(options, stack),
		.client_address = client.text,
		.server_address = rig->server_address.text,
	};

	remote_greet(options->host, channel, stack);
	rig->servers[stack] = (struct bench_worker){ .channel = channel };
	rig->clients[stack] = process_start_paired(config);
}

void bench_remote_start(struct bench_rig *rig, const struct bench_options *options)
{
	union address server = { .v6 = {} };

	for (enum stack stack = 0; stack < STACK_REMOTE_COUNT; stack++) {
		int fd = stack ? channel_connect(&server) : channel_connect_host(options, &server);

		if (fd < 0)
			die("cannot reach 'splitstack bench --server' on '%s' port %u: %s",
			    options->host, options->port, strerror(-fd));
		rig->server_address = address_format(&server);
		remote_start_stack(rig, options, stack, fd);
	}
	rig->ipv6 = server.any.sa_family == AF_INET6;
}

static int server_listen(const struct bench_options *options)
{
	const char *any = options->ipv6 ? "::" : "0.0.0.0";
	const char *name = options->bind ? options->bind : any;
	union address address = address_parse(name, options->port);
	bool ipv6 = address.any.sa_family == AF_INET6;
	const int on = 1;
	int fd;

	if (options->ipv6 && !ipv6)
		die_usage("--ipv6 cannot be used with the IPv4 address '%s'", name);
	/* No mapped addresses: both ends are to use sockets of the same family. */
	fd = socket(address.any.sa_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
	if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on)) ||
	    (ipv6 && setsockopt(fd, IPPROTO_IPV6, IPV6_V6ONLY, &on, sizeof(on))) ||
	    bind(fd, &address.any, sizeof(address)) || listen(fd, SOMAXCONN))
		die("cannot listen on %s port %u: %m", name, options->port);
	say("listening on %s port %u", name, options->port);
	return fd;
}

/* Gives the stack that the client may have a worker for, or -errno. */
static int server_greet(int channel, pid_t *workers)
{
	struct bench_reply reply = {};
	struct bench_request hello;
	int error;

	channel_configure(channel, HELLO_SECONDS);
	error = control_receive_request(channel, &hello);
	if (error)
		return error;
	if (hello.operation != OPERATION_HELLO)
		return -EPROTO;
	if (workers[hello.stack] && waitpid(workers[hello.stack], NULL, WNOHANG))
		workers[hello.stack] = 0;
	reply.busy = workers[hello.stack];
	error = control_send_reply(channel, &reply, NULL);
	if (error)
		return error;
	return reply.busy ? -EBUSY : (int)hello.stack;
}

static void server_admit(const struct bench_options *options, int channel,
			 const union address *peer, pid_t *workers)
{
	union address local = address_local(channel);
	struct address_text client = address_format(peer), server = address_format(&local);
	struct worker_config config = {
		.role = ROLE_SERVER,
		.channel = channel,
		.client_address = client.text,
		.server_address = server.text,
	};
	int stack = server_greet(channel, workers);

	if (stack < 0) {
		say("turned away %s: %s", client.text,
		    stack == -EBUSY ? "another client is running" : control_strerror(stack));
		return;
	}
	if (stack == STACK_KERNEL)
		say("serving %s", client.text);
	channel_configure(channel, REQUEST_SECONDS);
	config.stack = stack;
	config.port = bench_data_port(options, stack);
	workers[stack] = process_start_worker(&config);
}

void bench_remote_serve(const struct bench_options *options)
{
	int listener = server_listen(options);
	pid_t workers[STACK_REMOTE_COUNT] = {};

	for (;;) {
		union address peer = { .v6 = {} };
		socklen_t length = sizeof(peer);
		int channel = accept4(listener, &peer.any, &length, SOCK_CLOEXEC);

		if (channel >= 0) {
			server_admit(options, channel, &peer, workers);
			close(channel);
		} else if (errno != ECONNABORTED && errno != EINTR) {
			die("cannot accept a client: %m");
		}
	}
}
