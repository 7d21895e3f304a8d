// SPDX-License-Identifier: GPL-2.0
/* The TCP engine against a simulated module, which acts between any two of its steps. */
#include "kselftest_harness.h"
#include "selftests/support/checked.c"
#include "simulation.h"
#include "userlib/ring/tcp.c"

#define DRAIN_TICKS	100000

FIXTURE(program) {
	struct slot slot;
	struct simulation sim;
	uint64_t accepted, read;
	unsigned int steps, recall_at;
	unsigned int quiet, lost;
};

FIXTURE_SETUP(program)
{
	self->slot = fake_slot(0);
}

FIXTURE_TEARDOWN(program)
{
}

static void program_start(struct _test_data_program *self, uint64_t seed, unsigned int recall_at)
{
	sim_start(&self->sim, &self->slot, checked_seed() << 32 | seed);
	self->accepted = 0;
	self->read = 0;
	self->steps = 0;
	self->recall_at = recall_at;
}

static void program_is_preempted(struct _test_data_program *self)
{
	if (++self->steps == self->recall_at)
		fake_recall(&self->sim.slot);
	while (!checked_random(&self->sim.random, 3))
		sim_tick(&self->sim);
}

static uint32_t program_length(struct simulation *sim)
{
	return 1 + checked_random(&sim->random, checked_random(&sim->random, 4) ? 200 : 5000);
}

static void program_send(struct __test_metadata *_metadata, struct _test_data_program *self)
{
	struct simulation *sim = &self->sim;
	bool more = !checked_random(&sim->random, 3);
	enum tcp_commit commit;
	struct span span;

	if (tcp_reserve(&sim->slot, program_length(sim), &span) != RING_READY)
		return;
	ASSERT_LE(self->accepted + span.len - sim->acked, size_min(sim->send_buffer, RING_SIZE));
	program_is_preempted(self);
	memcpy(span.data, checked_bytes(self->accepted), span.len);
	program_is_preempted(self);
	commit = tcp_commit_sent(&sim->slot, &span, span.len, more);
	self->lost += commit == TCP_RECALLED;
	self->accepted += commit == TCP_RECALLED ? 0 : span.len;
	if (commit == TCP_NOTIFY)
		sim_transmit(sim, more, false);
	if (commit != TCP_QUIET)
		return;
	/* The doorbell would have sent nothing, and the module is sure to look again. */
	self->quiet++;
	ASSERT_EQ(0U, sim_next_segment(sim, more, false));
	ASSERT_TRUE(sim->sent > sim->acked || sim->flush_at);
}

static void program_receive(struct __test_metadata *_metadata, struct _test_data_program *self)
{
	struct simulation *sim = &self->sim;
	enum tcp_commit commit;
	struct span span;
	uint32_t len;

	if (ring_peek(&sim->slot, &span) != RING_READY)
		return;
	len = size_min(span.len, program_length(sim));
	program_is_preempted(self);
	ASSERT_TRUE(checked_match(span.data, len, self->read));
	commit = tcp_commit_read(&sim->slot, &span, len);
	self->lost += commit == TCP_RECALLED;
	self->read += commit == TCP_RECALLED ? 0 : len;
	if (commit == TCP_NOTIFY)
		sim_acknowledge(sim);
	if (self->read < sim->arrived)
		return;
	/* No further read will come to the aid of a peer that waits. */
	ASSERT_GE(sim->edge - sim->arrived, (uint64_t)sim->mss);
	if (!(sim->slot.control->rx.flags & SPLITSTACK_RX_INTERACTIVE))
		ASSERT_EQ(sim->arrived, sim->told);
}

static void program_run(struct __test_metadata *_metadata, struct _test_data_program *self,
			int calls)
{
	while (calls--) {
		program_is_preempted(self);
		if (checked_random(&self->sim.random, 2))
			program_send(_metadata, self);
		else
			program_receive(_metadata, self);
	}
	/* The commit words are all that an import has to go by. */
	ASSERT_EQ(self->accepted, sim_produced(&self->sim));
	ASSERT_EQ(self->read, sim_consumed(&self->sim));
	sim_check_ring(&self->sim, self->accepted);
}

TEST_F(program, streams_are_exact_and_never_stranded)
{
	struct simulation *sim = &self->sim;
	unsigned int wrapped = 0;

	for (int seed = 0; seed < 300; seed++) {
		program_start(self, seed, 0);
		program_run(_metadata, self, 2000);
		for (int i = 0; i < DRAIN_TICKS && sim->acked < self->accepted; i++)
			sim_tick(sim);
		ASSERT_EQ(self->accepted, sim->acked)
			TH_LOG("seed %d", seed);
		wrapped += position(sim, sim->acked) < sim->start &&
			   position(sim, self->read) < sim->start;
	}
	EXPECT_GT(wrapped, 250U);
	EXPECT_GT(self->quiet, 10000U);
	EXPECT_EQ(0U, self->lost);
}

TEST_F(program, recall_at_every_step)
{
	for (int seed = 0; seed < 20; seed++) {
		for (unsigned int step = 1; step <= 200; step++) {
			program_start(self, seed, step);
			program_run(_metadata, self, 200);
			ASSERT_TRUE(self->slot.control->tx.produced & SPLITSTACK_GONE);
		}
	}
	EXPECT_GT(self->lost, 1000U);
}

TEST_HARNESS_MAIN
