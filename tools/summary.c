// SPDX-License-Identifier: MIT
/*
 * The observer of "splitstack run --summary". The program keeps the launcher's
 * process ID, so a detached process waits for its end. The module does the
 * counting, for the sockets that the library in each descendant enrols with
 * it. So nothing is lost if one of them is killed.
 */
#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/pidfd.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "device.h"
#include "summary.h"
#include "userlib/session/summary.h"
#include "util.h"

struct observer {
	int device;
	int program;	/* a pidfd */
	int listener;
	pid_t pid;
};

/* The program's pipes and sockets must end when it closes them. */
static void observer_close_the_rest(const struct observer *o)
{
	int last = o->device > o->program ? o->device : o->program;

	last = last > o->listener ? last : o->listener;
	for (int fd = 0; fd < last; fd++)
		if (fd != STDERR_FILENO && fd != o->device && fd != o->program && fd != o->listener)
			close(fd);
	closefrom((last > STDERR_FILENO ? last : STDERR_FILENO) + 1);
}

/* Whether the caller is the program, which then waits in exit() until we are gone. */
static bool observer_accept(const struct observer *o)
{
	int caller = accept(o->listener, NULL, NULL);
	socklen_t length = sizeof(struct ucred);
	struct ucred peer;

	if (!getsockopt(caller, SOL_SOCKET, SO_PEERCRED, &peer, &length) && peer.pid == o->pid)
		return true;
	close(caller);
	return false;
}

static __noreturn void observer_run(const struct observer *o, const char *program)
{
	struct pollfd events[] = { { o->program, POLLIN, 0 }, { o->listener, POLLIN, 0 } };

	/* Signals from the terminal, and to the process group, are for the program. */
	setsid();
	observer_close_the_rest(o);
	while (!events[0].revents && !(events[1].revents && observer_accept(o)))
		if (poll(events, ARRAY_SIZE(events), -1) < 0 && errno != EINTR)
			die("cannot wait for the program: %m");
	summary_print(o->device, program);
	_exit(EXIT_SUCCESS);
}

/* Forks twice, with no SIGCHLD, so that the program inherits no child and no signal. */
static void observer_detach(const struct observer *o, const char *program)
{
	pid_t pid = (pid_t)syscall(SYS_clone, 0L, 0L, 0L, 0L, 0L);
	int status;

	if (!pid) {
		pid = fork();
		if (!pid)
			observer_run(o, program);
		_exit(pid < 0);
	}
	if (pid < 0 || waitpid(pid, &status, __WCLONE) < 0 || status)
		die("cannot start the process that prints the summary");
}

void summary_start(int device, const char *program)
{
	struct splitstack_tally summary;
	struct sockaddr_un address;
	struct observer o = {
		.device = device,
		.program = pidfd_open(getpid(), 0),
		.listener = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0),
		.pid = getpid(),
	};
	char *key;

	device_ask(device, SPLITSTACK_IOC_TALLY, &summary, "count for the summary");
	address = summary_address(summary.key, o.pid);
	if (o.program < 0 || bind(o.listener, (struct sockaddr *)&address, sizeof(address)) ||
	    listen(o.listener, 1))
		die("cannot watch for the program's end: %m");
	key = xasprintf("%llx", summary.key);
	xsetenv(SUMMARY_VARIABLE, key);
	free(key);
	observer_detach(&o, program);
	close(o.program);
	close(o.listener);
}
