// SPDX-License-Identifier: GPL-2.0
/* Reading until EAGAIN, as edge-triggered loops do. Each case runs on kernel sockets too. */
#include <dlfcn.h>
#include <fcntl.h>
#include <gnu/lib-names.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <netinet/in.h>
#include <stddef.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "kselftest_harness.h"
#include "selftests/support/compat.h"

/* More than the empty reads between two real calls. */
#define MANY	150

FIXTURE(drain) {
	int s, peer;
};

FIXTURE_VARIANT(drain) {
	int type;
	bool migrated;
};

FIXTURE_VARIANT_ADD(drain, tcp_plain) { SOCK_STREAM, false };
FIXTURE_VARIANT_ADD(drain, tcp_migrated) { SOCK_STREAM, true };
FIXTURE_VARIANT_ADD(drain, udp_plain) { SOCK_DGRAM, false };
FIXTURE_VARIANT_ADD(drain, udp_migrated) { SOCK_DGRAM, true };

static long read_nothing(int fd)
{
	char byte;

	return outcome(read(fd, &byte, 1));
}

FIXTURE_SETUP(drain)
{
	compat_begin(variant->migrated);
	ASSERT_TRUE(compat_connect(&compat_network, AF_INET, variant->type, &self->s, &self->peer));
	ASSERT_EQ(0, fcntl(self->s, F_SETFL, O_NONBLOCK));
	ASSERT_TRUE(in_place(self->s));
	ASSERT_EQ(-EAGAIN, read_nothing(self->s));
}

FIXTURE_TEARDOWN(drain)
{
}

TEST_F(drain, has_one_edge_for_each_message)
{
	struct epoll_event event = { .events = EPOLLIN | EPOLLOUT | EPOLLRDHUP | EPOLLET };
	int epoll = epoll_create1(0);
	char text[4];

	ASSERT_EQ(0, epoll_ctl(epoll, EPOLL_CTL_ADD, self->s, &event));
	ASSERT_EQ(1, epoll_wait(epoll, &event, 1, 0));
	for (int i = 0; i < MANY; i++) {
		ASSERT_TRUE(in_place(self->s) && says(self->peer, "ab"));
		ASSERT_EQ(1, epoll_wait(epoll, &event, 1, PATIENCE_MS));
		ASSERT_EQ(EPOLLIN | EPOLLOUT, event.events);
		ASSERT_EQ(2, recv(self->s, text, sizeof(text), i % 2 ? MSG_WAITALL : 0));
		ASSERT_EQ(-EAGAIN, read_nothing(self->s));
		ASSERT_EQ(0, epoll_wait(epoll, &event, 1, 0));
	}
}

TEST_F(drain, blocks_once_another_process_has_cleared_the_flag)
{
	struct task reader;
	pid_t child = fork();

	if (!child)
		_exit(fcntl(self->s, F_SETFL, 0));
	ASSERT_TRUE(exits_well(child) && in_place(self->s));
	ASSERT_TRUE(task_blocks(&reader, receive_byte, self->s) && says(self->peer, "x"));
	EXPECT_EQ('x', task_finish(&reader));
}

/* Counts real receives, which a filter that the hooks do not see makes fail with EDOM. */
static long count_real_receives(int fd)
{
	int (*real)(int option, ...) = dlsym(dlopen(LIBC_SO, RTLD_LAZY), "prctl");
	struct sock_filter code[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_read, 2, 0),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_recvfrom, 1, 0),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EDOM),
	};
	struct sock_fprog filter = { sizeof(code) / sizeof(*code), code };
	long count = 0;

	if (real(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter))
		return -1;
	for (int i = 0; i < MANY; i++)
		count += read_nothing(fd) != -EAGAIN;
	return count;
}

TEST_F(drain, spares_real_receives_but_not_for_ever)
{
	struct task reader;
	long count;

	task_start(&reader, count_real_receives, self->s);
	count = task_finish(&reader);
	EXPECT_LT(0, count);
	EXPECT_EQ(variant->migrated, count < MANY);
}

int main(int argc, char **argv)
{
	compat_start();
	return test_harness_run(argc, argv);
}
