/* SPDX-License-Identifier: MIT */
#ifndef TOOLS_BENCH_TRAFFIC_H
#define TOOLS_BENCH_TRAFFIC_H

#include "socket.h"

/* What a worker keeps of the current case. It opens one end, or both in MODE_ONE_THREAD. */
struct traffic {
	struct bench_case what;
	struct bench_socket client;
	struct bench_socket server;
	uint64_t sequence;	/* of the next round trip; both ends count alike */
	uint64_t lost;		/* in this round */
	unsigned int lost_in_a_row;
};

void traffic_init(void);

/* One round at the client, or at both ends. Gives the number of times put in @samples. */
size_t traffic_drive(struct traffic *traffic, unsigned int trips, uint64_t *samples);

/* The same round at the server. A request on @channel ends one whose last datagram was lost. */
void traffic_serve(struct traffic *traffic, unsigned int trips, int channel);

#endif
