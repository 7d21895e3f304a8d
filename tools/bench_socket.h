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
	int fd;			/* -1 when closed */
	bool listening;
	bool stream;
	int receive_flags;
	uint64_t moved;		/* payload sent and received */
};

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

/* One recv's worth, or -1 if nothing came before the clock ticked @patience times. */
ssize_t socket_receive(struct bench_socket *end, void *buffer, size_t length, int patience);

/* At least one byte, and exactly @length. */
size_t socket_receive_some(struct bench_socket *end, void *buffer, size_t length);
void socket_receive_all(struct bench_socket *end, void *buffer, size_t length);

#endif
