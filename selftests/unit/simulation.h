/* SPDX-License-Identifier: GPL-2.0 */
/* A module and its peer, as uapi/splitstack.h describes them, on a virtual clock. */
#ifndef SELFTESTS_UNIT_SIMULATION_H
#define SELFTESTS_UNIT_SIMULATION_H

#include <string.h>

#include "selftests/support/checked.h"
#include "slot.h"

#define SIM_HOLD_TICKS	200
#define SIM_ACK_TICKS	40

/* Offsets in the streams; position() turns one into the ring's terms. */
struct simulation {
	struct slot slot;
	uint64_t random;
	uint64_t now;
	uint32_t start;
	uint32_t mss;

	uint64_t acked, sent, small;
	uint32_t send_buffer, peer_window, flags;
	uint64_t flush_at;	/* 0 if the timer is off */

	uint64_t arrived, told, edge;
	uint32_t window;
	uint64_t ack_at;
};

static inline uint32_t position(const struct simulation *sim, uint64_t offset)
{
	return sim->start + offset;
}

static inline uint64_t sim_produced(const struct simulation *sim)
{
	return (uint32_t)(sim->slot.control->tx.produced - sim->start);
}

static inline uint64_t sim_consumed(const struct simulation *sim)
{
	return (uint32_t)(sim->slot.control->rx.consumed - sim->start);
}

static inline void sim_publish(const struct simulation *sim)
{
	struct splitstack_tx *tx = &sim->slot.control->tx;
	struct splitstack_rx *rx = &sim->slot.control->rx;

	tx->acked = position(sim, sim->acked);
	tx->sent = position(sim, sim->sent);
	tx->small = position(sim, sim->small);
	tx->limit = tx->acked + sim->send_buffer;
	tx->mss = sim->mss;
	tx->flags = sim->flags;
	rx->produced = position(sim, sim->arrived);
	rx->acked = position(sim, sim->told);
	rx->edge = position(sim, sim->edge);
	rx->window = sim->window;
	rx->mss = sim->mss;
}

/* The length of the segment that the module would send if it looked now. */
static inline uint32_t sim_next_segment(const struct simulation *sim, bool more, bool flush)
{
	uint32_t len = size_min(sim_produced(sim) - sim->sent, sim->mss);

	if (sim->sent + len > sim->acked + sim->peer_window)
		return 0;
	if (len == sim->mss || flush)
		return len;
	if (more || (sim->flags & SPLITSTACK_TX_CORK))
		return 0;
	return (sim->flags & SPLITSTACK_TX_NODELAY) || sim->small <= sim->acked ? len : 0;
}

static inline void sim_transmit(struct simulation *sim, bool more, bool flush)
{
	uint32_t len;

	while ((len = sim_next_segment(sim, more, flush))) {
		sim->sent += len;
		if (len < sim->mss)
			sim->small = sim->sent;
	}
	if (sim->sent == sim_produced(sim))
		sim->flush_at = 0;
	else if (!sim->flush_at || flush)
		sim->flush_at = sim->now + SIM_HOLD_TICKS;
	sim_publish(sim);
}

/* Bytes are checked as late as they might be retransmitted. */
static inline void sim_check_ring(const struct simulation *sim, uint64_t end)
{
	if (!checked_match(ring_at(&sim->slot.tx, position(sim, sim->acked)), end - sim->acked,
			   sim->acked))
		errx(1, "the TX ring is wrong");
}

static inline void sim_peer_acknowledges(struct simulation *sim)
{
	uint64_t end = sim->acked + checked_random(&sim->random, sim->sent - sim->acked + 1);

	/* A peer is silent unless it has news. */
	if (end == sim->acked && sim->peer_window)
		return;
	sim_check_ring(sim, end);
	sim->acked = end;
	sim->peer_window = sim->mss * checked_random(&sim->random, 8);
	sim_transmit(sim, false, false);
}

static inline void sim_acknowledge(struct simulation *sim)
{
	if (sim_consumed(sim) + sim->window >= sim->arrived + sim->mss)
		sim->edge = sim_consumed(sim) + sim->window;
	sim->told = sim->arrived;
	sim->ack_at = 0;
	sim_publish(sim);
}

/* The peer avoids silly windows: it waits until its whole segment fits. */
static inline void sim_peer_sends(struct simulation *sim)
{
	uint32_t len = size_min(1 + checked_random(&sim->random, 2 * sim->mss), sim->mss);

	if (sim->arrived + len > sim->edge)
		return;
	memcpy(ring_at(&sim->slot.rx, position(sim, sim->arrived)), checked_bytes(sim->arrived),
	       len);
	sim->arrived += len;
	sim->ack_at = sim->ack_at ?: sim->now + SIM_ACK_TICKS;
	if (sim->arrived - sim->told > sim->mss)
		sim_acknowledge(sim);
	sim_publish(sim);
}

/* One tick of all that happens without the program. */
static inline void sim_tick(struct simulation *sim)
{
	if (sim->slot.control->tx.produced & SPLITSTACK_GONE)
		return;
	sim->now++;
	if (!checked_random(&sim->random, 3))
		sim_peer_acknowledges(sim);
	if (!checked_random(&sim->random, 3))
		sim_peer_sends(sim);
	if (sim->now == sim->flush_at)
		sim_transmit(sim, false, true);
	if (sim->now == sim->ack_at)
		sim_acknowledge(sim);
}

/* Migrates a new connection into @slot, a little before its positions wrap. */
static inline void sim_start(struct simulation *sim, const struct slot *slot, uint64_t seed)
{
	*sim = (struct simulation) { .slot = *slot, .random = seed };
	sim->start = -checked_random(&sim->random, 20000);
	sim->mss = 100 + checked_random(&sim->random, 1400);
	sim->flags = checked_random(&sim->random, 4);
	sim->send_buffer = 1 + checked_random(&sim->random, 2 * RING_SIZE);
	sim->peer_window = sim->mss;
	sim->window = sim->mss + checked_random(&sim->random, 8 * sim->mss);
	sim->edge = sim->window;
	fake_migrate(&sim->slot, sim->start);
	sim->slot.control->rx.flags = checked_random(&sim->random, 2) * SPLITSTACK_RX_INTERACTIVE;
	sim_publish(sim);
}

#endif
