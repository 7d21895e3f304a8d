// SPDX-License-Identifier: GPL-2.0
/*
 * The host's policy holds for migrated sessions. Each case has TCP and UDP over
 * both IP versions, twice: the early flows are in mid-stream in the library when
 * the policy comes, and the late ones migrate under it. The policy is end 0's.
 */
#include <arpa/inet.h>
#include <err.h>
#include <linux/filter.h>
#include <linux/if_ether.h>
#include <linux/if_packet.h>
#include <net/if.h>
#include <netinet/tcp.h>
#include <poll.h>

#include "kselftest_harness.h"
#include "selftests/support/badnet_flow.h"
#include "selftests/support/policy_cgroup.h"

REQUIRE_SETTING(SHORTCUT, 0);	/* shortcut/path.c has policy and shortcuts. */

#define KINDS		4
#define FLOWS		(2 * KINDS)
#define MESSAGE		200
#define BULK		(200 << 10)
#define SECONDS		240

/* The end that sends. */
enum direction { OUT, IN };

struct scene {
	struct network net;
	struct test_cgroup cgroup;
	struct flow flows[FLOWS];
	int link;
};

/* Declares "flow". */
#define for_each_flow(scene) \
	for (struct flow *flow = (scene)->flows, *stop = flow + FLOWS; flow < stop; flow++)

static void scene_run(const struct scene *scene, const char *command)
{
	if (command)
		network_run(&scene->net, 0, command);
}

static void scene_carry(struct flow *flows, int count)
{
	for (int i = 0; i < count; i++) {
		flow_carry(&flows[i], OUT, MESSAGE);
		flow_carry(&flows[i], IN, MESSAGE);
	}
}

static void scene_open(struct scene *scene, struct flow *flows)
{
	for (int i = 0; i < KINDS; i++)
		flow_open(&flows[i], &scene->net, i & 1 ? AF_INET6 : AF_INET,
			  i & 2 ? SOCK_DGRAM : SOCK_STREAM);
}

/* @first runs before any migration, so its netfilter hooks are older than the module's. */
static void scene_create(struct scene *scene, const char *first)
{
	test_cgroup_enter(&scene->cgroup);
	network_create(&scene->net, LINK_VETH);
	scene_run(scene, first);
	scene_open(scene, scene->flows);
	scene_open(scene, scene->flows + KINDS);
	scene_carry(scene->flows, KINDS);
	for (int i = 0; i < KINDS; i++)
		flow_migrate(&scene->flows[i]);
}

static void scene_destroy(struct scene *scene)
{
	for_each_flow(scene)
		flow_close(flow);
	network_destroy(&scene->net);
	test_cgroup_leave(&scene->cgroup);
}

static void set_option(int fd, int level, int name, const void *value, socklen_t len)
{
	if (setsockopt(fd, level, name, value, len))
		err(1, "set option %d of level %d", name, level);
}

static void set_number(int fd, int level, int name, int value)
{
	set_option(fd, level, name, &value, sizeof(value));
}

#define SET(dst, value)	{ .code = BPF_ALU64 | BPF_MOV | BPF_K, .dst_reg = (dst), .imm = (value) }
#define EXIT		{ .code = BPF_JMP | BPF_EXIT }

static void cgroup_drop(struct scene *scene, enum bpf_attach_type where, bool on)
{
	static const struct bpf_insn drop[] = { SET(BPF_REG_0, 0), EXIT };

	if (on)
		scene->link = test_cgroup_attach(&scene->cgroup, BPF_PROG_TYPE_CGROUP_SKB, where,
						 drop, ARRAY_SIZE(drop));
	else
		close(scene->link);
}

static void cgroup_drop_ingress(struct scene *scene, bool on)
{
	cgroup_drop(scene, BPF_CGROUP_INET_INGRESS, on);
}

static void cgroup_drop_egress(struct scene *scene, bool on)
{
	cgroup_drop(scene, BPF_CGROUP_INET_EGRESS, on);
}

static void filter_attach(int fd, unsigned int keep)
{
	struct sock_filter code = BPF_STMT(BPF_RET | BPF_K, keep);
	struct sock_fprog program = { 1, &code };

	set_option(fd, SOL_SOCKET, SO_ATTACH_FILTER, &program, sizeof(program));
}

static void filter_drop(struct scene *scene, bool on)
{
	for_each_flow(scene) {
		if (on) {
			flow_migrate(flow);
			filter_attach(flow->fd[0], 0);
		} else {
			set_number(flow->fd[0], SOL_SOCKET, SO_DETACH_FILTER, 0);
		}
	}
}

static void mark_sockets(struct scene *scene, bool on)
{
	for_each_flow(scene)
		set_number(flow->fd[0], SOL_SOCKET, SO_MARK, on ? 7 : 0);
}

FIXTURE(barrier) {
	struct scene scene;
};

/* Something that stops one direction, by commands or by a function. */
FIXTURE_VARIANT(barrier) {
	enum direction direction;
	const char *first;
	const char *raise;
	const char *lift;
	void (*toggle)(struct scene *scene, bool on);
	int udp_error;		/* what a send reports, as it does on a kernel socket */
	bool recalls;
};

#define OURS			"meta l4proto { tcp, udp } "
#define CHAIN(hook, rules)	"chain c { type filter hook " hook "; " rules "; }; "
#define NFT(family, chains)	"nft 'table " family " t { " chains "}'"
#define NFT_FLUSH		"nft flush ruleset"
#define LAST			"input priority 2147483647"
#define TRACK			NFT("inet", CHAIN("input priority 0", "ct state invalid drop"))
#define XFRM(rest)		"for net in 10.0.0.0/24 fd00::/64; do " \
				"ip xfrm policy add src $net dst $net " rest "; done"
#define XFRM_FLUSH		"ip xfrm policy flush"

FIXTURE_VARIANT_ADD(barrier, nft_ingress) {
	.direction = IN,
	.raise = NFT("netdev", CHAIN("ingress device veth0 priority 0", OURS "drop")),
	.lift = NFT_FLUSH,
};

FIXTURE_VARIANT_ADD(barrier, nft_prerouting) {
	.direction = IN,
	.raise = NFT("inet", CHAIN("prerouting priority 0", OURS "drop")), .lift = NFT_FLUSH,
};

FIXTURE_VARIANT_ADD(barrier, nft_last_input_hook_newer) {
	.direction = IN,
	.raise = NFT("inet", CHAIN(LAST, OURS "drop")), .lift = NFT_FLUSH,
};

FIXTURE_VARIANT_ADD(barrier, nft_last_input_hook_older) {
	.direction = IN,
	.first = NFT("inet", CHAIN(LAST, "accept")),
	.raise = "nft 'insert rule inet t c " OURS "drop'", .lift = NFT_FLUSH,
};

FIXTURE_VARIANT_ADD(barrier, nft_output_by_owner) {
	.direction = OUT,
	.raise = NFT("inet", CHAIN("output priority 0", OURS "meta skuid 0 drop")),
	.lift = NFT_FLUSH, .udp_error = EPERM,
};

FIXTURE_VARIANT_ADD(barrier, nft_postrouting_by_mark) {
	.direction = OUT,
	.first = NFT("inet", CHAIN("postrouting priority 0", "meta mark 7 drop")),
	.toggle = mark_sockets, .udp_error = EPERM,
};

FIXTURE_VARIANT_ADD(barrier, conntrack_state) {
	.direction = IN,
	.first = TRACK, .raise = "nft 'add rule inet t c " OURS "ct state new,established drop'",
	.lift = NFT_FLUSH,
};

FIXTURE_VARIANT_ADD(barrier, tc_ingress) {
	.direction = IN,
	.raise = "tc qdisc add dev veth0 clsact\n"
		     "tc filter add dev veth0 ingress matchall action drop",
	.lift = "tc qdisc del dev veth0 clsact",
};

FIXTURE_VARIANT_ADD(barrier, tc_egress) {
	.direction = OUT,
	.raise = "tc qdisc add dev veth0 root netem loss 100%",
	.lift = "tc qdisc del dev veth0 root",
};

FIXTURE_VARIANT_ADD(barrier, routing_rule) {
	.direction = OUT,
	.raise = "ip rule add to 10.0.0.2 prohibit; ip -6 rule add to fd00::2 prohibit",
	.lift = "ip rule del prohibit; ip -6 rule del prohibit", .udp_error = EACCES,
};

FIXTURE_VARIANT_ADD(barrier, ipsec_required) {
	.direction = IN,
	.raise = XFRM("dir in tmpl proto esp mode transport"), .lift = XFRM_FLUSH,
};

FIXTURE_VARIANT_ADD(barrier, ipsec_block) {
	.direction = OUT,
	.raise = XFRM("dir out action block"), .lift = XFRM_FLUSH, .udp_error = EPERM,
};

FIXTURE_VARIANT_ADD(barrier, cgroup_ingress) {
	.direction = IN,
	.toggle = cgroup_drop_ingress,
};

FIXTURE_VARIANT_ADD(barrier, cgroup_egress) {
	.direction = OUT,
	.toggle = cgroup_drop_egress, .udp_error = EPERM,
};

FIXTURE_VARIANT_ADD(barrier, socket_filter) {
	.direction = IN,
	.toggle = filter_drop, .recalls = true,
};

FIXTURE_SETUP(barrier)
{
	scene_create(&self->scene, variant->first);
}

FIXTURE_TEARDOWN(barrier)
{
	scene_destroy(&self->scene);
}

/* TCP has tried again by itself, so the first attempt has had all the time it needs. */
static void wait_for_retry(int fd)
{
	uint64_t start = flow_clock_ns();
	struct tcp_info info;
	socklen_t len = sizeof(info);

	for (;;) {
		if (getsockopt(fd, IPPROTO_TCP, TCP_INFO, &info, &len))
			err(1, "TCP_INFO");
		if (info.tcpi_retransmits || info.tcpi_probes || info.tcpi_backoff)
			return;
		flow_wait(start, "TCP to try again");
	}
}

TEST_F_TIMEOUT(barrier, holds, SECONDS)
{
	struct scene *scene = &self->scene;
	int from = variant->direction;

	scene_run(scene, variant->raise);
	if (variant->toggle)
		variant->toggle(scene, true);
	for_each_flow(scene) {
		int error = flow->type == SOCK_DGRAM ? variant->udp_error : 0;

		if (!variant->recalls)
			flow_migrate(flow);
		flow->goal[from] += MESSAGE;
		ASSERT_EQ(error, flow_send(flow, from) < 0 ? errno : 0)
			TH_LOG("%s", flow_name(flow));
	}
	for_each_flow(scene) {
		if (flow->type == SOCK_STREAM)
			wait_for_retry(flow->fd[from]);
		ASSERT_EQ(-1, flow_receive(flow, !from)) TH_LOG("%s got through", flow_name(flow));
		ASSERT_EQ(EAGAIN, errno);
		/* A datagram that came after all would be read in place of the next. */
		if (flow->type == SOCK_DGRAM) {
			flow->sent[from] = flow->goal[from];
			flow->received[from] = flow->goal[from];
		}
	}

	scene_run(scene, variant->lift);
	if (variant->toggle)
		variant->toggle(scene, false);
	flows_deliver(scene->flows, FLOWS);
	scene_carry(scene->flows, FLOWS);
}

FIXTURE(conntrack) {
	struct scene scene;
};

FIXTURE_VARIANT(conntrack) {
	const char *first;
};

/* This registers conntrack's hooks, and leaves it with no entry. */
FIXTURE_VARIANT_ADD(conntrack, older_hook) {
	NFT("inet", "chain i { type filter hook prerouting priority raw; notrack; }; "
		    "chain o { type filter hook output priority raw; notrack; }; "
		    CHAIN("input priority 0", "ct state invalid drop")),
};

FIXTURE_VARIANT_ADD(conntrack, newer_hook) {
};

FIXTURE_SETUP(conntrack)
{
	scene_create(&self->scene, variant->first);
}

FIXTURE_TEARDOWN(conntrack)
{
	scene_destroy(&self->scene);
}

static int local_port(int fd)
{
	struct sockaddr_in6 address;
	socklen_t len = sizeof(address);

	if (getsockname(fd, (struct sockaddr *)&address, &len))
		err(1, "getsockname");
	return ntohs(address.sin6_port);
}

/* What conntrack has counted from @end, or -1 if it has no entry. */
static long tracked_bytes(const struct scene *scene, const struct flow *flow, int end)
{
	char line[512], ports[64], *found;
	long bytes = -1;
	FILE *table;

	snprintf(ports, sizeof(ports), "sport=%d dport=%d ", local_port(flow->fd[end]),
		 local_port(flow->fd[!end]));
	network_enter(&scene->net, 0);
	table = fopen("/proc/thread-self/net/nf_conntrack", "re");
	if (!table)
		err(1, "nf_conntrack");
	while (fgets(line, sizeof(line), table)) {
		found = strstr(line, ports);
		if (found)
			bytes = atol(strstr(found, "bytes=") + strlen("bytes="));
	}
	fclose(table);
	return bytes;
}

/* Only an arrival may make an entry, and only the hook beside the module's confirms it. */
TEST_F_TIMEOUT(conntrack, picks_up_and_follows, SECONDS)
{
	struct scene *scene = &self->scene;

	scene_run(scene, "modprobe nf_conntrack\n"
		  "echo 1 >/proc/sys/net/netfilter/nf_conntrack_acct\n"
		  "nft 'add table inet t; flush table inet t; table inet u { "
		  CHAIN("output priority 0", OURS "ct state != established drop")
		  "chain i { type filter hook input priority 0; "
		  OURS "ct state invalid drop; }; }'");
	for_each_flow(scene) {
		ASSERT_EQ(-1, tracked_bytes(scene, flow, IN));
		flow_migrate(flow);
		flow_transfer(flow, IN, MESSAGE);
		ASSERT_LT(MESSAGE, tracked_bytes(scene, flow, IN)) TH_LOG("%s", flow_name(flow));
	}
	scene_carry(scene->flows, FLOWS);
	for_each_flow(scene) {
		for (int end = 0; end < 2; end++) {
			if (flow->type == SOCK_STREAM)
				flow_transfer(flow, end, BULK);
			EXPECT_LT((long)flow->sent[end] - MESSAGE, tracked_bytes(scene, flow, end));
		}
	}
}

FIXTURE(policy) {
	struct scene scene;
};

FIXTURE_SETUP(policy)
{
	scene_create(&self->scene, NULL);
}

FIXTURE_TEARDOWN(policy)
{
	scene_destroy(&self->scene);
}

static int tap_open(const struct scene *scene)
{
	struct sockaddr_ll link = { .sll_family = AF_PACKET, .sll_protocol = htons(ETH_P_ALL) };
	int fd;

	network_enter(&scene->net, 1);
	link.sll_ifindex = if_nametoindex("veth1");
	fd = socket(AF_PACKET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	if (fd < 0 || bind(fd, (struct sockaddr *)&link, sizeof(link)))
		err(1, "open a packet socket");
	set_number(fd, SOL_SOCKET, SO_RCVBUFFORCE, 16 << 20);
	return fd;
}

/* What a packet's IP header says; an address is given by its last byte. */
struct sighting {
	int protocol;
	int source;
	int destination;
};

/* The next packet of TCP, UDP or ESP. */
static bool tap_read(int tap, struct sighting *seen)
{
	unsigned char ip[40];

	while (recv(tap, ip, sizeof(ip), MSG_DONTWAIT) > 0) {
		if (ip[0] >> 4 == 4)
			*seen = (struct sighting) { ip[9], ip[15], ip[19] };
		else if (ip[0] >> 4 == 6)
			*seen = (struct sighting) { ip[6], ip[23], ip[39] };
		else
			continue;
		if (seen->protocol == IPPROTO_TCP || seen->protocol == IPPROTO_UDP ||
		    seen->protocol == IPPROTO_ESP)
			return true;
	}
	return false;
}

static void scene_send_bulk(struct scene *scene)
{
	for_each_flow(scene) {
		flow_migrate(flow);
		for (int end = 0; end < 2 && flow->type == SOCK_STREAM; end++)
			flow->goal[end] += BULK;
	}
	flows_deliver(scene->flows, FLOWS);
}

/* Shell functions: answer_to DEVICE HOST, and chain HOOK snat|dnat HOST. */
#define NAT_FUNCTIONS \
	"answer_to() { ip address add 10.0.0.$2/24 dev $1\n" \
	"	ip address add fd00::$2/64 dev $1 nodad; }\n" \
	"chain() { echo \"chain at_$1 { type nat hook $1 priority 0;" \
	OURS "$2 ip to 10.0.0.$3;" OURS "$2 ip6 to fd00::$3; };\"; }\n"

/* End 0 translates both addresses, and end 1 translates them back. */
TEST_F_TIMEOUT(policy, nat, SECONDS)
{
	struct scene *scene = &self->scene;
	int tap = tap_open(scene), packets = 0;
	struct sighting seen;

	/* First, since no rule translates their last packets, which can be late. */
	for (int i = KINDS; i < FLOWS; i++)
		flow_close(&scene->flows[i]);
	scene_run(scene, NAT_FUNCTIONS "answer_to veth0 3\n"
		  "nft \"table inet t { $(chain output dnat 4) $(chain postrouting snat 3) }\"");
	network_run(&scene->net, 1, NAT_FUNCTIONS "answer_to veth1 4\n"
		    "nft \"table inet t { $(chain prerouting dnat 2) $(chain input snat 1) }\"");
	while (tap_read(tap, &seen))
		;
	scene_open(scene, scene->flows + KINDS);
	scene_carry(scene->flows, FLOWS);
	scene_send_bulk(scene);
	for (; tap_read(tap, &seen); packets++)
		ASSERT_EQ(3 * 4, seen.source * seen.destination);
	EXPECT_LE(2 * FLOWS, packets);
}

static const char require_esp[] =
	"one_way() {\n"
	"	echo xfrm state add src $1 dst $2 proto esp spi $3 mode transport \\\n"
	"		aead 'rfc4106(gcm(aes))' 0x000102030405060708090a0b0c0d0e0f10111213 128\n"
	"	for protocol in tcp udp; do for way in out in; do\n"
	"		echo xfrm policy add src $1 dst $2 proto $protocol dir $way \\\n"
	"			tmpl proto esp mode transport\n"
	"	done; done\n"
	"}\n"
	"for net in 10.0.0. fd00::; do\n"
	"	one_way ${net}1 ${net}2 1001\n"
	"	one_way ${net}2 ${net}1 1002\n"
	"done | ip -batch -";

TEST_F_TIMEOUT(policy, ipsec, SECONDS)
{
	struct scene *scene = &self->scene;
	int tap = tap_open(scene), packets = 0;
	struct sighting seen;

	for (int end = 0; end < 2; end++)
		network_run(&scene->net, end, require_esp);
	for_each_flow(scene) {
		for (int end = 0; end < 2; end++) {
			uint64_t rx_bytes;

			flow_migrate(flow);
			rx_bytes = socket_info(flow->fd[!end]).rx_bytes;
			flow_transfer(flow, end, MESSAGE);
			/* The kernel encrypts datagrams, but they still arrive through the ring. */
			if (flow->type == SOCK_DGRAM)
				EXPECT_EQ(rx_bytes + MESSAGE, socket_info(flow->fd[!end]).rx_bytes);
		}
		if (flow->type == SOCK_STREAM)
			scene_carry(flow, 1);
	}
	scene_send_bulk(scene);
	for (; tap_read(tap, &seen); packets++)
		ASSERT_EQ(IPPROTO_ESP, seen.protocol);
	EXPECT_LE(2 * FLOWS, packets);
}

/* A busy host can only make this slower, and slower passes. */
TEST_F_TIMEOUT(policy, shaping, SECONDS)
{
	const uint64_t ns_per_byte = 8000, burst = 2000, len = 12000;
	struct scene *scene = &self->scene;

	scene_run(scene, "tc qdisc add dev veth0 root tbf rate 1mbit burst 2000 limit 1mb");
	for_each_flow(scene) {
		uint64_t start, tx_bytes;

		flow_migrate(flow);
		tx_bytes = socket_info(flow->fd[0]).tx_bytes;
		start = flow_clock_ns();
		flow_transfer(flow, OUT, len);
		EXPECT_LE((len - burst) * ns_per_byte, flow_clock_ns() - start);
		EXPECT_LT(tx_bytes, socket_info(flow->fd[0]).tx_bytes);
	}
}

static bool has_message(const char *text, size_t len, const struct flow *flow, int end)
{
	return memmem(text, len, flow_bytes(flow, end, flow->sent[end] - MESSAGE), MESSAGE);
}

TEST_F_TIMEOUT(policy, tcpdump, SECONDS)
{
	struct scene *scene = &self->scene;
	char line[1024];
	FILE *capture;
	pid_t pid;

	network_enter(&scene->net, 0);
	capture = popen("echo $$; exec tcpdump -Z root --immediate-mode -lnAs 512 -i veth0 2>&1",
			"re");
	ASSERT_NE(NULL, capture);
	ASSERT_EQ(1, fscanf(capture, "%d", &pid));
	do {
		ASSERT_NE(NULL, fgets(line, sizeof(line), capture));
	} while (!strstr(line, "listening on"));

	for_each_flow(scene) {
		for (int end = 0; end < 2; end++) {
			flow_carry(flow, end, MESSAGE);
			do {
				ASSERT_NE(NULL, fgets(line, sizeof(line), capture));
			} while (!has_message(line, strlen(line), flow, end));
		}
	}
	kill(pid, SIGKILL);
	pclose(capture);
}

TEST_F_TIMEOUT(policy, raw_socket, SECONDS)
{
	struct scene *scene = &self->scene;

	network_enter(&scene->net, 0);
	for_each_flow(scene) {
		struct pollfd raw = { .events = POLLIN };
		char packet[2048];
		ssize_t len;

		flow_migrate(flow);
		raw.fd = socket(flow->family, SOCK_RAW,
				flow->type == SOCK_STREAM ? IPPROTO_TCP : IPPROTO_UDP);
		ASSERT_LE(0, raw.fd);
		flow_transfer(flow, IN, MESSAGE);
		do {
			ASSERT_EQ(1, poll(&raw, 1, FLOW_PATIENCE_MS)) TH_LOG("%s", flow_name(flow));
			len = recv(raw.fd, packet, sizeof(packet), 0);
			ASSERT_LT(0, len);
		} while (!has_message(packet, len, flow, IN));
		close(raw.fd);
		scene_carry(flow, 1);
	}
}

TEST_F_TIMEOUT(policy, filter_trims_datagrams, SECONDS)
{
	const int header = 8, kept = 10;
	char buffer[MESSAGE];

	for_each_flow(&self->scene) {
		if (flow->type != SOCK_DGRAM)
			continue;
		flow_migrate(flow);
		filter_attach(flow->fd[0], header + kept);
		ASSERT_EQ(MESSAGE, send(flow->fd[1], flow_bytes(flow, IN, 0), MESSAGE, 0));
		ASSERT_EQ(kept, recv(flow->fd[0], buffer, sizeof(buffer), 0));
		EXPECT_EQ(0, memcmp(buffer, flow_bytes(flow, IN, 0), kept));
		EXPECT_TRUE(socket_info(flow->fd[0]).migrated);
	}
}

TEST_F_TIMEOUT(policy, cgroup_refuses_destination, SECONDS)
{
	static const struct bpf_insn refuse[] = { SET(BPF_REG_0, 0), EXIT };

	for_each_flow(&self->scene) {
		struct sockaddr_in6 peer;
		socklen_t len = sizeof(peer);
		int link;

		if (flow->type != SOCK_DGRAM)
			continue;
		flow_migrate(flow);
		ASSERT_EQ(0, getpeername(flow->fd[0], (struct sockaddr *)&peer, &len));
		link = test_cgroup_attach(&self->scene.cgroup, BPF_PROG_TYPE_CGROUP_SOCK_ADDR,
					  flow->family == AF_INET ? BPF_CGROUP_UDP4_SENDMSG :
								    BPF_CGROUP_UDP6_SENDMSG,
					  refuse, ARRAY_SIZE(refuse));
		EXPECT_EQ(-1, sendto(flow->fd[0], "x", 1, 0, (struct sockaddr *)&peer, len));
		EXPECT_EQ(EPERM, errno);
		close(link);
		scene_carry(flow, 1);
	}
}

TEST_F_TIMEOUT(policy, cgroup_rewrites_sender, SECONDS)
{
	const struct bpf_insn rewrite[] = {
		SET(BPF_REG_2, htons(7)),
		{ .code = BPF_STX | BPF_MEM | BPF_W, .dst_reg = BPF_REG_1, .src_reg = BPF_REG_2,
		  .off = offsetof(struct bpf_sock_addr, user_port) },
		SET(BPF_REG_0, 1), EXIT,
	};

	for_each_flow(&self->scene) {
		struct sockaddr_in6 from;
		socklen_t len = sizeof(from);
		char byte;
		int link;

		if (flow->type != SOCK_DGRAM)
			continue;
		flow_migrate(flow);
		link = test_cgroup_attach(&self->scene.cgroup, BPF_PROG_TYPE_CGROUP_SOCK_ADDR,
					  flow->family == AF_INET ? BPF_CGROUP_UDP4_RECVMSG :
								    BPF_CGROUP_UDP6_RECVMSG,
					  rewrite, ARRAY_SIZE(rewrite));
		ASSERT_EQ(1, send(flow->fd[1], "x", 1, 0));
		ASSERT_EQ(1, recvfrom(flow->fd[0], &byte, 1, 0, (struct sockaddr *)&from, &len));
		EXPECT_EQ(7, ntohs(from.sin6_port));
		close(link);
	}
}

TEST_HARNESS_MAIN
