// SPDX-License-Identifier: MIT
/*
 * Workers on this host. Each stack has two new network namespaces joined by a veth pair, or one
 * with its loopback device, so that none pays for another's hooks. The namespaces have no names:
 * only our processes hold them, so the kernel removes them when those end in any way.
 */
#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>

#include "process.h"
#include "socket.h"
#include "tools/util.h"

/* From the ranges set aside for documentation, by IP version and role. */
static const char *const addresses[2][2] = {
	{ [ROLE_CLIENT] = "192.0.2.1", [ROLE_SERVER] = "192.0.2.2" },
	{ [ROLE_CLIENT] = "2001:db8::1", [ROLE_SERVER] = "2001:db8::2" },
};

static const char *address_of(const struct bench_options *options, enum role role)
{
	if (options->loopback)
		return options->ipv6 ? "::1" : "127.0.0.1";
	return addresses[options->ipv6][role];
}

/* Leaves the caller inside. The descriptor is inherited, for ip and for one-thread workers. */
static int namespace_create(void)
{
	int fd;

	if (unshare(CLONE_NEWNET))
		die("cannot make a network namespace: %m%s",
		    errno == EPERM ? "; run as root, or use --server and --client" : "");
	fd = open("/proc/self/ns/net", O_RDONLY);
	if (fd < 0)
		die("cannot open /proc/self/ns/net: %m");
	return fd;
}

static void firewall_load(const struct bench_options *options)
{
	unsigned int first = bench_data_port(options, STACK_KERNEL);
	unsigned int last = bench_data_port(options, STACK_LIBRARY);
	const char *state = "ct state established,related accept\nct state invalid drop";
	char *rules = xasprintf("table inet bench {\n"
				"chain input {\n"
				"type filter hook input priority filter; policy drop;\n"
				"%s\n"
				"iif lo accept\n"
				"tcp dport %u-%u accept\n"
				"tcp sport %u-%u accept\n"
				"udp dport %u-%u accept\n"
				"udp sport %u-%u accept\n"
				"meta l4proto %d accept\n"
				"}\n"
				"}\n",
				options->conntrack ? state : "",
				first, last, first, last, first, last, first, last,
				options->ipv6 ? IPPROTO_ICMPV6 : IPPROTO_ICMP);

	RUN("nftables", "nft", rules);
	free(rules);
}

static void namespace_furnish(const struct bench_options *options, struct mirror *mirror)
{
	if (options->firewall)
		firewall_load(options);
	mirror_copy(mirror);
}

static void namespace_configure(const struct bench_options *options, struct mirror *mirror,
				enum stack stack, enum role role)
{
	char *prefix = xasprintf("%s/%d", addresses[options->ipv6][role], options->ipv6 ? 64 : 24);

	IP("address", "add", prefix, "dev", BENCH_DEVICE, options->ipv6 ? "nodad" : NULL);
	if (options->ipv6) {
		/* The kernel's own link-local address would come late, and change the routes. */
		IP("link", "set", BENCH_DEVICE, "addrgenmode", "none");
		IP("address", "add", role == ROLE_CLIENT ? "fe80::1/64" : "fe80::2/64",
		   "dev", BENCH_DEVICE, "nodad");
	}
	/* Only then does veth pass packets through a NAPI queue, for the receiver to poll. */
	if (stack == STACK_BUSY_POLL)
		RUN("ethtool", "ethtool", "-K", BENCH_DEVICE, "gro", "on", "tso", "off");
	mirror_name_device(mirror);
	IP("link", "set", BENCH_DEVICE, "up");
	namespace_furnish(options, mirror);
	free(prefix);
}

static void namespace_enter(int fd)
{
	if (setns(fd, CLONE_NEWNET))
		die("cannot enter a network namespace: %m");
}

/* Gives a namespace for each of the two roles. */
static void link_create(int *namespaces, const struct bench_options *options,
			struct mirror *mirror, enum stack stack)
{
	char *peer;

	namespaces[ROLE_SERVER] = namespace_create();
	if (options->loopback) {
		namespaces[ROLE_CLIENT] = namespaces[ROLE_SERVER];
		IP("link", "set", "lo", "up");
		namespace_furnish(options, mirror);
		return;
	}
	namespaces[ROLE_CLIENT] = namespace_create();
	peer = xasprintf("/proc/self/fd/%d", namespaces[ROLE_SERVER]);
	/*
	 * If the ends had one index, the kernel would act on their carrier up to a second
	 * late, and flush the routes in the middle of a measurement.
	 */
	IP("link", "add", BENCH_DEVICE, "index", "101", "type", "veth",
	   "peer", "name", BENCH_DEVICE, "index", "102", "netns", peer);
	free(peer);
	namespace_configure(options, mirror, stack, ROLE_CLIENT);
	namespace_enter(namespaces[ROLE_SERVER]);
	namespace_configure(options, mirror, stack, ROLE_SERVER);
}

static void workers_start(struct bench_rig *rig, const struct bench_options *options,
			  enum stack stack, const int *namespaces)
{
	struct worker_config config = {
		.role = options->mode == MODE_ONE_THREAD ? ROLE_BOTH : ROLE_CLIENT,
		.stack = stack,
		.port = bench_data_port(options, stack),
		.client_address = address_of(options, ROLE_CLIENT),
		.server_address = address_of(options, ROLE_SERVER),
		.server_namespace = namespaces[ROLE_SERVER],
	};

	if (stack == STACK_AF_UNIX && socketpair(AF_UNIX, SOCK_STREAM, 0, config.links))
		die("cannot make a pair of AF_UNIX sockets: %m");
	if (stack == STACK_MEMORY || stack == STACK_SOCKMAP) {
		config.links[ROLE_CLIENT] = stack == STACK_MEMORY ? memory_link_create() :
					    sockmap_link_create(config.port);
		config.links[ROLE_SERVER] = config.links[ROLE_CLIENT];
	}
	namespace_enter(namespaces[ROLE_CLIENT]);
	rig->clients[stack] = process_start_paired(config);
	rig->servers[stack] = (struct bench_worker){ .channel = -1 };
	if (config.role == ROLE_BOTH)
		return;
	config.role = ROLE_SERVER;
	namespace_enter(namespaces[ROLE_SERVER]);
	rig->servers[stack] = process_start_paired(config);
}

/* Two namespaces with a plain IPv4 link, for a benchmark that starts its own workers. */
void bench_local_link(int *namespaces)
{
	struct mirror mirror = { .refusal = "this test runs on a bare link" };

	mirror_survey(&mirror);
	link_create(namespaces, &(const struct bench_options){}, &mirror, STACK_KERNEL);
	for (const struct mirror_part *part = mirror.parts; part; part = part->next)
		say("leaving out %s: %s", part->name, part->failure);
}

void bench_local_start(struct bench_rig *rig, const struct bench_options *options)
{
	int namespaces[STACK_COUNT][2] = {};
	struct mirror *mirror = &rig->mirror;

	*mirror = (struct mirror){ .ipv6 = options->ipv6, .loopback = options->loopback };
	if (options->bare)
		mirror->refusal = "--bare was given";
	else if (options->firewall)
		mirror->refusal = "the benchmark's own filter was asked for";
	mirror_survey(mirror);
	if (mirror->parts && !mirror->refusal)
		say("copying this host's rules, packet sockets and qdisc; --bare leaves them out");
	for (enum stack stack = 0; stack_seek(rig->stacks, &stack); stack++) {
		enum stack home = stack == STACK_BYSTANDER ? STACK_LIBRARY : stack;

		if (home == stack)
			link_create(namespaces[stack], options, mirror, stack);
		workers_start(rig, options, stack, namespaces[home]);
	}
}
