// SPDX-License-Identifier: GPL-2.0
/*
 * An ordinary socket program, which knows nothing of splitstack. It makes the plan's
 * connections and forks, and each process drives one side of them all. The driver
 * gives it the ledger as standard input.
 */
#include <arpa/inet.h>
#include <err.h>
#include <netinet/tcp.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <sys/mman.h>
#include <unistd.h>

#include "event_loop.h"
#include "selftests/support/checked.h"

#define STACK_BYTES	(128 << 10)

static struct ledger *ledger;
static int sockets[PLAN_CONNECTIONS][2];

static void socket_set(int fd, int level, int option, int value)
{
	if (value && setsockopt(fd, level, option, &value, sizeof(value)))
		err(1, "set option %d", option);
}

static int socket_make(const struct connection *connection, int side)
{
	const struct manner *manner = &connection->ends[side];
	int fd;

	if (setns(ledger->ns[side], CLONE_NEWNET))
		err(1, "setns");
	fd = socket(ledger->plan.ipv6 ? AF_INET6 : AF_INET, SOCK_STREAM, 0);
	if (fd < 0)
		err(1, "socket");
	socket_set(fd, SOL_SOCKET, SO_RCVBUF, manner->rcvbuf);
	socket_set(fd, SOL_SOCKET, SO_SNDBUF, manner->sndbuf);
	socket_set(fd, IPPROTO_TCP, TCP_NODELAY, manner->nodelay);
	return fd;
}

/* Each has a listener of its own, since buffers must be set before the handshake. */
static void connection_make(const struct connection *connection, int fd[2])
{
	const struct plan *plan = &ledger->plan;
	struct sockaddr_in6 in6 = { .sin6_family = AF_INET6 };
	struct sockaddr_in in = { .sin_family = AF_INET };
	struct sockaddr *address = plan->ipv6 ? (void *)&in6 : (void *)&in;
	socklen_t len = plan->ipv6 ? sizeof(in6) : sizeof(in);
	int listener = socket_make(connection, 1);

	inet_pton(AF_INET, plan->veth ? "10.0.0.2" : "127.0.0.1", &in.sin_addr);
	inet_pton(AF_INET6, plan->veth ? "fd00::2" : "::1", &in6.sin6_addr);
	fd[0] = socket_make(connection, 0);
	if (bind(listener, address, len) || listen(listener, 1) ||
	    getsockname(listener, address, &len) || connect(fd[0], address, len))
		err(1, "connect");
	fd[1] = accept(listener, NULL, NULL);
	if (fd[1] < 0)
		err(1, "accept");
	close(listener);
}

static char *buffer_make(size_t size)
{
	char *buffer = mmap(NULL, size, PROT_READ | PROT_WRITE,
			    MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);

	if (buffer == MAP_FAILED)
		err(1, "mmap");
	return buffer;
}

static void *thread_run(void *argument)
{
	struct end *end = argument;

	while (end_advance(end) == NEED_TIME) {
		struct timespec until = { end->wake_at / SECOND, end->wake_at % SECOND };

		clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &until, NULL);
	}
	close(end->fd);
	return NULL;
}

static pthread_t thread_start(struct end *end)
{
	pthread_attr_t attributes;
	pthread_t thread;

	end->buffer = buffer_make(end->manner->read_size);
	end->readable = true;
	if (pthread_attr_init(&attributes) || pthread_attr_setstacksize(&attributes, STACK_BYTES) ||
	    pthread_create(&thread, &attributes, thread_run, end))
		errx(1, "cannot start a thread");
	pthread_attr_destroy(&attributes);
	return thread;
}

static void side_run(uint32_t side)
{
	static pthread_t threads[PLAN_CONNECTIONS];
	static struct end ends[PLAN_CONNECTIONS];
	uint32_t count = ledger->plan.connection_count, started = 0;
	char *buffer = buffer_make(PLAN_READ_MAX);

	if (setns(ledger->ns[side], CLONE_NEWNET))
		err(1, "setns");
	for (uint32_t i = 0; i < count; i++)
		close(sockets[i][!side]);
	for (uint32_t i = 0; i < count; i++) {
		struct end *end = &ends[i];
		socklen_t len = sizeof(uint64_t);

		*end = (struct end){
			.ledger = ledger,
			.manner = &ledger->plan.connections[i].ends[side],
			.progress = &ledger->ends[i][side],
			.connection = i,
			.side = side,
			.fd = sockets[i][side],
			.buffer = buffer,
			.writable = true,
		};
		end->progress->step = ledger->plan.connections[i].first_step;
		if (getsockopt(end->fd, SOL_SOCKET, SO_COOKIE, &end->progress->cookie, &len))
			err(1, "SO_COOKIE");
		if (end->manner->style == STYLE_THREAD)
			threads[started++] = thread_start(end);
	}
	event_loop_run(ends, count);
	while (started)
		pthread_join(threads[--started], NULL);
}

int main(void)
{
	pid_t child;

	ledger = mmap(NULL, sizeof(*ledger), PROT_READ | PROT_WRITE, MAP_SHARED, STDIN_FILENO, 0);
	if (ledger == MAP_FAILED)
		err(1, "map the ledger");
	signal(SIGPIPE, SIG_IGN);
	/* The first call makes the pattern, which threads must not race to do. */
	checked_bytes(0);
	for (uint32_t i = 0; i < ledger->plan.connection_count; i++)
		connection_make(&ledger->plan.connections[i], sockets[i]);
	child = fork();
	if (child < 0)
		err(1, "fork");
	side_run(!child);
	return 0;
}
