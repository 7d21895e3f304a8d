/* SPDX-License-Identifier: GPL-2.0 */
/* A connection within the host that may take a shortcut. A failure ends the test. */
#ifndef SELFTESTS_LOCAL_H
#define SELFTESTS_LOCAL_H

#include <sys/socket.h>

#include "listing.h"
#include "observe.h"

/* With a hub, each end's veth0 is joined to the hub's port0 or port1. */
enum topology {
	BY_LOOPBACK,
	BY_VETH,
	BY_BRIDGE,	/* br0, in the hub */
	BY_OWN_BRIDGE,	/* end 1 is the hub, and has its address on br0 */
	BY_ROUTER,	/* IPv4 only; the hub is 10.0.0.99 */
};

struct local {
	struct network net;
	struct network hub;
	int fd[2];
	/* Each end's place in the checked stream, which runs both ways. */
	uint64_t sent[2];
	uint64_t received[2];
};

void local_build(struct local *l, enum topology layout);
/* Takes over l->fd, both of which may have a shortcut from then on. */
void local_adopt(struct local *l);
void local_connect(struct local *l, int family);
/* Builds, connects and pairs. */
void local_create(struct local *l, enum topology layout, int family);

void local_allow(int fd);
bool local_is_paired(int fd);

void local_say(struct local *l, int end, size_t len);
void local_hear(struct local *l, int end, size_t len);
/* The same by another call than libc's. */
void local_say_by(__typeof__(send) *call, struct local *l, int end, size_t len);
void local_hear_by(__typeof__(recv) *call, struct local *l, int end, size_t len);
/* Migrates both ends, and has them talk for long enough to pair if they can. */
void local_converse(struct local *l);
/* Converses until both ends have that pairing. */
void local_reach(struct local *l, enum splitstack_pairing pairing);
/* What the end has sent and read by a shortcut. */
uint64_t local_carried(const struct local *l, int end);

#endif
