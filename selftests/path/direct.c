// SPDX-License-Identifier: GPL-2.0
/*
 * The direct path comes on by itself, and goes off with the very next packet
 * when something could object. Each case has TCP and UDP over both IP versions,
 * and watches end 0. That policy then holds is for policy.c to show.
 */
#include <arpa/inet.h>
#include <err.h>
#include <linux/if_ether.h>
#include <linux/if_packet.h>
#include <net/if.h>

#include "kselftest_harness.h"
#include "selftests/support/badnet_flow.h"
#include "selftests/support/capture.h"
#include "selftests/support/listing.h"
#include "selftests/support/observe.h"
#include "selftests/support/policy_cgroup.h"

REQUIRE_SETTING(SHORTCUT, 0);	/* A shortcut has no packets. */

#define FLOWS		4
#define MESSAGE		200
#define SECONDS		240

#define DIRECT		SPLITSTACK_DETOUR_NONE

/* The end that sends. */
enum direction { OUT, IN };

/* All from IP_SOCKET on are packet sockets. */
enum watcher {
	NO_WATCHER, EGRESS_PROGRAM, RAW_SOCKET,
	IP_SOCKET, LATE_IP_SOCKET, OBSOLETE_IP_SOCKET, DEVICE_IP_SOCKET, OTHER_DEVICE_IP_SOCKET,
	LLDP_SOCKET, TAP, DEVICE_TAP,
};

struct scene {
	struct network net;
	struct test_cgroup cgroup;
	struct flow flows[FLOWS];
	int fds[FLOWS];
};

/* Declares "flow". */
#define for_each_flow(scene) \
	for (struct flow *flow = (scene)->flows, *stop = flow + FLOWS; flow < stop; flow++)

static uint64_t direct_packets(const struct scene *scene, enum direction direction)
{
	struct splitstack_stats stats = observe_stats(&scene->net, 0);

	return direction == OUT ? stats.tx_direct : stats.rx_direct;
}

/* Has the library carry a message, and says how it went. */
static enum splitstack_detour carry(struct flow *flow, enum direction direction)
{
	struct splitstack_session session;

	flow_carry(flow, direction, MESSAGE);
	session = listing_find(flow->fd[0]);
	return direction == OUT ? session.tx_detour : session.rx_detour;
}

static void expect_detour(struct flow *flow, enum direction direction, unsigned int expected)
{
	uint64_t start = flow_clock_ns();
	unsigned int detour;
	char what[80];

	while ((detour = carry(flow, direction)) != expected) {
		snprintf(what, sizeof(what), "%s %s to have detour %u, not %u", flow_name(flow),
			 direction == OUT ? "outwards" : "inwards", expected, detour);
		flow_wait(start, what);
	}
}

static void expect_direct(struct scene *scene)
{
	for_each_flow(scene) {
		for (enum direction direction = OUT; direction <= IN; direction++) {
			uint64_t before = direct_packets(scene, direction);

			expect_detour(flow, direction, DIRECT);
			if (direct_packets(scene, direction) == before)
				errx(1, "%s: no direct packet was counted", flow_name(flow));
		}
	}
}

static void scene_create(struct scene *scene, enum link link)
{
	test_cgroup_enter(&scene->cgroup);
	network_create(&scene->net, link);
	for (int i = 0; i < FLOWS; i++)
		flow_open(&scene->flows[i], &scene->net, i & 1 ? AF_INET6 : AF_INET,
			  i & 2 ? SOCK_DGRAM : SOCK_STREAM);
	expect_direct(scene);
}

static void scene_destroy(struct scene *scene)
{
	for_each_flow(scene)
		flow_close(flow);
	network_destroy(&scene->net);
	test_cgroup_leave(&scene->cgroup);
}

static int open_packet_socket(int ethertype, const char *device)
{
	struct sockaddr_ll link = {
		.sll_family = AF_PACKET,
		.sll_protocol = htons(ethertype),
		.sll_ifindex = device ? if_nametoindex(device) : 0,
	};
	int fd = socket(AF_PACKET, SOCK_DGRAM | SOCK_CLOEXEC, 0);

	return bind(fd, (struct sockaddr *)&link, sizeof(link)) ? -1 : fd;
}

/* Something that watches @flow for as long as the descriptor is open. */
static int open_watcher(struct scene *scene, const struct flow *flow, enum watcher watcher)
{
	static const struct bpf_insn allow[] = {
		{ .code = BPF_ALU64 | BPF_MOV | BPF_K, .dst_reg = BPF_REG_0, .imm = 1 },
		{ .code = BPF_JMP | BPF_EXIT },
	};
	int protocol = flow->type == SOCK_STREAM ? IPPROTO_TCP : IPPROTO_UDP;
	int ethertype = flow->family == AF_INET ? ETH_P_IP : ETH_P_IPV6;

	switch (watcher) {
	case RAW_SOCKET:
		return socket(flow->family, SOCK_RAW, protocol);
	case IP_SOCKET:
		return socket(AF_PACKET, SOCK_DGRAM, htons(ethertype));
	case LATE_IP_SOCKET:
		return open_packet_socket(ethertype, NULL);
	case OBSOLETE_IP_SOCKET:
		return socket(AF_PACKET, SOCK_PACKET, htons(ethertype));
	case DEVICE_IP_SOCKET:
		return open_packet_socket(ethertype, "veth0");
	case OTHER_DEVICE_IP_SOCKET:
		return open_packet_socket(ethertype, "lo");
	case LLDP_SOCKET:
		return open_packet_socket(ETH_P_LLDP, flow->type == SOCK_STREAM ? "veth0" : NULL);
	case TAP:
		return open_packet_socket(ETH_P_ALL, NULL);
	case DEVICE_TAP:
		return open_packet_socket(ETH_P_ALL, "veth0");
	default:
		return test_cgroup_attach(&scene->cgroup, BPF_PROG_TYPE_CGROUP_SKB,
					  BPF_CGROUP_INET_EGRESS, allow, ARRAY_SIZE(allow));
	}
}

/* Has @watcher had the last message that went that way? */
static bool has_seen(int watcher, const struct flow *flow, enum direction direction)
{
	const char *message = flow_bytes(flow, direction, flow->sent[direction] - MESSAGE);
	char packet[2048];
	bool seen = false;
	ssize_t len;

	while ((len = recv(watcher, packet, sizeof(packet), MSG_DONTWAIT)) > 0)
		seen |= !!memmem(packet, len, message, MESSAGE);
	return seen;
}

FIXTURE(change) {
	struct scene scene;
};

/* Something that comes in mid-stream, by commands or as a descriptor for each flow. */
FIXTURE_VARIANT(change) {
	enum splitstack_detour detour[2];
	const char *raise;
	const char *lift;
	enum watcher watcher;
	bool sees[2];		/* the watcher gets each packet */
	bool per_device;	/* the survey of the namespace does not say how it is on veth0 */
};

#define CHAIN(family, hook) \
	.raise = "nft 'table " family " t { chain c { type filter hook " hook "; }; }'", \
	.lift = "nft flush ruleset"

FIXTURE_VARIANT_ADD(change, nft_prerouting) {
	.detour[IN] = SPLITSTACK_DETOUR_NETFILTER, CHAIN("inet", "prerouting priority 0"),
};

FIXTURE_VARIANT_ADD(change, nft_input) {
	.detour[IN] = SPLITSTACK_DETOUR_NETFILTER, CHAIN("inet", "input priority 0"),
};

/* The direct path runs these two itself. */
FIXTURE_VARIANT_ADD(change, nft_output) {
	CHAIN("inet", "output priority 0"),
};

FIXTURE_VARIANT_ADD(change, nft_postrouting) {
	CHAIN("inet", "postrouting priority -225"),
};

FIXTURE_VARIANT_ADD(change, cgroup_program) {
	.detour[OUT] = SPLITSTACK_DETOUR_CGROUP, .watcher = EGRESS_PROGRAM,
};

FIXTURE_VARIANT_ADD(change, ipsec_policy) {
	.detour[IN] = SPLITSTACK_DETOUR_IPSEC,
	.raise = "ip xfrm policy add src 10.9.9.9 dst 10.0.0.1 dir in action block",
	.lift = "ip xfrm policy flush",
};

FIXTURE_VARIANT_ADD(change, raw_socket) {
	.detour[IN] = SPLITSTACK_DETOUR_READER, .watcher = RAW_SOCKET,
};

#define READS_IP(kind) \
	.detour[IN] = SPLITSTACK_DETOUR_READER, .sees[IN] = true, .watcher = (kind)

FIXTURE_VARIANT_ADD(change, ip_socket) { READS_IP(IP_SOCKET) };
FIXTURE_VARIANT_ADD(change, late_ip_socket) { READS_IP(LATE_IP_SOCKET) };
FIXTURE_VARIANT_ADD(change, obsolete_ip_socket) { READS_IP(OBSOLETE_IP_SOCKET) };
FIXTURE_VARIANT_ADD(change, device_ip_socket) { READS_IP(DEVICE_IP_SOCKET) };

FIXTURE_VARIANT_ADD(change, other_device_ip_socket) {
	.watcher = OTHER_DEVICE_IP_SOCKET, .per_device = true,
};

FIXTURE_VARIANT_ADD(change, lldp_socket) { .watcher = LLDP_SOCKET };
FIXTURE_VARIANT_ADD(change, tap) { .watcher = TAP, .sees = { true, true } };
FIXTURE_VARIANT_ADD(change, device_tap) { .watcher = DEVICE_TAP, .sees = { true, true } };

FIXTURE_VARIANT_ADD(change, stacked_device) {
	.detour[IN] = SPLITSTACK_DETOUR_DEVICE, .per_device = true,
	.raise = "ip link add link veth0 name upper type macvlan", .lift = "ip link del upper",
};

FIXTURE_SETUP(change)
{
	scene_create(&self->scene, LINK_VETH);
}

FIXTURE_TEARDOWN(change)
{
	scene_destroy(&self->scene);
}

TEST_F_TIMEOUT(change, ends_it_at_once_or_never, SECONDS)
{
	struct scene *scene = &self->scene;
	struct splitstack_host host = {};
	uint64_t before[2];

	network_enter(&scene->net, 0);
	if (variant->raise)
		network_run(&scene->net, 0, variant->raise);
	for (int i = 0; variant->watcher && i < FLOWS; i++) {
		scene->fds[i] = open_watcher(scene, &scene->flows[i], variant->watcher);
		ASSERT_LE(0, scene->fds[i]);
	}
	ASSERT_EQ(0, listing_ioctl(SPLITSTACK_IOC_HOST, &host));
	if (!variant->per_device) {
		EXPECT_EQ((1U << variant->detour[OUT]) & ~1U, host.tx_detours);
		EXPECT_EQ((1U << variant->detour[IN]) & ~1U, host.rx_detours);
	}

	before[OUT] = direct_packets(scene, OUT);
	before[IN] = direct_packets(scene, IN);
	for (enum direction direction = OUT; direction <= IN; direction++) {
		for_each_flow(scene) {
			/* TCP cannot even stay migrated beside a raw socket. */
			if (variant->watcher == RAW_SOCKET && flow->type == SOCK_STREAM)
				flow_transfer(flow, direction, MESSAGE);
			else
				expect_detour(flow, direction, variant->detour[direction]);
			if (variant->sees[direction]) {
				int watcher = scene->fds[flow - scene->flows];

				has_seen(watcher, flow, direction);
				expect_detour(flow, direction, variant->detour[direction]);
				EXPECT_TRUE(EVENTUALLY(has_seen(watcher, flow, direction)));
			}
		}
		EXPECT_EQ(!variant->detour[direction],
			  direct_packets(scene, direction) > before[direction]);
	}

	if (variant->lift)
		network_run(&scene->net, 0, variant->lift);
	for (int i = 0; variant->watcher && i < FLOWS; i++)
		close(scene->fds[i]);
	expect_direct(scene);
}

FIXTURE(direct) {
	struct scene scene;
};

FIXTURE_SETUP(direct)
{
	scene_create(&self->scene, LINK_VETH);
}

FIXTURE_TEARDOWN(direct)
{
	scene_destroy(&self->scene);
}

/* A packet socket on the lower device gets what arrives on the upper one too. */
TEST_F_TIMEOUT(direct, minds_a_reader_below_the_device, SECONDS)
{
	struct scene *scene = &self->scene;
	struct flow *flow = &scene->flows[2];
	int watcher;

	network_run(&scene->net, 0, "ip -batch - <<EOF\n"
		    "link add link veth0 name upper up type macvlan\n"
		    "address del 10.0.0.1/24 dev veth0\n"
		    "address add 10.0.0.1/24 dev upper\n"
		    "EOF\n"
		    "echo 1 >/proc/sys/net/ipv4/conf/veth0/arp_ignore");
	network_run(&scene->net, 1, "ip neigh flush dev veth1 nud all");
	expect_detour(flow, IN, DIRECT);
	network_enter(&scene->net, 0);
	watcher = open_packet_socket(ETH_P_IP, "veth0");
	EXPECT_EQ((unsigned int)SPLITSTACK_DETOUR_READER, carry(flow, IN));
	EXPECT_TRUE(EVENTUALLY(has_seen(watcher, flow, IN)));
}

/* The first device is taken down, so a packet that kept to it would be lost. */
TEST_F_TIMEOUT(direct, follows_a_new_route_and_device, SECONDS)
{
	struct scene *scene = &self->scene;
	char command[256];

	snprintf(command, sizeof(command),
		 "ip link add other type veth peer name other netns /proc/%d/fd/%d", getpid(),
		 scene->net.ns[1]);
	network_run(&scene->net, 0, command);
	for (int end = 0; end < 2; end++) {
		snprintf(command, sizeof(command), "ip -batch - <<EOF\n"
			 "address add 10.0.0.%d/24 dev other\n"
			 "address add fd00::%d/64 dev other nodad\n"
			 "link set other up\n"
			 "EOF", end + 1, end + 1);
		network_run(&scene->net, end, command);
	}
	network_run(&scene->net, 0, "ip link show other >/dev/null; ip link del veth0");
	network_run(&scene->net, 1, "ip link show other >/dev/null");
	expect_direct(scene);
}

/* Has every cached route at end 0 looked up again, with the same result. */
static void expire_routes(struct scene *scene)
{
	network_run(&scene->net, 0, "ip route flush cache\n"
		    "ip address add fd01::1/64 dev veth0 nodad\n"
		    "ip address del fd01::1/64 dev veth0");
}

/* Each CPU has its own copy of an IPv6 route, so on one CPU the same copy comes back. */
TEST_F_TIMEOUT(direct, renews_a_route_that_has_not_changed, SECONDS)
{
	capture_pin(0);
	for (int i = 0; i < 2; i++) {
		expire_routes(&self->scene);
		expect_direct(&self->scene);
	}
}

/* UDP's hash ignores the high bits of a port, and a chain starts with its newest socket. */
TEST_F_TIMEOUT(direct, is_not_hidden_by_a_newer_socket, SECONDS)
{
	struct scene *scene = &self->scene;

	network_enter(&scene->net, 0);
	for_each_flow(scene) {
		struct sockaddr_in6 name;
		socklen_t len = sizeof(name);

		if (flow->type != SOCK_DGRAM)
			continue;
		ASSERT_EQ(0, getsockname(flow->fd[0], (struct sockaddr *)&name, &len));
		name.sin6_port ^= htons(0x4000);
		ASSERT_EQ(0, bind(socket(flow->family, SOCK_DGRAM | SOCK_CLOEXEC, 0),
				  (struct sockaddr *)&name, len));
	}
	expire_routes(scene);
	expect_direct(scene);
}

TEST_F_TIMEOUT(direct, follows_the_neighbour, SECONDS)
{
	struct scene *scene = &self->scene;

	network_run(&scene->net, 1, "ip link set veth1 address 02:00:00:00:00:07");
	network_run(&scene->net, 0, "for peer in 10.0.0.2 fd00::2; do\n"
		    "ip neigh replace $peer dev veth0 lladdr 02:00:00:00:00:07; done");
	expect_direct(scene);
	network_run(&scene->net, 0, "ip neigh flush dev veth0 nud all");
	expect_direct(scene);
}

/* A datagram that no longer fits has to be cut up, which only IP can do. */
TEST_F_TIMEOUT(direct, follows_the_mtu, SECONDS)
{
	struct scene *scene = &self->scene;
	char datagram[1400] = {};

	for (int end = 0; end < 2; end++)
		network_run(&scene->net, end, end ? "ip link set veth1 mtu 1280" :
						    "ip link set veth0 mtu 1280");
	for_each_flow(scene) {
		if (flow->type == SOCK_STREAM) {
			flow_transfer(flow, OUT, 100000);
			continue;
		}
		ASSERT_EQ(sizeof(datagram), send(flow->fd[0], datagram, sizeof(datagram), 0));
		ASSERT_EQ(sizeof(datagram), recv(flow->fd[1], datagram, sizeof(datagram), 0));
	}
	expect_direct(scene);
}

static long read_counter(const struct scene *scene, const char *name)
{
	char command[80];
	long value = -1;
	FILE *output;

	network_enter(&scene->net, 0);
	snprintf(command, sizeof(command), "nstat -asz %s | awk 'END { print $2 }'", name);
	output = popen(command, "re");
	if (!output || fscanf(output, "%ld", &value) != 1 || pclose(output))
		errx(1, "no counter %s", name);
	return value;
}

TEST_F_TIMEOUT(direct, is_counted_by_ip, SECONDS)
{
	static const char *const names[] = { "IpExtOutOctets", "IpExtInOctets" };
	struct flow *flow = &self->scene.flows[2];
	const int headers = 28;

	/* TCP's acknowledgments would be counted too. */
	flow_migrate(&self->scene.flows[0]);
	for (enum direction direction = OUT; direction <= IN; direction++) {
		long before = read_counter(&self->scene, names[direction]);
		uint64_t sent = flow->sent[direction];

		expect_detour(flow, direction, DIRECT);
		EXPECT_EQ((long)(flow->sent[direction] - sent) / MESSAGE * (MESSAGE + headers),
			  read_counter(&self->scene, names[direction]) - before);
	}
}

/* The packet socket is in the other namespace, where it keeps nothing off the path. */
static void send_frame(const struct scene *scene, const unsigned char *packet, size_t len)
{
	struct sockaddr_ll to = {
		.sll_family = AF_PACKET, .sll_protocol = htons(ETH_P_IP),
		.sll_halen = ETH_ALEN, .sll_addr = { 2, 0, 0, 0, 0, 1 },
	};
	int fd;

	network_enter(&scene->net, 1);
	to.sll_ifindex = if_nametoindex("veth1");
	fd = socket(AF_PACKET, SOCK_DGRAM, 0);
	if (sendto(fd, packet, len, 0, (struct sockaddr *)&to, sizeof(to)) != (ssize_t)len)
		err(1, "send a frame");
	close(fd);
}

static void put_checksum(unsigned char *at, const unsigned char *data, size_t len, uint32_t sum)
{
	for (size_t i = 0; i < len; i += 2)
		sum += data[i] << 8 | data[i + 1];
	while (sum >> 16)
		sum = (sum & 0xffff) + (sum >> 16);
	at[0] = ~sum >> 8;
	at[1] = ~sum;
}

/* A datagram of two bytes, padded as Ethernet pads it. The byte at @spoil is then changed. */
static void send_padded(const struct scene *scene, char letter, size_t spoil)
{
	struct splitstack_session session = listing_find(scene->flows[2].fd[0]);
	unsigned char packet[46] = {
		0x45, 0, 0, 30, 0, 0, 0, 0, 64, IPPROTO_UDP, 0, 0, 10, 0, 0, 2, 10, 0, 0, 1,
		[25] = 10, [28] = letter, letter,
	};

	memcpy(packet + 20, &session.dport, 2);
	memcpy(packet + 22, &session.sport, 2);
	put_checksum(packet + 10, packet, 20, 0);
	put_checksum(packet + 26, packet + 12, 18, IPPROTO_UDP + 10);
	packet[spoil] ^= 0x10;
	send_frame(scene, packet, sizeof(packet));
}

TEST_F_TIMEOUT(direct, checks_sums_and_cuts_padding, SECONDS)
{
	const size_t ttl = 8, payload = 29, padding = 40;
	struct scene *scene = &self->scene;
	struct flow *flow = &scene->flows[2];
	char data[64];

	network_run(&scene->net, 0, "ip link set veth0 address 02:00:00:00:00:01");
	network_run(&scene->net, 1, "ip neigh flush dev veth1 nud all");
	do {
		expect_detour(flow, IN, DIRECT);
		send_padded(scene, 'a', ttl);
		send_padded(scene, 'b', payload);
		send_padded(scene, 'c', padding);
		ASSERT_EQ(2, recv(flow->fd[0], data, sizeof(data), 0));
		ASSERT_EQ(0, memcmp(data, "cc", 2));
	} while (listing_find(flow->fd[0]).rx_detour != DIRECT);
}

FIXTURE(loopback) {
	struct scene scene;
};

FIXTURE_SETUP(loopback)
{
	scene_create(&self->scene, LINK_LOOPBACK);
}

FIXTURE_TEARDOWN(loopback)
{
	scene_destroy(&self->scene);
}

TEST_F_TIMEOUT(loopback, carries_bulk, SECONDS)
{
	uint64_t before = direct_packets(&self->scene, IN);

	for (int i = 0; i < 2; i++)
		flow_carry(&self->scene.flows[i], OUT, 30000);
	EXPECT_LT(before, direct_packets(&self->scene, IN));
}

TEST_HARNESS_MAIN
