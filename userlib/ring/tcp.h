/* SPDX-License-Identifier: MIT */
/*
 * The TCP engine: what may be written, and when the module has to be told. It
 * makes no system call and reads no clock. Its halves share only the control
 * block, so one thread may send while another receives.
 */
#ifndef USERLIB_RING_TCP_H
#define USERLIB_RING_TCP_H

#include "ring/ring.h"

enum tcp_commit {
	TCP_RECALLED,	/* recalled first: nothing took effect */
	TCP_QUIET,	/* done, with no need for a system call */
	TCP_NOTIFY,	/* notify the module; after a read, with MSG_SPLITSTACK_ACK */
};

/* Finds room for up to @len bytes. With RING_TOO_SMALL, span->len is the size needed. */
enum outcome tcp_reserve(const struct slot *slot, size_t len, struct span *span);

static inline bool tcp_reserve_whole(const struct slot *slot, size_t len, struct span *span)
{
	return tcp_reserve(slot, len, span) == RING_READY && span->len == len;
}

enum tcp_commit tcp_commit_sent(const struct slot *slot, const struct span *span, uint32_t len,
				bool more);

/* The span is from ring_peek(). */
enum tcp_commit tcp_commit_read(const struct slot *slot, const struct span *span, uint32_t len);

/* Bytes that were on loan are about to be free. */
bool tcp_release_needs_doorbell(const struct splitstack_rx *rx);

#endif
