// SPDX-License-Identifier: MIT
/* The benchmark's child processes. None outlives its parent, however that ends. */
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "process.h"
#include "tools/preload.h"
#include "tools/settings.h"
#include "tools/util.h"

pid_t process_fork(void)
{
	pid_t parent = getpid(), pid;

	/* An inherited SIG_IGN would discard the exit status. */
	signal(SIGCHLD, SIG_DFL);
	pid = fork();
	if (pid < 0)
		die("cannot start a process: %m");
	if (pid)
		return pid;
	if (prctl(PR_SET_PDEATHSIG, SIGKILL) || getppid() != parent)
		_exit(EXIT_FAILURE);
	preload_remove();
	return 0;
}

static int process_wait(pid_t pid)
{
	int status;

	if (waitpid(pid, &status, 0) < 0)
		die("cannot wait for a process: %m");
	return status;
}

static cpu_set_t allowed_cpus(void)
{
	cpu_set_t cpus;

	if (sched_getaffinity(0, sizeof(cpus), &cpus))
		die("cannot find which CPUs are allowed: %m");
	return cpus;
}

int process_cpu_count(void)
{
	cpu_set_t cpus = allowed_cpus();

	return CPU_COUNT(&cpus);
}

/* The allowed CPU with index @skip, or the last if there are too few. */
static int process_cpu(int skip)
{
	cpu_set_t cpus = allowed_cpus();
	int cpu = 0;

	if (skip >= CPU_COUNT(&cpus))
		skip = CPU_COUNT(&cpus) - 1;
	while (!CPU_ISSET(cpu, &cpus) || skip--)
		cpu++;
	return cpu;
}

void process_pin(enum role role)
{
	int cpu = process_cpu(role == ROLE_SERVER);
	cpu_set_t cpus;

	CPU_ZERO(&cpus);
	CPU_SET(cpu, &cpus);
	if (sched_setaffinity(0, sizeof(cpus), &cpus))
		die("cannot pin a worker to CPU %d: %m", cpu);
}

static __noreturn void process_exec_worker(const struct worker_config *config)
{
	const struct bench_stack *stack = &bench_stacks[config->stack];

	settings_set(SETTING_SHORTCUT, stack->pairs ? "1" : "0");
	if (config->stack == STACK_OUTBOARD && config->role == ROLE_CLIENT)
		settings_set(SETTING_OUTBOARD, xasprintf("%d", process_cpu(2)));
	if (stack->no_spin)
		settings_set(SETTING_SPIN, "0");
	if (stack->no_direct)
		settings_set(SETTING_DIRECT, "0");
	if (stack->preloaded)
		preload_add();
	process_pin(config->role);
	if (fcntl(config->channel, F_SETFD, 0))
		die("cannot pass a worker its channel: %m");
	execl("/proc/self/exe", "splitstack", "bench-worker", xasprintf("%u", config->role),
	      xasprintf("%u", config->stack), xasprintf("%d", config->channel),
	      xasprintf("%u", config->port), config->client_address, config->server_address,
	      xasprintf("%d", config->server_namespace), xasprintf("%d", config->links[0]),
	      xasprintf("%d", config->links[1]), NULL);
	die("cannot start a worker: %m");
}

void process_parse_config(struct worker_config *config, int argc, char **argv)
{
	if (argc != 10)
		die_usage("bench-worker is for 'splitstack bench' to run");
	config->role = parse_number("the role", argv[1], 0, ROLE_COUNT - 1);
	config->stack = parse_number("the stack", argv[2], 0, STACK_COUNT - 1);
	config->channel = (int)parse_number("the channel", argv[3], 0, INT_MAX);
	config->port = parse_number("the port", argv[4], 1, UINT16_MAX);
	config->client_address = argv[5];
	config->server_address = argv[6];
	config->server_namespace = (int)parse_number("the namespace", argv[7], 0, INT_MAX);
	for (int i = 0; i < 2; i++)
		config->links[i] = (int)parse_number("a link", argv[8 + i], 0, INT_MAX);
}

pid_t process_start_worker(const struct worker_config *config)
{
	pid_t pid = process_fork();

	if (!pid)
		process_exec_worker(config);
	return pid;
}

struct bench_worker process_start_paired(struct worker_config config)
{
	struct bench_worker worker;
	int pair[2];

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair))
		die("cannot make a channel to a worker: %m");
	config.channel = pair[1];
	worker.channel = pair[0];
	worker.pid = process_start_worker(&config);
	close(pair[1]);
	return worker;
}

void process_stop_worker(const struct bench_worker *worker)
{
	char byte;

	if (worker->channel < 0)
		return;
	/* The end of the stream shows that even a remote worker has gone. */
	shutdown(worker->channel, SHUT_WR);
	recv(worker->channel, &byte, 1, 0);
	close(worker->channel);
	if (worker->pid && process_wait(worker->pid))
		die("a worker failed as it finished");
}

/* Returns only if it fails. */
static void process_exec_tool(const char *const *argv)
{
	const char *path = getenv("PATH");

	/* su without a login leaves these directories out. */
	xsetenv("PATH", xasprintf("%s:/usr/sbin:/sbin", path && *path ? path : "/usr/bin:/bin"));
	execvp(argv[0], (char *const *)argv);
}

void process_run_tool(const char *package, const char *const *argv)
{
	pid_t pid = process_fork();

	if (!pid) {
		dup2(STDERR_FILENO, STDOUT_FILENO);
		process_exec_tool(argv);
		die("cannot run '%s': %m; it comes with the package %s", argv[0], package);
	}
	if (process_wait(pid))
		die("'%s' could not set up the benchmark's namespaces", argv[0]);
}

static int text_to_file(const char *text)
{
	int fd = memfd_create("bench", MFD_CLOEXEC);

	if (fd < 0 || pwrite(fd, text, strlen(text), 0) != (ssize_t)strlen(text))
		die("cannot make a file in memory: %m");
	return fd;
}

static char *text_from_file(int fd)
{
	off_t size = lseek(fd, 0, SEEK_END);
	char *text = xcalloc(size + 1, 1);

	if (pread(fd, text, size, 0) != size)
		die("cannot read what a tool printed: %m");
	return text;
}

/* Whether the tool succeeded. @text gets what it wrote to @stream. */
static bool process_converse(const char *const *argv, const char *input, int stream, char **text)
{
	int files[] = { text_to_file(input), text_to_file(""), text_to_file("") }, status;
	pid_t pid = process_fork();

	if (!pid) {
		for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
			dup2(files[fd], fd);
		process_exec_tool(argv);
		die("cannot run '%s': %m", argv[0]);
	}
	status = process_wait(pid);
	*text = text_from_file(files[stream]);
	for (size_t i = 0; i < ARRAY_SIZE(files); i++)
		close(files[i]);
	return !status;
}

char *process_tool_output(const char *const *argv)
{
	char *text;

	if (!process_converse(argv, "", STDOUT_FILENO, &text))
		*text = '\0';
	return text;
}

char *process_tool_failure(const char *input, const char *const *argv)
{
	char *text;

	if (process_converse(argv, input, STDERR_FILENO, &text)) {
		free(text);
		return NULL;
	}
	text[strcspn(text, "\n")] = '\0';
	return text;
}
