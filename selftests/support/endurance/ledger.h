/* SPDX-License-Identifier: GPL-2.0 */
/* The memory that the driver shares with both processes of the workload. */
#ifndef ENDURANCE_LEDGER_H
#define ENDURANCE_LEDGER_H

#include <sys/param.h>
#include <time.h>

#include "plan.h"

#define MS	1000000LL
#define SECOND	(1000 * MS)

enum fault {
	FAULT_NONE,
	FAULT_BYTES,	/* a wrong byte, or a stream of the wrong length */
	FAULT_ERROR,	/* a call failed, as it does after a reset */
	FAULT_EDGE,	/* bytes can be read, and epoll has not said so */
	FAULT_READY,	/* FIONREAD or epoll reported what is not there */
	FAULT_KILL,	/* from here on, the driver finds them */
	FAULT_CRASH,
	FAULT_HANG,
	FAULT_SPIN,
	FAULT_WAIT,
	FAULT_COUNT
};

struct failure {
	enum fault fault;
	int error;		/* errno, or the wait status after a crash */
	uint32_t connection;
	uint32_t side;
	uint32_t step;
};

struct progress {
	uint64_t cookie;	/* of the socket */
	uint64_t sent;
	uint64_t received;
	int64_t reading_since;	/* its last byte or pause; 0 unless it wants to read */
	uint32_t step;
};

/* Times are in nanoseconds. */
struct ledger {
	struct plan plan;
	int ns[2];		/* the namespace of each side */
	int notice;		/* a pipe, which gets a byte after a failure */
	struct failure failure;	/* the first */
	struct progress ends[PLAN_CONNECTIONS][2];
	int64_t began[PLAN_STEPS];	/* when the writer turned to the step */
	int64_t waited[PLAN_STEPS];	/* the sum of the reader's waits */
};

static inline int64_t ledger_now(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * SECOND + now.tv_nsec;
}

/*
 * An end waits while it wants bytes that its peer has sent or is trying to send.
 * So no planned pause counts, and a writer that is stuck shows at its reader.
 */
static inline int64_t ledger_waiting(const struct ledger *ledger, const struct progress *end,
				     int64_t now)
{
	int64_t since = end->reading_since, began = since ? ledger->began[end->step] : 0;

	return began ? MAX(now - MAX(since, began), 0) : 0;
}

#endif
