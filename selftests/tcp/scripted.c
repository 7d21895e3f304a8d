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

FIXTURE_VARIANT_ADD(rule, three_duplicates) {
	.recall = SPLITSTACK_REASON_LOSS,
	.script = {
		.no_sack = true,
		.rounds = { { .writes = { 1 } }, { .writes = { 5792 }, .lose = 1 } },
	},
};

FIXTURE_VARIANT_ADD(rule, three_sacks) {
	.recall = SPLITSTACK_REASON_LOSS,
	.script = {
		.rounds = { { .writes = { 1 } }, { .writes = { 5792 }, .lose = 1 } },
	},
};

FIXTURE_VARIANT_ADD(rule, one_sack) {
	.recall = SPLITSTACK_REASON_LOSS,
	.script = {
		.rounds = { { .writes = { 1 } }, { .writes = { 5792 }, .lose = 7 } },
	},
};

FIXTURE_VARIANT_ADD(rule, loss_in_a_long_reply) {
	.recall = SPLITSTACK_REASON_LOSS,
	.script = {
		.rounds = { { .writes = { 1 } }, { .writes = { 60000 }, .lose = 0x41000 } },
	},
};

FIXTURE_VARIANT_ADD(rule, loss_among_short_writes) {
	.recall = SPLITSTACK_REASON_LOSS,
	.script = {
		.rounds = { { .writes = { 9, 9, 9, 9 }, .gap_ms = 3, .lose = 2 } },
	},
};

FIXTURE_VARIANT_ADD(rule, lost_tail) {
	.recall = SPLITSTACK_REASON_LOSS,
	.script = {
		.rounds = { { .writes = { 1 } }, { .writes = { 5792 }, .lose = 15 } },
	},
};

FIXTURE_VARIANT_ADD(rule, lost_tail_without_sack) {
	.recall = SPLITSTACK_REASON_OVERDUE,
	.script = {
		.no_sack = true, .rtt_us = 20 * MS,
		.rounds = { { .writes = { 1 } }, { .writes = { 5792 }, .lose = 12 } },
	},
};

FIXTURE_VARIANT_ADD(rule, lone_segment_lost) {
	.script = {
		.rtt_us = 20 * MS,
		.rounds = { { .writes = { 1 } }, { .writes = { 9 }, .lose = 1 } },
	},
};

/* The kernel rounds the timer for idleness, which runs out meanwhile, by a quarter second. */
FIXTURE_VARIANT_ADD(rule, tail_lost_as_idleness_is_tested) {
	.recall = SPLITSTACK_REASON_LOSS,
	.script = {
		.rtt_us = 10 * MS,
		.rounds = {
			{ .writes = { 1 } },
			{ .writes = { 1 }, .pause_ms = 3000 },
			{ .writes = { 5792 }, .lose = 15, .pause_ms = 1990 },
		},
	},
};

FIXTURE_VARIANT_ADD(rule, loss_that_a_probe_repairs) {
	.script = {
		.rtt_us = 20 * MS,
		.rounds = {
			{ .writes = { 1 } },
			{ .writes = { 5792 }, .lose = 8 },
			{ .writes = { 1 } },
		},
	},
};

FIXTURE_VARIANT_ADD(rule, needless_probe) {
	.script = {
		.rtt_us = 2 * MS, .ack_delay_ms = 40, .ecn = true,
		.rounds = {
			{ .writes = { 2896 } },
			{ .writes = { 9, 9, 9 }, .gap_ms = 1 },
			{ .writes = { 20000 } },
		},
	},
};

FIXTURE_VARIANT_ADD(rule, probe_with_new_data) {
	.recall = SPLITSTACK_REASON_LOSS,
	.script = {
		.rounds = { { .writes = { 1 } }, { .writes = { 20000 }, .lose = 0x3ff } },
	},
};

FIXTURE_VARIANT_ADD(rule, probe_lost_too) {
	.recall = SPLITSTACK_REASON_OVERDUE,
	.script = {
		.rtt_us = 20 * MS,
		.rounds = { { .writes = { 1 } }, { .writes = { 20000 }, .lose = 0x7ff } },
	},
};

FIXTURE_VARIANT_ADD(rule, doubled_segments) {
	.script = {
		.rounds = { { .writes = { 30000 }, .duplication = 200 } },
	},
};

FIXTURE_VARIANT_ADD(rule, too_big) {
	.recall = SPLITSTACK_REASON_MTU,
	.script = {
		.rounds = { { .writes = { 1 } }, { .writes = { 9000 }, .mtu = 1400 } },
	},
};

FIXTURE_VARIANT_ADD(rule, too_big_for_ipv6) {
	.recall = SPLITSTACK_REASON_MTU,
	.script = {
		.ipv6 = true,
		.rounds = { { .writes = { 1 } }, { .writes = { 9000 }, .mtu = 1400 } },
	},
};

FIXTURE_VARIANT_ADD(rule, congestion_mark) {
	.recall = SPLITSTACK_REASON_CONGESTION,
	.script = {
		.ecn = true, .mbits = 50,
		.rounds = { { .writes = { 40000 }, .marking = 200 } },
	},
};

FIXTURE_VARIANT_ADD(rule, passed_acknowledgment) {
	.script = {
		.rounds = {
			{ .writes = { 3000 } },
			{ .writes = { 9 }, .ack_passed = true },
			{ .writes = { 3000 }, .ack_passed = true, .pause_ms = 30 },
		},
	},
};

FIXTURE_VARIANT_ADD(rule, doubled_acknowledgments) {
	.script = {
		.rounds = { { .writes = { 30000 }, .ack_duplication = 500 } },
	},
};

FIXTURE_VARIANT_ADD(rule, closed_window) {
	.recall = SPLITSTACK_REASON_WINDOW,
	.script = {
		.buffer = 64 * 362, .rtt_us = 20 * MS,
		.rounds = { { .writes = { 26000 }, .stall_ms = 2000 } },
	},
};

FIXTURE_VARIANT_ADD(rule, segments_grow_with_the_window) {
	.script = {
		.buffer = 1024,
		.rounds = {
			{ .writes = { 512 } },
			{ .writes = { 1 }, .buffer = MIB },
			{ .writes = { 5000 } },
		},
	},
};

FIXTURE_VARIANT_ADD(rule, slow_start) {
	.script = {
		.ack_delay_ms = 10,
		.rounds = { { .writes = { 200 * KIB } } },
	},
};

FIXTURE_VARIANT_ADD(rule, without_offload) {
	.script = {
		.no_offload = true,
		.rounds = { { .writes = { 200 * KIB } } },
	},
};

FIXTURE_VARIANT_ADD(rule, hystart) {
	.script = {
		.mbits = 10, .rtt_us = 30 * MS,
		.rounds = { { .writes = { 300 * KIB } } },
	},
};

FIXTURE_VARIANT_ADD(rule, restart_after_idle) {
	.script = {
		.rounds = {
			{ .writes = { 100 * KIB } },
			{ .writes = { 50 * KIB }, .pause_ms = 300 },
			{ .writes = { 50 * KIB }, .pause_ms = 3000 },
		},
	},
};

/* Each acknowledgment puts the decay off, so that takes pauses of exactly the timeout. */
FIXTURE_VARIANT_ADD(rule, unused_window) {
	.script = {
		.rtt_us = 300,
		.rounds = {
			{ .writes = { 60000 } },
			{ .writes = { 9, 9, 9, 9 }, .gap_ms = 200 },
			{ .writes = { 9, 9, 9, 9 }, .gap_ms = 204 },
		},
	},
};

FIXTURE_VARIANT_ADD(rule, tuned_route) {
	.script = {
		.tuned_route = true, .rtt_us = 10 * MS,
		.rounds = {
			{ .writes = { 100 * KIB } },
			{ .writes = { 50 * KIB }, .pause_ms = 3000 },
			{ .writes = { 9 }, .lose = 1 },
		},
	},
};

FIXTURE_VARIANT_ADD(rule, nagle) {
	.script = {
		.nagle = true,
		.rounds = { { .writes = { 9, 9, 3000, 9 }, .gap_ms = 5 } },
	},
};

FIXTURE_VARIANT_ADD(rule, more) {
	.script = {
		.rounds = { { .writes = { 9, 1439, 2000, 9 }, .more = true } },
	},
};

FIXTURE_VARIANT_ADD(rule, paced_by_fq) {
	.script = {
		.queue = QUEUE_FQ,
		.rounds = { { .writes = { 1 } }, { .writes = { 200 * KIB } } },
	},
};

FIXTURE_VARIANT_ADD(rule, bbr) {
	.script = {
		.algorithm = "bbr",
		.rounds = { { .writes = { 16 * KIB } }, { .writes = { 16 * KIB } } },
	},
};

FIXTURE_VARIANT_ADD(rule, bbr_with_fq) {
	.script = {
		.algorithm = "bbr", .queue = QUEUE_FQ,
		.rounds = { { .writes = { 16 * KIB } }, { .writes = { 16 * KIB } } },
	},
};

FIXTURE_VARIANT_ADD(rule, dctcp) {
	.script = {
		.algorithm = "dctcp", .ecn = true,
		.rounds = { { .writes = { 100 * KIB } } },
	},
};

FIXTURE_VARIANT_ADD(rule, low_mark) {
	.script = {
		.notsent_lowat = 1,
		.rounds = { { .writes = { 20000 } }, { .writes = { 9, 9, 9000 } } },
	},
};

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

FIXTURE_VARIANT_ADD(path, clean) {
	.carried_percent = 80,
	.script = {
		.rounds = { { .writes = { 16 * KIB } } },
	},
};

FIXTURE_VARIANT_ADD(path, loss_1_in_1000) {
	.carried_percent = 60,
	.script = {
		.rounds = { { .writes = { 16 * KIB }, .loss = 1 } },
	},
};

FIXTURE_VARIANT_ADD(path, loss_1_in_100) {
	.carried_percent = 15,
	.script = {
		.rounds = { { .writes = { 16 * KIB }, .loss = 10 } },
	},
};

FIXTURE_VARIANT_ADD(path, loss_1_in_10) {
	.carried_percent = 2,
	.script = {
		.rounds = { { .writes = { 16 * KIB }, .loss = 100 } },
	},
};

FIXTURE_VARIANT_ADD(path, loss_without_sack) {
	.carried_percent = 15,
	.script = {
		.no_sack = true,
		.rounds = { { .writes = { 16 * KIB }, .loss = 10 } },
	},
};

FIXTURE_VARIANT_ADD(path, lost_acknowledgments) {
	.carried_percent = 80,
	.script = {
		.rounds = { { .writes = { 16 * KIB }, .ack_loss = 50 } },
	},
};

FIXTURE_VARIANT_ADD(path, reordering) {
	.carried_percent = 8,
	.script = {
		.rounds = { { .writes = { 16 * KIB }, .lateness = 20 } },
	},
};

FIXTURE_VARIANT_ADD(path, duplication) {
	.carried_percent = 80,
	.script = {
		.rounds = { { .writes = { 16 * KIB }, .duplication = 20 } },
	},
};

FIXTURE_VARIANT_ADD(path, marks) {
	.carried_percent = 8,
	.script = {
		.ecn = true,
		.rounds = { { .writes = { 16 * KIB }, .marking = 20 } },
	},
};

FIXTURE_VARIANT_ADD(path, bbr) {
	.carried_percent = 80,
	.script = {
		.algorithm = "bbr",
		.rounds = { { .writes = { 16 * KIB } } },
	},
};

FIXTURE_VARIANT_ADD(path, bbr_with_fq) {
	.carried_percent = 80,
	.script = {
		.algorithm = "bbr", .queue = QUEUE_FQ,
		.rounds = { { .writes = { 16 * KIB } } },
	},
};

FIXTURE_VARIANT_ADD(path, bbr_with_loss) {
	.carried_percent = 15,
	.script = {
		.algorithm = "bbr",
		.rounds = { { .writes = { 16 * KIB }, .loss = 10 } },
	},
};

FIXTURE_VARIANT_ADD(path, slow_queue) {
	.carried_percent = 80,
	.script = {
		.count = 8, .queue = QUEUE_100_MBIT, .rtt_us = 1000, .ack_delay_ms = 40,
		.rounds = { { .writes = { MIB } } },
	},
};

FIXTURE_VARIANT_ADD(path, upload_through_fq) {
	.carried_percent = 80,
	.script = {
		.count = 8, .queue = QUEUE_FQ, .mbits = 100, .rtt_us = 10 * MS,
		.rounds = { { .writes = { MIB } } },
	},
};

FIXTURE_VARIANT_ADD(path, download_through_fq) {
	.carried_percent = 80,
	.script = {
		.count = 8, .queue = QUEUE_FQ,
		.rounds = { { .writes = { 1 }, .request = MIB } },
	},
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
	script.count = script.count ?: SCRIPT_ROUNDS_MAX;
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
