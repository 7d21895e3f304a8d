// SPDX-License-Identifier: GPL-2.0
/* Ends that could have a shortcut, but for a reader that is further behind than any ring holds. */
#include "kselftest_harness.h"
#include "selftests/support/attached.h"
#include "selftests/support/compat.h"

#define SECONDS		600
#define PIECE		8192
#define PIECES		2000
#define BACKLOG		(3 * SPLITSTACK_JOIN_RING_MAX / 2)

FIXTURE(backlog) {
	struct local l;
};

FIXTURE_SETUP(backlog)
{
	struct local *l = &self->l;

	local_build(l, BY_LOOPBACK);
	attached_connect(l, AF_INET, SOCK_STREAM);
	ASSERT_EQ(0, option_set(l->fd[1], SOL_SOCKET, SO_RCVBUFFORCE, 2 * BACKLOG));
}

FIXTURE_TEARDOWN(backlog)
{
}

static void pass_pieces(struct local *l)
{
	for (int i = 0; i < PIECES; i++) {
		local_say(l, 0, PIECE);
		local_hear(l, 1, PIECE);
	}
}

TEST_F_TIMEOUT(backlog, is_served_and_pairs_once_it_is_gone, SECONDS)
{
	struct local *l = &self->l;

	while (l->sent[0] < BACKLOG)
		local_say(l, 0, 4 * PIECE);
	pass_pieces(l);
	EXPECT_LT(PIECES * PIECE * 3 / 4, observe_stats(&l->net, 1).rx_bytes);

	local_hear(l, 1, BACKLOG);
	pass_pieces(l);
	EXPECT_LT(PIECES * PIECE / 2, local_carried(l, 1));
}

TEST_HARNESS_MAIN
