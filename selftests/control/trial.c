// SPDX-License-Identifier: GPL-2.0
/* SPLITSTACK_IOC_TRIAL. */
#include <err.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "kselftest_harness.h"
#include "selftests/support/attached.h"
#include "selftests/support/badnet_flow.h"
#include "selftests/support/compat.h"
#include "selftests/support/policy_cgroup.h"

#define NOBODY		65534
#define TRIALS_MAX	16
#define TRIPS		50
#define TRIP_BYTES	40	/* as both ends of attached_talk() count them */
#define BURSTS		100
#define BURST_NS	500000

FIXTURE(trial) {
	struct local l;
	int device;
	struct splitstack_trial request;
};

/* Gives 0 or the errno. */
static int turn(int device, struct splitstack_trial *request, __u32 flags)
{
	request->flags = flags;
	return ioctl(device, SPLITSTACK_IOC_TRIAL, request) ? errno : 0;
}

static struct splitstack_trial reading(FIXTURE_DATA(trial) * self, __u32 flags)
{
	if (turn(self->device, &self->request, flags))
		err(1, "trial");
	return self->request;
}

static bool is_refused(int fd)
{
	return splitstack_migrate(fd) && listing_find(fd).reason == SPLITSTACK_REASON_ADMIN &&
	       !listing_find(fd).migrated;
}

static void hang_up(const struct local *l)
{
	close(l->fd[0]);
	close(l->fd[1]);
}

FIXTURE_SETUP(trial)
{
	local_build(&self->l, BY_LOOPBACK);
	self->device = open(SPLITSTACK_DEVICE, O_RDWR);
	self->request = (struct splitstack_trial) { .target = SPLITSTACK_TARGET_CALLER };
}

FIXTURE_TEARDOWN(trial)
{
	close(self->device);
	network_destroy(&self->l.net);
}

TEST_F(trial, holds_until_its_file_is_closed)
{
	struct local *l = &self->l;

	local_connect(l, AF_INET);
	local_reach(l, SPLITSTACK_PAIRING_PAIRED);
	local_say(l, 0, 100);
	reading(self, SPLITSTACK_TRIAL_OFF);
	local_hear(l, 1, 100);
	local_converse(l);
	EXPECT_TRUE(EVENTUALLY(is_refused(l->fd[0]) && is_refused(l->fd[1])));
	reading(self, 0);
	local_reach(l, SPLITSTACK_PAIRING_PAIRED);

	/* A new connection too. */
	reading(self, SPLITSTACK_TRIAL_OFF);
	local_connect(l, AF_INET6);
	EXPECT_TRUE(is_refused(l->fd[0]));
	close(self->device);
	EXPECT_TRUE(socket_migrate(l->fd[0]));
}

TEST_F(trial, leaves_a_kept_session_kept)
{
	struct splitstack_recall recall = { .flags = SPLITSTACK_RECALL_KEEP };

	local_connect(&self->l, AF_INET);
	ASSERT_TRUE(socket_migrate(self->l.fd[0]));
	recall.choice = listing_choose(self->l.fd[0]);
	ASSERT_EQ(0, listing_ioctl(SPLITSTACK_IOC_RECALL, &recall));
	reading(self, SPLITSTACK_TRIAL_OFF);
	reading(self, 0);
	close(self->device);
	EXPECT_TRUE(is_refused(self->l.fd[0]));
}

/* TCP counts a FIN as a byte. */
TEST_F(trial, counts_connections_however_brief)
{
	struct local *l = &self->l;
	__u64 then;

	attached_connect(l, AF_INET, SOCK_STREAM);
	attached_talk(l, TRIPS);
	ASSERT_LE(0, dup(l->fd[0]));
	then = reading(self, 0).bytes;
	attached_talk(l, TRIPS);
	EXPECT_EQ(TRIPS * TRIP_BYTES, reading(self, 0).bytes - then);

	attached_talk(l, TRIPS);
	hang_up(l);
	for (int i = 0; i < TRIPS; i++) {
		attached_connect(l, i % 2 ? AF_INET : AF_INET6, SOCK_STREAM);
		attached_talk(l, 1);
		hang_up(l);
	}
	EXPECT_LE(3 * TRIPS * TRIP_BYTES, reading(self, 0).bytes - then);
	EXPECT_GE(3 * TRIPS * TRIP_BYTES + 2 * (TRIPS + 1), self->request.bytes - then);
	EXPECT_EQ(0, self->request.carried);
	EXPECT_EQ(1, self->request.processes);
}

TEST_F(trial, counts_alike_on_and_off)
{
	struct splitstack_trial then, now;
	struct local *l = &self->l;

	for (int type = SOCK_STREAM; type <= SOCK_DGRAM; type++) {
		attached_connect(l, AF_INET, type);
		ASSERT_EQ(0, attached_add(getpid(), ATTACHED_EAGER));
		reading(self, 0);
		ASSERT_TRUE(attached_talk_until(l, attached_carries));
		then = reading(self, 0);
		attached_talk(l, TRIPS);
		now = reading(self, SPLITSTACK_TRIAL_OFF);
		EXPECT_EQ(TRIPS * TRIP_BYTES, now.bytes - then.bytes);
		EXPECT_LT(TRIPS * TRIP_BYTES / 2, now.carried - then.carried);

		attached_talk(l, 1);
		then = reading(self, SPLITSTACK_TRIAL_OFF);
		attached_talk(l, TRIPS);
		now = reading(self, SPLITSTACK_TRIAL_OFF);
		EXPECT_EQ(TRIPS * TRIP_BYTES, now.bytes - then.bytes);
		EXPECT_EQ(0, now.carried - then.carried);
		EXPECT_EQ(4 * TRIPS, now.kernel_calls - then.kernel_calls);
		EXPECT_EQ(TRIPS * TRIP_BYTES, now.kernel_bytes - then.kernel_bytes);
		EXPECT_LT(then.busy_ns, now.busy_ns);
		hang_up(l);
	}
}

static bool sees_the_host_rest(FIXTURE_DATA(trial) * self)
{
	struct splitstack_trial then = reading(self, 0), now;

	usleep(100000);
	now = reading(self, 0);
	return now.busy_ns - then.busy_ns < (now.time_ns - then.time_ns) / 2;
}

TEST_F(trial, counts_work_that_is_shorter_than_a_tick)
{
	__u64 before, worked = 0;

	ASSERT_TRUE(eventually(sees_the_host_rest(self)));
	before = reading(self, 0).busy_ns;
	for (int i = 0; i < BURSTS; i++) {
		__u64 start = flow_clock_ns(), took;

		while ((took = flow_clock_ns() - start) < BURST_NS)
			;
		worked += took;
		usleep(7000);
	}
	EXPECT_GE(reading(self, 0).busy_ns - before, worked);
}

static bool saw_others(const struct splitstack_trial *request)
{
	return request->bytes || request->processes > (request->target == SPLITSTACK_TARGET_CALLER);
}

/* It asks for off, stops, and asks again. It exits with errno, or EOVERFLOW if it saw others. */
static pid_t start_as(uid_t user, struct splitstack_trial request)
{
	int device = open(SPLITSTACK_DEVICE, O_RDWR);
	pid_t child = fork();

	if (!child) {
		int error = setgid(user) || setuid(user) || prctl(PR_SET_DUMPABLE, 1) ? -1 :
			    turn(device, &request, SPLITSTACK_TRIAL_OFF);

		raise(SIGSTOP);
		error = error ?: turn(device, &request, SPLITSTACK_TRIAL_OFF);
		_exit(error ?: saw_others(&request) ? EOVERFLOW : 0);
	}
	close(device);
	waitpid(child, NULL, WUNTRACED);
	return child;
}

static int finish(pid_t child)
{
	int status;

	kill(child, SIGCONT);
	return waitpid(child, &status, 0) == child && WIFEXITED(status) ? WEXITSTATUS(status) : -1;
}

TEST_F(trial, spares_other_users)
{
	struct splitstack_trial request = { .target = SPLITSTACK_TARGET_PROCESS, .pid = getpid() };
	struct local *l = &self->l;
	struct test_cgroup cgroup;
	pid_t child;

	local_connect(l, AF_INET);
	local_reach(l, SPLITSTACK_PAIRING_PAIRED);
	EXPECT_EQ(EPERM, finish(start_as(NOBODY, request)));
	/* It has a descriptor of each of our sockets. */
	EXPECT_EQ(0, finish(start_as(NOBODY, self->request)));
	EXPECT_EQ(0, observe_stats(&l->net, 0).recalled[SPLITSTACK_REASON_ADMIN]);

	test_cgroup_enter(&cgroup);
	request.target = SPLITSTACK_TARGET_CGROUP;
	request.cgroup = open(cgroup.path, O_RDONLY);
	EXPECT_EQ(EPERM, finish(start_as(NOBODY, request)));
	/* Nor does a user get one who joins the cgroup later. */
	ASSERT_EQ(0, mkdirat(request.cgroup, "inner", 0755));
	request.cgroup = openat(request.cgroup, "inner", O_RDONLY);
	child = start_as(NOBODY, request);
	ASSERT_EQ(1, write(openat(request.cgroup, "cgroup.procs", O_WRONLY), "0", 1));
	local_reach(l, SPLITSTACK_PAIRING_PAIRED);
	local_connect(l, AF_INET);
	local_reach(l, SPLITSTACK_PAIRING_PAIRED);
	EXPECT_EQ(0, finish(child));
	EXPECT_EQ(0, observe_stats(&l->net, 0).recalled[SPLITSTACK_REASON_ADMIN]);
	EXPECT_EQ(0, observe_stats(&l->net, 0).refused[SPLITSTACK_REASON_ADMIN]);
	ASSERT_EQ(1, write(openat(request.cgroup, "../cgroup.procs", O_WRONLY), "0", 1));
	EXPECT_EQ(0, unlinkat(request.cgroup, "../inner", AT_REMOVEDIR));
	test_cgroup_leave(&cgroup);
}

TEST_F(trial, only_an_administrator_exceeds_the_limit)
{
	pid_t children[TRIALS_MAX];

	for (int i = 0; i < TRIALS_MAX; i++)
		children[i] = start_as(NOBODY - 1 - i, self->request);
	EXPECT_EQ(EBUSY, finish(start_as(NOBODY, self->request)));
	EXPECT_EQ(0, turn(self->device, &self->request, 0));
	for (int i = 0; i < TRIALS_MAX; i++)
		EXPECT_EQ(0, finish(children[i]));
	EXPECT_EQ(0, finish(start_as(NOBODY, self->request)));
}

TEST_F(trial, bad_requests)
{
	struct splitstack_trial absent = { .target = SPLITSTACK_TARGET_PROCESS, .pid = INT32_MAX };
	struct splitstack_trial no_cgroup = { .target = SPLITSTACK_TARGET_CGROUP, .cgroup = -1 };
	int other = open(SPLITSTACK_DEVICE, O_RDWR);

	EXPECT_EQ(EINVAL, turn(other, &self->request, SPLITSTACK_TRIAL_OFF << 1));
	EXPECT_EQ(EINVAL, turn(other, &(struct splitstack_trial) { .target = 3 }, 0));
	EXPECT_EQ(ESRCH, turn(other, &absent, 0));
	EXPECT_EQ(EBADF, turn(other, &no_cgroup, 0));
	reading(self, 0);
	EXPECT_EQ(EBUSY, turn(other, &self->request, 0));
	close(self->device);
	EXPECT_EQ(0, turn(other, &self->request, 0));
}

TEST_HARNESS_MAIN
