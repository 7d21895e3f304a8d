// SPDX-License-Identifier: GPL-2.0
/* SPLITSTACK_IOC_TALLY and SPLITSTACK_IOC_ENROL. */
#include <fcntl.h>
#include <netinet/in.h>

#include "kselftest_harness.h"
#include "selftests/support/observe.h"

FIXTURE(tally) {
	struct network net;
	int device;
	__u64 key;
	int fd[2];
};

static struct splitstack_tally tally_read(int device)
{
	struct splitstack_tally tally;

	if (ioctl(device, SPLITSTACK_IOC_TALLY, &tally))
		abort();
	return tally;
}

/* Gives 0 or the errno. */
static int enrol(int device, __u64 key, int fd, __u32 reason)
{
	struct splitstack_enrol request = { .key = key, .fd = fd, .reason = reason };

	return ioctl(device, SPLITSTACK_IOC_ENROL, &request) ? errno : 0;
}

static bool pass(int from, int to, ssize_t len)
{
	char data[64] = "";

	return send(from, data, len, 0) == len && recv(to, data, len, MSG_WAITALL) == len;
}

FIXTURE_SETUP(tally)
{
	network_create(&self->net, LINK_LOOPBACK);
	pair_create(&self->net, AF_INET, SOCK_STREAM, self->fd);
	self->device = open(SPLITSTACK_DEVICE, O_RDWR);
	self->key = tally_read(self->device).key;
}

FIXTURE_TEARDOWN(tally)
{
	network_destroy(&self->net);
}

TEST_F(tally, sums_are_the_same_open_and_closed)
{
	char end;

	ASSERT_TRUE(pass(self->fd[0], self->fd[1], 50));
	ASSERT_EQ(0, enrol(self->device, self->key, self->fd[0], 0));
	ASSERT_EQ(0, enrol(self->device, self->key, self->fd[0], 0));
	ASSERT_TRUE(pass(self->fd[1], self->fd[0], 3));
	ASSERT_TRUE(socket_migrate(self->fd[0]));
	ASSERT_TRUE(pass(self->fd[1], self->fd[0], 20));
	ASSERT_EQ(0, splitstack_return(self->fd[0]));
	ASSERT_TRUE(pass(self->fd[0], self->fd[1], 7));
	close(self->fd[1]);
	ASSERT_EQ(0, recv(self->fd[0], &end, 1, 0));

	for (int closed = 0; closed < 2; closed++) {
		struct splitstack_tally tally = tally_read(self->device);
		__u64 missed = 0;

		for (size_t i = 0; i < ARRAY_SIZE(tally.missed); i++)
			missed += tally.missed[i];
		EXPECT_EQ(self->key, tally.key);
		EXPECT_EQ(1, tally.sessions);
		EXPECT_EQ(1, tally.migrations);
		EXPECT_EQ(0, tally.tx_bytes);
		EXPECT_EQ(20, tally.rx_bytes);
		EXPECT_EQ(3, tally.missed[SPLITSTACK_REASON_NONE]);
		EXPECT_EQ(7, tally.missed[SPLITSTACK_REASON_RETURNED]);
		EXPECT_EQ(10, missed);
		close(self->fd[0]);
	}
}

TEST_F(tally, bad_requests)
{
	int other = open(SPLITSTACK_DEVICE, O_RDWR), fd = self->fd[0];

	EXPECT_EQ(ENOENT, enrol(other, 0, fd, 0));
	EXPECT_EQ(ENOENT, enrol(other, self->key ^ 1ULL << 40, fd, 0));
	EXPECT_EQ(EINVAL, enrol(other, self->key, fd, SPLITSTACK_REASON_SLOTS));
	EXPECT_EQ(EBADF, enrol(other, self->key, -1, 0));
	EXPECT_EQ(ENOTSOCK, enrol(other, self->key, other, 0));
	EXPECT_EQ(EAGAIN, enrol(other, self->key, socket(AF_INET, SOCK_STREAM, 0), 0));
	EXPECT_EQ(0, enrol(other, tally_read(other).key, fd, 0));
	EXPECT_EQ(EBUSY, enrol(other, self->key, fd, 0));
	EXPECT_EQ(0, tally_read(self->device).sessions);
}

TEST_F(tally, members_outlive_its_file)
{
	ASSERT_EQ(0, enrol(self->device, self->key, self->fd[0], 0));
	close(self->device);
	EXPECT_EQ(ENOENT, enrol(open(SPLITSTACK_DEVICE, O_RDWR), self->key, self->fd[1], 0));
	ASSERT_TRUE(socket_migrate(self->fd[0]));
	EXPECT_TRUE(pass(self->fd[0], self->fd[1], 5));
	EXPECT_EQ(0, close(self->fd[0]));
}

TEST_HARNESS_MAIN
