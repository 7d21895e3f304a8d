// SPDX-License-Identifier: GPL-2.0
#include <arpa/inet.h>
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "knob.h"
#include "pair.h"
#include "tools/bench/host/listeners.h"

#define FIREWALL_VARIABLE	"SPLITSTACK_TEST_FIREWALL"
#define CARDS_VARIABLE		"SPLITSTACK_TEST_CARDS"
#define MIGRATE_ATTEMPTS	5000
#define MIGRATE_PAUSE_US	1000

/* The library has read its settings by now, so a change takes a new start. */
void setting_require(const char *variable, const char *value, char **argv)
{
	if (!strcmp(getenv(variable) ?: "", value))
		return;
	setenv(variable, value, 1);
	execv("/proc/self/exe", argv);
	err(1, "start again");
}

static int namespace_create(void)
{
	int ns;

	if (unshare(CLONE_NEWNET))
		err(1, "unshare");
	ns = open("/proc/thread-self/ns/net", O_RDONLY | O_CLOEXEC);
	if (ns < 0)
		err(1, "open the namespace");
	return ns;
}

void network_enter(const struct network *net, int end)
{
	if (setns(net->ns[end], CLONE_NEWNET))
		err(1, "setns");
}

void network_run(const struct network *net, int end, const char *command)
{
	pid_t child = fork();
	int status;

	if (!child) {
		network_enter(net, end);
		unsetenv("LD_PRELOAD");
		execl("/bin/sh", "sh", "-ec", command, NULL);
		_exit(127);
	}
	if (child < 0 || waitpid(child, &status, 0) != child || status)
		errx(1, "failed: %s", command);
}

/* @make is the command that gives @end its device, unless that has it already. */
static void network_set_up(const struct network *net, int end, const char *make)
{
	char command[512];

	snprintf(command, sizeof(command),
		 "%1$s\n"
		 "ip -batch - <<EOF\n"
		 "address add 10.0.0.%3$d/24 dev veth%2$d\n"
		 "address add fd00::%3$d/64 dev veth%2$d nodad\n"
		 "link set veth%2$d up\n"
		 "link set lo up\n"
		 "EOF", make, end, end + 1);
	network_run(net, end, command);
}

static void network_add_veth(const struct network *net)
{
	char make[128];

	snprintf(make, sizeof(make),
		 "ip link add veth0 type veth peer name veth1 netns /proc/%d/fd/%d", getpid(),
		 net->ns[1]);
	network_set_up(net, 0, make);
	network_set_up(net, 1, "");
	/* Asking for a link brings its carrier up now, rather than within the second. */
	network_run(net, 0, "ip link show veth0 >/dev/null");
	network_run(net, 1, "ip link show veth1 >/dev/null");
}

static void network_add_cards(const struct network *net)
{
	network_set_up(net, 0, "eval \"$" CARDS_VARIABLE "\" veth0");
	network_set_up(net, 1, "eval \"$" CARDS_VARIABLE "\" veth1");
}

bool network_has_cards(void)
{
	return getenv(CARDS_VARIABLE);
}

bool network_is_ordinary(void)
{
	return getenv(FIREWALL_VARIABLE);
}

bool network_may_skip_rules(void)
{
	const char *path = KNOB_PARAMETER("trust_established");
	char value;
	int fd;

	if (!network_is_ordinary())
		return true;
	fd = open(path, O_RDONLY | O_CLOEXEC);
	if (fd < 0 || read(fd, &value, 1) != 1)
		err(1, "%s", path);
	close(fd);
	return value == 'Y';
}

/* Conntrack may not adopt a connection in mid-stream, so one whose entry is lost stalls. */
static void network_furnish(struct network *net, int end)
{
	const char *device = end ? "veth1" : "veth0";
	char command[512];

	snprintf(command, sizeof(command),
		 "tc qdisc add dev %s root fq_codel\n"
		 "nft --define ports=1-65535 --file \"$" FIREWALL_VARIABLE "\"\n"
		 "echo 0 >/proc/sys/net/netfilter/nf_conntrack_tcp_loose", device);
	network_run(net, end, command);
	network_enter(net, end);
	net->listeners[end][0] = listener_open_dhcp(device);
	net->listeners[end][1] = listener_open_lldp(device);
}

/* A host that talks over loopback has a network card all the same. */
static void network_add_spare_device(const struct network *net)
{
	network_run(net, 0,
		    "ip -batch - <<EOF\n"
		    "link add veth0 type veth peer name veth1\n"
		    "link set veth0 addrgenmode none up\n"
		    "EOF");
}

static int network_namespaces(const struct network *net)
{
	return net->link == LINK_VETH ? 2 : 1;
}

void network_create(struct network *net, enum link link)
{
	net->link = link;
	net->ns[0] = namespace_create();
	net->ns[1] = link == LINK_VETH ? namespace_create() : net->ns[0];
	if (link == LINK_LOOPBACK)
		network_run(net, 0, "ip link set lo up");
	else if (network_has_cards())
		network_add_cards(net);
	else
		network_add_veth(net);
	if (!network_is_ordinary())
		return;
	if (link == LINK_LOOPBACK)
		network_add_spare_device(net);
	for (int end = 0; end < network_namespaces(net); end++)
		network_furnish(net, end);
}

void network_destroy(struct network *net)
{
	for (int end = 0; end < network_namespaces(net); end++) {
		close(net->ns[end]);
		if (network_is_ordinary()) {
			close(net->listeners[end][0]);
			close(net->listeners[end][1]);
		}
	}
}

int network_socket(const struct network *net, int end, int family, int type)
{
	static const char *const names[2][2][2] = {
		[LINK_LOOPBACK] = { { "127.0.0.1", "127.0.0.1" }, { "::1", "::1" } },
		[LINK_VETH] = { { "10.0.0.1", "10.0.0.2" }, { "fd00::1", "fd00::2" } },
	};
	struct sockaddr_in6 in6 = { .sin6_family = AF_INET6 };
	struct sockaddr_in in = { .sin_family = AF_INET };
	bool ipv6 = family == AF_INET6;
	int fd;

	inet_pton(AF_INET, names[net->link][0][end], &in.sin_addr);
	inet_pton(AF_INET6, names[net->link][1][end], &in6.sin6_addr);
	network_enter(net, end);
	fd = socket(family, type, 0);
	if (fd < 0 || (ipv6 ? bind(fd, &in6, sizeof(in6)) : bind(fd, &in, sizeof(in))))
		err(1, "make a socket");
	return fd;
}

static void socket_connect_to(int fd, int peer)
{
	struct sockaddr_storage address;
	socklen_t len = sizeof(address);

	if (getsockname(peer, (struct sockaddr *)&address, &len) ||
	    connect(fd, (struct sockaddr *)&address, len))
		err(1, "connect");
}

void pair_create(const struct network *net, int family, int type, int fd[2])
{
	int server = network_socket(net, 1, family, type);

	fd[0] = network_socket(net, 0, family, type);
	if (type == SOCK_DGRAM) {
		fd[1] = server;
		socket_connect_to(fd[0], fd[1]);
		socket_connect_to(fd[1], fd[0]);
		return;
	}
	if (listen(server, 1))
		err(1, "listen");
	socket_connect_to(fd[0], server);
	fd[1] = accept(server, NULL, NULL);
	if (fd[1] < 0)
		err(1, "accept");
	close(server);
}

struct splitstack_info socket_info(int fd)
{
	struct splitstack_info info;

	if (splitstack_query(fd, &info, sizeof(info)))
		err(1, "splitstack_query");
	return info;
}

void socket_keep_to_packets(int fd)
{
	if (splitstack_set(fd, SPLITSTACK_OPTION_SHORTCUT, 0))
		err(1, "forbid a shortcut");
}

void network_ballast(int bytes)
{
	static const char zeroes[1 << 16];
	int fd[2], size = 2 * bytes;
	struct network net;

	network_create(&net, LINK_LOOPBACK);
	pair_create(&net, AF_INET, SOCK_STREAM, fd);
	if (setsockopt(fd[0], SOL_SOCKET, SO_SNDBUFFORCE, &size, sizeof(size)))
		err(1, "SO_SNDBUFFORCE");
	/* Past the library's hooks, so that the socket stays the kernel's. */
	for (; bytes > 0; bytes -= sizeof(zeroes))
		if (syscall(SYS_write, fd[0], zeroes, sizeof(zeroes)) != sizeof(zeroes))
			err(1, "write the ballast");
}

bool socket_migrate(int fd)
{
	for (int i = 0; i < MIGRATE_ATTEMPTS; i++) {
		if (!splitstack_migrate(fd))
			return true;
		if (errno != EAGAIN) {
			printf("# splitstack_migrate: %m\n");
			return false;
		}
		usleep(MIGRATE_PAUSE_US);
	}
	printf("# not migrated: %s\n", splitstack_reason_text(socket_info(fd).reason));
	return false;
}
