// SPDX-License-Identifier: GPL-2.0
#include <err.h>
#include <inttypes.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <time.h>

#include "checked.h"
#include "local.h"

#define TURNS		12
#define PATIENCE_S	40

static void local_add_port(struct local *l, enum topology layout, int end)
{
	char command[512];

	snprintf(command, sizeof(command),
		 "ip link add port%d up %s type veth peer name veth0 netns /proc/%d/fd/%d", end,
		 layout == BY_ROUTER ? "" : "master br0", getpid(), l->net.ns[end]);
	network_run(&l->hub, 0, command);
	snprintf(command, sizeof(command),
		 "ip -batch - >/dev/null <<EOF\n"
		 "address add 10.0.0.%1$d/24 dev veth0\n"
		 "address add fd00::%1$d/64 dev veth0 nodad\n"
		 "link set veth0 up\n"
		 "link show veth0\n"
		 "%2$sEOF", end + 1,
		 layout == BY_ROUTER ? "route add 10.0.0.0/28 via 10.0.0.99\n" : "");
	network_run(&l->net, end, command);
}

static void local_create_namespace(struct network *net)
{
	network_create(net, LINK_LOOPBACK);
	/* An address that came late would change the routes, and so end a shortcut. */
	network_run(net, 0, "echo 1 >/proc/sys/net/ipv6/conf/default/addr_gen_mode");
}

static void local_build_hub(struct local *l, enum topology layout)
{
	struct network ends[2];

	local_create_namespace(&l->hub);
	local_create_namespace(&ends[0]);
	ends[1] = l->hub;
	if (layout != BY_OWN_BRIDGE)
		local_create_namespace(&ends[1]);
	l->net = (struct network) { .link = LINK_VETH, .ns = { ends[0].ns[0], ends[1].ns[0] } };
	if (layout != BY_ROUTER)
		network_run(&l->hub, 0, "ip link add br0 up type bridge mcast_snooping 0");
	for (int end = 0; end < (layout == BY_OWN_BRIDGE ? 1 : 2); end++)
		local_add_port(l, layout, end);

	if (layout == BY_OWN_BRIDGE)
		network_run(&l->hub, 0, "ip address add 10.0.0.2/24 dev br0");
	if (layout == BY_ROUTER)
		network_run(&l->hub, 0,
			    "echo 1 >/proc/sys/net/ipv4/ip_forward\n"
			    "ip -batch - <<EOF\n"
			    "address add 10.0.0.99 peer 10.0.0.1 dev port0\n"
			    "address add 10.0.0.99 peer 10.0.0.2 dev port1\n"
			    "EOF");
	/* Asking for a link brings its carrier up now, rather than within the second. */
	network_run(&l->hub, 0, "for link in port0 port1 br0; do\n"
				"ip link show $link >/dev/null 2>&1 || true; done");
}

void local_build(struct local *l, enum topology layout)
{
	if (layout >= BY_BRIDGE) {
		local_build_hub(l, layout);
		return;
	}
	network_create(&l->net, layout == BY_VETH ? LINK_VETH : LINK_LOOPBACK);
	l->hub = l->net;
	for (int end = 0; layout == BY_VETH && end < 2; end++)
		network_run(&l->net, end, "ip -6 address flush scope link");
}

void local_allow(int fd)
{
	if (splitstack_set(fd, SPLITSTACK_OPTION_SHORTCUT, 1))
		err(1, "allow a shortcut");
}

void local_adopt(struct local *l)
{
	for (int end = 0; end < 2; end++) {
		l->sent[end] = 0;
		l->received[end] = 0;
		setsockopt(l->fd[end], IPPROTO_TCP, TCP_NODELAY, &(int){ 1 }, sizeof(int));
		local_allow(l->fd[end]);
	}
}

void local_connect(struct local *l, int family)
{
	pair_create(&l->net, family, SOCK_STREAM, l->fd);
	local_adopt(l);
}

void local_create(struct local *l, enum topology layout, int family)
{
	local_build(l, layout);
	local_connect(l, family);
	local_reach(l, SPLITSTACK_PAIRING_PAIRED);
}

bool local_is_paired(int fd)
{
	return listing_find(fd).peer;
}

void local_say_by(__typeof__(send) *call, struct local *l, int end, size_t len)
{
	if (call(l->fd[end], checked_bytes(l->sent[end]), len, 0) != (ssize_t)len)
		err(1, "end %d could not send %zu bytes", end, len);
	l->sent[end] += len;
}

void local_hear_by(__typeof__(recv) *call, struct local *l, int end, size_t len)
{
	static __thread char data[CHECKED_RUN_MAX];

	while (len) {
		ssize_t got = call(l->fd[end], data, len < sizeof(data) ? len : sizeof(data), 0);

		if (got <= 0 || !checked_match(data, got, l->received[end]))
			err(1, "end %d got %zd at byte %" PRIu64, end, got, l->received[end]);
		l->received[end] += got;
		len -= got;
	}
}

void local_say(struct local *l, int end, size_t len)
{
	local_say_by(send, l, end, len);
}

void local_hear(struct local *l, int end, size_t len)
{
	local_hear_by(recv, l, end, len);
}

/* A session migrates only when all that it has sent is acknowledged. */
static void local_migrate(const struct local *l, int end)
{
	setsockopt(l->fd[!end], IPPROTO_TCP, TCP_QUICKACK, &(int){ 2 }, sizeof(int));
	splitstack_migrate(l->fd[end]);
}

void local_converse(struct local *l)
{
	for (int end = 0; end < 2; end++)
		local_migrate(l, end);
	for (int turn = 0; turn < 4 * TURNS; turn++) {
		local_say(l, turn % 2, 10);
		local_hear(l, !(turn % 2), 10);
	}
}

static bool local_has(const struct local *l, int end, enum splitstack_pairing pairing)
{
	struct splitstack_session session = listing_find(l->fd[end]);

	return session.migrated && session.pairing == pairing;
}

void local_reach(struct local *l, enum splitstack_pairing pairing)
{
	time_t start = time(NULL);

	do {
		if (time(NULL) - start > PATIENCE_S)
			errx(1, "the pairings are %u and %u, not %u",
			     listing_find(l->fd[0]).pairing, listing_find(l->fd[1]).pairing,
			     pairing);
		local_converse(l);
	} while (!local_has(l, 0, pairing) || !local_has(l, 1, pairing));
}

uint64_t local_carried(const struct local *l, int end)
{
	return listing_find(l->fd[end]).shortcut_bytes;
}
