// SPDX-License-Identifier: GPL-2.0
/* A migrated socket in children, in other programs, and in a process that confines itself. */
#include <libgen.h>
#include <limits.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <spawn.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "selftests/support/compat_fixture.h"

#define NOBODY	65534
#define CAT	"/bin/cat"

COMPAT_FIXTURE(any);
COMPAT_VARIANTS(any, tcp4, AF_INET, SOCK_STREAM);
COMPAT_VARIANTS(any, udp6, AF_INET6, SOCK_DGRAM);

COMPAT_FIXTURE(tcp);
COMPAT_VARIANTS(tcp, ipv4, AF_INET, SOCK_STREAM);

/* The path of something that was built, given relative to the tests. */
static const char *built(const char *name)
{
	static char path[PATH_MAX];
	char *program = realpath("/proc/self/exe", NULL);

	snprintf(path, sizeof(path), "%s/../%s", dirname(program), name);
	free(program);
	return path;
}

static bool child_takes_a_turn(pid_t (*make_child)(void), int s, int peer)
{
	pid_t child;

	if (!leaves_unread(s, peer, "for the child") || !says(s, "parent "))
		return false;
	child = make_child();
	if (!child)
		_exit(!(hears(s, "for the child") && says(s, "child ")));
	return exits_well(child) && says(s, "parent") && hears(peer, "parent child parent") &&
	       is_carried(s, peer);
}

static pid_t fork_without_libc(void)
{
	return syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0);
}

TEST_F(any_pair, fork_child_continues_the_stream)
{
	EXPECT_TRUE(child_takes_a_turn(fork, self->s, self->peer));
}

TEST_F(any_pair, raw_clone_child_continues_the_stream)
{
	EXPECT_TRUE(child_takes_a_turn(fork_without_libc, self->s, self->peer));
}

TEST_F(any_pair, fork_child_that_closes_leaves_the_session_alone)
{
	pid_t child;

	ASSERT_TRUE(leaves_unread(self->s, self->peer, "kept"));
	child = fork();
	if (!child)
		_exit(close(self->s));
	ASSERT_TRUE(exits_well(child));
	EXPECT_TRUE(hears(self->s, "kept") && is_carried(self->s, self->peer));
	EXPECT_TRUE(never_recalled());
}

TEST_F(any_pair, fork_child_takes_over_when_the_parent_closes)
{
	int go[2];
	pid_t child;

	ASSERT_EQ(0, pipe(go));
	ASSERT_TRUE(leaves_unread(self->s, self->peer, "request"));
	child = fork();
	if (!child)
		_exit(!(hears(go[0], "go") && hears(self->s, "request") &&
			is_carried(self->s, self->peer)));
	ASSERT_EQ(0, close(self->s));
	ASSERT_TRUE(says(go[1], "go"));
	EXPECT_TRUE(exits_well(child));
}

TEST_F(tcp_pair, parent_reads_while_the_child_writes)
{
	const size_t len = 256 << 10;
	pid_t writer = fork(), echo;

	if (!writer)
		_exit(!says_sequence(self->s, 0, len));
	echo = fork();
	if (!echo) {
		for (size_t done = 0; done < len; done += 1024)
			if (!hears_sequence(self->peer, done, 1024) ||
			    !says_sequence(self->peer, done, 1024))
				_exit(1);
		_exit(0);
	}
	EXPECT_TRUE(hears_sequence(self->s, 0, len));
	EXPECT_TRUE(exits_well(writer) && exits_well(echo));
}

TEST_F(any_pair, fork_while_a_thread_is_blocked)
{
	struct task reader;
	pid_t child;

	ASSERT_TRUE(task_blocks(&reader, receive_byte, self->s));
	child = fork();
	if (!child)
		_exit(!says(self->s, "child"));
	EXPECT_TRUE(exits_well(child) && hears(self->peer, "child") && says(self->peer, "x"));
	EXPECT_EQ('x', task_finish(&reader));
}

static pid_t vfork_and_write(int s, int replacement)
{
	pid_t child = vfork();

	if (!child)
		_exit(write(s, "socket ", 7) != 7 || dup2(replacement, s) != s ||
		      write(s, "pipe", 4) != 4 || close(s));
	return child;
}

TEST_F(any_pair, vfork_child_has_its_own_descriptors)
{
	int ends[2];

	ASSERT_EQ(0, pipe(ends));
	ASSERT_TRUE(leaves_unread(self->s, self->peer, "kept"));
	ASSERT_TRUE(exits_well(vfork_and_write(self->s, ends[1])));
	EXPECT_TRUE(hears(ends[0], "pipe"));
	EXPECT_TRUE(says(self->s, "parent") && hears(self->peer, "socket parent"));
	EXPECT_TRUE(hears(self->s, "kept") && is_carried(self->s, self->peer));
}

TEST_F(any_pair, system_leaves_the_session_alone)
{
	ASSERT_TRUE(leaves_unread(self->s, self->peer, "kept"));
	ASSERT_EQ(0, system("exit 0"));
	EXPECT_TRUE(hears(self->s, "kept") && is_carried(self->s, self->peer));
	EXPECT_TRUE(never_recalled());
}

static bool echoes_to_the_end(pid_t child, int peer, const char *first)
{
	return hears(peer, first) && says(peer, "more") && hears(peer, "more") &&
	       !shutdown(peer, SHUT_WR) && exits_well(child);
}

/* The program replaces the process that migrated the socket, with data in both rings. */
static pid_t exec_start(const char *program, int s, int peer)
{
	pid_t child;

	if (dup2(s, STDIN_FILENO) || close(s))
		return -1;
	child = fork();
	if (!child) {
		if (leaves_unread(0, peer, "unread") && leaves_unsent(0, "unsent ") &&
		    dup2(0, 1) == 1)
			execl(program, program, NULL);
		_exit(1);
	}
	return child;
}

static bool exec_echoes(const char *program, int s, int peer)
{
	return echoes_to_the_end(exec_start(program, s, peer), peer, "unsent unread");
}

/* The program gets the socket from a parent that keeps its session. */
static bool spawn_echoes(const char *program, int s, int peer)
{
	char *argv[2] = { (char *)program };
	posix_spawn_file_actions_t actions;
	pid_t child;

	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_adddup2(&actions, s, STDIN_FILENO);
	posix_spawn_file_actions_adddup2(&actions, s, STDOUT_FILENO);
	return leaves_unread(s, peer, "unread") &&
	       !posix_spawn(&child, program, &actions, NULL, argv, environ) &&
	       echoes_to_the_end(child, peer, "unread") &&
	       says(s, "parent") && hears(peer, "parent");
}

TEST_F(tcp_pair, exec_without_the_library)
{
	EXPECT_TRUE(exec_echoes(CAT, self->s, self->peer));
}

TEST_F(tcp_pair, exec_with_the_library)
{
	const size_t rounds = 200;
	pid_t child;

	ASSERT_EQ(0, setenv("LD_PRELOAD", built("../libsplitstack.so"), 1));
	child = exec_start(CAT, self->s, self->peer);
	ASSERT_TRUE(hears(self->peer, "unsent unread"));
	ASSERT_EQ(0, option_set(STDIN_FILENO, SOL_TCP, TCP_CORK, 0));
	for (size_t i = 0; i < rounds; i++)
		ASSERT_TRUE(says(self->peer, "more") && hears(self->peer, "more"));
	EXPECT_TRUE(echoes_to_the_end(child, self->peer, ""));
	EXPECT_TRUE(has_carried(STDIN_FILENO, 2 * rounds, 2 * rounds));
}

TEST_F(tcp_pair, exec_of_a_static_program)
{
	EXPECT_TRUE(exec_echoes(built("fixtures/static_echo"), self->s, self->peer));
}

TEST_F(tcp_pair, exec_of_a_go_program)
{
	EXPECT_TRUE(exec_echoes(built("fixtures/go_echo"), self->s, self->peer));
}

TEST_F(tcp_pair, spawn_of_a_static_program)
{
	EXPECT_TRUE(spawn_echoes(built("fixtures/static_echo"), self->s, self->peer));
}

TEST_F(tcp_pair, spawn_of_a_go_program)
{
	EXPECT_TRUE(spawn_echoes(built("fixtures/go_echo"), self->s, self->peer));
}

TEST_F(any_pair, failed_exec_changes_nothing)
{
	ASSERT_TRUE(leaves_unread(self->s, self->peer, "kept"));
	EXPECT_EQ(-ENOENT, outcome(execl(built("missing"), "missing", NULL)));
	EXPECT_TRUE(hears(self->s, "kept") && is_carried(self->s, self->peer));
}

/* Returns in a child that has migrated the socket, once the parent has let go of it. */
static pid_t hand_to_child(int s, const char *unsent)
{
	int go[2];
	pid_t child = pipe(go) ? -1 : fork();

	if (child)
		return !close(s) && says(go[1], "go") ? child : -1;
	if (!hears(go[0], "go") || !leaves_unsent(s, unsent))
		_exit(1);
	return 0;
}

TEST_F(tcp_pair, close_on_exec_delivers_what_was_written)
{
	pid_t child;

	ASSERT_EQ(0, fcntl(self->s, F_SETFD, FD_CLOEXEC));
	child = hand_to_child(self->s, "last");
	if (!child)
		_exit(execl("/bin/sleep", "sleep", "infinity", NULL));
	ASSERT_GT(child, 0);
	EXPECT_TRUE(hears(self->peer, "last") && hears_eof(self->peer));
	EXPECT_EQ(0, waitpid(child, NULL, WNOHANG));
	kill(child, SIGKILL);
}

TEST_F(tcp_pair, daemon_continues_the_stream)
{
	pid_t child = hand_to_child(self->s, "before ");

	if (!child)
		_exit(daemon(0, 1) || option_set(self->s, SOL_TCP, TCP_CORK, 0) ||
		      !hears(self->s, "orphaned") || !in_place(self->s) || !says(self->s, "after"));
	ASSERT_TRUE(exits_well(child) && says(self->peer, "orphaned"));
	EXPECT_TRUE(hears(self->peer, "before after") && hears_eof(self->peer));
}

/* Sends @fd over @channel, or receives a descriptor if @fd is negative. */
static int pass_descriptor(int channel, int fd)
{
	union {
		struct cmsghdr header;
		char space[CMSG_SPACE(sizeof(fd))];
	} control = { .header = { CMSG_LEN(sizeof(fd)), SOL_SOCKET, SCM_RIGHTS } };
	struct msghdr msg = {
		.msg_iov = &(struct iovec) { &(char) { 0 }, 1 },
		.msg_iovlen = 1,
		.msg_control = &control,
		.msg_controllen = sizeof(control),
	};

	memcpy(CMSG_DATA(&control.header), &fd, sizeof(fd));
	if ((fd < 0 ? recvmsg(channel, &msg, 0) : sendmsg(channel, &msg, 0)) != 1)
		return -1;
	memcpy(&fd, CMSG_DATA(&control.header), sizeof(fd));
	return fd;
}

TEST_F(any_pair, scm_rights_to_another_process)
{
	int channel[2], fd;
	pid_t child;

	ASSERT_EQ(0, socketpair(AF_UNIX, SOCK_STREAM, 0, channel));
	child = fork();
	if (!child) {
		close(self->s);
		fd = pass_descriptor(channel[1], -1);
		_exit(!(hears(fd, "unread") && is_carried(fd, self->peer)));
	}
	ASSERT_TRUE(leaves_unread(self->s, self->peer, "unread"));
	ASSERT_EQ(self->s, pass_descriptor(channel[0], self->s));
	EXPECT_TRUE(exits_well(child));
	EXPECT_TRUE(is_carried(self->s, self->peer));
}

TEST_F(any_pair, scm_rights_holds_the_only_reference)
{
	int channel[2], fd;

	ASSERT_EQ(0, socketpair(AF_UNIX, SOCK_STREAM, 0, channel));
	ASSERT_TRUE(leaves_unread(self->s, self->peer, "unread"));
	ASSERT_EQ(self->s, pass_descriptor(channel[0], self->s));
	ASSERT_EQ(0, close(self->s));
	ASSERT_TRUE(says(self->peer, "in transit"));
	fd = pass_descriptor(channel[1], -1);
	EXPECT_TRUE(hears(fd, "unread") && hears(fd, "in transit") && is_carried(fd, self->peer));
}

/* Old sessions go on after @confine, and a socket that has never migrated still can. */
static bool survives(int (*confine)(void), int s, int peer)
{
	int fresh[2];

	pair_create(&compat_network, AF_INET, SOCK_STREAM, fresh);
	return leaves_unread(s, peer, "kept") && !confine() && hears(s, "kept") &&
	       is_carried(s, peer) && is_carried(fresh[0], fresh[1]);
}

static int become_nobody(void)
{
	return setgid(NOBODY) ?: setuid(NOBODY);
}

static int enter_empty_root(void)
{
	char root[] = "/tmp/compat.XXXXXX";

	return !mkdtemp(root) || chdir(root) || rmdir(root) || chroot(".") || become_nobody();
}

static int enter_other_network(void)
{
	return setns(compat_network.ns[1], CLONE_NEWNET);
}

static int enter_new_user_namespace(void)
{
	return unshare(CLONE_NEWUSER);
}

TEST_F(any_pair, setuid_after_start)
{
	EXPECT_TRUE(survives(become_nobody, self->s, self->peer));
}

TEST_F(any_pair, chroot_after_start)
{
	EXPECT_TRUE(survives(enter_empty_root, self->s, self->peer));
}

TEST_F(any_pair, setns_after_start)
{
	EXPECT_TRUE(survives(enter_other_network, self->s, self->peer));
}

/* The kernel refuses this to a process with a second thread. */
TEST_F(any_pair, new_user_namespace_after_start)
{
	EXPECT_TRUE(survives(enter_new_user_namespace, self->s, self->peer));
}

static struct sock_filter only_read_and_write[] = {
	BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
	BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_read, 3, 0),
	BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_write, 2, 0),
	BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_exit, 1, 0),
	BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
	BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
};

static struct sock_fprog filter = { ARRAY_SIZE(only_read_and_write), only_read_and_write };

static int filter_by_prctl(void)
{
	return prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter);
}

static int filter_by_syscall(void)
{
	return syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, &filter);
}

static int strict_mode(void)
{
	return prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT);
}

/* Any call but read, write and exit kills the child. */
static bool echoes_under(int (*confine)(void), int s, int peer)
{
	pid_t child = close(dup(s)) ? -1 : fork();
	bool good = true;
	char buf[4];

	if (!child) {
		if (!leaves_unread(s, peer, "ping") || confine())
			_exit(1);
		for (int i = 0; i < 100 && good; i++)
			good = read(s, buf, 4) == 4 && write(s, buf, 4) == 4;
		syscall(SYS_exit, !good);
	}
	for (int i = 1; i < 100 && good; i++)
		good = hears(peer, "ping") && says(peer, "ping");
	return exits_well(child) && good && hears(peer, "ping");
}

TEST_F(any_pair, seccomp_filter_by_prctl)
{
	EXPECT_TRUE(echoes_under(filter_by_prctl, self->s, self->peer));
}

TEST_F(any_pair, seccomp_filter_by_syscall)
{
	EXPECT_TRUE(echoes_under(filter_by_syscall, self->s, self->peer));
}

TEST_F(any_pair, seccomp_strict_mode)
{
	EXPECT_TRUE(echoes_under(strict_mode, self->s, self->peer));
}

int main(int argc, char **argv)
{
	compat_start();
	return test_harness_run(argc, argv);
}
