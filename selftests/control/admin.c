// SPDX-License-Identifier: GPL-2.0
/* The ioctls that list and recall sessions from outside, and who may use them. */
#include <fcntl.h>
#include <netinet/in.h>

#include "kselftest_harness.h"
#include "selftests/support/badnet_flow.h"
#include "selftests/support/listing.h"
#include "selftests/support/observe.h"

#define MESSAGE	200
#define NOBODY	65534

FIXTURE(admin) {
	struct network net;
	struct flow flow;
};

FIXTURE_VARIANT(admin) {
	int type;
};

FIXTURE_VARIANT_ADD(admin, tcp) { SOCK_STREAM };
FIXTURE_VARIANT_ADD(admin, udp) { SOCK_DGRAM };

static int switch_host(uint32_t flags)
{
	return listing_ioctl(SPLITSTACK_IOC_HOST, &(struct splitstack_host) { .flags = flags });
}

FIXTURE_SETUP(admin)
{
	network_create(&self->net, LINK_VETH);
	flow_open(&self->flow, &self->net, AF_INET, variant->type);
	flow_carry(&self->flow, 0, MESSAGE);
}

FIXTURE_TEARDOWN(admin)
{
	EXPECT_EQ(0, switch_host(SPLITSTACK_HOST_ENABLE));
	network_destroy(&self->net);
}

TEST_F(admin, lists_both_places)
{
	struct flow *flow = &self->flow;
	struct splitstack_session sender, reader;

	ASSERT_EQ(0, splitstack_return(flow->fd[0]));
	ASSERT_EQ(0, splitstack_return(flow->fd[1]));
	flow_transfer(flow, 0, MESSAGE);
	sender = listing_find(flow->fd[0]);
	reader = listing_find(flow->fd[1]);
	EXPECT_EQ(getpid(), (pid_t)sender.pid);
	EXPECT_EQ(0U, sender.migrated);
	EXPECT_EQ(SPLITSTACK_REASON_RETURNED, sender.reason);
	EXPECT_EQ(htonl(0x0a000002), sender.daddr[3]);
	EXPECT_EQ(reader.sport, sender.dport);
	EXPECT_NE(reader.netns, sender.netns);
	EXPECT_EQ(flow->sent[0], sender.tx_total);
	EXPECT_EQ(flow->sent[0], reader.rx_total);
	EXPECT_LE(MESSAGE, sender.tx_bytes);
	EXPECT_GE(flow->sent[0] - MESSAGE, sender.tx_bytes);
}

TEST_F(admin, keeps_to_the_namespace_unless_asked)
{
	struct splitstack_list list = { .size = sizeof(struct splitstack_session) };

	network_enter(&self->net, 0);
	ASSERT_EQ(0, listing_ioctl(SPLITSTACK_IOC_LIST, &list));
	EXPECT_EQ(1U, list.total);
	EXPECT_EQ(0U, list.count);
	list.choice = (struct splitstack_choice) {
		.pid = getpid(), .flags = SPLITSTACK_CHOOSE_EVERYWHERE,
	};
	ASSERT_EQ(0, listing_ioctl(SPLITSTACK_IOC_LIST, &list));
	EXPECT_EQ(2U, list.total);
	list.capacity = 1;
	EXPECT_EQ(EFAULT, listing_ioctl(SPLITSTACK_IOC_LIST, &list));
	list.size = offsetof(struct splitstack_session, rx_total);
	EXPECT_EQ(EINVAL, listing_ioctl(SPLITSTACK_IOC_LIST, &list));
}

TEST_F(admin, recalls_one_and_keeps_it)
{
	struct flow *flow = &self->flow;
	struct splitstack_recall recall = {
		.choice = listing_choose(flow->fd[1]),
		.flags = SPLITSTACK_RECALL_KEEP,
	};

	flow->goal[0] += MESSAGE;
	ASSERT_EQ(MESSAGE, flow_send(flow, 0));
	ASSERT_EQ(0, listing_ioctl(SPLITSTACK_IOC_RECALL, &recall));
	EXPECT_EQ(1U, recall.total);
	EXPECT_EQ(0U, observe_stats(&self->net, 1).sessions);
	EXPECT_EQ(recall.recalled, observe_stats(&self->net, 1).recalled[SPLITSTACK_REASON_ADMIN]);
	EXPECT_EQ(0U, observe_stats(&self->net, 0).recalled[SPLITSTACK_REASON_ADMIN]);
	flows_deliver(flow, 1);
	EXPECT_EQ(-1, splitstack_migrate(flow->fd[1]));
	EXPECT_EQ(SPLITSTACK_REASON_ADMIN, socket_info(flow->fd[1]).reason);
	ASSERT_EQ(0, switch_host(SPLITSTACK_HOST_ENABLE));
	flow_carry(flow, 0, MESSAGE);
}

TEST_F(admin, disables_the_host)
{
	ASSERT_EQ(0, switch_host(SPLITSTACK_HOST_DISABLE));
	for (int end = 0; end < 2; end++) {
		EXPECT_EQ(0U, observe_stats(&self->net, end).sessions);
		EXPECT_EQ(-1, splitstack_migrate(self->flow.fd[end]));
		flow_transfer(&self->flow, end, MESSAGE);
	}
	EXPECT_EQ(EINVAL, switch_host(SPLITSTACK_HOST_ENABLE | SPLITSTACK_HOST_DISABLE));
	ASSERT_EQ(0, switch_host(SPLITSTACK_HOST_ENABLE));
	flow_carry(&self->flow, 0, MESSAGE);
}

TEST_F(admin, hides_sessions_from_other_users)
{
	struct splitstack_recall recall = { .choice.flags = SPLITSTACK_CHOOSE_EVERYWHERE };
	struct splitstack_list list = { recall.choice, .size = sizeof(struct splitstack_session) };
	struct splitstack_host host = { .flags = SPLITSTACK_HOST_DISABLE };
	int device = open(SPLITSTACK_DEVICE, O_RDWR);

	ASSERT_EQ(0, seteuid(NOBODY));
	EXPECT_EQ(0, ioctl(device, SPLITSTACK_IOC_LIST, &list));
	EXPECT_EQ(0U, list.total);
	EXPECT_EQ(0, ioctl(device, SPLITSTACK_IOC_RECALL, &recall));
	EXPECT_EQ(0U, recall.total);
	EXPECT_EQ(-1, ioctl(device, SPLITSTACK_IOC_HOST, &host));
	EXPECT_EQ(EPERM, errno);

	/* Whoever migrates it next has it. */
	EXPECT_EQ(0, splitstack_return(self->flow.fd[1]));
	EXPECT_TRUE(socket_migrate(self->flow.fd[1]));
	EXPECT_EQ(0, ioctl(device, SPLITSTACK_IOC_LIST, &list));
	EXPECT_EQ(1U, list.total);
	ASSERT_EQ(0, seteuid(0));
}

TEST_HARNESS_MAIN
