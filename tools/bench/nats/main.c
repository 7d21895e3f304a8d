// SPDX-License-Identifier: MIT
/* A load for "make bench": request and reply through a NATS server. */
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "clients.h"
#include "tools/util.h"

/* Returns the nanoseconds that they took. */
static double ask(const struct clients *clients, unsigned int count)
{
	struct timespec start, end;

	clock_gettime(CLOCK_MONOTONIC, &start);
	while (count--)
		clients->ask();
	clock_gettime(CLOCK_MONOTONIC, &end);
	return (double)(end.tv_sec - start.tv_sec) * 1e9 + (double)(end.tv_nsec - start.tv_nsec);
}

int main(int argc, char **argv)
{
	const struct clients *clients;
	unsigned int warm_up, count;

	if (argc != 5 || (strcmp(argv[1], "plain") != 0 && strcmp(argv[1], "libnats") != 0))
		die_usage("usage: bench-nats plain|libnats PORT WARM-UP COUNT");
	clients = strcmp(argv[1], "plain") == 0 ? &plain_clients : &library_clients;
	warm_up = parse_number("WARM-UP", argv[3], 0, INT_MAX);
	count = parse_number("COUNT", argv[4], 1, INT_MAX);
	clients->start(argv[2]);
	ask(clients, warm_up);
	printf("%.0f\n", ask(clients, count) / count);
	return finish(EXIT_SUCCESS);
}
