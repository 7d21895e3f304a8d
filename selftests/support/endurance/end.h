/* SPDX-License-Identifier: GPL-2.0 */
/* One end of a connection, which follows the plan in its style and checks what it reads. */
#ifndef ENDURANCE_END_H
#define ENDURANCE_END_H

#include "ledger.h"

enum need {
	NEED_NOTHING,
	NEED_INPUT,
	NEED_ROOM,
	NEED_TIME,	/* until @wake_at */
	NEED_CLOSE,
};

struct end {
	struct ledger *ledger;
	const struct manner *manner;
	struct progress *progress;
	uint32_t connection;
	uint32_t side;
	int fd;
	char *buffer;

	uint64_t sent_before;		/* the offsets at which the step starts */
	uint64_t received_before;
	bool paused;			/* the step's pause has been taken */
	int64_t wake_at;

	/* What the end believes. Only an event sets these again. */
	bool readable;
	bool writable;
	bool hung_up;
	int available;			/* left of what FIONREAD gave */

	enum need need;			/* these two are the event loop's */
	uint32_t interest;
};

/* Goes on for as long as the style allows. */
enum need end_advance(struct end *end);

/* Tells the driver, and keeps the sockets open for it to look at. */
_Noreturn void end_fail(const struct end *end, enum fault fault, int error);

#endif
