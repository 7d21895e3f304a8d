/* SPDX-License-Identifier: GPL-2.0 */
/* The variables of session.pml. */
#define BYTES		4	/* in the stream; byte number n has the value n */
#define SMALL		2	/* the ring of slot 0 */
#define LARGE		4	/* the ring of slot 1 */
#define MIGRATIONS	2

#define size(s)		(s -> LARGE : SMALL)
#define at(s, pos)	data[(s) * SMALL + (pos) % size(s)]

mtype = { IN_KERNEL, MIGRATING, MIGRATED, FROZEN };

/* Shared with the program */
byte data[SMALL + LARGE];
byte word[2];
bool gone[2];

/* The module's */
mtype state = IN_KERNEL;
bit slot;
byte head, tail;
bool locked;		/* the socket */
bool freeze_later;

/* The program's */
bool has_slot, in_call, running = true;
bit mine;
byte migrations;
