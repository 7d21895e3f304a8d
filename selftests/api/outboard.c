// SPDX-License-Identifier: GPL-2.0
/* The outboard thread: it sends for a program that makes no system call, from inside its limits. */
#include <dirent.h>
#include <err.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <pthread.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "kselftest_harness.h"
#include "selftests/support/checked.h"
#include "selftests/support/loop.h"
#include "selftests/support/observe.h"
#include "selftests/support/policy_cgroup.h"

#define MESSAGE	100
#define SECONDS	120

/* fd[0] sends, and fd[1] stays in the kernel. */
FIXTURE(outboard) {
	struct test_cgroup cgroup;
	struct network net;
	int fd[2];
};

FIXTURE_SETUP(outboard)
{
	int on = 1;

	test_cgroup_enter(&self->cgroup);
	network_create(&self->net, LINK_LOOPBACK);
	pair_create(&self->net, AF_INET, SOCK_STREAM, self->fd);
	ASSERT_EQ(0, setsockopt(self->fd[0], IPPROTO_TCP, TCP_NODELAY, &on, sizeof(on)));
	ASSERT_EQ(0, splitstack_return(self->fd[1]));
}

/* The first line of a file of /proc/@pid that starts with @prefix, without that. */
static const char *proc_line(const char *pid, const char *name, const char *prefix)
{
	static char line[512];
	bool found = false;
	char path[300];
	FILE *file;

	snprintf(path, sizeof(path), "/proc/%s/%s", pid, name);
	file = fopen(path, "re");
	while (file && !found && fgets(line, sizeof(line), file))
		found = !strncmp(line, prefix, strlen(prefix));
	if (file)
		fclose(file);
	return found ? strtok(line + strlen(prefix), "\t\n") : "";
}

/* The PID of the thread of @owner, or of anyone if that is 0; or NULL. */
static const char *find_thread_of(pid_t owner)
{
	static char pid[256];
	DIR *proc = opendir("/proc");
	const struct dirent *entry;

	while ((entry = readdir(proc))) {
		pid_t found = atoi(proc_line(entry->d_name, "comm", "outboard/"));

		if (found && (!owner || found == owner))
			break;
	}
	if (entry)
		snprintf(pid, sizeof(pid), "%s", entry->d_name);
	closedir(proc);
	return entry ? pid : NULL;
}

static const char *find_thread(void)
{
	return find_thread_of(getpid());
}

FIXTURE_TEARDOWN(outboard)
{
	close(self->fd[0]);
	EXPECT_TRUE(EVENTUALLY(!find_thread_of(0)));
	network_destroy(&self->net);
	test_cgroup_leave(&self->cgroup);
}

/* The bytes until the end of the stream, which must be the checked ones. */
static uint64_t drain(int fd)
{
	uint64_t total = 0;
	char data[4096];
	ssize_t len;

	while ((len = recv(fd, data, sizeof(data), 0)) > 0 && checked_match(data, len, total))
		total += len;
	return len ? UINT64_MAX : total;
}

static int ticks_used(const char *pid)
{
	const char *format = "%*d %*s %*c %*d %*d %*d %*d %*d %*u %*u %*u %*u %*u %*u %d";
	int ticks;

	return sscanf(proc_line(pid, "stat", ""), format, &ticks) == 1 ? ticks : 0;
}

TEST_F_TIMEOUT(outboard, sends_with_no_system_call, SECONDS)
{
	const int count = 600;	/* past the library's periodic chores */
	int fd = self->fd[0];
	const char *thread;

	ASSERT_EQ(0, splitstack_set(fd, SPLITSTACK_OPTION_SPIN, SPLITSTACK_SPIN_MAX));
	ASSERT_EQ(0, splitstack_set(fd, SPLITSTACK_OPTION_TX_RING, count * MESSAGE));
	ASSERT_EQ(0, splitstack_set(fd, SPLITSTACK_OPTION_OUTBOARD, 1));
	thread = find_thread();
	ASSERT_NE(NULL, thread);
	/* The peer's kernel acknowledges at once, so nothing is ever overdue. */
	ASSERT_EQ(MESSAGE, send(fd, checked_bytes(0), MESSAGE, 0));
	ASSERT_TRUE(EVENTUALLY(ticks_used(thread) > 2));

	syscalls_watch();
	for (uint64_t i = 1; i < count; i++)
		ASSERT_EQ(MESSAGE, send(fd, checked_bytes(i * MESSAGE), MESSAGE, 0));
	EXPECT_FALSE(syscalls_seen());
	EXPECT_TRUE(EVENTUALLY(observe_queue(self->fd[1], SIOCINQ) == count * MESSAGE));
	EXPECT_LT(MESSAGE, socket_info(fd).tx_bytes);
	ASSERT_EQ(0, shutdown(fd, SHUT_WR));
	EXPECT_EQ((uint64_t)count * MESSAGE, drain(self->fd[1]));
}

TEST_F_TIMEOUT(outboard, sleeps_in_its_owners_cgroup, SECONDS)
{
	char own[256];
	const char *thread;
	int switches;

	ASSERT_EQ(0, splitstack_set(self->fd[0], SPLITSTACK_OPTION_OUTBOARD, 1));
	thread = find_thread();
	ASSERT_NE(NULL, thread);
	snprintf(own, sizeof(own), "%s", proc_line("self", "cgroup", "0::"));
	EXPECT_STREQ(own, proc_line(thread, "cgroup", "0::"));
	EXPECT_STREQ("1", proc_line(thread, "status", "Cpus_allowed_list:"));

	ASSERT_TRUE(EVENTUALLY(*proc_line(thread, "status", "State:") == 'S'));
	switches = atoi(proc_line(thread, "status", "voluntary_ctxt_switches:"));
	ASSERT_EQ(1, send(self->fd[0], "x", 1, 0));
	ASSERT_TRUE(EVENTUALLY(atoi(proc_line(thread, "status", "voluntary_ctxt_switches:")) >
			       switches && *proc_line(thread, "status", "State:") == 'S'));
	switches = atoi(proc_line(thread, "status", "voluntary_ctxt_switches:"));
	usleep(300000);
	EXPECT_EQ(switches, atoi(proc_line(thread, "status", "voluntary_ctxt_switches:")));
}

static bool is_frozen(const struct test_cgroup *cgroup)
{
	char path[128], events[128] = "";
	int fd;

	snprintf(path, sizeof(path), "%s/cgroup.events", cgroup->path);
	fd = open(path, O_RDONLY | O_CLOEXEC);
	if (read(fd, events, sizeof(events) - 1) < 0)
		err(1, "%s", path);
	close(fd);
	return strstr(events, "frozen 1");
}

/* A child freezes us from outside the cgroup, and thaws us once that has been reported. */
TEST_F_TIMEOUT(outboard, lets_its_cgroup_freeze, SECONDS)
{
	pid_t child;
	int status;

	ASSERT_EQ(0, splitstack_set(self->fd[0], SPLITSTACK_OPTION_OUTBOARD, 1));
	ASSERT_EQ(MESSAGE, send(self->fd[0], checked_bytes(0), MESSAGE, 0));
	ASSERT_NE(NULL, find_thread());
	child = fork();
	if (!child) {
		struct test_cgroup outside;
		bool frozen;

		test_cgroup_enter(&outside);
		test_cgroup_set(&self->cgroup, "cgroup.freeze", 1);
		frozen = EVENTUALLY(is_frozen(&self->cgroup));
		test_cgroup_set(&self->cgroup, "cgroup.freeze", 0);
		test_cgroup_leave(&outside);
		_exit(!frozen);
	}
	ASSERT_EQ(child, waitpid(child, &status, 0));
	EXPECT_EQ(0, status);

	ASSERT_TRUE(socket_migrate(self->fd[0]));
	EXPECT_NE(NULL, find_thread());
	ASSERT_EQ(MESSAGE, send(self->fd[0], checked_bytes(MESSAGE), MESSAGE, 0));
	ASSERT_EQ(0, shutdown(self->fd[0], SHUT_WR));
	EXPECT_EQ(2 * MESSAGE, drain(self->fd[1]));
}

TEST_F_TIMEOUT(outboard, keeps_inside_the_cpuset, SECONDS)
{
	network_run(&self->net, 0, "echo +cpuset >/sys/fs/cgroup/cgroup.subtree_control");
	test_cgroup_set(&self->cgroup, "cpuset.cpus", 0);
	EXPECT_EQ(-1, splitstack_set(self->fd[0], SPLITSTACK_OPTION_OUTBOARD, 1));
	EXPECT_EQ(EPERM, errno);
	EXPECT_EQ(-1, splitstack_set(self->fd[0], SPLITSTACK_OPTION_OUTBOARD, 9999));
	EXPECT_EQ(ENXIO, errno);
	EXPECT_TRUE(socket_info(self->fd[0]).migrated);

	ASSERT_EQ(0, splitstack_set(self->fd[0], SPLITSTACK_OPTION_OUTBOARD, 0));
	ASSERT_NE(NULL, find_thread());
	test_cgroup_set(&self->cgroup, "cpuset.cpus", 1);
	EXPECT_STREQ("1", proc_line(find_thread(), "status", "Cpus_allowed_list:"));
}

/* Its cgroup would otherwise never be empty, or frozen. */
TEST_F_TIMEOUT(outboard, ends_when_its_session_is_in_the_kernel, SECONDS)
{
	ASSERT_EQ(0, splitstack_set(self->fd[0], SPLITSTACK_OPTION_OUTBOARD, 1));
	ASSERT_NE(NULL, find_thread());
	ASSERT_EQ(0, splitstack_return(self->fd[0]));
	EXPECT_TRUE(EVENTUALLY(!find_thread()));
}

static void *move_and_migrate(void *argument)
{
	const struct _test_data_outboard *self = argument;
	char own[256];

	if (!EVENTUALLY(*proc_line("self", "status", "State:") == 'Z'))
		_exit(2);
	network_run(&self->net, 0, "echo $PPID >/sys/fs/cgroup/cgroup.procs");
	snprintf(own, sizeof(own), "%s", proc_line("thread-self", "cgroup", "0::"));
	if (splitstack_set(self->fd[0], SPLITSTACK_OPTION_OUTBOARD, 1) ||
	    !EVENTUALLY(!splitstack_migrate(self->fd[0])) || !find_thread())
		_exit(3);
	_exit(strcmp(own, proc_line(find_thread(), "cgroup", "0::")) ? 4 : 0);
}

/* A main thread that has exited stays behind in a cgroup, which may be removed. */
TEST_F_TIMEOUT(outboard, joins_the_thread_that_starts_it, SECONDS)
{
	pthread_t thread;
	int status;

	if (!fork()) {
		pthread_create(&thread, NULL, move_and_migrate, self);
		syscall(SYS_exit, 0);
	}
	close(self->fd[0]);
	self->fd[0] = -1;
	ASSERT_LT(0, wait(&status));
	EXPECT_EQ(0, status);
}

/* The child says how much send has accepted, and is killed at any moment after that. */
TEST_F_TIMEOUT(outboard, loses_nothing_to_recalls_or_death, SECONDS)
{
	uint64_t *accepted = mmap(NULL, sizeof(*accepted), PROT_READ | PROT_WRITE,
				  MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	uint64_t state = checked_seed(), received = 0;
	pid_t child = fork();
	char data[4096];
	ssize_t len;

	if (!child) {
		if (splitstack_set(self->fd[0], SPLITSTACK_OPTION_OUTBOARD, 1))
			_exit(1);
		for (;;) {
			len = send(self->fd[0], checked_bytes(*accepted),
				   1 + checked_random(&state, 2000), 0);
			__atomic_store_n(accepted, *accepted + len, __ATOMIC_RELAXED);
			if (!checked_random(&state, 50))
				splitstack_return(self->fd[0]);
			splitstack_migrate(self->fd[0]);
		}
	}
	close(self->fd[0]);
	self->fd[0] = -1;
	while ((len = recv(self->fd[1], data, sizeof(data), 0)) > 0) {
		ASSERT_TRUE(checked_match(data, len, received));
		received += len;
		if (received > 2000000)
			kill(child, SIGKILL);
	}
	ASSERT_EQ(0, len);
	ASSERT_EQ(child, waitpid(child, NULL, 0));
	EXPECT_LT(2000000U, received);
	EXPECT_LE(*accepted, received);
	EXPECT_LT(0U, observe_stats(&self->net, 0).tx_bytes);
}

TEST_HARNESS_MAIN
