// SPDX-License-Identifier: GPL-2.0
/* A socket that can never migrate works as ever, and is counted with its reason. */
#include <netinet/in.h>

#include "kselftest_harness.h"
#include "selftests/support/compat.h"
#include "selftests/support/observe.h"

/* Enough for an attempt to migrate, and too few for a second. */
#define ROUND_TRIPS	100

FIXTURE(other) {
	struct network net;
	int fd[2];
};

FIXTURE_VARIANT(other) {
	int family;
	int type;
	int protocol;
	uint64_t refusals;
};

FIXTURE_VARIANT_ADD(other, mptcp) { AF_INET, SOCK_STREAM, IPPROTO_MPTCP, 2 };
FIXTURE_VARIANT_ADD(other, mptcp_ipv6) { AF_INET6, SOCK_STREAM, IPPROTO_MPTCP, 2 };
FIXTURE_VARIANT_ADD(other, local) { AF_UNIX, SOCK_STREAM, 0, 0 };

FIXTURE_SETUP(other)
{
	struct sockaddr_in6 address = { .sin6_family = variant->family };
	socklen_t len = variant->family == AF_UNIX ? sizeof(sa_family_t) : sizeof(address);
	int listener;

	network_create(&self->net, LINK_LOOPBACK);
	network_enter(&self->net, 0);
	listener = socket(variant->family, variant->type, variant->protocol);
	self->fd[0] = socket(variant->family, variant->type, variant->protocol);
	ASSERT_EQ(0, bind(listener, &address, len) ?: listen(listener, 1));
	len = sizeof(address);
	ASSERT_EQ(0, getsockname(listener, &address, &len) ?: connect(self->fd[0], &address, len));
	self->fd[1] = accept(listener, NULL, NULL);
	ASSERT_LE(0, self->fd[1]);
}

FIXTURE_TEARDOWN(other)
{
	network_destroy(&self->net);
}

TEST_F(other, is_counted_if_it_is_of_ip)
{
	int next = dup(0);
	struct splitstack_stats stats;

	close(next);
	for (int i = 0; i < ROUND_TRIPS; i++)
		ASSERT_TRUE(converses(self->fd[0], self->fd[1]));
	EXPECT_EQ(next, dup(0));
	stats = observe_stats(&self->net, 0);
	EXPECT_EQ(variant->refusals, stats.refused[SPLITSTACK_REASON_PROTOCOL]);
	EXPECT_EQ(variant->refusals, stats.refusals);
	EXPECT_EQ(0U, stats.migrations);
}

TEST_HARNESS_MAIN
