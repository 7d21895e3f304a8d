// SPDX-License-Identifier: GPL-2.0
/* Ends that poll with receives, and that leave it to the library when to migrate. */
#include "kselftest_harness.h"
#include "selftests/support/attached.h"

#define SECONDS		300
#define TRIPS		200
#define POLLS		300	/* between two messages */
#define RETURNS_MAX	8	/* an end needs one, to change its rings */

FIXTURE(polling) {
	struct local l;
};

FIXTURE_SETUP(polling)
{
	local_build(&self->l, BY_LOOPBACK);
	attached_connect(&self->l, AF_INET, SOCK_STREAM);
}

FIXTURE_TEARDOWN(polling)
{
}

TEST_F_TIMEOUT(polling, ends_pair_and_stay_paired, SECONDS)
{
	struct local *l = &self->l;
	char byte;

	for (int turn = 0; turn < 2 * TRIPS; turn++) {
		for (int i = 0; i < POLLS; i++)
			ASSERT_EQ(-1, recv(l->fd[turn % 2], &byte, 1, MSG_DONTWAIT));
		local_say(l, !(turn % 2), 1);
		local_hear(l, turn % 2, 1);
	}
	EXPECT_TRUE(local_is_paired(l->fd[0]) && local_is_paired(l->fd[1]));
	EXPECT_LT(TRIPS, local_carried(l, 0));
	EXPECT_GE(RETURNS_MAX, observe_stats(&l->net, 0).returns);
}

TEST_HARNESS_MAIN
