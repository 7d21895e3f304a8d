// SPDX-License-Identifier: GPL-2.0
/* Most seeds are small, so that a thousand can be afforded; a few are crowds. */
#include <stddef.h>
#include <string.h>
#include <sys/param.h>

#include "plan.h"
#include "selftests/support/checked.h"

#define KIB		1024U
#define MESSAGE_MAX	(1024 * KIB)
#define THREADS_MAX	24
/* These bound the calls and packets of one message, and so its cost. */
#define CALLS_MAX	96
#define BUFFERFULS_MAX	24
/* Enough round trips for rings, and then for a shortcut; and the most connections to make them. */
#define PRELUDE_TRIPS	84
#define PRELUDES_MAX	60

#define PICK(dice, ...) ({							\
	static const uint32_t choices_[] = { __VA_ARGS__ };			\
										\
	choices_[checked_random(dice, sizeof(choices_) / sizeof(*choices_))];	\
})

/* What the connections of one seed have in common. */
struct planner {
	struct plan *plan;
	uint64_t dice;
	uint32_t rounds;
	uint32_t exchanges;	/* the most that open a round */
	uint32_t message_max;
	uint32_t pause_max_ms;
	uint32_t fixed_percent;	/* of buffers that have a size set */
};

static bool chance(uint64_t *dice, uint32_t percent)
{
	return checked_random(dice, 100) < percent;
}

static uint32_t between(uint64_t *dice, uint32_t low, uint32_t high)
{
	return low + checked_random(dice, high - low + 1);
}

/* From 1 to @high, with each order of magnitude as likely as the next. */
static uint32_t any_magnitude(uint64_t *dice, uint32_t high)
{
	uint32_t top = high >> checked_random(dice, 32 - __builtin_clz(high));

	return between(dice, top / 2 + 1, top);
}

/* The same, but large half of the time. */
static uint32_t often_large(uint64_t *dice, uint32_t high)
{
	return chance(dice, 50) ? between(dice, high / 4, high) : any_magnitude(dice, high);
}

static int plan_buffer(struct planner *p)
{
	if (!chance(&p->dice, p->fixed_percent))
		return 0;
	return PICK(&p->dice, 4096, 16384, 32768, 65536, 65536, 100000, 200000, 200000);
}

static void plan_manner(struct planner *p, struct manner *manner)
{
	manner->style = checked_random(&p->dice, STYLE_COUNT);
	if (manner->style == STYLE_THREAD && p->plan->threads == THREADS_MAX)
		manner->style = STYLE_NGINX;
	p->plan->threads += manner->style == STYLE_THREAD;
	manner->read_size = PICK(&p->dice, 1000, 4096, 8192, 16384, 65536, 65536, PLAN_READ_MAX);
	manner->rcvbuf = plan_buffer(p);
	manner->sndbuf = chance(&p->dice, 50) ? plan_buffer(p) : 0;
	manner->nodelay = chance(&p->dice, 70);
}

static struct step *plan_step(struct planner *p, uint32_t from, uint32_t size)
{
	struct step *step = &p->plan->steps[p->plan->step_count++];

	*step = (struct step){ .from = from, .size = size, .write_size = size };
	p->plan->bytes += size;
	return step;
}

/* Short requests and replies, which make a session migrate, or find its shortcut again. */
static void plan_exchanges(struct planner *p)
{
	uint32_t count = between(&p->dice, p->exchanges / 2, p->exchanges);
	uint32_t size_max = PICK(&p->dice, 1, 100, 100, 2000);

	for (uint32_t i = 0; i < 2 * count; i++)
		plan_step(p, i % 2, between(&p->dice, 1, size_max));
}

static void plan_message(struct planner *p, const struct connection *c, uint32_t from)
{
	const struct manner *writer = &c->ends[from], *reader = &c->ends[!from];
	uint32_t size_max = MIN(p->message_max, reader->read_size * CALLS_MAX), write_size;
	struct step *step;

	if (writer->sndbuf)
		size_max = MIN(size_max, (uint32_t)writer->sndbuf * BUFFERFULS_MAX);
	if (reader->rcvbuf)
		size_max = MIN(size_max, (uint32_t)reader->rcvbuf * BUFFERFULS_MAX);
	step = plan_step(p, from, often_large(&p->dice, size_max));
	write_size = PICK(&p->dice, 100, 1000, 4096, 8192, 8192, 16384, 65536, CHECKED_RUN_MAX);
	step->write_size = MAX(write_size, step->size / CALLS_MAX);
	if (chance(&p->dice, 15))
		step->think_ms = any_magnitude(&p->dice, p->pause_max_ms);
	if (chance(&p->dice, 50)) {
		step->pause_ms = often_large(&p->dice, p->pause_max_ms);
		step->pause_at = chance(&p->dice, 50) ? 0 : checked_random(&p->dice, step->size);
	}
}

static void plan_connection(struct planner *p, struct connection *c)
{
	uint32_t index = c - p->plan->connections, from = 0;

	plan_manner(p, &c->ends[0]);
	plan_manner(p, &c->ends[1]);
	c->first_step = p->plan->step_count;
	if (index < PRELUDES_MAX && (p->plan->shortcut || (index + p->plan->seed) % 2))
		for (uint32_t i = 0; i < 2 * PRELUDE_TRIPS; i++)
			plan_step(p, i % 2, 1);
	for (uint32_t round = 0; round < p->rounds; round++) {
		plan_exchanges(p);
		from = chance(&p->dice, 50);
		for (uint32_t left = PICK(&p->dice, 1, 1, 2, 3); left; left--)
			plan_message(p, c, from);
	}
	/* The end of the stream may arrive behind unread bytes, or long after them. */
	from ^= chance(&p->dice, 60);
	plan_step(p, from, 0)->think_ms = any_magnitude(&p->dice, p->pause_max_ms);
	plan_step(p, !from, 0);
	c->last_step = p->plan->step_count - 1;
}

static void plan_scale(struct planner *p)
{
	uint32_t kind = checked_random(&p->dice, 100), count, budget_kib;

	if (kind < 62) {
		count = between(&p->dice, 1, 3);
		p->rounds = between(&p->dice, 1, 3);
		p->exchanges = 40;
		budget_kib = 6 * KIB;
	} else if (kind < 88) {
		count = between(&p->dice, 4, 12);
		p->rounds = between(&p->dice, 1, 2);
		p->exchanges = 32;
		budget_kib = 8 * KIB;
	} else if (kind < 96) {
		count = between(&p->dice, 20, 60);
		p->rounds = 1;
		p->exchanges = 28;
		budget_kib = 12 * KIB;
	} else {
		count = between(&p->dice, 200, PLAN_CONNECTIONS);
		p->rounds = 1;
		p->exchanges = 16;
		budget_kib = PICK(&p->dice, 2 * KIB, 32 * KIB);
	}
	p->plan->connection_count = count;
	p->message_max = MIN(MESSAGE_MAX, budget_kib * KIB / (count * p->rounds));
}

static void plan_limit(struct planner *p)
{
	struct plan *plan = p->plan;

	plan->limit = PICK(&p->dice, LIMIT_NONE, LIMIT_NONE, LIMIT_NONE, LIMIT_NONE,
			   LIMIT_CGROUP_ROOMY, LIMIT_CGROUP_ROOMY, LIMIT_CGROUP_TIGHT,
			   LIMIT_TCP_MEM, LIMIT_TCP_SQUEEZE, LIMIT_TCP_SQUEEZE);
	if (plan->limit == LIMIT_CGROUP_ROOMY) {
		plan->amount = between(&p->dice, 150, 300);
	} else if (plan->limit == LIMIT_TCP_SQUEEZE) {
		plan->squeeze_at_ms = any_magnitude(&p->dice, 2000);
		plan->amount = often_large(&p->dice, 30000);
	} else if (plan->limit != LIMIT_NONE) {
		plan->amount = between(&p->dice, 256, 2048) + 4 * plan->connection_count;
	}
}

static uint32_t vary(uint64_t *dice, uint32_t value)
{
	return value - checked_random(dice, value / 8 + 1);
}

bool plan_is_chancy(const struct plan *plan)
{
	return plan->limit != LIMIT_NONE && plan->limit != LIMIT_CGROUP_ROOMY;
}

/* Which segment TCP drops for want of memory, and so who stalls, depends on where messages end. */
static void plan_vary(struct plan *plan, uint64_t dice)
{
	for (struct step *step = plan->steps; step < plan->steps + plan->step_count; step++) {
		if (plan_is_chancy(plan))
			step->size = step->pause_at + vary(&dice, step->size - step->pause_at);
		step->write_size = step->write_size < step->size ? vary(&dice, step->write_size) :
								   step->write_size;
		step->think_ms = vary(&dice, step->think_ms);
		step->pause_ms = vary(&dice, step->pause_ms);
	}
	plan->squeeze_at_ms = vary(&dice, plan->squeeze_at_ms);
}

void plan_make(struct plan *plan, uint64_t seed, unsigned int variation)
{
	/* Neighbouring seeds would otherwise make related choices. */
	uint64_t spread = seed * 0x9e3779b97f4a7c15ULL;
	struct planner p = { .plan = plan, .dice = spread ^ spread >> 29 };

	memset(plan, 0, offsetof(struct plan, connections));
	plan->seed = seed;
	plan->shortcut = chance(&p.dice, 50);
	plan->veth = chance(&p.dice, 50);
	plan->ipv6 = chance(&p.dice, 25);
	p.pause_max_ms = PICK(&p.dice, 20, 800, 800, 8000, 40000, 40000, 180000);
	p.fixed_percent = PICK(&p.dice, 0, 50, 50, 100);
	plan_scale(&p);
	plan_limit(&p);
	for (uint32_t i = 0; i < plan->connection_count; i++)
		plan_connection(&p, &plan->connections[i]);
	if (variation)
		plan_vary(plan, p.dice + variation * spread);
}
