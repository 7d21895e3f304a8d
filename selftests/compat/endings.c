// SPDX-License-Identifier: GPL-2.0
/* The ways in which a migrated session can end. */
#include <sys/syscall.h>
#include <time.h>
#include <linux/errqueue.h>
#include <linux/filter.h>

#include "selftests/support/compat_fixture.h"

COMPAT_FIXTURE(tcp);
COMPAT_VARIANTS(tcp, ipv4, AF_INET, SOCK_STREAM);
COMPAT_VARIANTS(tcp, ipv6, AF_INET6, SOCK_STREAM);

COMPAT_FIXTURE(udp);
COMPAT_VARIANTS(udp, ipv4, AF_INET, SOCK_DGRAM);
COMPAT_VARIANTS(udp, ipv6, AF_INET6, SOCK_DGRAM);

/* For the cases that wait for a timer, or damage a network of their own. */
COMPAT_FIXTURE(slow);
COMPAT_VARIANTS(slow, ipv4, AF_INET, SOCK_STREAM);

static int close_lingering(int fd, int seconds)
{
	struct linger linger = { 1, seconds };

	return setsockopt(fd, SOL_SOCKET, SO_LINGER, &linger, sizeof(linger)) ?: close(fd);
}

/* From now on @fd answers nothing. */
static int vanish(int fd)
{
	struct sock_filter keep_nothing = BPF_STMT(BPF_RET | BPF_K, 0);
	struct sock_fprog drop = { 1, &keep_nothing };

	return setsockopt(fd, SOL_SOCKET, SO_ATTACH_FILTER, &drop, sizeof(drop));
}

static long send_quietly(int fd)
{
	return outcome(send(fd, "x", 1, MSG_NOSIGNAL));
}

TEST_F(tcp_pair, half_close_follows_unsent_data)
{
	ASSERT_TRUE(leaves_unread(self->s, self->peer, "early") && leaves_unsent(self->s, "last"));
	ASSERT_EQ(0, shutdown(self->s, SHUT_WR));
	EXPECT_EQ(-EPIPE, send_quietly(self->s));
	EXPECT_TRUE(hears(self->peer, "last") && hears_eof(self->peer));
	EXPECT_TRUE(says(self->peer, " late") && hears(self->s, "early late"));
}

TEST_F(tcp_pair, half_close_by_the_peer)
{
	ASSERT_TRUE(leaves_unread(self->s, self->peer, "last"));
	ASSERT_EQ(0, shutdown(self->peer, SHUT_WR));
	EXPECT_TRUE(hears(self->s, "last") && hears_eof(self->s));
	EXPECT_EQ(POLLIN | POLLOUT | POLLRDHUP, events_now(self->s));
	EXPECT_TRUE(says(self->s, "reply") && hears(self->peer, "reply"));
}

TEST_F(tcp_pair, shutdown_ends_a_blocked_receive)
{
	struct task reader;

	ASSERT_TRUE(task_blocks(&reader, receive_byte, self->s));
	ASSERT_EQ(0, shutdown(self->s, SHUT_RD));
	EXPECT_EQ(0, task_finish(&reader));
}

TEST_F(tcp_pair, simultaneous_close)
{
	/* Neither end hears the other's FIN until it has sent its own. */
	ASSERT_EQ(0, vanish(self->peer));
	ASSERT_TRUE(leaves_unsent(self->s, "last"));
	ASSERT_EQ(0, shutdown(self->s, SHUT_WR) ?: shutdown(self->peer, SHUT_WR));
	ASSERT_TRUE(eventually((option_get(self->s, SOL_TCP, TCP_INFO) & 0xff) == TCP_CLOSING));
	ASSERT_EQ(0, option_set(self->peer, SOL_SOCKET, SO_DETACH_FILTER, 0));
	EXPECT_TRUE(hears(self->peer, "last") && hears_eof(self->peer) && hears_eof(self->s));
}

TEST_F(tcp_pair, close_delivers_a_full_buffer)
{
	size_t queued = fills_buffers(self->s, self->peer);

	ASSERT_EQ(0, close(self->s));
	EXPECT_TRUE(queued && hears_sequence(self->peer, 0, queued) && hears_eof(self->peer));
}

TEST_F(tcp_pair, linger_zero_resets_the_peer)
{
	ASSERT_EQ(0, close_lingering(self->s, 0));
	EXPECT_EQ(-ECONNRESET, outcome(receive_byte(self->peer)));
}

static long close_patiently(int fd)
{
	return close_lingering(fd, PATIENCE_MS / 1000);
}

TEST_F(tcp_pair, linger_waits_for_the_peer)
{
	size_t queued = fills_buffers(self->s, self->peer);
	struct task closer;

	ASSERT_TRUE(queued && task_blocks(&closer, close_patiently, self->s));
	EXPECT_TRUE(hears_sequence(self->peer, 0, queued) && hears_eof(self->peer));
	EXPECT_EQ(0, task_finish(&closer));
}

TEST_F(tcp_pair, close_with_unread_data_resets_the_peer)
{
	ASSERT_TRUE(leaves_unread(self->s, self->peer, "ab") && hears(self->s, "a"));
	ASSERT_EQ(0, close(self->s));
	EXPECT_EQ(-ECONNRESET, outcome(receive_byte(self->peer)));
}

TEST_F(tcp_pair, reset_follows_unread_data)
{
	ASSERT_TRUE(leaves_unread(self->s, self->peer, "last"));
	ASSERT_EQ(0, close_lingering(self->peer, 0));
	ASSERT_TRUE(becomes_ready(self->s, POLLERR) && hears(self->s, "last"));
	EXPECT_EQ(-ECONNRESET, outcome(receive_byte(self->s)));
	EXPECT_EQ(0, receive_byte(self->s));
	EXPECT_EQ(-EPIPE, send_quietly(self->s));
}

/* recvmmsg() keeps a later message's error on the socket, for the next call. */
TEST_F(tcp_pair, saved_error_does_not_end_the_stream)
{
	char byte;
	struct iovec buffers[] = { { &byte, 1 }, { NULL, 1 } };
	struct mmsghdr messages[] = {
		{ .msg_hdr = { .msg_iov = &buffers[0], .msg_iovlen = 1 } },
		{ .msg_hdr = { .msg_iov = &buffers[1], .msg_iovlen = 1 } },
	};

	ASSERT_TRUE(leaves_unread(self->s, self->peer, "ab") && leaves_unsent(self->s, "last"));
	ASSERT_EQ(1, syscall(SYS_recvmmsg, self->s, messages, 2, 0, NULL));
	/* Urgent data needs the kernel, which first has to take the unsent bytes. */
	EXPECT_EQ(-EFAULT, outcome(send(self->s, "!", 1, MSG_OOB)));
	ASSERT_EQ(0, option_set(self->s, SOL_TCP, TCP_CORK, 0));
	EXPECT_TRUE(hears(self->peer, "last") && hears(self->s, "b"));
	EXPECT_TRUE(is_carried(self->s, self->peer));
}

TEST_F(tcp_pair, reset_ends_a_blocked_receive)
{
	struct task reader;

	ASSERT_TRUE(task_blocks(&reader, receive_byte, self->s));
	ASSERT_EQ(0, close_lingering(self->peer, 0));
	EXPECT_EQ(-ECONNRESET, task_finish(&reader));
}

TEST_F(udp_pair, port_unreachable_is_reported_once)
{
	ASSERT_TRUE(leaves_unread(self->s, self->peer, "kept"));
	ASSERT_EQ(0, close(self->peer));
	ASSERT_TRUE(says(self->s, "x") && becomes_ready(self->s, POLLERR));
	EXPECT_EQ(-ECONNREFUSED, outcome(receive_byte(self->s)));
	EXPECT_TRUE(hears(self->s, "kept") && in_place(self->s));
	ASSERT_TRUE(says(self->s, "x") && becomes_ready(self->s, POLLERR));
	EXPECT_EQ(-ECONNREFUSED, send_quietly(self->s));
	EXPECT_EQ(0, option_get(self->s, SOL_SOCKET, SO_ERROR));
}

TEST_F(udp_pair, port_unreachable_reaches_the_error_queue)
{
	char byte;
	struct iovec iov = { &byte, 1 };
	struct cmsghdr control[16];
	struct msghdr msg = { NULL, 0, &iov, 1, control, sizeof(control), 0 };

	ASSERT_EQ(0, variant->family == AF_INET ? option_set(self->s, SOL_IP, IP_RECVERR, 1) :
						  option_set(self->s, SOL_IPV6, IPV6_RECVERR, 1));
	ASSERT_TRUE(!close(self->peer) && in_place(self->s) && says(self->s, "x"));
	ASSERT_TRUE(becomes_ready(self->s, POLLERR));
	ASSERT_EQ(1, recvmsg(self->s, &msg, MSG_ERRQUEUE));
	EXPECT_EQ('x', byte);
	EXPECT_EQ(ECONNREFUSED, ((struct sock_extended_err *)CMSG_DATA(control))->ee_errno);
}

TEST_F(slow_pair, vanished_peer_times_out_a_send)
{
	ASSERT_EQ(0, vanish(self->peer) ?: option_set(self->s, SOL_TCP, TCP_USER_TIMEOUT, 300));
	ASSERT_TRUE(in_place(self->s) && says(self->s, "x"));
	EXPECT_EQ(-ETIMEDOUT, outcome(receive_byte(self->s)));
}

TEST_F(slow_pair, vanished_peer_is_found_by_keepalive)
{
	ASSERT_EQ(0, vanish(self->peer) ?: option_set(self->s, SOL_TCP, TCP_KEEPIDLE, 1));
	ASSERT_EQ(0, option_set(self->s, SOL_TCP, TCP_KEEPINTVL, 1));
	ASSERT_EQ(0, option_set(self->s, SOL_TCP, TCP_KEEPCNT, 1));
	ASSERT_EQ(0, option_set(self->s, SOL_SOCKET, SO_KEEPALIVE, 1));
	EXPECT_EQ(-ETIMEDOUT, outcome(receive_byte(self->s)));
}

TEST_F(slow_pair, peer_that_forgot_the_connection_resets_it)
{
	ASSERT_EQ(0, option_set(self->peer, SOL_TCP, TCP_REPAIR, 1) ?: close(self->peer));
	ASSERT_TRUE(says(self->s, "x"));
	EXPECT_EQ(-ECONNRESET, outcome(receive_byte(self->s)));
}

/* Runs @command at @end of a new network, under a TCP and a UDP session with unread data. */
static void check_outage(struct __test_metadata *_metadata, int end, const char *command,
			 int tcp_error, int udp_result)
{
	int tcp[2], udp[2];
	struct network net;

	network_create(&net, LINK_VETH);
	ASSERT_TRUE(compat_connect(&net, AF_INET, SOCK_STREAM, &tcp[0], &tcp[1]));
	ASSERT_TRUE(compat_connect(&net, AF_INET, SOCK_DGRAM, &udp[0], &udp[1]));
	ASSERT_TRUE(converses(udp[0], udp[1]) && leaves_unread(udp[0], udp[1], "kept"));
	ASSERT_TRUE(leaves_unread(tcp[0], tcp[1], "kept"));
	network_run(&net, end, command);
	EXPECT_TRUE(in_place(udp[0]) && hears(udp[0], "kept"));
	EXPECT_EQ(udp_result, send_quietly(udp[0]));
	ASSERT_EQ(0, option_set(tcp[0], SOL_TCP, TCP_USER_TIMEOUT, 1000));
	EXPECT_TRUE(in_place(tcp[0]) && says(tcp[0], "x") && hears(tcp[0], "kept"));
	EXPECT_EQ(-tcp_error, outcome(receive_byte(tcp[0])));
}

TEST_F_TIMEOUT(slow_pair, address_goes_away, 90)
{
	check_outage(_metadata, 0, "ip address del 10.0.0.1/24 dev veth0",
		     ETIMEDOUT, -ENETUNREACH);
}

TEST_F_TIMEOUT(slow_pair, device_goes_away, 90)
{
	check_outage(_metadata, 0, "ip link del veth0", ETIMEDOUT, -ENETUNREACH);
}

/* The peer's host becomes a router that refuses to reach the old address. */
TEST_F_TIMEOUT(slow_pair, icmp_error_is_reported_at_the_timeout, 90)
{
	check_outage(_metadata, 1,
		     "cd /proc/sys/net/ipv4; echo 1 >ip_forward; echo 0 >icmp_ratemask\n"
		     "ip address add 10.0.0.3/32 dev veth1; ip address del 10.0.0.2/24 dev veth1\n"
		     "ip route add 10.0.0.1 dev veth1; ip route add prohibit 10.0.0.2",
		     EHOSTUNREACH, 1);
}

int main(int argc, char **argv)
{
	compat_start();
	return test_harness_run(argc, argv);
}
