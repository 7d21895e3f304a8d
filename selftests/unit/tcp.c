// SPDX-License-Identifier: GPL-2.0
/* The TCP engine's decisions, one state at a time. Positions count from just before their wrap. */
#include "kselftest_harness.h"
#include "slot.h"
#include "userlib/ring/tcp.c"

#define START	(UINT32_MAX - 50)
#define MSS	1000
#define NODELAY	SPLITSTACK_TX_NODELAY
#define CORK	SPLITSTACK_TX_CORK

static struct slot slot_with_queue(uint32_t queued, uint32_t limit)
{
	struct slot slot = fake_slot(START + queued);

	slot.control->tx.acked = START;
	slot.control->tx.limit = START + limit;
	slot.control->tx.mss = MSS;
	return slot;
}

TEST(tcp_reserve_keeps_to_buffer_and_ring)
{
	static const struct {
		uint32_t queued, limit, len;
		enum outcome outcome;
		uint32_t granted;
	} cases[] = {
		{ 0, 5000, 100, RING_READY, 100 },
		{ 4990, 5000, 100, RING_READY, 10 },
		{ 5000, 5000, 100, RING_BLOCKED, 0 },
		{ 6000, 5000, 100, RING_BLOCKED, 0 },
		{ 1, 2 * RING_SIZE, RING_SIZE - 1, RING_READY, RING_SIZE - 1 },
		{ 1, 2 * RING_SIZE, RING_SIZE, RING_TOO_SMALL, RING_SIZE + 1 },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct slot slot = slot_with_queue(cases[i].queued, cases[i].limit);
		struct span span;

		EXPECT_EQ(cases[i].outcome, tcp_reserve(&slot, cases[i].len, &span));
		EXPECT_EQ(cases[i].granted, span.len);
	}
}

TEST(tcp_commit_sent_rings_only_when_needed)
{
	static const struct {
		const char *name;
		enum tcp_commit commit;
		uint32_t len, flight, unsent, small, flags;
		bool more;
	} cases[] = {
		{ "idle", TCP_NOTIFY, 1, .flight = 0 },
		{ "Nagle holds", TCP_QUIET, 1, .flight = 100, .small = 100 },
		{ "only full segments in flight", TCP_NOTIFY, 1, .flight = MSS },
		{ "no delay", TCP_NOTIFY, 1, .flight = 100, .small = 100, .flags = NODELAY },
		{ "segment filled", TCP_NOTIFY, 1, .flight = 100, .small = 100, .unsent = MSS - 1 },
		{ "window is the limit", TCP_QUIET, MSS, .flight = MSS, .unsent = MSS },
		{ "cork starts its timer", TCP_NOTIFY, 1, .flags = CORK },
		{ "cork's timer runs", TCP_QUIET, 1, .unsent = 1, .flags = CORK },
		{ "cork beats no delay", TCP_QUIET, 1, .flight = MSS, .flags = CORK | NODELAY },
		{ "corked segment filled", TCP_NOTIFY, 1, .unsent = MSS - 1, .flags = CORK },
		{ "more to come", TCP_QUIET, 1, .unsent = 1, .more = true },
		{ "no more to come", TCP_NOTIFY, 1, .unsent = 1 },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct slot slot = slot_with_queue(cases[i].flight + cases[i].unsent, RING_SIZE);
		struct span span;

		slot.control->tx.sent = START + cases[i].flight;
		slot.control->tx.small = START + cases[i].small;
		slot.control->tx.flags = cases[i].flags;
		ASSERT_EQ(RING_READY, tcp_reserve(&slot, cases[i].len, &span));
		EXPECT_EQ(cases[i].commit, tcp_commit_sent(&slot, &span, span.len, cases[i].more))
			TH_LOG("%s", cases[i].name);
	}
}

TEST(tcp_commit_read_rings_only_when_needed)
{
	static const struct {
		const char *name;
		enum tcp_commit commit;
		uint32_t unread, len, offered, owed, flags;
	} cases[] = {
		{ "wide window", TCP_QUIET, 100, 100, .offered = 9000 },
		{ "owed", TCP_NOTIFY, 100, 100, .offered = 9000, .owed = 100 },
		{ "owed, with more to read", TCP_QUIET, 100, 99, .offered = 9000, .owed = 100 },
		{ "a reply will carry it", TCP_QUIET, 100, 100, 9000, 100,
		  SPLITSTACK_RX_INTERACTIVE },
		{ "silly window", TCP_QUIET, 10000, MSS - 1, .offered = 0 },
		{ "room for a segment", TCP_NOTIFY, 10000, MSS, .offered = 0 },
		{ "not yet doubled", TCP_QUIET, 8000, 1999, .offered = 2000 },
		{ "doubled", TCP_NOTIFY, 8000, 2000, .offered = 2000 },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct slot slot = fake_slot(START);
		struct splitstack_rx *rx = &slot.control->rx;
		struct span span;

		rx->produced += cases[i].unread;
		rx->acked = rx->produced - cases[i].owed;
		rx->edge = rx->produced + cases[i].offered;
		rx->flags = cases[i].flags;
		rx->window = 10000;
		rx->mss = MSS;
		ASSERT_EQ(RING_READY, ring_peek(&slot, &span));
		EXPECT_EQ(cases[i].commit, tcp_commit_read(&slot, &span, cases[i].len))
			TH_LOG("%s", cases[i].name);
	}
}

TEST(ring_peek_passes_on_ask_only_when_empty)
{
	struct slot slot = fake_slot(START);
	struct span span;

	EXPECT_EQ(RING_BLOCKED, ring_peek(&slot, &span));
	slot.control->rx.flags = SPLITSTACK_RX_ASK;
	EXPECT_EQ(RING_ASK, ring_peek(&slot, &span));
	slot.control->rx.produced++;
	EXPECT_EQ(RING_READY, ring_peek(&slot, &span));
}

TEST(ring_of_a_later_migration_is_gone)
{
	struct slot slot = slot_with_queue(0, RING_SIZE), stale = slot;
	struct span sending, reading;

	slot.control->rx.produced++;
	ASSERT_EQ(RING_READY, tcp_reserve(&stale, 1, &sending));
	ASSERT_EQ(RING_READY, ring_peek(&stale, &reading));
	EXPECT_TRUE(ring_is_unchanged(&stale, &reading));
	fake_migrate(&slot, START);
	EXPECT_FALSE(ring_is_unchanged(&stale, &reading));
	EXPECT_EQ(TCP_RECALLED, tcp_commit_sent(&stale, &sending, 1, false));
	EXPECT_EQ(TCP_RECALLED, tcp_commit_read(&stale, &reading, 1));
	EXPECT_EQ(RING_RECALLED, tcp_reserve(&stale, 1, &sending));
	EXPECT_EQ(RING_RECALLED, ring_peek(&stale, &reading));
}

/* Two slots with both lanes open, whose positions are about to wrap. */
static void join(struct slot ends[2])
{
	static struct splitstack_control controls[2];

	for (int i = 0; i < 2; i++) {
		ends[i] = (struct slot) {
			.control = &controls[i], .tx = fake_ring(), .rx = fake_ring(),
			.generation = i,
		};
		fake_migrate(&ends[i], START);
		controls[i].tx.flags = SPLITSTACK_TX_LANE;
		controls[i].tx.buffer = 1000;
		controls[i].rx.taken = controls[i].rx.consumed;
		controls[i].rx.promised = START;
	}
	for (int i = 0; i < 2; i++)
		ends[!i].peer = (struct view) {
			.control = &controls[i], .tx = ends[i].tx, .generation = ends[i].generation,
		};
}

static enum tcp_commit send_some(const struct slot *slot, uint32_t len)
{
	struct span span;

	if (tcp_reserve(slot, len, &span) != RING_READY || span.len != len)
		return TCP_RECALLED;
	return tcp_commit_sent(slot, &span, len, false);
}

TEST(lane_rings_only_for_those_who_wait)
{
	struct slot ends[2];
	struct span span;

	join(ends);
	EXPECT_EQ(TCP_QUIET, send_some(&ends[0], 400));
	ends[1].control->rx.wake = 1;
	EXPECT_EQ(TCP_NOTIFY, send_some(&ends[0], 600));
	EXPECT_EQ(RING_BLOCKED, tcp_reserve(&ends[0], 1, &span));

	ends[0].control->tx.wake_below = 500;
	ASSERT_EQ(RING_READY, ring_peek(&ends[1], &span));
	EXPECT_EQ(1000U, span.len);
	EXPECT_EQ(ring_at(&ends[0].tx, START), span.data);
	EXPECT_EQ(TCP_QUIET, tcp_commit_read(&ends[1], &span, 500));
	ASSERT_EQ(RING_READY, ring_peek(&ends[1], &span));
	EXPECT_EQ(TCP_NOTIFY, tcp_commit_read(&ends[1], &span, 1));
	ASSERT_EQ(RING_READY, tcp_reserve(&ends[0], 1000, &span));
	EXPECT_EQ(501U, span.len);
}

TEST(lane_follows_the_rx_ring)
{
	struct slot ends[2];
	struct span span;

	join(ends);
	ends[1].control->rx.produced += 10;
	ASSERT_EQ(TCP_QUIET, send_some(&ends[0], 20));
	ASSERT_EQ(RING_READY, ring_peek(&ends[1], &span));
	EXPECT_EQ(10U, span.len);
	EXPECT_TRUE(ring_has_seam(&ends[1], &span));
	ASSERT_NE(TCP_RECALLED, tcp_commit_read(&ends[1], &span, 10));
	ASSERT_EQ(RING_READY, ring_peek(&ends[1], &span));
	EXPECT_EQ(20U, span.len);
	EXPECT_FALSE(ring_has_seam(&ends[1], &span));
}

TEST(lane_with_a_wrong_word_is_gone)
{
	struct slot ends[2];
	struct span span;
	__u64 word, wrong[4];

	join(ends);
	word = ends[0].control->tx.produced;
	wrong[0] = word - 1;
	wrong[1] = word | SPLITSTACK_GONE;
	wrong[2] = (uint32_t)word;
	wrong[3] = word >> 32 << 32 | (START + RING_SIZE + 1);
	for (size_t i = 0; i < ARRAY_SIZE(wrong); i++) {
		ends[0].control->tx.produced = wrong[i];
		EXPECT_EQ(RING_RECALLED, ring_peek(&ends[1], &span));
	}
	ends[0].control->rx.taken++;
	EXPECT_EQ(RING_RECALLED, tcp_reserve(&ends[1], 1, &span));

	/* A blind view, just after the positions have wrapped. */
	ends[1].control->tx.produced -= START - 10;
	ends[0].control->rx.taken = 0;
	EXPECT_EQ(RING_RECALLED, tcp_reserve(&ends[1], 1, &span));
}

TEST_HARNESS_MAIN
