// SPDX-License-Identifier: GPL-2.0
/* What an attachment does with the sockets of a process that never calls the library. */
#include <netinet/in.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include "kselftest_harness.h"
#include "selftests/support/attached.h"
#include "selftests/support/checked.h"
#include "selftests/support/compat.h"
#include "selftests/support/knob.h"

#define SECONDS		300
#define FAR_FD		500000
#define BUSY_TRIPS	100

FIXTURE(attached) {
	struct local l;
};

FIXTURE_VARIANT(attached) {
	int family, type;
	enum topology layout;
};

FIXTURE_VARIANT_ADD(attached, tcp4_veth) { AF_INET, SOCK_STREAM, BY_VETH };
FIXTURE_VARIANT_ADD(attached, tcp6_loopback) { AF_INET6, SOCK_STREAM, BY_LOOPBACK };
FIXTURE_VARIANT_ADD(attached, udp4_loopback) { AF_INET, SOCK_DGRAM, BY_LOOPBACK };
FIXTURE_VARIANT_ADD(attached, udp6_veth) { AF_INET6, SOCK_DGRAM, BY_VETH };

FIXTURE_SETUP(attached)
{
	local_build(&self->l, variant->layout);
	attached_connect(&self->l, variant->family, variant->type);
}

FIXTURE_TEARDOWN(attached)
{
	knobs_restore();
}

static bool is_in_the_kernel(int fd)
{
	return !attached_session(fd).migrated;
}

/* Of both ends. */
static uint64_t carried(const struct local *l)
{
	struct splitstack_session ends[] = {
		attached_session(l->fd[0]), attached_session(l->fd[1]),
	};

	return ends[0].tx_bytes + ends[0].rx_bytes + ends[1].tx_bytes + ends[1].rx_bytes;
}

static uint64_t moved(const struct local *l)
{
	return l->sent[0] + l->received[0] + l->sent[1] + l->received[1];
}

TEST_F_TIMEOUT(attached, carries_a_socket_that_comes_later, SECONDS)
{
	static const size_t sizes[] = { 1, 1000, 1400, 4096, 4097, 30000 };
	struct local *l = &self->l;
	uint64_t before, total;

	ASSERT_EQ(0, attached_add(getpid(), 0));
	attached_connect(l, variant->family, variant->type);
	ASSERT_TRUE(attached_talk_until(l, attached_carries));
	attached_talk(l, BUSY_TRIPS);
	EXPECT_EQ(getpid(), attached_session(l->fd[0]).pid);
	EXPECT_LE(1, observe_stats(&l->net, 0).in_module);
	/* The device gets its packet filter from a worker, which waits for RTNL. */
	EXPECT_TRUE(eventually((attached_talk(l, 1),
				observe_stats(&l->net, 0).rx_direct > BUSY_TRIPS)));

	before = carried(l);
	total = moved(l);
	for (int i = 0; i < 600; i++) {
		/* The kernel sends a datagram that needs fragments. */
		size_t len = sizes[i / 2 % (variant->type == SOCK_STREAM ? ARRAY_SIZE(sizes) : 3)];

		attached_say(l, i % 2, len);
		attached_hear(l, !(i % 2), len);
	}
	EXPECT_LT((moved(l) - total) / 2, carried(l) - before);
	EXPECT_EQ(0, observe_stats(&l->net, 0).tx_shortcut);
}

TEST_F_TIMEOUT(attached, finds_a_socket_beyond_a_gap, SECONDS)
{
	struct local *l = &self->l;

	ASSERT_EQ(0, setrlimit(RLIMIT_NOFILE, &(struct rlimit){ FAR_FD + 2, FAR_FD + 2 }));
	for (int end = 0; end < 2; end++) {
		ASSERT_EQ(FAR_FD + end, syscall(SYS_dup3, l->fd[end], FAR_FD + end, 0));
		ASSERT_EQ(0, close(l->fd[end]));
		l->fd[end] = FAR_FD + end;
	}
	ASSERT_EQ(0, attached_add(getpid(), 0));
	EXPECT_TRUE(attached_talk_until(l, attached_carries));
}

TEST_F_TIMEOUT(attached, leaves_a_quiet_socket_in_the_kernel, SECONDS)
{
	ASSERT_EQ(0, attached_add(getpid(), 0));
	attached_talk(&self->l, 10);
	ASSERT_EQ(0, attached_add(getpid(), 0));
	attached_talk(&self->l, 10);
	EXPECT_EQ(0, observe_stats(&self->l.net, 0).migrations);
}

TEST_F_TIMEOUT(attached, detaching_keeps_what_is_unread, SECONDS)
{
	struct local *l = &self->l;

	ASSERT_EQ(0, attached_add(getpid(), ATTACHED_EAGER));
	ASSERT_TRUE(attached_talk_until(l, attached_carries));
	for (int i = 0; i < 4; i++)
		attached_say(l, i % 2, 700);
	ASSERT_EQ(0, attached_remove(getpid()));
	EXPECT_EQ(ENOENT, attached_remove(getpid()));
	for (int i = 0; i < 4; i++)
		attached_hear(l, i % 2, 700);
	attached_talk(l, BUSY_TRIPS);
	EXPECT_TRUE(is_in_the_kernel(l->fd[0]) && is_in_the_kernel(l->fd[1]));
	EXPECT_EQ(0, attached_session(l->fd[0]).attachment);

	ASSERT_EQ(0, attached_add(getpid(), 0));
	EXPECT_TRUE(attached_talk_until(l, attached_carries));
}

static long receive_raw_byte(int fd)
{
	char byte;

	return raw_receive(fd, &byte, 1, 0) == 1 ? byte : -1;
}

TEST_F_TIMEOUT(attached, a_blocked_reader_does_not_notice, SECONDS)
{
	struct local *l = &self->l;
	struct task readers[2];

	attached_talk(l, BUSY_TRIPS);
	for (int i = 0; i < 2; i++)
		ASSERT_TRUE(task_blocks(&readers[i], receive_raw_byte, l->fd[1]));
	ASSERT_EQ(0, attached_add(getpid(), ATTACHED_EAGER));
	/* Its socket's sends try to migrate it, until well after the grace period. */
	for (long long until = compat_now_ms() + 1000; compat_now_ms() < until;) {
		attached_say(l, 1, 10);
		attached_hear(l, 0, 10);
	}
	for (int i = 0; i < 2; i++)
		ASSERT_EQ(1, raw_send(l->fd[0], "x", 1, 0));
	for (int i = 0; i < 2; i++)
		EXPECT_EQ('x', task_finish(&readers[i]));
	EXPECT_TRUE(attached_talk_until(l, attached_carries));
}

TEST_F_TIMEOUT(attached, rules_choose_sockets, SECONDS)
{
	struct local *l = &self->l, others[2] = { *l, *l };
	struct splitstack_rule rules[2] = { { .first_port = 1, .last_port = UINT16_MAX } };
	struct splitstack_attachment request = {
		.flags = ATTACHED_EAGER, .rules = (uintptr_t)rules, .only = 1, .except = 1,
	};
	struct sockaddr_in6 name;

	for (int i = 0; i < 2; i++)
		attached_connect(&others[i], variant->family, variant->type);
	ASSERT_EQ(0, getsockname(l->fd[0], &name, &(socklen_t){ sizeof(name) }));
	rules[1].first_port = ntohs(name.sin6_port);
	rules[1].last_port = ntohs(name.sin6_port);
	ASSERT_EQ(0, listing_ioctl(SPLITSTACK_IOC_ATTACHMENT_ADD, &request));
	ASSERT_TRUE(attached_talk_until(&others[0], attached_carries));
	attached_talk(l, BUSY_TRIPS);
	EXPECT_EQ(0, attached_session(l->fd[0]).cookie + attached_session(l->fd[1]).cookie);

	/* No address of the test is in 2001:db8::/32. */
	rules[0].address[0] = htonl(0x20010db8);
	rules[0].prefix = 32;
	request.except = 0;
	ASSERT_EQ(0, listing_ioctl(SPLITSTACK_IOC_ATTACHMENT_ADD, &request));
	attached_talk(&others[0], BUSY_TRIPS);
	attached_talk(&others[1], BUSY_TRIPS);
	EXPECT_TRUE(is_in_the_kernel(others[0].fd[0]) && is_in_the_kernel(others[1].fd[0]));
	rules[0].prefix = 129;
	EXPECT_EQ(EINVAL, listing_ioctl(SPLITSTACK_IOC_ATTACHMENT_ADD, &request));
}

TEST_F_TIMEOUT(attached, gives_way_to_the_library, SECONDS)
{
	struct local *l = &self->l;

	ASSERT_EQ(0, attached_add(getpid(), ATTACHED_EAGER));
	ASSERT_TRUE(attached_talk_until(l, attached_carries));
	attached_say(l, 1, 500);
	ASSERT_TRUE(socket_migrate(l->fd[0]));
	local_hear(l, 0, 500);
	EXPECT_EQ(0, attached_session(l->fd[0]).attachment);
	EXPECT_LT(0, attached_session(l->fd[0]).rx_size);

	/* The library has claimed the whole process. */
	attached_connect(l, variant->family, variant->type);
	ASSERT_EQ(0, attached_add(getpid(), ATTACHED_EAGER));
	attached_talk(l, BUSY_TRIPS);
	EXPECT_EQ(0, attached_session(l->fd[0]).cookie);
}

TEST_F_TIMEOUT(attached, counts_against_its_owners_limit, SECONDS)
{
	struct local *l = &self->l;

	knob_set(KNOB_PARAMETER("process_sessions"), "1");
	ASSERT_EQ(0, attached_add(getpid(), ATTACHED_EAGER));
	attached_talk(l, BUSY_TRIPS);
	EXPECT_EQ(1, attached_carries(l->fd[0]) + attached_carries(l->fd[1]));
	EXPECT_EQ(SPLITSTACK_REASON_LIMIT,
		  attached_session(l->fd[attached_carries(l->fd[0])]).reason);
}

TEST_F_TIMEOUT(attached, heeds_the_hosts_switch, SECONDS)
{
	struct splitstack_host off = { .flags = SPLITSTACK_HOST_DISABLE };
	struct splitstack_host on = { .flags = SPLITSTACK_HOST_ENABLE };
	struct local *l = &self->l;

	ASSERT_EQ(0, attached_add(getpid(), 0));
	ASSERT_TRUE(attached_talk_until(l, attached_carries));
	ASSERT_EQ(0, listing_ioctl(SPLITSTACK_IOC_HOST, &off));
	attached_talk(l, 5 * BUSY_TRIPS);
	EXPECT_TRUE(is_in_the_kernel(l->fd[0]) && is_in_the_kernel(l->fd[1]));
	ASSERT_EQ(0, listing_ioctl(SPLITSTACK_IOC_HOST, &on));
	EXPECT_TRUE(attached_talk_until(l, attached_carries));
}

TEST_F_TIMEOUT(attached, a_wild_pointer_loses_nothing, SECONDS)
{
	char *wild = mmap(NULL, 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	struct local *l = &self->l;

	ASSERT_EQ(0, attached_add(getpid(), ATTACHED_EAGER));
	attached_talk(l, BUSY_TRIPS);
	ASSERT_TRUE(attached_talk_until(l, attached_carries));
	EXPECT_EQ(-EFAULT, outcome(raw_send(l->fd[0], wild, 100, 0)));
	attached_say(l, 0, 100);
	ASSERT_TRUE(becomes_ready(l->fd[1], POLLIN));
	/* UDP drops a datagram that it cannot copy. */
	EXPECT_EQ(-EFAULT, outcome(raw_receive(l->fd[1], wild, 100,
					       variant->type == SOCK_DGRAM ? MSG_PEEK : 0)));
	attached_hear(l, 1, 100);
}

TEST_HARNESS_MAIN
