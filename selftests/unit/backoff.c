// SPDX-License-Identifier: GPL-2.0
/* A session that does not gain tries ever more seldom, but never gives up. */
#include "kselftest_harness.h"
#include "userlib/policy/options.c"
#include "userlib/policy/policy.c"
#include "userlib/policy/selection.c"
#include "userlib/policy/settings.c"

TEST(backoff_refused_retries_soon_what_will_pass)
{
	struct backoff backoff = { 0 };
	uint32_t last = UINT32_MAX;

	for (int i = 0; i < 1000; i++) {
		uint32_t wait = backoff_refused(&backoff, SPLITSTACK_REASON_QUEUED);

		ASSERT_LE(wait, (uint32_t)RETRY_GAP_MAX);
		ASSERT_NE(last, wait);
		last = wait;
	}
	EXPECT_EQ(0U, backoff.penalty);
}

TEST(backoff_wants_queue_only_of_a_sender_that_stays_busy)
{
	struct backoff backoff = { 0 };

	for (int i = 0; i < 4; i++) {
		EXPECT_FALSE(backoff_wants_queue(&backoff));
		backoff_refused(&backoff, SPLITSTACK_REASON_QUEUED);
	}
	EXPECT_TRUE(backoff_wants_queue(&backoff));
	backoff_recalled(&backoff, SPLITSTACK_REASON_CALL, 0);
	EXPECT_FALSE(backoff_wants_queue(&backoff));
}

TEST(backoff_refused_doubles_up_to_a_limit)
{
	struct backoff backoff = { 0 };
	size_t expected = BACKOFF_FIRST;

	for (int i = 0; i < 100; i++) {
		expected = size_min(2 * expected, BACKOFF_MAX);
		ASSERT_EQ(expected, backoff_refused(&backoff, SPLITSTACK_REASON_OPTION));
	}
}

TEST(backoff_recalled_weighs_the_gain_against_the_cause)
{
	static const struct {
		uint32_t reason, calls, wait;
	} cases[] = {
		{ SPLITSTACK_REASON_CALL, 31, 200 },
		{ SPLITSTACK_REASON_CALL, 32, BACKOFF_FIRST },
		{ SPLITSTACK_REASON_LOSS, 255, 400 },
		{ SPLITSTACK_REASON_LOSS, 256, BACKOFF_FIRST },
		{ SPLITSTACK_REASON_OVERDUE, 255, 400 },
		{ SPLITSTACK_REASON_OVERDUE, 256, BACKOFF_FIRST },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct backoff backoff = { .penalty = 100, .retries = 9 };
		uint32_t wait = backoff_recalled(&backoff, cases[i].reason, cases[i].calls);

		EXPECT_EQ(cases[i].wait, wait);
		EXPECT_EQ(0U, backoff_refused(&backoff, SPLITSTACK_REASON_QUEUED));
	}
}

TEST_HARNESS_MAIN
