// SPDX-License-Identifier: MIT
/*
 * The ordinary socket calls that the benchmark times. A slow interval timer limits every wait.
 * It seldom fires within a round, whereas SO_RCVTIMEO would arm a timer in each blocking call
 * and a deadline would read the clock in each spin.
 */
#include <errno.h>
#include <netinet/tcp.h>
#include <signal.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <unistd.h>

#include "socket.h"
#include "tools/util.h"

/* As long as the library spins by default. */
#define BUSY_POLL_US 200

static atomic_int ticks;

static void ticker_tick(int signal_number)
{
	(void)signal_number;
	ticks++;
}

void ticker_init(void)
{
	/* Without SA_RESTART, so that a tick interrupts a blocking call. */
	const struct sigaction action = { .sa_handler = ticker_tick };
	sigset_t blocked;

	sigemptyset(&blocked);
	if (sigaction(SIGALRM, &action, NULL) || sigprocmask(SIG_SETMASK, &blocked, NULL))
		die("cannot handle SIGALRM: %m");
}

static void ticker_set(long microseconds)
{
	const struct itimerval timer = {
		.it_interval.tv_usec = microseconds,
		.it_value.tv_usec = microseconds,
	};

	if (setitimer(ITIMER_REAL, &timer, NULL))
		die("cannot set a timer: %m");
}

void ticker_start(void)
{
	ticker_set(TICK_MS * 1000L);
}

void ticker_stop(void)
{
	ticker_set(0);
}

/* After a call that failed: returns only if it is worth repeating. */
static void socket_check_retry(const char *action, int start)
{
	if (errno != EINTR)
		die("cannot %s: %m", action);
	if (ticks - start >= STALL_TICKS)
		die("cannot %s: no progress in %d seconds", action, STALL_SECONDS);
}

void *socket_state_create(size_t size)
{
	void *state = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (state == MAP_FAILED)
		die("cannot map %zu bytes: %m", size);
	return state;
}

static void socket_set(const struct bench_socket *end, int level, int option, int value)
{
	if (setsockopt(end->fd, level, option, &value, sizeof(value)))
		die("cannot set a socket option: %m");
}

uint16_t socket_open(struct bench_socket *end, const struct bench_case *what,
		     const union address *local, bool server)
{
	bool stream = what->protocol == PROTOCOL_TCP;
	union address bound;

	end->fd = socket(local->any.sa_family, stream ? SOCK_STREAM : SOCK_DGRAM, 0);
	end->listening = stream && server;
	end->is_server = server;
	end->stream = stream;
	end->receive_flags = what->mode == MODE_SPINNING ? MSG_DONTWAIT : 0;
	if (end->fd < 0)
		die("cannot make a socket: %m");
	/* io_uring releases the last case's socket asynchronously. */
	if (end->listening || end->stack == STACK_IO_URING)
		socket_set(end, SOL_SOCKET, SO_REUSEADDR, 1);
	if (end->stack == STACK_BUSY_POLL)
		socket_set(end, SOL_SOCKET, SO_BUSY_POLL, BUSY_POLL_US);
	/* Nagle would hold back the tail of a message of two segments. accept() passes this on. */
	if (stream && what->test != TEST_BULK)
		socket_set(end, IPPROTO_TCP, TCP_NODELAY, 1);
	if (bind(end->fd, &local->any, sizeof(*local)) || (end->listening && listen(end->fd, 8)))
		die("cannot use port %u for test traffic: %m", address_port(local));
	bound = address_local(end->fd);
	return address_port(&bound);
}

static void socket_accept(struct bench_socket *end, const union address *peer)
{
	struct address_text wanted = address_format(peer), got;
	int start = ticks;

	while (end->listening) {
		union address from = { .v6 = {} };
		socklen_t length = sizeof(from);
		int fd = accept(end->fd, &from.any, &length);

		if (fd < 0) {
			socket_check_retry("accept the test connection", start);
			continue;
		}
		got = address_format(&from);
		if (strcmp(got.text, wanted.text) != 0) {
			close(fd);
			continue;
		}
		close(end->fd);
		end->fd = fd;
		end->listening = false;
	}
}

void socket_join(struct bench_socket *end, const union address *peer)
{
	int start = ticks;

	if (end->listening)
		socket_accept(end, peer);
	else
		while (connect(end->fd, &peer->any, sizeof(*peer)) && errno != EISCONN)
			socket_check_retry("connect to the other end's data port", start);
	if (end->stack == STACK_AF_UNIX && dup2(end->link, end->fd) < 0)
		die("cannot use the pair of AF_UNIX sockets: %m");
	if (end->stack == STACK_SOCKMAP)
		sockmap_join(end);
	end->io = bench_stacks[end->stack].io;
	if (end->io)
		end->io->attach(end);
}

void socket_close(struct bench_socket *end)
{
	if (end->io && end->io->detach)
		end->io->detach(end);
	if (end->fd >= 0)
		close(end->fd);
	end->io = NULL;
	end->fd = -1;
}

void socket_send(struct bench_socket *end, const void *data, size_t length)
{
	int start = ticks;

	end->moved += length;
	if (end->io) {
		end->io->queue(end, data, length);
		return;
	}
	for (size_t done = 0; done < length;) {
		ssize_t sent = send(end->fd, (const char *)data + done, length - done, 0);

		if (sent < 0)
			socket_check_retry("send test traffic", start);
		else
			done += sent;
	}
}

size_t socket_send_some(struct bench_socket *end, const void *data, size_t length)
{
	ssize_t sent;

	if (end->io) {
		socket_send(end, data, length);
		return length;
	}
	sent = send(end->fd, data, length, MSG_DONTWAIT);
	if (sent < 0 && errno != EAGAIN && errno != EINTR)
		die("cannot send test traffic: %m");
	if (sent < 0)
		return 0;
	end->moved += sent;
	return sent;
}

ssize_t socket_receive(struct bench_socket *end, void *buffer, size_t length, int patience)
{
	int start = ticks;
	ssize_t got;

	while ((got = end->io ? end->io->receive(end, buffer, length) :
				recv(end->fd, buffer, length, end->receive_flags)) < 0) {
		/* In a sockmap, even a blocking call gives EAGAIN after a needless wake-up. */
		if (!end->io && errno != EINTR && errno != EAGAIN)
			die("cannot receive test traffic: %m");
		if (ticks - start >= patience)
			return -1;
	}
	end->moved += got;
	return got;
}

size_t socket_receive_some(struct bench_socket *end, void *buffer, size_t length)
{
	ssize_t got = socket_receive(end, buffer, length, STALL_TICKS);

	if (got < 0)
		die("no test traffic arrived in %d seconds", STALL_SECONDS);
	if (!got)
		die("the other end closed the test connection");
	return got;
}

void socket_receive_all(struct bench_socket *end, void *buffer, size_t length)
{
	for (size_t done = 0; done < length;)
		done += socket_receive_some(end, (char *)buffer + done, length - done);
}
