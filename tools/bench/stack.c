// SPDX-License-Identifier: MIT
/* What the benchmark can compare. splitstack-bench(1) describes each stack. */
#include "socket.h"

#define BLOCKING MEMBER(MODE_SLEEPING)
#define ANY_MODE (MEMBER(MODE_COUNT) - 1)
#define ROUND_TRIPS_ONLY (MEMBER(STACK_BUSY_POLL) | MEMBER(STACK_IO_URING) | \
			  MEMBER(STACK_AF_XDP) | MEMBER(STACK_COPYING) | MEMBER(STACK_ZERO_COPY))
/* These hand a message over in one piece, before anybody reads. */
#define WHOLE_MESSAGES (MEMBER(STACK_IO_URING) | MEMBER(STACK_COPYING) | MEMBER(STACK_ZERO_COPY))

const struct bench_stack bench_stacks[STACK_COUNT] = {
	[STACK_KERNEL] = { "kernel", .modes = ANY_MODE },
	/* The worker does any spinning itself, so that this and the kernel wait alike. */
	[STACK_LIBRARY] = { "library", ANY_MODE, .preloaded = true, .no_spin = true },
	[STACK_BUSY_POLL] = { "busy-poll", .modes = BLOCKING },
	[STACK_IO_URING] = { "io-uring", ANY_MODE, .io = &bench_uring },
	[STACK_AF_XDP] = { "af-xdp", ANY_MODE, .io = &bench_xdp },
	[STACK_ONE_PACKET] = { "one-packet", BLOCKING, .preloaded = true, .no_spin = true,
			       .no_direct = true },
	[STACK_BATCHED] = { "batched", ANY_MODE, .preloaded = true, .no_direct = true },
	[STACK_DIRECT] = { "direct", BLOCKING, .preloaded = true },
	[STACK_BYSTANDER] = { "bystander", .modes = ANY_MODE },
	[STACK_SHORTCUT] = { "shortcut", ANY_MODE, .preloaded = true, .pairs = true,
			     .tcp_only = true },
	[STACK_AF_UNIX] = { "af-unix", ANY_MODE, .tcp_only = true },
	[STACK_MEMORY] = { "memory", ANY_MODE & ~BLOCKING, .tcp_only = true, .io = &bench_memory },
	[STACK_COPYING] = { "copying", MEMBER(MODE_ONE_THREAD), .preloaded = true },
	[STACK_ZERO_COPY] = { "zero-copy", MEMBER(MODE_ONE_THREAD), .preloaded = true },
	[STACK_OUTBOARD] = { "outboard", BLOCKING, .preloaded = true, .no_spin = true,
			     .tcp_only = true },
	[STACK_SOCKMAP] = { "sockmap", ANY_MODE, .tcp_only = true },
	[STACK_MODULE] = { "module", ANY_MODE, .attached = true, .no_spin = true },
	[STACK_HANDOVER] = { "handover", ANY_MODE, .attached = true, .pairs = true,
			     .tcp_only = true },
};

bool bench_stack_can_run(enum stack stack, const struct bench_case *what, bool ipv6)
{
	if (stack == STACK_AF_XDP && (what->protocol != PROTOCOL_UDP || ipv6 ||
				      what->size > bench_packet_size(PROTOCOL_UDP, false)))
		return false;
	if (what->burst > 1 && (stack == STACK_COPYING || stack == STACK_ZERO_COPY))
		return false;
	if (what->size > BENCH_BUFFERED_MAX && (MEMBER(stack) & WHOLE_MESSAGES))
		return false;
	if (bench_stacks[stack].tcp_only && what->protocol != PROTOCOL_TCP)
		return false;
	/* The link that busy polling needs has no segmentation offload. */
	if (what->test != TEST_ROUND_TRIP && (MEMBER(stack) & ROUND_TRIPS_ONLY))
		return false;
	return bench_stacks[stack].modes & MEMBER(what->mode);
}
