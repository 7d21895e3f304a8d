// SPDX-License-Identifier: GPL-2.0
#include <arpa/inet.h>
#include <err.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>

#include "capture.h"

#define DATAGRAM_MAX	65536

struct network capture_network;

void capture_pin(int cpu)
{
	cpu_set_t cpus;

	CPU_ZERO(&cpus);
	CPU_SET(cpu % sysconf(_SC_NPROCESSORS_ONLN), &cpus);
	if (sched_setaffinity(0, sizeof(cpus), &cpus))
		err(1, "sched_setaffinity");
}

/* Neighbours are permanent, since little can be queued for one that has yet to answer. */
void capture_start(void)
{
	network_create(&capture_network, LINK_VETH);
	network_run(&capture_network, 1, "ip link set veth1 mtu 9000 address 02:00:00:00:00:02");
	network_run(&capture_network, 0,
		    "ip -batch - <<EOF\n"
		    "link set veth0 mtu 9000\n"
		    "neighbour replace 10.0.0.2 lladdr 02:00:00:00:00:02 dev veth0\n"
		    "neighbour replace 10.0.0.3 lladdr 02:00:00:00:00:02 dev veth0\n"
		    "neighbour replace fd00::2 lladdr 02:00:00:00:00:02 dev veth0\n"
		    "address add 10.9.9.9/32 dev lo\n"
		    "route add 224.0.0.0/4 dev veth0\n"
		    "EOF");
	capture_pin(0);
}

union place capture_place(const char *address, int port)
{
	union place place = { .in6.sin6_port = htons(port) };
	bool ipv6 = strchr(address, ':');

	place.any.sa_family = ipv6 ? AF_INET6 : AF_INET;
	if (inet_pton(place.any.sa_family, address,
		      ipv6 ? (void *)&place.in6.sin6_addr : (void *)&place.in.sin_addr) != 1)
		errx(1, "not an address: %s", address);
	return place;
}

socklen_t capture_place_len(const union place *place)
{
	return place->any.sa_family == AF_INET ? sizeof(place->in) : sizeof(place->in6);
}

int capture_port(int fd)
{
	union place place;

	if (getsockname(fd, &place.any, &(socklen_t) { sizeof(place) }))
		err(1, "getsockname");
	return ntohs(place.in.sin_port);
}

int capture_socket(int end, const char *address, int port, int reuse)
{
	union place place = capture_place(address, port);
	int fd;

	network_enter(&capture_network, end);
	fd = socket(place.any.sa_family, SOCK_DGRAM, 0);
	if (fd < 0 || (reuse && option_set(fd, SOL_SOCKET, reuse, 1)) ||
	    timeout_set(fd, SO_RCVTIMEO, PATIENCE_MS) ||
	    bind(fd, &place.any, capture_place_len(&place)))
		err(1, "make a socket at %s", address);
	return fd;
}

int capture_sender(const char *address, int receiver)
{
	union place to = capture_place(address, capture_port(receiver));
	int fd = capture_socket(0, strchr(address, ':') ? "::" : "0.0.0.0", 0, SO_BROADCAST);

	if (connect(fd, &to.any, capture_place_len(&to)))
		err(1, "connect to %s", address);
	return fd;
}

bool capture_keeps(int fd, long size)
{
	return !splitstack_set(fd, SPLITSTACK_OPTION_RX_RING, size) && socket_migrate(fd);
}

static uint32_t batch_prepare(struct mmsghdr *messages, struct iovec *vectors, uint32_t left)
{
	for (int i = 0; i < CAPTURE_BATCH; i++)
		messages[i] = (struct mmsghdr) { { .msg_iov = &vectors[i], .msg_iovlen = 1 }, 0 };
	return left < CAPTURE_BATCH ? left : CAPTURE_BATCH;
}

bool capture_sends(int fd, uint32_t first, uint32_t count, size_t len)
{
	struct mmsghdr messages[CAPTURE_BATCH];
	struct iovec vectors[CAPTURE_BATCH];

	for (uint32_t batch; count; first += batch, count -= batch) {
		int sent;

		batch = batch_prepare(messages, vectors, count);
		for (uint32_t i = 0; i < batch; i++)
			vectors[i] = (struct iovec) { (void *)checked_bytes(first + i), len };
		sent = sendmmsg(fd, messages, batch, 0);
		if (sent != (int)batch || messages[0].msg_len != len ||
		    messages[batch - 1].msg_len != len) {
			printf("# sendmmsg from %u gave %d of %u: %m\n", first, sent, batch);
			return false;
		}
		/* A busy CPU leaves arrivals to a thread, and queues only so many. */
		sched_yield();
	}
	return true;
}

bool capture_hears(int fd, uint32_t first, uint32_t count, size_t len)
{
	static char data[CAPTURE_BATCH][DATAGRAM_MAX];
	struct mmsghdr messages[CAPTURE_BATCH];
	struct iovec vectors[CAPTURE_BATCH];

	for (uint32_t batch; count; first += batch, count -= batch) {
		int got;

		batch = batch_prepare(messages, vectors, count);
		for (uint32_t i = 0; i < batch; i++)
			vectors[i] = (struct iovec) { data[i], sizeof(data[i]) };
		got = recvmmsg(fd, messages, batch, 0, NULL);
		for (uint32_t i = 0; i < batch; i++) {
			if ((int)i >= got || messages[i].msg_len != len ||
			    !checked_match(data[i], len, first + i)) {
				printf("# datagram %u has %u bytes, in a batch of %d\n", first + i,
				       messages[i].msg_len, got);
				return false;
			}
		}
	}
	return true;
}

bool capture_carried(int fd, uint64_t bytes)
{
	struct splitstack_info info = socket_info(fd);

	if (info.migrated && !info.recalls && info.rx_bytes == bytes)
		return true;
	printf("# carried %llu bytes of %llu; %llu recalls: %s\n",
	       (unsigned long long)info.rx_bytes, (unsigned long long)bytes,
	       (unsigned long long)info.recalls, splitstack_reason_text(info.reason));
	return false;
}

bool capture_goes_direct(int sender, int receiver)
{
	uint64_t before = observe_stats(&capture_network, 1).rx_direct;

	return eventually(!send(sender, "", 0, 0) && !recv(receiver, &(char) { 0 }, 1, 0) &&
			  observe_stats(&capture_network, 1).rx_direct > before);
}
