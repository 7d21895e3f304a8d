// SPDX-License-Identifier: GPL-2.0
/* The networks and sockets on which sequences run. */
#include <err.h>
#include <stdio.h>
#include <sys/epoll.h>
#include <sys/mman.h>

#include "sequence_stage.h"

/* UDP's ports are fixed, so that two runners see the same addresses. */
#define FIRST_PORT	7000
/* More than a sequence sends, so that no datagram's fate depends on accounting. */
#define UDP_BUFFER	(8 << 20)

/*
 * No sequence may depend on those before it, through ICMP's rate limit or TCP's
 * saved metrics. With quickack, Nagle's rule never waits for the kernel's timer.
 * The first send buffer would otherwise depend on the kernel's configuration.
 */
static void stage_tune(const struct network *net, int end, const char *routes)
{
	char command[512];

	snprintf(command, sizeof(command),
		 "cd /proc/sys/net\n"
		 "echo 0 >ipv4/icmp_ratemask\n"
		 "echo 0 >ipv6/icmp/ratemask\n"
		 "echo 1 >ipv4/tcp_no_metrics_save\n"
		 "echo 4096 131072 4194304 >ipv4/tcp_wmem\n"
		 "ip -batch - <<EOF\n%sEOF", routes);
	network_run(net, end, command);
}

void sequence_networks_create(struct network nets[2])
{
	network_create(&nets[LINK_LOOPBACK], LINK_LOOPBACK);
	stage_tune(&nets[LINK_LOOPBACK], 0,
		   "route replace local 127.0.0.1 dev lo table local quickack 1\n"
		   "route delete local ::1 dev lo table local\n"
		   "route add local ::1 dev lo table local quickack 1\n");
	network_create(&nets[LINK_VETH], LINK_VETH);
	stage_tune(&nets[LINK_VETH], 0,
		   "route add 10.0.0.2 dev veth0 quickack 1\n"
		   "route add fd00::2 dev veth0 quickack 1\n");
	stage_tune(&nets[LINK_VETH], 1,
		   "route add 10.0.0.1 dev veth1 quickack 1\n"
		   "route add fd00::1 dev veth1 quickack 1\n");
}

void stage_set(int fd, int level, int name, int value)
{
	if (syscall(SYS_setsockopt, fd, level, name, &value, sizeof(value)))
		err(1, "set option %d at level %d", name, level);
}

static void stage_name(int fd, union stage_address *address)
{
	socklen_t len = sizeof(*address);

	if (getsockname(fd, &address->any, &len))
		err(1, "getsockname");
}

static void stage_connect(int fd, const union stage_address *address)
{
	if (connect(fd, &address->any, sizeof(*address)))
		err(1, "connect");
}

/* A datagram that waited for its neighbour's address would be overtaken by the marker. */
static void stage_meet_neighbours(const struct network *net, int family)
{
	int fd[2];

	pair_create(net, family, SOCK_STREAM, fd);
	close(fd[0]);
	close(fd[1]);
}

void stage_init(struct stage *stage, const struct network nets[2])
{
	union stage_address address;
	uint64_t rng = 0;

	stage->marker = network_socket(&nets[LINK_LOOPBACK], 0, AF_INET, SOCK_DGRAM);
	stage_name(stage->marker, &address);
	stage_connect(stage->marker, &address);
	/* The kernel stamps packets from some time after the first socket asks. */
	stage_set(stage->marker, SOL_SOCKET, SO_TIMESTAMP, 1);

	for (size_t i = 0; i < STAGE_PATTERN_SIZE; i++)
		stage->pattern[i] = sequence_random(&rng, 256);
	stage->file = memfd_create("pattern", 0);
	if (write(stage->file, stage->pattern, STAGE_PATTERN_SIZE) != STAGE_PATTERN_SIZE)
		err(1, "write the pattern");
	stage_meet_neighbours(&nets[LINK_VETH], AF_INET);
	stage_meet_neighbours(&nets[LINK_VETH], AF_INET6);
}

/* Even places are on the host of end 0, and odd ones on that of end 1. */
static void stage_find_places(struct stage *stage)
{
	for (int place = 0; place < PLACE_NONE; place++) {
		int fd = network_socket(stage->net, place % 2, stage->family, SOCK_DGRAM);

		stage_name(fd, &stage->places[place]);
		stage->places[place].in.sin_port = htons(FIRST_PORT + place);
		close(fd);
	}
}

static int stage_bind(struct stage *stage, int place)
{
	int fd;

	network_enter(stage->net, place % 2);
	fd = socket(stage->family, SOCK_DGRAM, 0);
	if (fd < 0 || bind(fd, &stage->places[place].any, stage->place_len))
		err(1, "bind");
	stage_set(fd, SOL_SOCKET, SO_RCVBUFFORCE, UDP_BUFFER);
	return fd;
}

static void stage_create_udp(struct stage *stage, int fd[2])
{
	stage->stranger = stage_bind(stage, PLACE_STRANGER);
	for (int end = 0; end < 2; end++) {
		fd[end] = stage_bind(stage, end);
		stage_connect(fd[end], &stage->places[!end]);
	}
}

static int stage_watch(const int fd[2], uint32_t mode)
{
	int epoll = epoll_create1(0);

	for (int end = 0; end < 2; end++) {
		struct epoll_event event = {
			.events = EPOLLIN | EPOLLOUT | EPOLLPRI | EPOLLRDHUP | mode,
			.data.u32 = end,
		};

		if (epoll_ctl(epoll, EPOLL_CTL_ADD, fd[end], &event))
			err(1, "epoll_ctl");
	}
	return epoll;
}

void stage_open(struct stage *stage, const struct network *net, const struct sequence_kind *kind)
{
	bool moved = stage->net != net || stage->family != kind->family;
	int fd[2];

	stage->net = net;
	stage->family = kind->family;
	stage->place_len = kind->family == AF_INET ? sizeof(struct sockaddr_in) :
						     sizeof(struct sockaddr_in6);
	stage->tcp = kind->type == SOCK_STREAM;
	stage->ending = false;
	stage->scattered = false;
	if (moved)
		stage_find_places(stage);
	if (stage->tcp)
		pair_create(net, kind->family, SOCK_STREAM, fd);
	else
		stage_create_udp(stage, fd);
	for (int end = 0; end < 2; end++)
		stage->ends[end] = (struct stage_end) { { fd[end] }, .aliases = 1, .lowat = 1 };
	stage->level = stage_watch(fd, 0);
	stage->edge = stage_watch(fd, EPOLLET);
}

void stage_warm_up(struct stage *stage, unsigned int turns)
{
	char byte = 0;

	for (unsigned int turn = 0; turn < turns; turn++) {
		struct stage_end *from = &stage->ends[turn % 2], *to = &stage->ends[!(turn % 2)];

		if (write(from->fds[0], &byte, 1) != 1 || read(to->fds[0], &byte, 1) != 1)
			err(1, "warm up");
		from->sent += stage->tcp;
		from->arrived = from->sent;
		from->consumed = from->sent;
	}
}

static void stage_close_end(struct stage_end *end)
{
	while (end->aliases)
		close(end->fds[--end->aliases]);
}

void stage_close(struct stage *stage)
{
	stage_close_end(&stage->ends[0]);
	stage_close_end(&stage->ends[1]);
	if (!stage->tcp)
		close(stage->stranger);
	close(stage->level);
	close(stage->edge);
}
