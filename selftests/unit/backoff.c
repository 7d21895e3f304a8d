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
	backoff_recalled(&backoff, 0);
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

TEST(backoff_recalled_grows_unless_the_migration_was_repaid)
{
	struct backoff backoff = { .penalty = 100, .retries = 9 };

	EXPECT_EQ(200U, backoff_recalled(&backoff, BACKOFF_REPAID - 1));
	EXPECT_EQ(0U, backoff_refused(&backoff, SPLITSTACK_REASON_QUEUED));
	EXPECT_EQ((uint32_t)BACKOFF_FIRST, backoff_recalled(&backoff, BACKOFF_REPAID));
	EXPECT_EQ(2U * BACKOFF_FIRST, backoff_recalled(&backoff, 0));
}

/* A TCP connection of @calls calls, on which each attempt succeeds. Returns its last stage. */
static int stage_after(uint32_t calls, uint32_t *migrations)
{
	int reached = -1;
	struct policy p;

	policy_init(&p, true, true);
	while (calls-- && reached != STAGE_SHORT) {
		if (!policy_count_call(&p) || !policy_allows(&p, -1))
			continue;
		reached = policy_stage(&p);
		if (reached == STAGE_MODULE) {
			policy_served(&p);
			++*migrations;
		}
	}
	return reached;
}

/* In served calls' worth, of which a kernel's call costs two. */
TEST(policy_loses_under_a_hundredth_at_any_lifetime)
{
	for (uint32_t calls = 1; calls < 300; calls++) {
		const long connections = 2000;
		uint32_t migrations = 0;
		long served, cost;

		credit = CREDIT_FIRST;
		for (int i = 0; i < connections; i++)
			stage_after(calls, &migrations);
		served = (long)migrations * (calls - size_min(calls, BACKOFF_FIRST));
		cost = ((long)migrations * CREDIT_MIGRATION - CREDIT_FIRST) / CREDIT_SERVED_CALL;
		ASSERT_GT(connections * calls * 2 / 100, cost - served)
			TH_LOG("with %u calls", calls);
		if (calls >= 4 * BACKOFF_FIRST)
			ASSERT_EQ(connections, migrations);
	}
}

TEST(policy_gives_rings_only_to_a_busy_session)
{
	uint32_t migrations = 0;

	EXPECT_EQ(-1, stage_after(BACKOFF_FIRST - 1, &migrations));
	EXPECT_EQ(STAGE_MODULE, stage_after(CALLS_BEFORE_RINGS, &migrations));
	EXPECT_EQ(STAGE_SHORT, stage_after(2 * CALLS_BEFORE_RINGS, &migrations));
}

TEST(policy_earns_a_migration_for_a_long_connection)
{
	uint32_t migrations = 0;

	credit = 0;
	EXPECT_EQ(-1, stage_after(CREDIT_MIGRATION / 2, &migrations));
	EXPECT_EQ(STAGE_SHORT, stage_after(CREDIT_MIGRATION, &migrations));
}

TEST_HARNESS_MAIN
