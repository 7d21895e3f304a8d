/* SPDX-License-Identifier: MIT */
#ifndef TOOLS_BENCH_PROCESS_H
#define TOOLS_BENCH_PROCESS_H

#include "bench.h"

enum role { ROLE_CLIENT, ROLE_SERVER, ROLE_BOTH, ROLE_COUNT };

/* What a worker is told on its command line, and so what no request can change. */
struct worker_config {
	enum role role;
	enum stack stack;
	int channel;
	unsigned int port;	/* the server's */
	const char *client_address;
	const char *server_address;
	int server_namespace;	/* read in ROLE_BOTH only */
	int links[2];		/* inherited, by role; read only by the stacks that have them */
};

/* As fork(), but the child ends with its parent and preloads nothing. */
pid_t process_fork(void);

/* How many CPUs this process may use. */
int process_cpu_count(void);

/* Keeps the caller on one CPU: the first allowed, or for a server the second if there is one. */
void process_pin(enum role role);

/* Starts a worker on @config->channel, which stays open in the caller too. */
pid_t process_start_worker(const struct worker_config *config);

/* The same on a new channel. */
struct bench_worker process_start_paired(struct worker_config config);

/* The worker's side: reads the command line that the two above wrote. */
void process_parse_config(struct worker_config *config, int argc, char **argv);

/* Lets the worker finish, and waits until it has. */
void process_stop_worker(const struct bench_worker *worker);

/* Runs an administrator's tool, which @package provides, and ends the program if that fails. */
void process_run_tool(const char *package, const char *const *argv);

/* What a tool prints, to be freed. That is nothing if the tool fails or is not installed. */
char *process_tool_output(const char *const *argv);

/* Runs a tool on @input. Gives NULL, or if it fails its first line of complaint, to be freed. */
char *process_tool_failure(const char *input, const char *const *argv);

#define ARGUMENTS(...) ((const char *const[]){ __VA_ARGS__, NULL })
#define RUN(package, ...) process_run_tool(package, ARGUMENTS(__VA_ARGS__))
#define IP(...) RUN("iproute2", "ip", __VA_ARGS__)
#define TOOL_OUTPUT(...) process_tool_output(ARGUMENTS(__VA_ARGS__))
#define TOOL_FAILURE(input, ...) process_tool_failure(input, ARGUMENTS(__VA_ARGS__))

#endif
