/* SPDX-License-Identifier: MIT */
#ifndef TOOLS_BENCH_SOCKET_H
#define TOOLS_BENCH_SOCKET_H

/* One end of the traffic under test. A failure that the benchmark cannot go on from is fatal. */
#include "bench.h"

/* Waits are limited in ticks, which run only between ticker_start() and ticker_stop(). */
#define TICK_MS 200
#define STALL_SECONDS 10
#define STALL_TICKS (STALL_SECONDS * 1000 / TICK_MS)

struct bench_socket {
	enum stack stack;
	int fd;			/* -1 when closed */
	int link;		/* what the stack uses in place of the connection, if anything */
	bool is_server;
	bool listening;
	bool stream;
	int receive_flags;	/* MSG_DONTWAIT to spin */
	uint64_t moved;		/* payload sent and received */
	const struct bench_io *io;
	void *state;		/* for @io, which may keep it from one case to the next */
};

/* A way other than send and recv to move the traffic of a connected socket. */
struct bench_io {
	void (*attach)(struct bench_socket *end);
	void (*detach)(struct bench_socket *end);
	/* Takes a copy, which leaves at a flush, or when receive finds nothing. */
	void (*queue)(struct bench_socket *end, const void *data, size_t length);
	void (*flush)(struct bench_socket *end);
	/* As recv, but -1 always means "try again". */
	ssize_t (*receive)(struct bench_socket *end, void *buffer, size_t length);
};

extern const struct bench_io bench_memory, bench_uring, bench_xdp;

/* The link for STACK_MEMORY, which both ends map. */
int memory_link_create(void);
/* The link for STACK_SOCKMAP, which each end joins once it is connected. */
int sockmap_link_create(unsigned int port);
void sockmap_join(const struct bench_socket *end);

/* Zeroed pages, which a bench_io can share with the kernel. */
void *socket_state_create(size_t size);

void ticker_init(void);
void ticker_start(void);
void ticker_stop(void);

/* Binds a new socket and gives its port. */
uint16_t socket_open(struct bench_socket *end, const struct bench_case *what,
		     const union address *local, bool server);

/* Connects to @peer, or accepts a connection from its address. */
void socket_join(struct bench_socket *end, const union address *peer);
void socket_close(struct bench_socket *end);

void socket_send(struct bench_socket *end, const void *data, size_t length);

/* Sends what fits with no wait, and gives its length. */
size_t socket_send_some(struct bench_socket *end, const void *data, size_t length);

/* For an end that is not about to receive. */
static inline void socket_flush(struct bench_socket *end)
{
	if (end->io)
		end->io->flush(end);
}

/* One recv's worth, or -1 if nothing came before the clock ticked @patience times. */
ssize_t socket_receive(struct bench_socket *end, void *buffer, size_t length, int patience);

/* At least one byte, and exactly @length. */
size_t socket_receive_some(struct bench_socket *end, void *buffer, size_t length);
void socket_receive_all(struct bench_socket *end, void *buffer, size_t length);

/* zerocopy.c: the same work by the library's zero-copy calls. They block. */
void zerocopy_init(void);
void zerocopy_send(struct bench_socket *end, const void *data, size_t length);
void zerocopy_echo(struct bench_socket *end, size_t length);
bool zerocopy_receives(struct bench_socket *end, const void *expected, size_t length);

#endif
