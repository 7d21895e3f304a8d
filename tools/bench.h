/* SPDX-License-Identifier: MIT */
#ifndef TOOLS_BENCH_H
#define TOOLS_BENCH_H

/*
 * The benchmark is a coordinator and its workers. Each stack has a client worker and a server
 * worker, which are this executable run again, plain or preloaded. The coordinator sends no test
 * traffic: it tells one stack's pair to run a short round, then the other's, and keeps the times.
 */
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

#include "address.h"

#define BENCH_SIZE_MAX 32768
#define BENCH_SIZES_MAX 16
#define BENCH_BULK_BYTES (16 << 20)
#define BENCH_BULK_WRITE 8192

/* The timed trips of a round, and the untimed ones that first warm the caches again. */
#define BENCH_ROUND_TRIPS 200
#define BENCH_LEAD_IN_TRIPS 16

/* The values of these four enums are part of the control protocol. */
enum stack { STACK_KERNEL, STACK_LIBRARY, STACK_COUNT };
enum test { TEST_ROUND_TRIP, TEST_BULK, TEST_COUNT };
enum protocol { PROTOCOL_TCP, PROTOCOL_UDP, PROTOCOL_COUNT };
enum mode { MODE_SPINNING, MODE_SLEEPING, MODE_ONE_THREAD, MODE_COUNT };

/* The words of the command line and the reports. */
extern const char *const stack_names[STACK_COUNT];
extern const char *const test_names[TEST_COUNT];
extern const char *const protocol_names[PROTOCOL_COUNT];
extern const char *const mode_names[MODE_COUNT];

#define BENCH_ANY (-1)

struct bench_options {
	int test;		/* each of these three may be BENCH_ANY */
	int protocol;
	int mode;
	unsigned int sizes[BENCH_SIZES_MAX];
	size_t size_count;	/* 0 for the default sizes */
	unsigned int count;
	unsigned int port;
	const char *host;	/* of the server, or NULL */
	const char *bind;
	bool server;
	bool ipv6;
	bool firewall;
	bool conntrack;
	bool json;
};

struct bench_case {
	enum test test;
	enum protocol protocol;
	enum mode mode;
	unsigned int size;	/* of a message, or of a write in a bulk transfer */
};

struct bench_figures {
	uint64_t median_ns;
	uint64_t p99_ns;
	uint64_t p999_ns;
	size_t samples;
	uint64_t lost;		/* UDP round trips that got no answer */
	uint64_t moved;		/* payload sent and received, at both ends */
	uint64_t carried;	/* the part of that which the library carried */
};

struct bench_result {
	struct bench_case what;
	struct bench_figures figures[STACK_COUNT];
};

struct bench_worker {
	int channel;		/* -1 for the server in MODE_ONE_THREAD, which has none */
	pid_t pid;		/* 0 if it runs on another host */
};

struct bench_rig {
	struct bench_worker clients[STACK_COUNT];
	struct bench_worker servers[STACK_COUNT];
	struct address_text server_address;
	bool ipv6;
};

/* bench_options.c */
void bench_options_parse(struct bench_options *options, int argc, char **argv);

/* bench_local.c and bench_remote.c: the two ways to get workers */
void bench_local_start(struct bench_rig *rig, const struct bench_options *options);
void bench_remote_start(struct bench_rig *rig, const struct bench_options *options);
void bench_remote_serve(const struct bench_options *options);

/* bench_measure.c */
void bench_measure(const struct bench_rig *rig, struct bench_result *result, unsigned int count,
		   const char *label);

/* bench_table.c and bench_json.c */
void bench_table_print(const struct bench_rig *rig, const struct bench_options *options,
		       const struct bench_result *results, size_t count);
void bench_json_print(const struct bench_rig *rig, const struct bench_options *options,
		      const struct bench_result *results, size_t count);

/* The server's data ports follow its control port, so that a firewall can name them. */
static inline unsigned int bench_data_port(const struct bench_options *options, enum stack stack)
{
	return options->port + 1 + stack;
}

/* Above 1 when the library is the faster. */
static inline double bench_ratio(const struct bench_result *result)
{
	return (double)result->figures[STACK_KERNEL].median_ns /
	       (double)result->figures[STACK_LIBRARY].median_ns;
}

static inline double bench_share(const struct bench_result *result)
{
	const struct bench_figures *library = &result->figures[STACK_LIBRARY];

	return (double)library->carried / (double)library->moved;
}

static inline double bench_bytes_per_second(const struct bench_figures *bulk)
{
	return BENCH_BULK_BYTES * 1e9 / (double)bulk->median_ns;
}

#endif
