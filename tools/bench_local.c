// SPDX-License-Identifier: MIT
/*
 * Workers on this host, in two new network namespaces joined by a veth pair. The namespaces have
 * no names: only our processes hold them, so the kernel removes them, with the devices and the
 * filter, when those end in any way.
 */
#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>

#include "bench_process.h"
#include "util.h"

#define DEVICE "bench0"
#define IP(...) process_run_tool("iproute2", (const char *const[]){ "ip", __VA_ARGS__, NULL })

/* From the ranges set aside for documentation, by IP version and role. */
static const char *const addresses[2][2] = {
	{ [ROLE_CLIENT] = "192.0.2.1", [ROLE_SERVER] = "192.0.2.2" },
	{ [ROLE_CLIENT] = "2001:db8::1", [ROLE_SERVER] = "2001:db8::2" },
};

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
	unsigned int first = bench_data_port(options, 0);
	unsigned int last = bench_data_port(options, STACK_COUNT - 1);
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

	process_run_tool("nftables", (const char *const[]){ "nft", rules, NULL });
	free(rules);
}

static void namespace_configure(const struct bench_options *options, enum role role)
{
	char *prefix = xasprintf("%s/%d", addresses[options->ipv6][role], options->ipv6 ? 64 : 24);

	if (options->ipv6)
		IP("address", "add", prefix, "dev", DEVICE, "nodad");
	else
		IP("address", "add", prefix, "dev", DEVICE);
	IP("link", "set", DEVICE, "up");
	if (options->firewall)
		firewall_load(options);
	free(prefix);
}

static void veth_create(int peer_namespace)
{
	char *peer = xasprintf("/proc/self/fd/%d", peer_namespace);

	IP("link", "add", DEVICE, "type", "veth", "peer", "name", DEVICE, "netns", peer);
	free(peer);
}

static void workers_start(struct bench_worker *workers, const struct bench_options *options,
			  enum role role, int server_namespace)
{
	for (enum stack stack = 0; stack < STACK_COUNT; stack++) {
		struct worker_config config = {
			.role = role,
			.stack = stack,
			.port = bench_data_port(options, stack),
			.client_address = addresses[options->ipv6][ROLE_CLIENT],
			.server_address = addresses[options->ipv6][ROLE_SERVER],
			.server_namespace = server_namespace,
		};

		workers[stack] = process_start_paired(config);
	}
}

void bench_local_start(struct bench_rig *rig, const struct bench_options *options)
{
	bool one_thread = options->mode == MODE_ONE_THREAD;
	int server_namespace = namespace_create();

	namespace_create();
	veth_create(server_namespace);
	namespace_configure(options, ROLE_CLIENT);
	workers_start(rig->clients, options, one_thread ? ROLE_BOTH : ROLE_CLIENT,
		      server_namespace);

	if (setns(server_namespace, CLONE_NEWNET))
		die("cannot enter the server's namespace: %m");
	namespace_configure(options, ROLE_SERVER);
	for (enum stack stack = 0; stack < STACK_COUNT; stack++)
		rig->servers[stack] = (struct bench_worker){ .channel = -1 };
	if (!one_thread)
		workers_start(rig->servers, options, ROLE_SERVER, server_namespace);
	rig->ipv6 = options->ipv6;
}
