/* SPDX-License-Identifier: MIT */
#ifndef BENCH_NATS_CLIENTS_H
#define BENCH_NATS_CLIENTS_H

#define SUBJECT		"echo"
#define PAYLOAD_SIZE	100

/* A requester and a responder, each with a connection to the server. A failure is fatal. */
struct clients {
	void (*start)(const char *port);	/* on 127.0.0.1 */
	void (*ask)(void);			/* returns with the reply */
};

extern const struct clients library_clients, plain_clients;

#endif
