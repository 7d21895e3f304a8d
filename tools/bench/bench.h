/* SPDX-License-Identifier: MIT */
#ifndef TOOLS_BENCH_H
#define TOOLS_BENCH_H

/*
 * The benchmark is a coordinator and its workers. Each stack has a client worker and a server
 * worker, which are this executable run again, plain or preloaded. The coordinator sends no test
 * traffic: it has each stack's pair run a short round in turn, and keeps the times.
 */
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

#include "mirror.h"
#include "tools/address.h"

#define BENCH_SIZE_MAX (256 << 10)
/* What a socket's default buffers hold with nobody reading: the most in a datagram or a burst. */
#define BENCH_BUFFERED_MAX 32768
#define BENCH_SIZES_MAX 16
#define BENCH_BURST_MAX 64
#define BENCH_BULK_BYTES (16 << 20)
#define BENCH_BULK_WRITE 8192

/* The pace of the stream whose sends are timed. */
#define BENCH_SEND_PERIOD_NS 250000
#define BENCH_SEND_SIZE 100

/* The link between local workers. */
#define BENCH_DEVICE "bench0"
#define BENCH_MTU 1500

/* The timed trips of a round, and the untimed ones that first warm the caches again. */
#define BENCH_ROUND_TRIPS 200
#define BENCH_LEAD_IN_TRIPS 16

/* The values of these four enums are part of the control protocol. */
enum stack {
	STACK_KERNEL,
	STACK_LIBRARY,
	STACK_BUSY_POLL,
	STACK_IO_URING,
	STACK_AF_XDP,
	STACK_ONE_PACKET,
	STACK_BATCHED,
	STACK_DIRECT,
	STACK_BYSTANDER,
	STACK_SHORTCUT,
	STACK_AF_UNIX,
	STACK_MEMORY,
	STACK_COPYING,
	STACK_ZERO_COPY,
	STACK_OUTBOARD,
	STACK_SOCKMAP,
	STACK_MODULE,
	STACK_HANDOVER,
	STACK_COUNT,
};

enum test { TEST_ROUND_TRIP, TEST_BULK, TEST_SEND, TEST_COUNT };
enum protocol { PROTOCOL_TCP, PROTOCOL_UDP, PROTOCOL_COUNT };
enum mode { MODE_SPINNING, MODE_SLEEPING, MODE_ONE_THREAD, MODE_COUNT };

/* Only the first two stacks run between two hosts. */
#define STACK_REMOTE_COUNT 2

/* A set of stacks, or of modes, is a mask. */
#define MEMBER(value) (1U << (value))

/* Moves @stack up to a member of @set, if any is left. */
static inline bool stack_seek(unsigned int set, enum stack *stack)
{
	while (*stack < STACK_COUNT && !(set & MEMBER(*stack)))
		++*stack;
	return *stack < STACK_COUNT;
}

enum direction { DIRECTION_SEND, DIRECTION_RECEIVE, DIRECTION_COUNT };
enum layer { LAYER_ENTRY, LAYER_TRANSPORT, LAYER_IP, LAYER_FILTER, LAYER_WAKE_UP, LAYER_COUNT };

struct bench_stack {
	const char *name;
	unsigned int modes;	/* the ways of waiting that it supports */
	bool preloaded;
	bool attached;
	bool pairs;		/* by a shortcut; the other stacks send packets */
	bool no_spin;		/* these two change the library's settings */
	bool no_direct;
	bool tcp_only;
	const struct bench_io *io;	/* NULL for send and recv */
};

extern const struct bench_stack bench_stacks[STACK_COUNT];

static inline bool bench_stack_carries(enum stack stack)
{
	return bench_stacks[stack].preloaded || bench_stacks[stack].attached;
}

/* Names used on the command line and in the reports. */
extern const char *const test_names[TEST_COUNT];
extern const char *const protocol_names[PROTOCOL_COUNT];
extern const char *const mode_names[MODE_COUNT];

#define BENCH_ANY (-1)

struct bench_options {
	int test;		/* each of these three may be BENCH_ANY */
	int protocol;
	int mode;
	unsigned int stacks;	/* the kernel is always one */
	unsigned int burst;
	unsigned int sizes[BENCH_SIZES_MAX];
	size_t size_count;	/* 0 for the default sizes */
	unsigned int count;
	bool count_is_given;
	unsigned int port;
	const char *host;	/* of the server, or NULL */
	const char *bind;
	bool server;
	bool ipv6;
	bool loopback;
	bool bare;
	bool firewall;
	bool conntrack;
	bool breakdown;
	bool json;
};

struct bench_case {
	enum test test;
	enum protocol protocol;
	enum mode mode;
	unsigned int size;	/* of a message, or of a write in a bulk transfer */
	unsigned int burst;	/* messages in a round trip */
};

/* How many samples fell in each layer. */
struct bench_profile {
	uint64_t layers[DIRECTION_COUNT][LAYER_COUNT];
	uint64_t user;		/* including system call entry and exit */
	uint64_t total;
};

struct bench_figures {
	uint64_t median_ns;
	uint64_t p99_ns;
	uint64_t p999_ns;
	size_t samples;
	uint64_t lost;		/* UDP round trips that got no answer */
	uint64_t moved;		/* payload sent and received, at both ends */
	uint64_t carried;	/* the part of that which the library carried */
	struct bench_profile profile;
};

struct bench_result {
	struct bench_case what;
	unsigned int stacks;
	struct bench_figures figures[STACK_COUNT];
};

struct bench_worker {
	int channel;		/* -1 for the server in MODE_ONE_THREAD, which has none */
	pid_t pid;		/* 0 if it runs on another host */
};

struct bench_rig {
	struct bench_worker clients[STACK_COUNT];
	struct bench_worker servers[STACK_COUNT];
	unsigned int stacks;
	struct mirror mirror;	/* empty between two hosts */
	struct address_text server_address;
	bool ipv6;
};

/* stack.c */
bool bench_stack_can_run(enum stack stack, const struct bench_case *what, bool ipv6);

/* options.c */
void bench_options_parse(struct bench_options *options, int argc, char **argv);

/* local.c and remote.c: the two ways to get workers */
void bench_local_start(struct bench_rig *rig, const struct bench_options *options);
void bench_local_link(int *namespaces);
void bench_remote_start(struct bench_rig *rig, const struct bench_options *options);
void bench_remote_serve(const struct bench_options *options);

/* measure.c */
void bench_measure(const struct bench_rig *rig, const struct bench_options *options,
		   struct bench_result *result, const char *label);

/* profile.c: samples the caller's CPU, and keeps what two processes were doing. */
void bench_profile_init(void);
void bench_profile_start(void);
void bench_profile_stop(struct bench_profile *profile, pid_t client, pid_t server);

/* table.c and json.c */
void bench_table_print(const struct bench_rig *rig, const struct bench_options *options,
		       const struct bench_result *results, size_t count);
void bench_json_print(const struct bench_rig *rig, const struct bench_options *options,
		      const struct bench_result *results, size_t count);

/* The server's data ports follow its control port, so that a firewall can name them. */
static inline unsigned int bench_data_port(const struct bench_options *options, enum stack stack)
{
	return options->port + 1 + (stack == STACK_LIBRARY);
}

/* The most payload that one packet holds, without options. */
static inline unsigned int bench_packet_size(enum protocol protocol, bool ipv6)
{
	return BENCH_MTU - (ipv6 ? 40 : 20) - (protocol == PROTOCOL_TCP ? 20 : 8);
}

/* Above 1 when @stack is faster than the kernel. */
static inline double bench_ratio(const struct bench_result *result, enum stack stack)
{
	return (double)result->figures[STACK_KERNEL].median_ns /
	       (double)result->figures[stack].median_ns;
}

static inline double bench_share(const struct bench_figures *figures)
{
	return (double)figures->carried / (double)figures->moved;
}

/* The part of the median that @samples of the profile stand for. */
static inline uint64_t bench_part_ns(const struct bench_figures *figures, uint64_t samples)
{
	return figures->median_ns * samples / figures->profile.total;
}

static inline double bench_bytes_per_second(const struct bench_figures *bulk)
{
	return BENCH_BULK_BYTES * 1e9 / (double)bulk->median_ns;
}

#endif
