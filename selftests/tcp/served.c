// SPDX-License-Identifier: GPL-2.0
/* Real calls and long messages on a session that has no rings, or small ones. None recalls it. */
#include <err.h>
#include <fcntl.h>
#include <linux/tcp.h>
#include <netinet/in.h>
#include <poll.h>
#include <pthread.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/syscall.h>

#include "kselftest_harness.h"
#include "selftests/support/checked.h"
#include "selftests/support/compat.h"
#include "selftests/support/knob.h"
#include "selftests/support/local.h"
#include "selftests/support/uring.h"

/* With it, two ends on one host would go on to large rings. */
REQUIRE_SETTING(SHORTCUT, 0);

#define SECONDS		120
#define SHORT		100
#define LONG		20000
#define QUIET_MS	100
#define RINGS_MAX	(16 << 10)

static char data[CHECKED_RUN_MAX];

FIXTURE(served) {
	struct local l;
	struct splitstack_session before[2];
};

FIXTURE_VARIANT(served) {
	enum topology topology;
	int family;
	bool has_rings;
};

FIXTURE_VARIANT_ADD(served, bare_veth) { BY_VETH, AF_INET, false };
FIXTURE_VARIANT_ADD(served, rings_veth) { BY_VETH, AF_INET6, true };
FIXTURE_VARIANT_ADD(served, rings_loopback) { BY_LOOPBACK, AF_INET, true };

static void connect_plainly(struct local *l, int family)
{
	pair_create(&l->net, family, SOCK_STREAM, l->fd);
	for (int end = 0; end < 2; end++) {
		l->sent[end] = 0;
		l->received[end] = 0;
		setsockopt(l->fd[end], IPPROTO_TCP, TCP_NODELAY, &(int){ 1 }, sizeof(int));
	}
}

static void round_trips(struct local *l, int count)
{
	for (int turn = 0; turn < 2 * count; turn++) {
		local_say(l, turn % 2, SHORT);
		local_hear(l, !(turn % 2), SHORT);
	}
}

static bool is_served(int fd, bool has_rings)
{
	return socket_info(fd).migrated && !listing_find(fd).rx_size == !has_rings;
}

static bool reaches(struct local *l, bool has_rings)
{
	for (int i = 0; i < 10000; i++) {
		if (is_served(l->fd[0], has_rings) && is_served(l->fd[1], has_rings))
			return true;
		round_trips(l, 1);
	}
	return false;
}

FIXTURE_SETUP(served)
{
	/* No case takes so long that its rings are idle, except on a host that stalls. */
	knob_set(KNOB_PARAMETER("idle_ms"), "1000000");
	local_build(&self->l, variant->topology);
	connect_plainly(&self->l, variant->family);
	ASSERT_TRUE(reaches(&self->l, variant->has_rings));
	for (int end = 0; end < 2; end++)
		self->before[end] = listing_find(self->l.fd[end]);
}

FIXTURE_TEARDOWN_PARENT(served)
{
	knobs_restore();
}

/* Has every byte since the setup been carried, with no recall for a call? */
static bool all_was_carried(FIXTURE_DATA(served) * self)
{
	for (int end = 0; end < 2; end++) {
		struct splitstack_session now = listing_find(self->l.fd[end]);
		const struct splitstack_session *then = &self->before[end];

		if (now.recalls == then->recalls && now.migrated &&
		    now.tx_total - now.tx_bytes == then->tx_total - then->tx_bytes &&
		    now.rx_total - now.rx_bytes == then->rx_total - then->rx_bytes)
			continue;
		printf("# end %d: %s; carried %llu of %llu sent, %llu of %llu read\n", end,
		       splitstack_reason_text(now.reason), now.tx_bytes, now.tx_total, now.rx_bytes,
		       now.rx_total);
		return false;
	}
	return true;
}

/* Counts and checks what a receive at end 1 has put in data[]. */
static ssize_t heard(struct local *l, ssize_t len)
{
	if (len > 0 && !checked_match(data, len, l->received[1]))
		return -1;
	l->received[1] += len > 0 ? len : 0;
	return len;
}

static bool arrives(const struct local *l)
{
	return EVENTUALLY(observe_queue(l->fd[1], SIOCINQ) == (int)(l->sent[0] - l->received[1]));
}

/* Leaves a short message in the ring, if there is one, and a long and a short one behind it. */
static size_t say_mixed(struct local *l)
{
	local_say(l, 0, SHORT);
	local_say(l, 0, LONG);
	local_say(l, 0, SHORT);
	if (!arrives(l))
		errx(1, "FIONREAD says %d", observe_queue(l->fd[1], SIOCINQ));
	return LONG + 2 * SHORT;
}

static void send_until_full(struct local *l, size_t len)
{
	ssize_t sent;

	while ((sent = send(l->fd[0], checked_bytes(l->sent[0]), len, MSG_DONTWAIT)) > 0)
		l->sent[0] += sent;
	if (errno != EAGAIN)
		err(1, "send");
}

static void *drain(void *argument)
{
	struct local *l = argument;

	while (heard(l, read(l->fd[1], data, sizeof(data))) > 0)
		;
	return NULL;
}

/* A file with the next @len bytes of end 0's stream. */
static int file_with(const struct local *l, size_t len)
{
	int file = memfd_create("served", 0);

	if (file < 0 || pwrite(file, checked_bytes(l->sent[0]), len, 0) != (ssize_t)len)
		err(1, "make a file");
	return file;
}

TEST_F(served, has_small_rings_at_most)
{
	EXPECT_GE(RINGS_MAX, self->before[0].tx_size + self->before[0].rx_size);
	EXPECT_EQ(1, self->before[0].migrations);
}

static bool can_send_a_segment(int fd)
{
	struct tcp_info info;

	if (getsockopt(fd, IPPROTO_TCP, TCP_INFO, &info, &(socklen_t){ sizeof(info) }))
		err(1, "TCP_INFO");
	return info.tcpi_snd_wnd >= info.tcpi_snd_mss;
}

/*
 * A sender that has seen a large window waits for room for a whole segment. In a buffer of
 * under two segments, a window can be less than that and yet not double when all is read.
 */
TEST_F(served, announces_room_for_a_segment)
{
	struct local *l = &self->l;
	socklen_t len = sizeof(int);
	int mss, rounds = 0;

	ASSERT_EQ(0, getsockopt(l->fd[0], IPPROTO_TCP, TCP_MAXSEG, &mss, &len));
	ASSERT_EQ(0, setsockopt(l->fd[1], SOL_SOCKET, SO_RCVBUF, &(int){ mss * 8 / 5 }, len));
	for (int used = 0; used < 1 << 18; used += mss) {
		local_say(l, 0, mss);
		local_hear(l, 1, mss);
	}
	ASSERT_TRUE(reaches(l, true));
	for (int size = mss / 20; size < mss; size += mss / 20) {
		ASSERT_EQ(0, setsockopt(l->fd[1], IPPROTO_TCP, TCP_QUICKACK, &(int){ 1 }, len));
		local_say(l, 0, size);
		ASSERT_TRUE(EVENTUALLY(!observe_queue(l->fd[0], SIOCOUTQ)));
		local_hear(l, 1, size);
		rounds += socket_info(l->fd[1]).migrated;
		ASSERT_TRUE(EVENTUALLY(can_send_a_segment(l->fd[0]))) TH_LOG("%d bytes", size);
	}
	EXPECT_LT(0, rounds);
}

/* The sender may reuse its buffer then, however long the reader takes. */
TEST_F(served, completes_a_zero_copy_send_before_it_is_read)
{
	struct local *l = &self->l;

	ASSERT_EQ(0, setsockopt(l->fd[0], SOL_SOCKET, SO_ZEROCOPY, &(int){ 1 }, sizeof(int)));
	ASSERT_EQ(LONG, send(l->fd[0], checked_bytes(l->sent[0]), LONG, MSG_ZEROCOPY));
	l->sent[0] += LONG;
	EXPECT_TRUE(EVENTUALLY(observe_events(l->fd[0], POLLERR, 0)));
	local_hear(l, 1, LONG);
	EXPECT_LE(self->before[1].rx_bytes + LONG, listing_find(l->fd[1]).rx_bytes);
}

TEST_F(served, carries_every_size)
{
	for (size_t len = 1; len <= 32 << 10; len = len * 2 + (len & 1)) {
		local_say(&self->l, 0, len);
		local_hear(&self->l, 1, len);
		local_say(&self->l, 1, len + 1);
		local_hear(&self->l, 0, len + 1);
	}
	EXPECT_TRUE(all_was_carried(self));
}

TEST_F(served, carries_calls_that_no_hook_sees)
{
	struct local *l = &self->l;
	FILE *to = fdopen(l->fd[0], "w"), *from = fdopen(l->fd[1], "r");

	ASSERT_EQ(SHORT, syscall(SYS_write, l->fd[0], checked_bytes(l->sent[0]), SHORT));
	l->sent[0] += SHORT;
	local_say(l, 0, SHORT);
	ASSERT_EQ(LONG, fwrite(checked_bytes(l->sent[0]), 1, LONG, to));
	ASSERT_EQ(0, fflush(to));
	l->sent[0] += LONG;
	ASSERT_TRUE(arrives(l));
	EXPECT_EQ(1, heard(l, syscall(SYS_read, l->fd[1], data, 1)));
	local_hear(l, 1, SHORT);
	EXPECT_EQ(SHORT + LONG - 1, heard(l, fread(data, 1, SHORT + LONG - 1, from)));
	round_trips(l, 2);
	EXPECT_TRUE(all_was_carried(self));
}

TEST_F(served, carries_io_uring)
{
	struct local *l = &self->l;

	for (size_t len = SHORT; len <= LONG; len += LONG - SHORT) {
		const char *bytes = checked_bytes(l->sent[0]);

		ASSERT_EQ(len, uring_move(IORING_OP_SEND, l->fd[0], bytes, len));
		l->sent[0] += len;
		ASSERT_TRUE(arrives(l));
		EXPECT_EQ(len, heard(l, uring_move(IORING_OP_RECV, l->fd[1], data, sizeof(data))));
	}
	EXPECT_TRUE(all_was_carried(self));
}

TEST_F(served, carries_a_child_s_calls)
{
	struct local *l = &self->l;
	pid_t child = fork();
	int status;

	if (!child) {
		round_trips(l, 1);
		_exit(0);
	}
	ASSERT_EQ(child, waitpid(child, &status, 0));
	ASSERT_EQ(0, status);
	for (int end = 0; end < 2; end++) {
		l->sent[end] += SHORT;
		l->received[end] += SHORT;
	}
	round_trips(l, 1);
	EXPECT_TRUE(all_was_carried(self));
}

/* A reader that waits for edges stops at a short read. */
TEST_F(served, one_read_has_the_ring_and_the_queue)
{
	struct local *l = &self->l;
	size_t len = say_mixed(l);

	EXPECT_EQ(len, heard(l, read(l->fd[1], data, sizeof(data))));
	EXPECT_EQ(-EAGAIN, outcome(recv(l->fd[1], data, 1, MSG_DONTWAIT)));
	round_trips(l, 2);
	EXPECT_TRUE(all_was_carried(self));
}

TEST_F(served, follows_the_flags_of_a_receive)
{
	struct local *l = &self->l;
	size_t len = say_mixed(l);

	ASSERT_EQ(len, recv(l->fd[1], data, sizeof(data), MSG_PEEK));
	EXPECT_TRUE(checked_match(data, len, l->received[1]));
	EXPECT_EQ(2 * SHORT, recv(l->fd[1], NULL, 2 * SHORT, MSG_TRUNC));
	l->received[1] += 2 * SHORT;
	EXPECT_EQ(LONG, heard(l, recv(l->fd[1], data, LONG, MSG_WAITALL)));
	EXPECT_EQ(0, observe_events(l->fd[1], POLLIN, 0));
	EXPECT_TRUE(all_was_carried(self));
}

TEST_F(served, a_wild_pointer_loses_nothing)
{
	struct local *l = &self->l;
	size_t len = say_mixed(l);

	EXPECT_EQ(-EFAULT, outcome(syscall(SYS_write, l->fd[0], 1L, LONG)));
	EXPECT_EQ(-EFAULT, outcome(syscall(SYS_read, l->fd[1], 1L, LONG)));
	local_hear(l, 1, len);
	round_trips(l, 2);
	EXPECT_TRUE(all_was_carried(self));
}

/* The word says that a byte is unread, though none has come. */
TEST_F(served, a_false_commit_word_ends_the_receive)
{
	struct splitstack_layout layout = { .tx_size = getpagesize(), .rx_size = getpagesize() };
	struct splitstack_migrate request = {
		.fd = self->l.fd[1],
		.flags = SPLITSTACK_MIGRATE_SERVE | SPLITSTACK_MIGRATE_QUEUED,
	};
	int device = open(SPLITSTACK_DEVICE, O_RDWR);
	struct splitstack_control *control;

	ASSERT_EQ(0, ioctl(device, SPLITSTACK_IOC_LAYOUT, &layout));
	control = mmap(NULL, layout.length, PROT_READ | PROT_WRITE, MAP_SHARED, device,
		       layout.mmap_offset);
	ASSERT_NE(MAP_FAILED, control);
	request.slot = (uintptr_t)control;
	ASSERT_TRUE(EVENTUALLY(!ioctl(device, SPLITSTACK_IOC_MIGRATE, &request)));
	control->rx.consumed |= UINT32_MAX;
	EXPECT_EQ(-EAGAIN, outcome(syscall(SYS_recvfrom, request.fd, data, 1, MSG_DONTWAIT, 0, 0)));
}

static ssize_t receive_with_inq(struct local *l, size_t len, int *inq)
{
	char control[CMSG_SPACE(sizeof(int))];
	struct iovec iov = { data, len };
	struct msghdr msg = {
		.msg_iov = &iov,
		.msg_iovlen = 1,
		.msg_control = control,
		.msg_controllen = sizeof(control),
	};
	ssize_t got = heard(l, recvmsg(l->fd[1], &msg, 0));

	*inq = -1;
	if (got > 0 && msg.msg_controllen && CMSG_FIRSTHDR(&msg)->cmsg_type == TCP_CM_INQ)
		memcpy(inq, CMSG_DATA(CMSG_FIRSTHDR(&msg)), sizeof(*inq));
	return got;
}

TEST_F(served, reports_tcp_inq)
{
	struct local *l = &self->l;
	int inq;

	ASSERT_EQ(0, setsockopt(l->fd[1], IPPROTO_TCP, TCP_INQ, &(int){ 1 }, sizeof(int)));
	ASSERT_TRUE(reaches(l, true));
	for (int end = 0; end < 2; end++)
		self->before[end] = listing_find(l->fd[end]);
	local_say(l, 0, SHORT);
	EXPECT_EQ(1, receive_with_inq(l, 1, &inq));
	EXPECT_EQ(SHORT - 1, inq);
	EXPECT_EQ(SHORT - 1, receive_with_inq(l, SHORT, &inq));
	EXPECT_EQ(0, inq);
	EXPECT_TRUE(all_was_carried(self));
}

/* The file is shorter than the call asks for, and its end must not wait for more. */
TEST_F(served, carries_a_header_and_a_file)
{
	struct local *l = &self->l;

	for (size_t len = 1; len < 40000; len *= 8) {
		int file;

		ASSERT_EQ(SHORT, send(l->fd[0], checked_bytes(l->sent[0]), SHORT, MSG_MORE));
		l->sent[0] += SHORT;
		file = file_with(l, len);
		ASSERT_EQ(len, sendfile(l->fd[0], file, NULL, len + (len & 1 ? 0 : LONG)));
		l->sent[0] += len;
		local_hear(l, 1, SHORT + len);
		close(file);
		round_trips(l, 1);
	}
	EXPECT_TRUE(all_was_carried(self));
}

TEST_F(served, carries_splice_both_ways)
{
	struct local *l = &self->l;
	int ends[2];

	ASSERT_EQ(0, pipe(ends));
	ASSERT_EQ(LONG, write(ends[1], checked_bytes(l->sent[0]), LONG));
	ASSERT_EQ(LONG, splice(ends[0], NULL, l->fd[0], NULL, LONG, 0));
	l->sent[0] += LONG;
	local_hear(l, 1, LONG);
	/* Its first packet is too long for the ring, whose bytes a splice would have to recall. */
	round_trips(l, 1);
	local_say(l, 0, LONG);
	ASSERT_TRUE(arrives(l));
	ASSERT_EQ(LONG, splice(l->fd[1], NULL, ends[1], NULL, LONG, 0));
	EXPECT_EQ(LONG, heard(l, read(ends[0], data, LONG)));
	round_trips(l, 2);
	EXPECT_TRUE(all_was_carried(self));
}

/* Passes the pipe's bytes through the connection and back, until both ends have @migrations. */
static bool splices_until(const struct local *l, const int *ends, uint64_t migrations, int least)
{
	for (int turn = 0; turn < 10000; turn++) {
		if (turn >= 2 * least && socket_info(l->fd[0]).migrations >= migrations &&
		    socket_info(l->fd[1]).migrations >= migrations)
			return true;
		if (splice(ends[0], NULL, l->fd[turn % 2], NULL, SHORT, 0) != SHORT ||
		    splice(l->fd[!(turn % 2)], NULL, ends[1], NULL, SHORT, 0) != SHORT)
			break;
	}
	return false;
}

TEST_F_TIMEOUT(served, splice_alone_makes_it_migrate, SECONDS)
{
	struct local *l = &self->l;
	int ends[2];

	connect_plainly(l, variant->family);
	ASSERT_EQ(0, pipe(ends));
	ASSERT_EQ(SHORT, write(ends[1], checked_bytes(0), SHORT));
	for (int migrations = 1; migrations <= 2; migrations++) {
		ASSERT_TRUE(splices_until(l, ends, migrations, 0));
		for (int end = 0; end < 2; end++)
			self->before[end] = listing_find(l->fd[end]);
		/* Other calls would have brought it rings by then. */
		ASSERT_TRUE(splices_until(l, ends, migrations, 300));
		EXPECT_TRUE(all_was_carried(self));
		for (int end = 0; end < 2; end++) {
			struct splitstack_recall recall = { .choice = listing_choose(l->fd[end]) };

			EXPECT_TRUE(is_served(l->fd[end], false));
			ASSERT_EQ(0, listing_ioctl(SPLITSTACK_IOC_RECALL, &recall));
		}
	}
	ASSERT_EQ(SHORT, read(ends[0], data, sizeof(data)));
	EXPECT_TRUE(checked_match(data, SHORT, 0));
}

TEST_F_TIMEOUT(served, a_recall_keeps_full_buffers, SECONDS)
{
	struct local *l = &self->l;
	struct splitstack_recall recall = { .choice = listing_choose(l->fd[0]) };

	say_mixed(l);
	send_until_full(l, LONG);
	knob_set(KNOB_TCP_MEMORY, "1 2 3");
	ASSERT_EQ(0, listing_ioctl(SPLITSTACK_IOC_RECALL, &recall));
	recall.choice = listing_choose(l->fd[1]);
	ASSERT_EQ(0, listing_ioctl(SPLITSTACK_IOC_RECALL, &recall));
	knobs_restore();
	local_hear(l, 1, l->sent[0] - l->received[1]);
	EXPECT_EQ(0, observe_stats(&l->net, 0).resets);
	EXPECT_LT(self->before[0].tx_bytes + LONG, socket_info(l->fd[0]).tx_bytes);
}

/* Between the pieces, another socket takes the next bytes of the page that they would share. */
TEST_F_TIMEOUT(served, a_close_delivers_thousands_of_pieces, SECONDS)
{
	struct local *l = &self->l, other = *l;
	pthread_t reader;

	connect_plainly(&other, variant->family);
	ASSERT_EQ(0, setsockopt(l->fd[0], IPPROTO_TCP, TCP_CORK, &(int){ 1 }, sizeof(int)));
	for (int i = 0; i < 3000; i++) {
		ASSERT_EQ(1, syscall(SYS_write, l->fd[0], checked_bytes(l->sent[0]++), 1));
		ASSERT_EQ(1, syscall(SYS_write, other.fd[0], data, 1));
	}
	ASSERT_EQ(0, pthread_create(&reader, NULL, drain, l));
	close(l->fd[0]);
	pthread_join(reader, NULL);
	EXPECT_EQ(l->sent[0], l->received[1]);
}

TEST_F_TIMEOUT(served, room_brings_an_edge, SECONDS)
{
	struct epoll_event event = { .events = EPOLLOUT | EPOLLET };
	struct local *l = &self->l;
	int set = epoll_create1(0);

	do
		send_until_full(l, LONG);
	while (observe_events(l->fd[0], POLLOUT, QUIET_MS));
	ASSERT_EQ(0, epoll_ctl(set, EPOLL_CTL_ADD, l->fd[0], &event));
	ASSERT_EQ(0, epoll_wait(set, &event, 1, 0));
	local_hear(l, 1, l->sent[0] - l->received[1]);
	EXPECT_EQ(1, epoll_wait(set, &event, 1, OBSERVE_PATIENCE_MS));
}

TEST_F_TIMEOUT(served, blocking_calls_carry_a_stream, SECONDS)
{
	struct local *l = &self->l;
	pthread_t reader;

	ASSERT_EQ(0, pthread_create(&reader, NULL, drain, l));
	for (int i = 0; i < 100; i++)
		local_say(l, 0, i % 3 ? CHECKED_RUN_MAX - i : SHORT);
	ASSERT_EQ(0, shutdown(l->fd[0], SHUT_WR));
	pthread_join(reader, NULL);
	EXPECT_EQ(l->sent[0], l->received[1]);
	EXPECT_LT(self->before[0].tx_bytes + LONG, socket_info(l->fd[0]).tx_bytes);
	EXPECT_LT(self->before[1].rx_bytes + LONG, socket_info(l->fd[1]).rx_bytes);
}

static void *hold_again_and_again(void *argument)
{
	struct local *l = argument;

	while (!syscall(SYS_setsockopt, l->fd[1], SOL_SOCKET, SO_KEEPALIVE, &(int){ 0 },
			sizeof(int)))
		pthread_testcancel();
	err(1, "setsockopt");
}

/* A segment that finds the socket held is left to TCP, which may find it free a moment later. */
TEST_F_TIMEOUT(served, a_thread_that_holds_the_socket_causes_no_recall, SECONDS)
{
	pthread_t holder;

	ASSERT_EQ(0, pthread_create(&holder, NULL, hold_again_and_again, &self->l));
	round_trips(&self->l, 2000);
	pthread_cancel(holder);
	pthread_join(holder, NULL);
	EXPECT_EQ(0, observe_stats(&self->l.net, 1).recalled[SPLITSTACK_REASON_BYPASS]);
	EXPECT_LT(self->before[1].rx_bytes + 1000 * SHORT, socket_info(self->l.fd[1]).rx_bytes);
}

TEST_F(served, takes_two_packets_for_a_round_trip)
{
	const int count = 30;
	uint64_t packets = observe_stats(&self->l.net, 0).tx_packets;

	round_trips(&self->l, count);
	packets = observe_stats(&self->l.net, 0).tx_packets - packets;
	/* Loopback has both ends' packets. A stall of the host adds a delayed acknowledgment. */
	EXPECT_GT((variant->topology == BY_LOOPBACK ? 2 : 1) * count * 3 / 2, packets);
}

FIXTURE(policy) {
	struct local l;
};

FIXTURE_SETUP(policy)
{
	local_build(&self->l, BY_LOOPBACK);
}

FIXTURE_TEARDOWN_PARENT(policy)
{
	knobs_restore();
}

TEST_F_TIMEOUT(policy, connections_that_end_too_soon_stop_migrating, SECONDS)
{
	const int count = 200;
	struct local l = self->l;

	for (int i = 0; i < count; i++) {
		connect_plainly(&l, AF_INET);
		round_trips(&l, 6);
		close(l.fd[0]);
		close(l.fd[1]);
	}
	EXPECT_LT(0, observe_stats(&l.net, 0).migrations);
	EXPECT_GT(count / 4, observe_stats(&l.net, 0).migrations);
	connect_plainly(&l, AF_INET);
	EXPECT_TRUE(reaches(&l, true));
}

TEST_F_TIMEOUT(policy, a_session_without_rings_may_be_idle_for_longer, SECONDS)
{
	struct local bare = self->l, ringed = self->l;

	knob_set(KNOB_PARAMETER("idle_ms"), "1500");
	connect_plainly(&bare, AF_INET);
	ASSERT_TRUE(reaches(&bare, false));
	connect_plainly(&ringed, AF_INET);
	ASSERT_TRUE(reaches(&ringed, true));
	ASSERT_TRUE(EVENTUALLY(!socket_info(ringed.fd[0]).migrated));
	EXPECT_TRUE(socket_info(bare.fd[0]).migrated);
}

/* The window is wide before the migration, and the buffer too small for it to widen further. */
TEST(the_send_buffer_catches_up_with_the_window)
{
	const int segments = 200, mss = 1448;
	socklen_t len = sizeof(int);
	struct local l;
	int size;

	local_build(&l, BY_VETH);
	network_run(&l.net, 0, "ip route add 10.0.0.2 dev veth0 initcwnd 200\n"
		    "echo 4096 16384 65536 >/proc/sys/net/ipv4/tcp_wmem");
	connect_plainly(&l, AF_INET);
	network_run(&l.net, 0, "echo 4096 16384 4194304 >/proc/sys/net/ipv4/tcp_wmem");
	ASSERT_TRUE(reaches(&l, false));
	send_until_full(&l, LONG);
	local_hear(&l, 1, l.sent[0] - l.received[1]);
	round_trips(&l, 1);
	ASSERT_EQ(0, getsockopt(l.fd[0], SOL_SOCKET, SO_SNDBUF, &size, &len));
	EXPECT_LT(2 * segments * mss, size);
	EXPECT_LT(l.sent[0] / 2, socket_info(l.fd[0]).tx_bytes);
}

TEST_HARNESS_MAIN
