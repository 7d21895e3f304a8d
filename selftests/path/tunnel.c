// SPDX-License-Identifier: GPL-2.0
/* A tunnel's own checks do not stand in for those of the session inside it. */
#include <poll.h>

#include "kselftest_harness.h"
#include "selftests/support/badnet_flow.h"
#include "selftests/support/observe.h"

REQUIRE_SETTING(SHORTCUT, 0);	/* The checks are made on each packet. */

#define MESSAGE	1000
#define SECONDS	240

/* The addresses move into a tunnel that has no checksum, over a link that has none to offer. */
static const char tunnel[] =
	"ip address flush dev veth$me\n"
	"ip -batch - <<EOF\n"
	"address add 10.1.0.$((me + 1))/24 dev veth$me\n"
	"link add inner type vxlan id 1 remote 10.1.0.$((2 - me)) dstport 4789 noudpcsum nolearning\n"
	"address add 10.0.0.$((me + 1))/24 dev inner\n"
	"link set inner up\n"
	"EOF";

FIXTURE(tunnel) {
	struct network net;
	struct flow flow;
};

FIXTURE_VARIANT(tunnel) {
	int type;
	const char *rules;	/* for the receiver */
};

FIXTURE_VARIANT_ADD(tunnel, tcp) { SOCK_STREAM, "true" };
FIXTURE_VARIANT_ADD(tunnel, udp) { SOCK_DGRAM, "true" };
FIXTURE_VARIANT_ADD(tunnel, tcp_through_ip) {
	SOCK_STREAM, "nft 'table inet t { chain c { type filter hook input priority 0; }; }'"
};

FIXTURE_SETUP(tunnel)
{
	char command[sizeof(tunnel) + 8];

	network_create(&self->net, LINK_VETH);
	for (int end = 0; end < 2; end++) {
		snprintf(command, sizeof(command), "me=%d\n%s", end, tunnel);
		network_run(&self->net, end, command);
	}
	network_run(&self->net, 1, variant->rules);
	flow_open(&self->flow, &self->net, AF_INET, variant->type);
	for (int i = 0; i < 10; i++)
		flow_carry(&self->flow, 0, MESSAGE);
}

FIXTURE_TEARDOWN(tunnel)
{
	flow_close(&self->flow);
	network_destroy(&self->net);
}

/* The flow ends the test at a wrong byte. */
TEST_F_TIMEOUT(tunnel, drops_what_is_damaged, SECONDS)
{
	struct flow *flow = &self->flow;
	int lost = 0;

	network_run(&self->net, 0, "tc qdisc add dev veth0 root netem corrupt 25%");
	for (int i = 0; i < 25 && variant->type == SOCK_STREAM; i++) {
		socket_migrate(flow->fd[1]);
		flow_transfer(flow, 0, MESSAGE);
	}
	for (int i = 0; (i < 25 || !lost) && variant->type == SOCK_DGRAM; i++) {
		ASSERT_TRUE(socket_migrate(flow->fd[1]));
		ASSERT_EQ(MESSAGE, send(flow->fd[0], flow_bytes(flow, 0, flow->received[0]),
					MESSAGE, 0));
		flow->sent[0] = flow->received[0] + MESSAGE;
		lost += !observe_events(flow->fd[1], POLLIN, 20);
		/* One that is only late is the same as its successor. */
		while (recv(flow->fd[1], NULL, 0, MSG_PEEK | MSG_TRUNC | MSG_DONTWAIT) > 0) {
			ASSERT_EQ(MESSAGE, flow_receive(flow, 1));
			flow->received[0] -= MESSAGE;
		}
	}
	EXPECT_LT(10U * MESSAGE, socket_info(flow->fd[1]).rx_bytes);
}

TEST_HARNESS_MAIN
