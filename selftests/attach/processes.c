// SPDX-License-Identifier: GPL-2.0
/* Which processes an attachment has, and who may attach them. */
#include <err.h>
#include <fcntl.h>
#include <grp.h>
#include <sched.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "kselftest_harness.h"
#include "selftests/support/attached.h"
#include "selftests/support/compat.h"
#include "selftests/support/knob.h"
#include "selftests/support/policy_cgroup.h"

#define SECONDS		300
#define NOBODY		65534
#define STRANGER	65533

FIXTURE(processes) {
	struct local l;
};

FIXTURE_SETUP(processes)
{
	local_build(&self->l, BY_LOOPBACK);
	attached_connect(&self->l, AF_INET, SOCK_STREAM);
}

FIXTURE_TEARDOWN(processes)
{
	knobs_restore();
}

/* In root's group, which has the device. */
static void become(uid_t uid)
{
	if (setgroups(0, NULL) || setresuid(uid, uid, uid) || prctl(PR_SET_DUMPABLE, 1))
		err(1, "change to user %u", uid);
}

/* A child of @uid that has run @prepare, if any, and lasts as long as the test's process group. */
static pid_t sleeper(uid_t uid, void (*prepare)(void))
{
	pid_t child = fork();
	int status;

	if (!child) {
		if (uid)
			become(uid);
		if (prepare)
			prepare();
		raise(SIGSTOP);
		_exit(0);
	}
	if (waitpid(child, &status, WUNTRACED) != child || !WIFSTOPPED(status))
		errx(1, "a child did not start");
	return child;
}

static void end(pid_t child)
{
	kill(child, SIGKILL);
	waitpid(child, NULL, 0);
}

static int ask_as(uid_t uid, unsigned long command, struct splitstack_attachment request)
{
	pid_t child = fork();
	int status;

	if (!child) {
		become(uid);
		_exit(listing_ioctl(command, &request));
	}
	return waitpid(child, &status, 0) == child && WIFEXITED(status) ? WEXITSTATUS(status) : -1;
}

static int attach_as(uid_t uid, pid_t pid)
{
	return ask_as(uid, SPLITSTACK_IOC_ATTACHMENT_ADD, (struct splitstack_attachment) {
		.target = SPLITSTACK_TARGET_PROCESS, .pid = pid
	});
}

static int detach_as(uid_t uid, pid_t pid)
{
	return ask_as(uid, SPLITSTACK_IOC_ATTACHMENT_REMOVE, (struct splitstack_attachment) {
		.target = SPLITSTACK_TARGET_PROCESS, .pid = pid
	});
}

TEST_F_TIMEOUT(processes, children_join_even_as_orphans, SECONDS)
{
	struct splitstack_attachment caller = { .target = SPLITSTACK_TARGET_CALLER };
	pid_t earlier = sleeper(0, NULL), parent, orphan;
	int channel[2];

	ASSERT_EQ(0, listing_ioctl(SPLITSTACK_IOC_ATTACHMENT_ADD, &caller));
	EXPECT_EQ(0, attached_serial(earlier));
	ASSERT_EQ(0, pipe(channel));
	parent = fork();
	if (!parent) {
		orphan = sleeper(0, NULL);
		_exit(write(channel[1], &orphan, sizeof(orphan)) < 0);
	}
	ASSERT_EQ(sizeof(orphan), read(channel[0], &orphan, sizeof(orphan)));
	ASSERT_TRUE(exits_well(parent));
	EXPECT_EQ(caller.serial, attached_serial(orphan));

	ASSERT_EQ(0, attached_add(getpid(), 0));
	EXPECT_EQ(attached_serial(getpid()), attached_serial(earlier));
	EXPECT_EQ(caller.serial, attached_serial(orphan));
	ASSERT_EQ(0, attached_remove(getpid()));
	EXPECT_EQ(0, attached_serial(getpid()) + attached_serial(earlier));
	EXPECT_EQ(0, attached_serial(orphan));
	end(earlier);
	end(orphan);
}

TEST_F_TIMEOUT(processes, a_reused_number_is_a_stranger, SECONDS)
{
	pid_t first = sleeper(0, NULL), second;
	char before[16];

	ASSERT_EQ(0, attached_add(first, 0));
	ASSERT_NE(0, attached_serial(first));
	end(first);
	EXPECT_EQ(ESRCH, attached_add(first, 0));
	snprintf(before, sizeof(before), "%d", first - 1);
	ASSERT_TRUE(eventually((knob_set("/proc/sys/kernel/ns_last_pid", before),
				second = sleeper(0, NULL),
				second == first || (end(second), false))));
	EXPECT_EQ(0, attached_serial(second));
	EXPECT_EQ(ENOENT, attached_remove(second));
	end(second);
}

static void hide(void)
{
	prctl(PR_SET_DUMPABLE, 0);
}

TEST_F_TIMEOUT(processes, users_have_only_their_own, SECONDS)
{
	pid_t own = sleeper(NOBODY, NULL), other = sleeper(STRANGER, NULL);
	pid_t hidden = sleeper(NOBODY, hide);

	EXPECT_EQ(EPERM, attach_as(NOBODY, getpid()));
	EXPECT_EQ(EPERM, attach_as(NOBODY, other));
	EXPECT_EQ(EPERM, attach_as(NOBODY, hidden));
	EXPECT_EQ(0, attached_serial(other) + attached_serial(hidden));
	EXPECT_EQ(0, attach_as(NOBODY, own));
	EXPECT_EQ(ENOENT, detach_as(STRANGER, own));
	EXPECT_EQ(0, attached_remove(own));

	EXPECT_EQ(0, attached_add(own, 0));
	EXPECT_EQ(EPERM, attach_as(STRANGER, own));
	EXPECT_EQ(ENOENT, detach_as(NOBODY, own));
	EXPECT_NE(0, attached_serial(own));
	end(own);
	end(other);
	end(hidden);
}

/* Its capabilities are over a namespace of its own, and the sockets are in ours. */
TEST_F_TIMEOUT(processes, a_user_namespace_gives_no_right_outside, SECONDS)
{
	pid_t other = sleeper(STRANGER, NULL), child = fork();

	if (!child) {
		become(NOBODY);
		_exit(unshare(CLONE_NEWUSER | CLONE_NEWNET) || attached_add(other, 0) != EPERM);
	}
	EXPECT_TRUE(exits_well(child));
	end(other);
}

/* Has @echo, a static program, echo end 1 under a user's attachment. Is that carried? */
static bool echo_is_carried(struct local *l, const char *echo)
{
	struct splitstack_attachment caller = { .flags = ATTACHED_EAGER };
	pid_t child;
	bool carried;

	attached_connect(l, AF_INET, SOCK_STREAM);
	child = fork();
	if (!child) {
		become(NOBODY);
		dup2(l->fd[1], STDIN_FILENO);
		close(l->fd[0]);
		if (!listing_ioctl(SPLITSTACK_IOC_ATTACHMENT_ADD, &caller))
			execl(echo, echo, NULL);
		err(1, "%s", echo);
	}
	for (long long until = compat_now_ms() + 3000; compat_now_ms() < until;) {
		attached_say(l, 0, 10);
		attached_hear(l, 0, 10);
	}
	carried = attached_session(l->fd[1]).rx_bytes > l->sent[0] / 10;
	close(l->fd[0]);
	if (!exits_well(child))
		errx(1, "the echo failed");
	return carried;
}

TEST_F_TIMEOUT(processes, a_setuid_program_is_not_its_callers, SECONDS)
{
	const char *echo = "/run/attached-echo";
	char command[256];

	snprintf(command, sizeof(command),
		 "install \"$(dirname $(realpath /proc/%d/exe))/../fixtures/static_echo\" %s",
		 getpid(), echo);
	network_run(&self->l.net, 0, command);
	EXPECT_TRUE(echo_is_carried(&self->l, echo));
	ASSERT_EQ(0, chown(echo, STRANGER, 0));
	ASSERT_EQ(0, chmod(echo, S_ISUID | 0755));
	EXPECT_FALSE(echo_is_carried(&self->l, echo));
	unlink(echo);
}

static bool is_in_the_kernel(int fd)
{
	return !attached_session(fd).migrated;
}

TEST_F_TIMEOUT(processes, a_cgroup_has_whoever_is_in_it, SECONDS)
{
	struct splitstack_attachment request = { .target = SPLITSTACK_TARGET_CGROUP };
	struct test_cgroup cgroup;
	pid_t outsider = sleeper(0, NULL);

	request.cgroup = open("/tmp", O_RDONLY);
	EXPECT_EQ(EBADF, listing_ioctl(SPLITSTACK_IOC_ATTACHMENT_ADD, &request));
	test_cgroup_enter(&cgroup);
	request.cgroup = open(cgroup.path, O_RDONLY);
	EXPECT_EQ(EPERM, ask_as(NOBODY, SPLITSTACK_IOC_ATTACHMENT_ADD, request));
	ASSERT_EQ(0, listing_ioctl(SPLITSTACK_IOC_ATTACHMENT_ADD, &request));
	EXPECT_EQ(1, request.processes);
	EXPECT_TRUE(attached_talk_until(&self->l, attached_carries));

	EXPECT_EQ(0, attached_serial(outsider));
	test_cgroup_set(&cgroup, "cgroup.procs", outsider);
	EXPECT_TRUE(eventually(attached_serial(outsider) == request.serial));
	end(outsider);

	/* That removes it, and the next has the same path. */
	test_cgroup_leave(&cgroup);
	EXPECT_TRUE(attached_talk_until(&self->l, is_in_the_kernel));
	test_cgroup_enter(&cgroup);
	attached_talk(&self->l, 2000);
	EXPECT_EQ(0, attached_serial(getpid()));
	EXPECT_TRUE(is_in_the_kernel(self->l.fd[0]));
	test_cgroup_leave(&cgroup);
}

TEST_HARNESS_MAIN
