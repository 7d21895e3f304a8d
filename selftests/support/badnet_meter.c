// SPDX-License-Identifier: GPL-2.0
#include <err.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "badnet_flow.h"
#include "badnet_meter.h"

#define FLOWS_MAX	64
#define TURN_BYTES	(32 << 10)

struct meter {
	struct flow flows[FLOWS_MAX];
	bool plain[FLOWS_MAX];
	int count;
	bool bulk;
};

static int namespace_open(const char *name)
{
	char path[128];
	int fd;

	snprintf(path, sizeof(path), "/run/netns/%s", name);
	fd = open(path, O_RDONLY | O_CLOEXEC);
	if (fd < 0)
		err(1, "%s", path);
	return fd;
}

static void meter_add(struct meter *meter, const struct network *net, const char *algorithm,
		      bool plain)
{
	struct flow *flow = &meter->flows[meter->count];

	if (meter->count == FLOWS_MAX)
		errx(1, "more than %d flows", FLOWS_MAX);
	meter->plain[meter->count++] = plain;
	flow_open(flow, net, AF_INET, SOCK_STREAM);
	flow_choose_algorithm(flow, algorithm);
	/*
	 * A bulk sender that began in the kernel would stay there, and show nothing.
	 * After a lossy handshake it may have to, which the library's shares reveal.
	 */
	for (int end = 0; end < 2; end++) {
		if (!plain)
			socket_migrate(flow->fd[end]);
		else if (splitstack_return(flow->fd[end]))
			err(1, "splitstack_return");
	}
}

/* In turns, each block waits for a byte in reply to the last. */
static void meter_run(struct meter *meter, int count, uint64_t ns)
{
	for (uint64_t start = flow_clock_ns(); flow_clock_ns() - start < ns;) {
		for (struct flow *flow = meter->flows; flow < meter->flows + count; flow++) {
			bool answered = flow->goal[1] == flow->goal[0] / TURN_BYTES;

			if (meter->bulk)
				flow->goal[0] = UINT64_MAX;
			else if (flow_is_delivered(flow) && !answered)
				flow->goal[1]++;
			else if (flow_is_delivered(flow))
				flow->goal[0] += TURN_BYTES;
		}
		flows_pump(meter->flows, count);
	}
}

static double meter_received(const struct meter *meter, bool plain)
{
	double bytes = 0;

	for (int i = 0; i < meter->count; i++)
		bytes += meter->plain[i] == plain ? meter->flows[i].received[0] : 0;
	return bytes;
}

static void meter_print_shares(const struct meter *meter)
{
	double sent = 0, read = 0, all = meter_received(meter, false) + 1;

	for (int i = 0; i < meter->count; i++) {
		sent += socket_info(meter->flows[i].fd[0]).tx_bytes;
		read += socket_info(meter->flows[i].fd[1]).rx_bytes;
	}
	printf("%.0f %.0f\n", 100 * sent / all, 100 * read / all);
}

int meter_main(int argc, char **argv)
{
	struct network net = { .link = LINK_VETH };
	int seconds, plain, migrated;
	static struct meter meter;
	double before[2];
	bool together;

	if (argc != 8)
		errx(2, "badnet_meter.h gives the arguments");
	net.ns[0] = namespace_open(argv[0]);
	net.ns[1] = namespace_open(argv[1]);
	meter.bulk = !strcmp(argv[3], "bulk");
	seconds = atoi(argv[4]);
	plain = atoi(argv[5]);
	migrated = atoi(argv[6]);
	/* The groups alternate, so that neither is always first to the queue. */
	for (int i = 0; i < plain || i < migrated; i++) {
		if (i < plain)
			meter_add(&meter, &net, argv[2], true);
		if (i < migrated)
			meter_add(&meter, &net, argv[2], false);
	}

	together = !strcmp(argv[7], "together");
	for (int step = 1; step <= meter.count; step++)
		meter_run(&meter, together ? meter.count : step,
			  seconds * 100000000ULL / meter.count);
	for (int i = 0; i < 2; i++)
		before[i] = meter_received(&meter, !i);
	meter_run(&meter, meter.count, seconds * 1000000000ULL);
	for (int i = 0; i < 2; i++)
		printf("%.0f ", (meter_received(&meter, !i) - before[i]) * 8 / 1000 / seconds);
	meter_print_shares(&meter);
	return 0;
}
