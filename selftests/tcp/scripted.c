// SPDX-License-Identifier: GPL-2.0
/*
 * A migrated session sends what a kernel socket sends, when that does. Both meet the same
 * scripted peer. SPLITSTACK_TEST_SEED and SPLITSTACK_TEST_SEEDS choose the random scripts.
 *
 * vm/run: --icount
 */
#include <sys/param.h>

#include "kselftest_harness.h"
#include "selftests/support/pair.h"
#include "selftests/support/scripted.h"
#include "uapi/splitstack.h"

#define SECONDS		1000000	/* of the guest's clock, which jumps */
#define SEEDS		40
#define KIB		1024
#define MIB		(1 << 20)

/* Whatever a script leaves out is that of a 50 ms path. */
static const struct script *complete(const struct script *given)
{
	static struct script script;

	script = *given;
	script.algorithm = script.algorithm ?: "cubic";
	script.rtt_us = script.rtt_us ?: 50 * MS;
	script.mbits = script.mbits ?: 1000;
	script.buffer = script.buffer ?: 3 * MIB;
	while (script.count < SCRIPT_ROUNDS_MAX && script.rounds[script.count].writes[0])
		script.count++;
	for (int i = 0; i < script.count; i++)
		script.rounds[i].request = script.rounds[i].request ?: 100;
	return &script;
}

FIXTURE(rule) {
	struct story kernel, ours;
};

/* Each round starts in the library, and only the last is recalled, if any. */
FIXTURE_VARIANT(rule) {
	enum splitstack_reason recall;
	struct script script;
};

#define RULE(name, reason, ...) FIXTURE_VARIANT_ADD(rule, name) \
	{ SPLITSTACK_REASON_##reason, { __VA_ARGS__ } }
#define WRITE(...)	.writes = { __VA_ARGS__ }
#define WARM_UP		{ WRITE(1) }, { WRITE(1) }, { WRITE(1) }

RULE(three_duplicates, LOSS, .no_sack = true, .rounds = { WARM_UP, { WRITE(5792), .lose = 1 } });
RULE(three_sacks, LOSS, .rounds = { WARM_UP, { WRITE(5792), .lose = 1 } });
RULE(one_sack, LOSS, .rounds = { WARM_UP, { WRITE(5792), .lose = 7 } });
RULE(loss_in_a_long_reply, LOSS, .rounds = { WARM_UP, { WRITE(60000), .lose = 0x41000 } });
RULE(loss_among_short_writes, LOSS, .rounds = { { WRITE(9, 9, 9, 9), .gap_ms = 3, .lose = 2 } });
RULE(lost_tail, LOSS, .rounds = { WARM_UP, { WRITE(5792), .lose = 15 } });
RULE(lost_tail_without_sack, OVERDUE, .no_sack = true, .rtt_us = 20 * MS,
     .rounds = { WARM_UP, { WRITE(5792), .lose = 12 } });
RULE(lone_segment_lost, NONE, .rtt_us = 20 * MS, .rounds = { WARM_UP, { WRITE(9), .lose = 1 } });
/* The kernel rounds the timer for idleness, which runs out meanwhile, by a quarter second. */
RULE(tail_lost_as_idleness_is_tested, LOSS, .rtt_us = 10 * MS,
     .rounds = { { WRITE(1) }, { WRITE(1), .pause_ms = 3000 },
		 { WRITE(5792), .lose = 15, .pause_ms = 1990 } });
RULE(loss_that_a_probe_repairs, NONE, .rtt_us = 20 * MS,
     .rounds = { WARM_UP, { WRITE(5792), .lose = 8 }, { WRITE(1) } });
RULE(needless_probe, NONE, .rtt_us = 2 * MS, .ack_delay_ms = 40, .ecn = true,
     .rounds = { { WRITE(2896) }, { WRITE(9, 9, 9), .gap_ms = 1 }, { WRITE(20000) } });
RULE(probe_with_new_data, LOSS, .rounds = { WARM_UP, { WRITE(20000), .lose = 0x3ff } });
RULE(probe_lost_too, OVERDUE, .rtt_us = 20 * MS,
     .rounds = { WARM_UP, { WRITE(20000), .lose = 0x7ff } });
RULE(doubled_segments, NONE, .rounds = { { WRITE(30000), .duplication = 200 } });
RULE(too_big, MTU, .rounds = { WARM_UP, { WRITE(9000), .mtu = 1400 } });
RULE(too_big_for_ipv6, MTU, .ipv6 = true, .rounds = { WARM_UP, { WRITE(9000), .mtu = 1400 } });
RULE(congestion_mark, CONGESTION, .ecn = true, .mbits = 50,
     .rounds = { { WRITE(40000), .marking = 200 } });
RULE(passed_acknowledgment, NONE,
     .rounds = { { WRITE(3000) }, { WRITE(9), .ack_passed = true },
		 { WRITE(3000), .ack_passed = true, .pause_ms = 30 } });
RULE(doubled_acknowledgments, NONE, .rounds = { { WRITE(30000), .ack_duplication = 500 } });
RULE(closed_window, WINDOW, .buffer = 64 * 362, .rtt_us = 20 * MS,
     .rounds = { { WRITE(26000), .stall_ms = 2000 } });
RULE(segments_grow_with_the_window, NONE, .buffer = 1024,
     .rounds = { { WRITE(512) }, { WRITE(1), .buffer = MIB }, { WRITE(5000) } });
RULE(slow_start, NONE, .ack_delay_ms = 10, .rounds = { { WRITE(200 * KIB) } });
RULE(without_offload, NONE, .no_offload = true, .rounds = { { WRITE(200 * KIB) } });
RULE(hystart, NONE, .mbits = 10, .rtt_us = 30 * MS, .rounds = { { WRITE(300 * KIB) } });
RULE(restart_after_idle, NONE,
     .rounds = { { WRITE(100 * KIB) }, { WRITE(50 * KIB), .pause_ms = 300 },
		 { WRITE(50 * KIB), .pause_ms = 3000 } });
/* Each acknowledgment puts the decay off, so that takes pauses of exactly the timeout. */
RULE(unused_window, NONE, .rtt_us = 300,
     .rounds = { { WRITE(60000) }, { WRITE(9, 9, 9, 9), .gap_ms = 200 },
		 { WRITE(9, 9, 9, 9), .gap_ms = 204 } });
RULE(tuned_route, NONE, .tuned_route = true, .rtt_us = 10 * MS,
     .rounds = { { WRITE(100 * KIB) }, { WRITE(50 * KIB), .pause_ms = 3000 },
		 { WRITE(9), .lose = 1 } });
RULE(nagle, NONE, .nagle = true, .rounds = { { WRITE(9, 9, 3000, 9), .gap_ms = 5 } });
RULE(more, NONE, .rounds = { { WRITE(9, 1439, 2000, 9), .more = true } });
RULE(paced_by_fq, NONE, .queue = QUEUE_FQ, .rounds = { WARM_UP, { WRITE(200 * KIB) } });
RULE(bbr, NONE, .algorithm = "bbr", .rounds = { { WRITE(16 * KIB) }, { WRITE(16 * KIB) } });
RULE(bbr_with_fq, NONE, .algorithm = "bbr", .queue = QUEUE_FQ,
     .rounds = { { WRITE(16 * KIB) }, { WRITE(16 * KIB) } });
RULE(dctcp, NONE, .algorithm = "dctcp", .ecn = true, .rounds = { { WRITE(100 * KIB) } });
RULE(low_mark, NONE, .notsent_lowat = 1, .rounds = { { WRITE(20000) }, { WRITE(9, 9, 9000) } });

FIXTURE_SETUP(rule)
{
	script_prepare();
}

FIXTURE_TEARDOWN(rule)
{
	story_free(&self->kernel);
}

TEST_F_TIMEOUT(rule, is_the_kernels, SECONDS)
{
	const struct script *script = complete(&variant->script);
	struct story *kernel = &self->kernel, *ours = &self->ours;

	script_play(script, BY_KERNEL, NULL, kernel);
	for (enum carrier carrier = BY_MODULE; carrier <= BY_RINGS; carrier++) {
		script_play(script, carrier, kernel, ours);
		for (int i = 0; i < script->count; i++) {
			const struct outcome *outcome = &ours->outcomes[i];
			bool is_long = script->rounds[i].writes[0] > 64 * KIB;

			EXPECT_TRUE(outcome->began_migrated);
			EXPECT_EQ(i + 1 < script->count ? 0 : variant->recall, outcome->recall);
			EXPECT_TRUE(story_round_is_alike(kernel, ours, i, is_long)) {
				script_print(script, i);
				story_print_difference(kernel, ours, i, is_long);
			}
			if (script->notsent_lowat)
				EXPECT_GE(SCRIPT_TOLERANCE,
					  llabs(outcome->written - kernel->outcomes[i].written));
		}
		EXPECT_LE(variant->recall ? 20 : 100, ours->carried_percent);
		story_free(ours);
	}
}

static int64_t total_time(const struct story *story, int rounds, int64_t *longest)
{
	int64_t total = 0;

	*longest = 0;
	for (int i = 0; i < rounds; i++) {
		total += story->outcomes[i].duration;
		*longest = MAX(*longest, story->outcomes[i].duration);
	}
	return total;
}

FIXTURE(seeds) {
	struct story kernel, ours;
};

FIXTURE_SETUP(seeds)
{
	script_prepare();
}

FIXTURE_TEARDOWN(seeds)
{
}

/* BBR makes random choices once its startup is over, which is when it sets a threshold. */
static int predictable_rounds(const struct script *script, const struct story *kernel)
{
	int i = 0;

	while (i < script->count &&
	       (strcmp(script->algorithm, "bbr") || kernel->outcomes[i].ssthresh == INT32_MAX))
		i++;
	return i;
}

/* After one of the differences in compatibility.rst, the rest of a script cannot be compared. */
TEST_F_TIMEOUT(seeds, are_nearly_always_alike, SECONDS)
{
	int first = atoi(getenv("SPLITSTACK_TEST_SEED") ?: "1");
	int count = atoi(getenv("SPLITSTACK_TEST_SEEDS") ?: "0") ?: SEEDS;
	int alike = 0, unlike = 0, carried = 0, rounds, i;
	int64_t times[2] = { 0 }, longest;
	static struct script script;

	for (int seed = first; seed < first + count; seed++) {
		script_generate(&script, seed);
		script_play(&script, BY_KERNEL, NULL, &self->kernel);
		script_play(&script, seed % 2 ? BY_MODULE : BY_RINGS, &self->kernel, &self->ours);
		rounds = predictable_rounds(&script, &self->kernel);
		for (i = 0; i < rounds; i++)
			if (!story_round_is_alike(&self->kernel, &self->ours, i, true))
				break;
		alike += i;
		if (i < rounds) {
			unlike++;
			script_print(&script, i);
			story_print_difference(&self->kernel, &self->ours, i, true);
		}
		times[0] += total_time(&self->kernel, script.count, &longest);
		times[1] += total_time(&self->ours, script.count, &longest);
		carried += self->ours.carried_percent;
		story_free(&self->kernel);
		story_free(&self->ours);
	}
	TH_LOG("%d rounds alike and %d not, at %.3f of the kernel's speed; %d%% carried", alike,
	       unlike, (double)times[0] / times[1], carried / count);
	EXPECT_GE(alike, 19 * unlike);
	EXPECT_GE(100 * times[0], 97 * times[1]);
	EXPECT_GE(carried / count, 60);
}

FIXTURE(path) {
	struct story kernel, ours;
};

/* The first round is repeated. The library migrates the session as it sees fit. */
FIXTURE_VARIANT(path) {
	int carried_percent;	/* at least */
	struct script script;
};

#define PATH(name, least, ...) \
	FIXTURE_VARIANT_ADD(path, name) { least, { .count = SCRIPT_ROUNDS_MAX, __VA_ARGS__ } }
#define REPLIES(...)	.rounds = { { WRITE(16 * KIB), __VA_ARGS__ } }

PATH(clean, 80, REPLIES());
PATH(loss_1_in_1000, 60, REPLIES(.loss = 1));
PATH(loss_1_in_100, 15, REPLIES(.loss = 10));
PATH(loss_1_in_10, 2, REPLIES(.loss = 100));
PATH(loss_without_sack, 15, .no_sack = true, REPLIES(.loss = 10));
PATH(lost_acknowledgments, 80, REPLIES(.ack_loss = 50));
PATH(reordering, 8, REPLIES(.lateness = 20));
PATH(duplication, 80, REPLIES(.duplication = 20));
PATH(marks, 8, .ecn = true, REPLIES(.marking = 20));
PATH(bbr, 80, .algorithm = "bbr", REPLIES());
PATH(bbr_with_fq, 80, .algorithm = "bbr", .queue = QUEUE_FQ, REPLIES());
PATH(bbr_with_loss, 15, .algorithm = "bbr", REPLIES(.loss = 10));
FIXTURE_VARIANT_ADD(path, slow_queue) {
	80, { .count = 8, .queue = QUEUE_100_MBIT, .rtt_us = 1000, .ack_delay_ms = 40,
	     .rounds = { { WRITE(MIB) } } }
};
FIXTURE_VARIANT_ADD(path, upload_through_fq) {
	80, { .count = 8, .queue = QUEUE_FQ, .mbits = 100, .rtt_us = 10 * MS,
	     .rounds = { { WRITE(MIB) } } }
};
FIXTURE_VARIANT_ADD(path, download_through_fq) {
	80, { .count = 8, .queue = QUEUE_FQ, .rounds = { { WRITE(1), .request = MIB } } }
};

FIXTURE_SETUP(path)
{
	script_prepare();
}

FIXTURE_TEARDOWN(path)
{
	story_free(&self->kernel);
	story_free(&self->ours);
}

TEST_F_TIMEOUT(path, is_as_fast, SECONDS)
{
	struct script script = variant->script;
	int64_t total[2], longest[2];

	script.seed = atoi(getenv("SPLITSTACK_TEST_SEED") ?: "1");
	for (int i = 1; i < script.count; i++)
		script.rounds[i] = script.rounds[0];
	script_play(complete(&script), BY_KERNEL, NULL, &self->kernel);
	script_play(complete(&script), BY_DEFAULT, &self->kernel, &self->ours);
	total[0] = total_time(&self->kernel, script.count, &longest[0]);
	total[1] = total_time(&self->ours, script.count, &longest[1]);
	TH_LOG("the mean reply at %.3f of the kernel's speed, the longest at %.3f; %d%% carried",
	       (double)total[0] / total[1], (double)longest[0] / longest[1],
	       self->ours.carried_percent);
	EXPECT_GE(100 * total[0], 97 * total[1]);
	EXPECT_GE(100 * longest[0], 90 * longest[1]);
	EXPECT_GE(self->ours.carried_percent, variant->carried_percent);
}

TEST_HARNESS_MAIN
