/* SPDX-License-Identifier: GPL-2.0 */
/* What a seed chooses: the path, the limits, and all that each connection does. */
#ifndef ENDURANCE_PLAN_H
#define ENDURANCE_PLAN_H

#include <stdbool.h>
#include <stdint.h>

#define PLAN_CONNECTIONS	400
#define PLAN_STEPS		32768
#define PLAN_READ_MAX		(128U << 10)

enum style {
	STYLE_NGINX,	/* edge-triggered; reads what FIONREAD gave */
	STYLE_LIBUV,	/* level-triggered; stops at a short read or write */
	STYLE_SHORT,	/* the same, but edge-triggered */
	STYLE_GO,	/* edge-triggered; reads and writes until EAGAIN */
	STYLE_THREAD,	/* a thread of its own, which blocks */
	STYLE_COUNT
};

enum limit {
	LIMIT_NONE,
	LIMIT_CGROUP_ROOMY,	/* memory.max is @amount percent of the kernel's peak */
	LIMIT_CGROUP_TIGHT,	/* it leaves @amount KiB for the sockets' queues */
	LIMIT_TCP_MEM,		/* tcp_mem leaves @amount KiB */
	LIMIT_TCP_SQUEEZE,	/* it leaves nothing for @amount ms, from @squeeze_at_ms on */
	LIMIT_COUNT
};

/* One message. Each end takes its connection's steps in order, as writer or reader. */
struct step {
	uint32_t from;		/* the end that writes */
	uint32_t size;		/* 0 shuts the direction down */
	uint32_t write_size;	/* of one call */
	uint32_t think_ms;	/* the writer's pause before the message */
	uint32_t pause_ms;	/* the reader's, once it has @pause_at bytes of it */
	uint32_t pause_at;
};

struct manner {
	enum style style;
	uint32_t read_size;
	int rcvbuf;		/* 0 leaves the default */
	int sndbuf;
	int nodelay;
};

struct connection {
	struct manner ends[2];
	uint32_t first_step;
	uint32_t last_step;
};

struct plan {
	uint64_t seed;
	bool shortcut;
	bool veth;
	bool ipv6;
	enum limit limit;
	uint32_t amount;
	uint32_t squeeze_at_ms;
	uint32_t threads;
	uint64_t bytes;
	uint32_t connection_count;
	uint32_t step_count;
	struct connection connections[PLAN_CONNECTIONS];
	struct step steps[PLAN_STEPS];
};

/*
 * Each @variation but 0 alters the pauses and the sizes of calls a little, which
 * shows what is chance. Where memory is short, it alters the sizes of messages too.
 */
void plan_make(struct plan *plan, uint64_t seed, unsigned int variation);

/* Whether it leaves sockets short of memory, so that chance says who stalls. */
bool plan_is_chancy(const struct plan *plan);

#endif
