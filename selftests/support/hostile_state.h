/* SPDX-License-Identifier: GPL-2.0 */
/* Every state in which a socket that has migrated can be. A failure to reach one ends the test. */
#ifndef SELFTESTS_HOSTILE_STATE_H
#define SELFTESTS_HOSTILE_STATE_H

#include "hostile_call.h"
#include "local.h"

enum hostile_family {
	HOSTILE_IPV4,
	HOSTILE_IPV6,
	HOSTILE_MAPPED,		/* IPv4 on an IPv6 socket, which alone can be converted */
	HOSTILE_FAMILIES,
};

struct hostile_subject {
	struct hostile_socket socket;
	int peer;
	int other;		/* a descriptor that the state needs, or -1 */
	int type;
	enum hostile_family family;
};

enum hostile_state_trait {
	HOSTILE_LIVE = 1,	/* ends with a recall */
	HOSTILE_FROZEN = 2,	/* ends as soon as a worker gets the CPU */
	HOSTILE_TCP_ONLY = 4,
	HOSTILE_UDP_ONLY = 8,
	HOSTILE_TAKEN = 16,	/* ends with an accept */
	HOSTILE_NEEDS_TLS = 32,
	/* Recent stable kernels have withdrawn these. */
	HOSTILE_NEEDS_ADDRFORM = 64,	/* and HOSTILE_MAPPED */
	HOSTILE_NEEDS_LISTEN = 128,	/* on a socket that has been connected */
};

struct hostile_state {
	const char *name;
	void (*enter)(struct hostile_subject *s);	/* from migrated */
	unsigned int traits;
};

extern const struct hostile_state hostile_states[];
extern const size_t hostile_state_count;

/* Moves the thread into a new namespace, in which all subjects are. */
void hostile_state_prepare(void);
bool hostile_state_applies(const struct hostile_state *state, int type, enum hostile_family family);
/* Those of HOSTILE_NEEDS_* that the kernel does not meet. */
unsigned int hostile_state_lacking(void);
/* The counters of that namespace. */
struct splitstack_stats hostile_state_stats(void);

/* A connected socket that does not block, has not migrated, and has something to read. */
void hostile_subject_open(struct hostile_subject *s, int type, enum hostile_family family);
/* Migrates it, and leaves bytes in its rings. */
void hostile_subject_migrate(struct hostile_subject *s);
void hostile_subject_close(struct hostile_subject *s);
int hostile_subject_option(const struct hostile_subject *s, int level, int name);

#endif
