// SPDX-License-Identifier: GPL-2.0
/*
 * Streams stay exact over a bad path, and the library carries a share of them.
 * Sessions migrate by themselves here; full/badnet_long.sh has them do so eagerly.
 * A router lies between the ends, so that neither hears of a loss from its own queue.
 */
#include <err.h>
#include <linux/tcp.h>
#include <netinet/in.h>

#include "kselftest_harness.h"
#include "selftests/support/badnet_flow.h"
#include "selftests/support/badnet_meter.h"

/* CUBIC and BBR, over IPv4 and IPv6. One of each would leave the carried share to luck. */
#define FLOWS		12
#define SECONDS		280
#define ROUNDS		12
/* After one event the path is clean, and the sessions need this long to show that they return. */
#define ROUNDS_AFTER_EVENT 100
#define SHORT_TURN_MAX	1000
#define LONG_TURN_MAX	(48 << 10)
#define DUPLEX_PER_ROUND (4 << 10)

struct path {
	struct network net;
	struct network router;
	struct flow flows[FLOWS];
	int rounds[FLOWS];
};

FIXTURE(path) {
	struct path path;
};

FIXTURE_VARIANT(path) {
	unsigned int carried_percent;	/* at least: a third or so of what is usual */
	const char *netem;		/* in both directions */
	const char *router_event;	/* commands that run in mid-stream */
	const char *end_event;
	bool needs_packets;		/* a shortcut would not feel it */
	bool (*felt)(const struct tcp_info *info);	/* traffic goes on until some end has */
};

static bool retransmitted(const struct tcp_info *info)
{
	return info->tcpi_total_retrans;
}

static bool got_out_of_order(const struct tcp_info *info)
{
	return info->tcpi_rcv_ooopack;
}

static bool sent_twice(const struct tcp_info *info)
{
	return info->tcpi_dsack_dups;
}

static bool was_marked(const struct tcp_info *info)
{
	return info->tcpi_delivered_ce;
}

static bool has_least_mtu(const struct tcp_info *info)
{
	return info->tcpi_pmtu == 1280;
}

FIXTURE_VARIANT_ADD(path, loss_1_in_1000) {
	.carried_percent = 10,
	.netem = "loss 0.1%",
	.felt = retransmitted,
};

FIXTURE_VARIANT_ADD(path, loss_1_in_100) {
	.carried_percent = 10,
	.netem = "loss 1% delay 1ms",
	.felt = retransmitted,
};

FIXTURE_VARIANT_ADD(path, loss_1_in_10) {
	.carried_percent = 3,
	.netem = "loss 10%",
	.felt = retransmitted,
};

FIXTURE_VARIANT_ADD(path, reordering) {
	.carried_percent = 5,
	.netem = "delay 3ms reorder 90%",
	.felt = got_out_of_order,
};

FIXTURE_VARIANT_ADD(path, duplication) {
	.carried_percent = 5,
	.netem = "duplicate 3%",
	.felt = sent_twice,
};

FIXTURE_VARIANT_ADD(path, corruption) {
	.carried_percent = 5,
	.netem = "corrupt 2%",
	.felt = retransmitted,
};

FIXTURE_VARIANT_ADD(path, delay_1_ms) {
	.carried_percent = 15,
	.netem = "delay 500us",
};

FIXTURE_VARIANT_ADD(path, delay_100_ms) {
	.carried_percent = 15,
	.netem = "delay 50ms",
};

FIXTURE_VARIANT_ADD(path, ecn_marks) {
	.carried_percent = 5,
	.netem = "loss 3% ecn",
	.felt = was_marked,
};

FIXTURE_VARIANT_ADD(path, everything) {
	.carried_percent = 3,
	.netem = "delay 5ms 2ms loss 1% duplicate 1% corrupt 1%",
	.felt = retransmitted,
};

/* Commands for ip, for end $host. A link that has been down needs them again. */
#define END_ADDRESSES \
	"address replace 10.0.0.$host/32 dev veth0\n" \
	"address replace fd00::$host/128 dev veth0 nodad\n" \
	"route replace default via 10.0.0.99 dev veth0 onlink\n" \
	"route replace default via fe80::99 dev veth0\n"
#define PORT_ADDRESSES \
	"address replace 10.0.0.99/32 dev port$host\n" \
	"address replace fe80::99/64 dev port$host nodad\n" \
	"route replace 10.0.0.$host dev port$host\n" \
	"route replace fd00::$host dev port$host\n"
#define IP(commands)	"ip -batch - >/dev/null <<EOF\n" commands "EOF\n"

/* A router reports what is too big for the way out, here in two steps. */
FIXTURE_VARIANT_ADD(path, shrinking_mtu) {
	.carried_percent = 20,
	.router_event = "for mtu in 1400 1280; do for host in 1 2; do\n"
			IP("route replace 10.0.0.$host dev port$host mtu lock $mtu\n"
			   "route replace fd00::$host dev port$host mtu lock $mtu\n")
			"done; done",
	.needs_packets = true,
	.felt = has_least_mtu,
};

FIXTURE_VARIANT_ADD(path, own_mtu_shrinks) {
	.carried_percent = 20,
	.end_event = IP("route replace default via 10.0.0.99 dev veth0 onlink mtu 1280\n"
			"route replace default via fe80::99 dev veth0 mtu 1280\n"),
	.felt = has_least_mtu,
};

FIXTURE_VARIANT_ADD(path, carrier_flaps) {
	.carried_percent = 20,
	.router_event = "host=1; for flap in 1 2; do ip link set port1 down\n"
			IP("link set port1 up\n" PORT_ADDRESSES) "done",
};

FIXTURE_VARIANT_ADD(path, own_link_flaps) {
	.carried_percent = 20,
	.end_event = "host=1; for flap in 1 2; do ip link set veth0 down\n"
		     IP("link set veth0 up\n" END_ADDRESSES) "done",
};

FIXTURE_VARIANT_ADD(path, neighbour_changes) {
	.carried_percent = 20,
	.router_event = "ip link set port1 address 02:00:00:00:00:99",
};

static void router_create(struct path *path)
{
	char command[1024];

	network_create(&path->router, LINK_LOOPBACK);
	snprintf(command, sizeof(command),
		 "cd /proc/sys/net\n"
		 "for name in ipv4/ip_forward ipv6/conf/all/forwarding \\\n"
		 "	ipv4/conf/default/arp_notify ipv6/conf/default/ndisc_notify\n"
		 "do echo 1 >$name; done\n"
		 "echo 0 >ipv6/conf/default/accept_dad\n"
		 IP("link add port1 up type veth peer name veth0 netns /proc/%1$d/fd/%2$d\n"
		    "link add port2 up type veth peer name veth0 netns /proc/%1$d/fd/%3$d\n")
		 "for host in 1 2; do\n" IP(PORT_ADDRESSES) "done",
		 getpid(), path->net.ns[0], path->net.ns[1]);
	network_run(&path->router, 0, command);
}

/* Without segmentation offload, netem decides on each packet by itself. */
#define END_SETUP \
	"echo 1 >/proc/sys/net/ipv4/tcp_ecn\n" \
	"echo 0 >/proc/sys/net/ipv6/conf/veth0/accept_dad\n" \
	IP("link set veth0 gso_max_segs 1 up\n" END_ADDRESSES "link show veth0\n")

FIXTURE_SETUP(path)
{
	struct path *path = &self->path;
	char command[256];

	path->net.link = LINK_VETH;
	for (int end = 0; end < 2; end++) {
		network_create(&path->router, LINK_LOOPBACK);
		path->net.ns[end] = path->router.ns[0];
	}
	router_create(path);
	network_run(&path->net, 0, "host=1\n" END_SETUP);
	network_run(&path->net, 1, "host=2\n" END_SETUP);
	network_run(&path->router, 0, IP("link show port1\nlink show port2\n"));
	for (int i = 0; i < FLOWS; i++) {
		flow_open(&path->flows[i], &path->net, i & 1 ? AF_INET6 : AF_INET, SOCK_STREAM);
		flow_choose_algorithm(&path->flows[i], i & 2 ? "bbr" : "cubic");
		if (variant->needs_packets)
			socket_keep_to_packets(path->flows[i].fd[0]);
	}
	if (!variant->netem)
		return;
	snprintf(command, sizeof(command),
		 "tc -batch - <<EOF\n"
		 "qdisc add dev port1 root netem %1$s\n"
		 "qdisc add dev port2 root netem %1$s\n"
		 "EOF", variant->netem);
	network_run(&path->router, 0, command);
}

FIXTURE_TEARDOWN(path)
{
	struct path *path = &self->path;

	for (int i = 0; i < FLOWS; i++)
		flow_close(&path->flows[i]);
	network_destroy(&path->net);
	network_destroy(&path->router);
}

/* The ends take turns, since a sender that never pauses never migrates. Some turns are long. */
static void take_turn(struct path *path, int i)
{
	if (flow_is_delivered(&path->flows[i]))
		path->flows[i].goal[path->rounds[i]++ % 2] +=
			1 + random() % (random() % 3 ? SHORT_TURN_MAX : LONG_TURN_MAX);
}

static void converse(struct path *path)
{
	for (int i = 0; i < FLOWS; i++)
		take_turn(path, i);
	flows_pump(path->flows, FLOWS);
}

static bool has_begun_to_carry(const struct flow *flow)
{
	struct splitstack_info one = socket_info(flow->fd[0]), other = socket_info(flow->fd[1]);

	return one.tx_bytes + other.tx_bytes && one.rx_bytes + other.rx_bytes;
}

/* Of what each end has written and read, on average: the flows' lengths are a matter of luck. */
static unsigned int carried_percent(const struct path *path)
{
	double sum = 0;

	for (int i = 0; i < 2 * FLOWS; i++) {
		const struct flow *flow = &path->flows[i / 2];
		struct splitstack_info info = socket_info(flow->fd[i % 2]);

		sum += 100.0 * (info.tx_bytes + info.rx_bytes) /
		       (flow->sent[i % 2] + flow->received[!(i % 2)]);
	}
	return sum / (2 * FLOWS);
}

static bool was_felt(const struct flow *flow, bool (*felt)(const struct tcp_info *info))
{
	for (int end = 0; end < 2; end++) {
		struct tcp_info info;
		socklen_t len = sizeof(info);

		if (getsockopt(flow->fd[end], IPPROTO_TCP, TCP_INFO, &info, &len))
			err(1, "TCP_INFO");
		if (felt(&info))
			return true;
	}
	return false;
}

static int rounds_wanted(void)
{
	return atoi(getenv("SPLITSTACK_TEST_ROUNDS") ?: "0") ?: ROUNDS;
}

/*
 * Each flow has some more rounds, is carried, and then feels the path. There it stops: sessions
 * back off from a bad path, so their share would otherwise depend on the slowest flow's luck.
 */
static void converse_enough(struct path *path, int rounds,
			    bool (*felt)(const struct tcp_info *info))
{
	uint64_t start = flow_clock_ns();
	int busy;

	for (int i = 0; i < FLOWS; i++)
		path->rounds[i] %= 2;
	do {
		busy = 0;
		for (int i = 0; i < FLOWS; i++) {
			const struct flow *flow = &path->flows[i];

			if (path->rounds[i] >= rounds && has_begun_to_carry(flow) &&
			    (!felt || was_felt(flow, felt)))
				continue;
			if (flow_clock_ns() - start > (SECONDS - 30) * 1000000000ULL)
				errx(1, "flow %d after %d rounds: carried %d, last reason: %s", i,
				     path->rounds[i], has_begun_to_carry(flow),
				     splitstack_reason_text(socket_info(flow->fd[0]).reason));
			take_turn(path, i);
			busy++;
		}
		flows_pump(path->flows, FLOWS);
	} while (busy);
}

/* Both ends at once, so that sessions move with data queued each way. */
static void converse_duplex(struct path *path)
{
	for (int i = 0; i < 2 * FLOWS; i++)
		path->flows[i / 2].goal[i % 2] += rounds_wanted() * DUPLEX_PER_ROUND;
	flows_deliver(path->flows, FLOWS);
}

/* The sessions are migrated as the command starts, and traffic goes on while it runs. */
static void converse_during(struct path *path, const struct network *net,
			    const char *command)
{
	int status;
	pid_t child;

	for (int i = 0; i < FLOWS; i++)
		flow_migrate(&path->flows[i]);
	child = fork();
	if (!child) {
		for (int i = 0; i < FLOWS; i++)
			flow_close(&path->flows[i]);
		network_run(net, 0, command);
		_exit(0);
	}
	while (child > 0 && !waitpid(child, &status, WNOHANG))
		converse(path);
	if (child < 0 || status)
		errx(1, "the event did not happen");
}

TEST_F_TIMEOUT(path, is_exact, SECONDS)
{
	struct path *path = &self->path;
	char byte;

	if (variant->router_event)
		converse_during(path, &path->router, variant->router_event);
	if (variant->end_event)
		converse_during(path, &path->net, variant->end_event);
	converse_enough(path, variant->netem ? rounds_wanted() : ROUNDS_AFTER_EVENT, variant->felt);
	TH_LOG("the library carried %u%%", carried_percent(path));
	EXPECT_GE(carried_percent(path), variant->carried_percent);
	converse_duplex(path);

	/* Nothing follows the last byte but the end of the stream. */
	if (variant->netem)
		network_run(&path->router, 0, "tc -batch - <<EOF\n"
			    "qdisc del dev port1 root\nqdisc del dev port2 root\nEOF");
	for (int i = 0; i < 2 * FLOWS; i++)
		ASSERT_EQ(0, shutdown(path->flows[i / 2].fd[i % 2], SHUT_WR));
	for (int i = 0; i < 2 * FLOWS; i++)
		EXPECT_EQ(0, recv(path->flows[i / 2].fd[i % 2], &byte, 1, 0));
}

int main(int argc, char **argv)
{
	if (argc > 1 && !strcmp(argv[1], "--meter"))
		return meter_main(argc - 2, argv + 2);
	return test_harness_run(argc, argv);
}
