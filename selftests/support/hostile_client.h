/* SPDX-License-Identifier: GPL-2.0 */
/* An unprivileged process that misuses the device, its own sockets and its slots at random. */
#ifndef SELFTESTS_HOSTILE_CLIENT_H
#define SELFTESTS_HOSTILE_CLIENT_H

#include <stdatomic.h>
#include <stdbool.h>
#include <sys/types.h>

#include "hostile_limit.h"

#define HOSTILE_SOCKETS	6

/* In memory that the client shares with its parent. */
struct hostile_progress {
	atomic_ulong actions;
	atomic_bool may_end;	/* set by the parent: shutdown, close and exit are allowed */
	/* Set by the parent before it starts a client. */
	enum hostile_limit limit;	/* on one of the threads, at least */
	bool is_attached;		/* it seldom moves a session itself */
	bool is_audited[HOSTILE_SOCKETS];
	atomic_uint refused;	/* a bit for each limit that has failed an accept on a session */
};

/*
 * Forks the client, which keeps @fd and closes every other socket. The seed fixes
 * what each of its threads does, but not how they interleave.
 */
pid_t hostile_start(const int fd[HOSTILE_SOCKETS], unsigned int seed,
		    struct hostile_progress *progress);

#endif
