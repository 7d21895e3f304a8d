// SPDX-License-Identifier: GPL-2.0
/* The calls that _FORTIFY_SOURCE substitutes take the fast path, and still catch an overflow. */
#undef _FORTIFY_SOURCE
#define _FORTIFY_SOURCE 2	/* has libc declare them */
#include "kselftest_harness.h"
#include "selftests/support/checked.h"
#include "selftests/support/observe.h"

#define LEN 16

static ssize_t call_recv(int fd, void *buf, size_t len, size_t size)
{
	return __recv_chk(fd, buf, len, size, MSG_WAITALL);
}

static ssize_t call_recvfrom(int fd, void *buf, size_t len, size_t size)
{
	return __recvfrom_chk(fd, buf, len, size, MSG_WAITALL, NULL, NULL);
}

FIXTURE(fortify) {
	struct network net;
	char data[2 * LEN];
	int fd[2];
};

FIXTURE_VARIANT(fortify) {
	ssize_t (*call)(int fd, void *buf, size_t len, size_t size);
};

FIXTURE_VARIANT_ADD(fortify, read) { __read_chk };
FIXTURE_VARIANT_ADD(fortify, recv) { call_recv };
FIXTURE_VARIANT_ADD(fortify, recvfrom) { call_recvfrom };

FIXTURE_SETUP(fortify)
{
	network_create(&self->net, LINK_LOOPBACK);
	pair_create(&self->net, AF_INET, SOCK_STREAM, self->fd);
	ASSERT_TRUE(socket_migrate(self->fd[0]));
	ASSERT_EQ(2 * LEN, write(self->fd[1], checked_bytes(0), 2 * LEN));
}

FIXTURE_TEARDOWN(fortify)
{
	network_destroy(&self->net);
}

TEST_F(fortify, is_carried)
{
	ASSERT_EQ(LEN, variant->call(self->fd[0], self->data, LEN, LEN));
	EXPECT_TRUE(checked_match(self->data, LEN, 0));
	EXPECT_EQ((uint64_t)LEN, socket_info(self->fd[0]).rx_bytes);
	EXPECT_EQ(0U, socket_info(self->fd[0]).recalls);
}

/* The harness aborts too, so the signal has to be seen in a child. */
TEST_F(fortify, overflow_aborts)
{
	pid_t child = fork();
	int status;

	if (!child) {
		close(STDERR_FILENO);
		variant->call(self->fd[0], self->data, LEN + 1, LEN);
		_exit(0);
	}
	ASSERT_EQ(child, waitpid(child, &status, 0));
	EXPECT_EQ(SIGABRT, WTERMSIG(status));
}

TEST_HARNESS_MAIN
