// SPDX-License-Identifier: GPL-2.0
/* Flags, options and counters of a migrated socket. */
#include <linux/sockios.h>
#include <linux/tls.h>
#include <netinet/udp.h>
#include <sys/sendfile.h>

#include "selftests/support/compat_fixture.h"

/* struct tcp_info has grown past libc's copy; these are the next members. */
struct tcp_counts {
	struct tcp_info info;
	uint64_t pacing_rate, max_pacing_rate, bytes_acked, bytes_received;
	uint32_t segs_out, segs_in, notsent_bytes;
};

COMPAT_FIXTURE(any);
COMPAT_VARIANTS(any, tcp6, AF_INET6, SOCK_STREAM);
COMPAT_VARIANTS(any, udp4, AF_INET, SOCK_DGRAM);

COMPAT_FIXTURE(tcp);
COMPAT_VARIANTS(tcp, ipv4, AF_INET, SOCK_STREAM);

COMPAT_FIXTURE(udp);
COMPAT_VARIANTS(udp, ipv4, AF_INET, SOCK_DGRAM);
COMPAT_VARIANTS(udp, ipv6, AF_INET6, SOCK_DGRAM);

static char buf[1 << 17];

TEST_F(any_pair, msg_peek_and_msg_dontwait)
{
	EXPECT_EQ(-EAGAIN, outcome(recv(self->s, buf, 9, MSG_DONTWAIT)));
	ASSERT_TRUE(leaves_unread(self->s, self->peer, "data"));
	EXPECT_EQ(4, recv(self->s, buf, 9, MSG_PEEK));
	EXPECT_STREQ("data", buf);
	EXPECT_TRUE(hears(self->s, "data") && never_recalled());
}

static long receive_all(int fd)
{
	return recv(fd, buf, 6, MSG_WAITALL);
}

TEST_F(any_pair, msg_waitall_joins_only_a_stream)
{
	struct task reader;

	ASSERT_TRUE(task_blocks(&reader, receive_all, self->s) && says(self->peer, "abc"));
	if (variant->type == SOCK_STREAM)
		ASSERT_TRUE(task_sleeps(&reader) && says(self->peer, "defg"));
	EXPECT_EQ(variant->type == SOCK_STREAM ? 6 : 3, task_finish(&reader));
	EXPECT_STREQ(variant->type == SOCK_STREAM ? "abcdef" : "abc", buf);
}

TEST_F(tcp_pair, msg_trunc_discards)
{
	ASSERT_TRUE(leaves_unread(self->s, self->peer, "abcdef"));
	EXPECT_EQ(4, recv(self->s, buf, 4, MSG_TRUNC));
	EXPECT_STREQ("", buf);
	EXPECT_TRUE(hears(self->s, "ef"));
}

TEST_F(udp_pair, msg_trunc_gives_the_length)
{
	struct msghdr msg = { .msg_iov = &(struct iovec) { buf, 2 }, .msg_iovlen = 1 };

	ASSERT_TRUE(leaves_unread(self->s, self->peer, "abcdef"));
	EXPECT_EQ(6, recv(self->s, NULL, 0, MSG_TRUNC | MSG_PEEK));
	EXPECT_EQ(2, recvmsg(self->s, &msg, 0));
	EXPECT_EQ(MSG_TRUNC, msg.msg_flags);
	EXPECT_STREQ("ab", buf);
	EXPECT_TRUE(converses(self->s, self->peer) && never_recalled());
}

TEST_F(any_pair, msg_more_joins_writes)
{
	ASSERT_EQ(2, send(self->s, "ab", 2, MSG_MORE));
	EXPECT_TRUE(says(self->s, "cd") && hears(self->peer, "abcd") && never_recalled());
}

TEST_F(tcp_pair, msg_oob_both_ways)
{
	ASSERT_TRUE(leaves_unread(self->s, self->peer, "ab"));
	ASSERT_EQ(1, send(self->peer, "!", 1, MSG_OOB));
	ASSERT_TRUE(becomes_ready(self->s, POLLPRI));
	EXPECT_EQ(0, sockatmark(self->s));
	EXPECT_EQ(2, recv(self->s, buf, 9, 0));
	EXPECT_EQ(1, sockatmark(self->s));
	EXPECT_EQ(1, recv(self->s, buf + 2, 1, MSG_OOB));
	ASSERT_TRUE(is_carried(self->s, self->peer) && leaves_unsent(self->s, "cd"));
	ASSERT_EQ(1, send(self->s, "?", 1, MSG_OOB));
	ASSERT_TRUE(becomes_ready(self->peer, POLLPRI) && hears(self->peer, "cd"));
	EXPECT_EQ(1, recv(self->peer, buf + 3, 1, MSG_OOB));
	EXPECT_STREQ("ab!?", buf);
}

TEST_F(tcp_pair, sigpipe_unless_msg_nosignal)
{
	sigset_t set;

	sigemptyset(&set);
	sigaddset(&set, SIGPIPE);
	ASSERT_EQ(0, sigprocmask(SIG_BLOCK, &set, NULL) ?: close(self->peer));
	ASSERT_TRUE(says(self->s, "x") && becomes_ready(self->s, POLLERR));
	EXPECT_EQ(-EPIPE, outcome(send(self->s, "x", 1, MSG_NOSIGNAL)));
	EXPECT_EQ(-EAGAIN, outcome(sigtimedwait(&set, NULL, &(struct timespec) { 0 })));
	EXPECT_EQ(-EPIPE, outcome(write(self->s, "x", 1)));
	EXPECT_EQ(SIGPIPE, sigtimedwait(&set, NULL, &(struct timespec) { 0 }));
}

TEST_F(any_pair, null_buffer_gives_efault)
{
	void *volatile null = NULL;

	EXPECT_EQ(-EFAULT, outcome(send(self->s, null, 1, 0)));
	ASSERT_TRUE(leaves_unread(self->s, self->peer, "x"));
	EXPECT_EQ(-EFAULT, outcome(recv(self->s, null, 1, 0)));
}

TEST_F(any_pair, receive_timeout_set_before_and_after)
{
	ASSERT_EQ(0, timeout_set(self->s, SO_RCVTIMEO, 50));
	for (int i = 0; i < 2; i++) {
		long long start = compat_now_ms();

		EXPECT_EQ(-EAGAIN, outcome(receive_byte(self->s)));
		EXPECT_GE(compat_now_ms() - start, 25);
		ASSERT_TRUE(!close(dup(self->s)) && in_place(self->s));
	}
}

TEST_F(tcp_pair, send_buffer_size_and_timeout)
{
	size_t queued = fills_buffers(self->s, self->peer);
	long sent;

	ASSERT_GT(queued, 0);
	/* The kernel lets the last segment overrun the buffer. */
	EXPECT_LE(queue_length(self->s, SIOCOUTQ),
		  option_get(self->s, SOL_SOCKET, SO_SNDBUF) + 65536);
	ASSERT_EQ(0, timeout_set(self->s, SO_SNDTIMEO, 50));
	do {
		sequence_fill(buf, queued, 4096);
		sent = outcome(send(self->s, buf, 4096, 0));
		queued += sent > 0 ? sent : 0;
	} while (sent > 0);
	EXPECT_EQ(-EAGAIN, sent);
	EXPECT_TRUE(hears_sequence(self->peer, 0, queued));
}

TEST_F(any_pair, receive_buffer_size)
{
	ASSERT_EQ(0, option_set(self->s, SOL_SOCKET, SO_RCVBUF, 8192));
	EXPECT_EQ(2 * 8192, option_get(self->s, SOL_SOCKET, SO_RCVBUF));
	EXPECT_TRUE(is_carried(self->s, self->peer) && never_recalled());
}

TEST_F(any_pair, o_nonblock_by_fcntl_fcntl64_and_ioctl)
{
	struct task reader;

	for (int way = 0; way < 3; way++) {
		ASSERT_EQ(0, way == 2 ? ioctl(self->s, FIONBIO, &way) :
					(way ? fcntl64 : fcntl)(self->s, F_SETFL, O_NONBLOCK));
		EXPECT_EQ(-EAGAIN, outcome(receive_byte(self->s)));
		ASSERT_TRUE(!close(dup(self->s)) && in_place(self->s));
		EXPECT_EQ(-EAGAIN, outcome(receive_byte(self->s)));
		ASSERT_EQ(0, fcntl(self->s, F_SETFL, 0));
		ASSERT_TRUE(task_blocks(&reader, receive_byte, self->s) && says(self->peer, "x"));
		EXPECT_EQ('x', task_finish(&reader));
	}
}

TEST_F(tcp_pair, low_water_mark)
{
	ASSERT_TRUE(leaves_unread(self->s, self->peer, "ab"));
	ASSERT_EQ(0, option_set(self->s, SOL_SOCKET, SO_RCVLOWAT, 4));
	EXPECT_EQ(POLLOUT, events_now(self->s));
	EXPECT_TRUE(says(self->peer, "cd") && becomes_ready(self->s, POLLIN));
}

/* Receives one byte, and returns the int in its control message. */
static int receive_control(int fd)
{
	struct cmsghdr control[4] = { 0 };
	struct msghdr msg = { NULL, 0, &(struct iovec) { buf, 1 }, 1, control, sizeof(control), 0 };

	if (recvmsg(fd, &msg, 0) != 1 || !msg.msg_controllen)
		return -1;
	return *(int *)CMSG_DATA(&control[0]);
}

TEST_F(udp_pair, hop_limit_in_control_messages)
{
	bool ipv4 = variant->family == AF_INET;
	int level = ipv4 ? SOL_IP : SOL_IPV6, hops = ipv4 ? IP_TTL : IPV6_UNICAST_HOPS;
	int ask = ipv4 ? IP_RECVTTL : IPV6_RECVHOPLIMIT;

	ASSERT_EQ(0, option_set(self->s, level, hops, 7) ?: option_set(self->peer, level, ask, 1));
	ASSERT_TRUE(in_place(self->s) && says(self->s, "x"));
	EXPECT_EQ(7, receive_control(self->peer));
	ASSERT_EQ(0, option_set(self->peer, level, hops, 9));
	ASSERT_TRUE(leaves_unread(self->s, self->peer, "x"));
	ASSERT_EQ(0, option_set(self->s, level, ask, 1));
	EXPECT_EQ(9, receive_control(self->s));
}

TEST_F(tcp_pair, tcp_inq_in_a_control_message)
{
	ASSERT_TRUE(leaves_unread(self->s, self->peer, "abcd"));
	ASSERT_EQ(0, option_set(self->s, SOL_TCP, TCP_INQ, 1));
	EXPECT_EQ(3, receive_control(self->s));
}

TEST_F(udp_pair, siocgstamp_after_a_receive)
{
	struct timeval stamp;

	ASSERT_TRUE(leaves_unread(self->s, self->peer, "x") && hears(self->s, "x"));
	EXPECT_EQ(0, outcome(ioctl(self->s, SIOCGSTAMP, &stamp)));
}

TEST_F(udp_pair, segmentation_offload)
{
	ASSERT_EQ(0, option_set(self->s, SOL_UDP, UDP_SEGMENT, 2));
	EXPECT_TRUE(says(self->s, "abcd") && hears(self->peer, "ab") && hears(self->peer, "cd"));
}

static int tls_start(int fd, int direction)
{
	struct tls12_crypto_info_aes_gcm_128 keys = {
		.info = { TLS_1_2_VERSION, TLS_CIPHER_AES_GCM_128 },
	};

	return outcome(setsockopt(fd, SOL_TCP, TCP_ULP, "tls", sizeof("tls")) ?:
		       setsockopt(fd, SOL_TLS, direction, &keys, sizeof(keys)));
}

TEST_F_TIMEOUT(tcp_pair, ktls_sends_after_plain_text, 90)
{
	ASSERT_TRUE(leaves_unsent(self->s, "hello"));
	ASSERT_EQ(0, tls_start(self->s, TLS_TX));
	ASSERT_TRUE(says(self->s, "secret") && hears(self->peer, "hello"));
	ASSERT_EQ(0, tls_start(self->peer, TLS_RX));
	EXPECT_TRUE(hears(self->peer, "secret"));
}

TEST_F(tcp_pair, ktls_decrypts_what_has_arrived)
{
	ASSERT_EQ(0, tls_start(self->peer, TLS_TX));
	ASSERT_TRUE(leaves_unread(self->s, self->peer, "secret"));
	ASSERT_EQ(0, tls_start(self->s, TLS_RX));
	EXPECT_TRUE(hears(self->s, "secret"));
}

/* The library carries the short file, and the kernel the long one. */
TEST_F(tcp_pair, cork_write_sendfile_uncork_keeps_order)
{
	int file = memfd_create("body", 0);

	ASSERT_TRUE(says_sequence(file, 0, 40000));
	for (long len = 100; len <= 40000; len *= 400) {
		off_t offset = 0;

		ASSERT_TRUE(leaves_unsent(self->s, "head"));
		ASSERT_EQ(len, sendfile(self->s, file, &offset, len));
		EXPECT_EQ(len, offset);
		ASSERT_TRUE(says(self->s, "tail") && !option_set(self->s, SOL_TCP, TCP_CORK, 0));
		EXPECT_TRUE(hears(self->peer, "head") && hears_sequence(self->peer, 0, len) &&
			    hears(self->peer, "tail"));
	}
}

static struct tcp_counts tcp_counts(int fd)
{
	struct tcp_counts counts = { 0 };

	getsockopt(fd, SOL_TCP, TCP_INFO, &counts, &(socklen_t) { sizeof(counts) });
	return counts;
}

TEST_F(tcp_pair, tcp_info_counts_what_was_carried)
{
	struct tcp_counts before = tcp_counts(self->s), after;

	for (int i = 0; i < 10; i++)
		ASSERT_TRUE(converses(self->s, self->peer));
	after = tcp_counts(self->s);
	EXPECT_EQ(40, after.bytes_acked - before.bytes_acked);
	EXPECT_EQ(40, after.bytes_received - before.bytes_received);
	EXPECT_GE(after.segs_out - before.segs_out, 10);
	EXPECT_GE(after.segs_in - before.segs_in, 10);
	EXPECT_TRUE(has_carried(self->s, 4, 4) && never_recalled());
}

TEST_F(tcp_pair, tcp_info_counts_what_waits)
{
	ASSERT_TRUE(fills_buffers(self->s, self->peer));
	EXPECT_EQ(queue_length(self->s, SIOCOUTQNSD), tcp_counts(self->s).notsent_bytes);
}

/* The file has a line of names and then a line of values for each @group. */
static long mib_value(const char *group, const char *name)
{
	FILE *file = fopen("/proc/thread-self/net/snmp", "r");
	char names[1024], values[1024], *n = names, *v = values;

	while (fgets(names, sizeof(names), file) && fgets(values, sizeof(values), file))
		if (!strncmp(names, group, strlen(group)))
			break;
	fclose(file);
	while (n && strcmp(strsep(&n, "\n "), name))
		strsep(&v, " ");
	return n && v ? atol(v) : -1;
}

TEST_F(any_pair, snmp_counts_what_was_carried)
{
	bool tcp = variant->type == SOCK_STREAM;
	const char *group = tcp ? "Tcp:" : "Udp:", *in = tcp ? "InSegs" : "InDatagrams";
	const char *out = tcp ? "OutSegs" : "OutDatagrams";
	long received = mib_value(group, in), sent = mib_value(group, out);

	for (int i = 0; i < 10; i++)
		ASSERT_TRUE(converses(self->s, self->peer));
	ASSERT_TRUE(has_carried(self->s, 4, 4));
	EXPECT_GE(mib_value(group, in) - received, 10);
	EXPECT_GE(mib_value(group, out) - sent, 10);
}

int main(int argc, char **argv)
{
	compat_start();
	return test_harness_run(argc, argv);
}
