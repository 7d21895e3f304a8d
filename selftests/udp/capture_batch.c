// SPDX-License-Identifier: GPL-2.0
/* sendmmsg and recvmmsg, and the ways in which a datagram finds its sockets. */
#include <arpa/inet.h>
#include <linux/filter.h>
#include <net/if.h>
#include <poll.h>

#include "kselftest_harness.h"
#include "selftests/support/capture.h"

#define SECONDS	120
#define SENDERS	16

static char buffer[1 << 16];

static uint64_t direct_arrivals(void)
{
	return observe_stats(&capture_network, 1).rx_direct;
}

FIXTURE(batch) {
	int sender;
	int receiver;
};

FIXTURE_VARIANT(batch) {
	const char *bound;
	const char *to;
	size_t jumbo;
};

FIXTURE_VARIANT_ADD(batch, ipv4) { "0.0.0.0", "10.0.0.2", 8972 };
FIXTURE_VARIANT_ADD(batch, ipv6) { "::", "fd00::2", 8952 };
FIXTURE_VARIANT_ADD(batch, mapped) { "::", "::ffff:10.0.0.2", 8972 };

FIXTURE_SETUP(batch)
{
	self->receiver = capture_socket(1, variant->bound, 0, 0);
	self->sender = capture_sender(variant->to, self->receiver);
	ASSERT_TRUE(capture_keeps(self->receiver, 1 << 20));
	ASSERT_TRUE(capture_keeps(self->sender, 4096));
}

FIXTURE_TEARDOWN(batch)
{
}

TEST_F_TIMEOUT(batch, carries_every_size, SECONDS)
{
	const size_t sizes[] = { 0, 1, 64, 1472, variant->jumbo, variant->jumbo + 1, 65507 };
	uint64_t bytes = 0, unfragmented = 0;

	for (size_t i = 0; i < ARRAY_SIZE(sizes); i++) {
		uint32_t count = sizes[i] > variant->jumbo ? 5 : 70;

		ASSERT_TRUE(capture_sends(self->sender, i, count, sizes[i]));
		ASSERT_TRUE(capture_hears(self->receiver, i, count, sizes[i]));
		bytes += count * sizes[i];
		unfragmented += sizes[i] > variant->jumbo ? 0 : count * sizes[i];
	}
	EXPECT_TRUE(capture_carried(self->receiver, bytes));
	EXPECT_GT(socket_info(self->sender).tx_bytes, unfragmented / 4);
	EXPECT_EQ(0U, socket_info(self->sender).recalls);
}

struct inbox {
	long result;
	bool expired;
	struct mmsghdr messages[4];
	union place names[4];
	char data[4][64];
};

struct shape {
	unsigned int count;
	int flags;
	size_t room;
	socklen_t name_len;
	int timeout;		/* in seconds; negative for none */
};

/* Two elements to a message, with a gap between them. */
static void inbox_fill(struct inbox *in, int fd, const struct shape *shape)
{
	struct timespec timeout = { .tv_sec = shape->timeout };
	struct iovec vectors[4][2];

	memset(in, 0x5a, sizeof(*in));
	for (int i = 0; i < 4; i++) {
		struct msghdr *msg = &in->messages[i].msg_hdr;

		vectors[i][0] = (struct iovec) { in->data[i], shape->room / 2 };
		vectors[i][1] = (struct iovec) { in->data[i] + 32, shape->room / 2 };
		msg->msg_name = shape->name_len ? &in->names[i] : NULL;
		msg->msg_namelen = shape->name_len ?: 7;
		msg->msg_iov = vectors[i];
		msg->msg_iovlen = 2;
		msg->msg_control = NULL;
	}
	in->result = outcome(recvmmsg(fd, in->messages, shape->count, shape->flags,
				      shape->timeout < 0 ? NULL : &timeout));
	in->expired = timeout.tv_sec < shape->timeout;
	for (int i = 0; i < 4; i++) {
		in->messages[i].msg_hdr.msg_name = NULL;
		in->messages[i].msg_hdr.msg_iov = NULL;
	}
}

static bool nothing_is_in_flight(int sender, const char *address)
{
	int marker = capture_socket(1, "::", 0, 0);
	union place to = capture_place(address, capture_port(marker));

	return !sendto(sender, "", 0, 0, &to.any, capture_place_len(&to)) &&
	       !recv(marker, buffer, 1, 0) && !close(marker);
}

TEST_F_TIMEOUT(batch, recvmmsg_writes_what_the_kernel_writes, SECONDS)
{
	static const struct shape shapes[] = {
		{ 2, 0, 64, sizeof(union place), -1 },
		{ 4, MSG_WAITFORONE, 64, 5, -1 },
		{ 4, MSG_DONTWAIT | MSG_CMSG_CLOEXEC, 10, 0, -1 },
		{ 3, MSG_TRUNC, 10, sizeof(union place), 100 },
		{ 4, MSG_DONTWAIT, 0, 0, -1 },
		{ 4, 0, 64, 0, 0 },
	};
	int plain = capture_socket(1, variant->bound, 0, 0), fds[] = { self->receiver, plain };
	static struct inbox in[2];

	ASSERT_EQ(0, splitstack_return(plain));
	for (size_t i = 0; i < ARRAY_SIZE(shapes); i++) {
		for (int k = 0; k < 2; k++) {
			union place to = capture_place(variant->to, capture_port(fds[k]));

			for (int n = 0; n < 3; n++)
				ASSERT_EQ(20, sendto(self->sender, checked_bytes(n), 20, 0, &to.any,
						     capture_place_len(&to)));
			ASSERT_TRUE(nothing_is_in_flight(self->sender, variant->to));
			inbox_fill(&in[k], fds[k], &shapes[i]);
			ASSERT_TRUE(capture_hears(fds[k], in[k].result, 3 - in[k].result, 20));
		}
		ASSERT_EQ(0, memcmp(&in[0], &in[1], sizeof(*in)))
			TH_LOG("shape %zu gave %ld, not %ld", i, in[0].result, in[1].result);
	}
	inbox_fill(&in[0], self->receiver, &shapes[2]);
	EXPECT_EQ(-EAGAIN, in[0].result);
	EXPECT_TRUE(capture_carried(self->receiver, ARRAY_SIZE(shapes) * 3 * 20));
}

static long receive_three(int fd)
{
	static struct inbox in;

	inbox_fill(&in, fd, &(struct shape) { 3, 0, 64, 0, -1 });
	return in.result;
}

/* Leaves a thread asleep in recvmmsg, with one datagram of three. */
static bool waits_for_two_more(struct task *reader, int sender, int receiver)
{
	return task_blocks(reader, receive_three, receiver) && capture_sends(sender, 0, 1, 10) &&
	       eventually(socket_info(receiver).rx_bytes) && task_sleeps(reader);
}

TEST_F_TIMEOUT(batch, recvmmsg_waits_across_a_recall, SECONDS)
{
	struct task reader;

	ASSERT_TRUE(waits_for_two_more(&reader, self->sender, self->receiver));
	ASSERT_EQ(0, splitstack_return(self->receiver));
	ASSERT_TRUE(capture_sends(self->sender, 1, 3, 10));
	EXPECT_EQ(3, task_finish(&reader));
	EXPECT_TRUE(capture_hears(self->receiver, 3, 1, 10));
}

static void ignore(int signal)
{
	(void)signal;
}

TEST_F_TIMEOUT(batch, a_signal_ends_recvmmsg_with_what_it_has, SECONDS)
{
	struct task reader;

	signal(SIGUSR1, ignore);
	ASSERT_EQ(0, timeout_set(self->receiver, SO_RCVTIMEO, 0));
	ASSERT_TRUE(waits_for_two_more(&reader, self->sender, self->receiver));
	ASSERT_EQ(0, pthread_kill(reader.thread, SIGUSR1));
	EXPECT_EQ(1, task_finish(&reader));
	EXPECT_EQ(0, option_get(self->receiver, SOL_SOCKET, SO_ERROR));
}

TEST(an_error_in_recvmmsg_waits_for_the_next_call)
{
	struct task reader;
	int fd[2];

	pair_create(&capture_network, AF_INET, SOCK_DGRAM, fd);
	ASSERT_TRUE(capture_keeps(fd[1], 1 << 16));
	ASSERT_TRUE(waits_for_two_more(&reader, fd[0], fd[1]));
	ASSERT_EQ(0, close(fd[0]));
	ASSERT_EQ(1, send(fd[1], "x", 1, 0));
	EXPECT_EQ(1, task_finish(&reader));
	EXPECT_EQ(-ECONNREFUSED, receive_three(fd[1]));
}

TEST_F_TIMEOUT(batch, sendmmsg_takes_a_mixed_vector, SECONDS)
{
	int other = capture_socket(1, variant->bound, 0, 0);
	union place here = capture_place(variant->to, capture_port(self->receiver));
	union place there = capture_place(variant->to, capture_port(other)), again = here;
	const union place *names[] = { &here, &again, &here, &there, &there, NULL, NULL, NULL };
	const size_t lengths[] = { 5, 6, 7, 8, 9, 10, 65535, 11 };
	struct mmsghdr messages[8] = { 0 };
	struct iovec vectors[8];

	for (int i = 0; i < 8; i++) {
		vectors[i] = (struct iovec) { (void *)checked_bytes(i), lengths[i] };
		messages[i].msg_hdr = (struct msghdr) {
			.msg_name = (void *)names[i],
			.msg_namelen = names[i] ? capture_place_len(names[i]) : 0,
			.msg_iov = &vectors[i],
			.msg_iovlen = 1,
		};
	}
	ASSERT_EQ(6, sendmmsg(self->sender, messages, 8, 0));
	for (int i = 0; i < 6; i++) {
		EXPECT_EQ(lengths[i], messages[i].msg_len);
		ASSERT_TRUE(capture_hears(names[i] == &there ? other : self->receiver, i, 1,
					  lengths[i]));
	}
	EXPECT_EQ(-EMSGSIZE, outcome(sendmmsg(self->sender, messages + 6, 2, 0)));
	EXPECT_GE(socket_info(self->sender).tx_bytes, 5U + 6 + 7 + 8 + 9);

	vectors[1].iov_base = (void *)1;
	EXPECT_EQ(1, sendmmsg(self->sender, messages, 3, 0));
	EXPECT_EQ(-EFAULT, outcome(sendmmsg(self->sender, messages + 1, 2, 0)));
	EXPECT_TRUE(capture_hears(self->receiver, 0, 1, 5));
	EXPECT_EQ(0, observe_events(self->receiver, POLLIN, 0));
}

TEST_F_TIMEOUT(batch, many_senders_keep_their_names, SECONDS)
{
	int senders[SENDERS];

	for (int i = 0; i < SENDERS; i++)
		senders[i] = capture_sender(variant->to, self->receiver);
	for (int i = 0; i < 4 * SENDERS; i++)
		ASSERT_TRUE(capture_sends(senders[i % SENDERS], i, 1, 32));
	for (int i = 0; i < 4 * SENDERS; i++) {
		const struct shape one = { 1, 0, 64, sizeof(union place), -1 };
		struct inbox in;

		inbox_fill(&in, self->receiver, &one);
		ASSERT_EQ(1, in.result);
		ASSERT_TRUE(checked_match(in.data[0], 32, i));
		ASSERT_EQ(capture_port(senders[i % SENDERS]), ntohs(in.names[0].in.sin_port));
	}
	EXPECT_TRUE(capture_carried(self->receiver, 4 * SENDERS * 32));
}

static int join(int fd, const char *group)
{
	union place place = capture_place(group, 0);
	struct group_req request = { .gr_interface = if_nametoindex("veth1") };

	memcpy(&request.gr_group, &place, sizeof(place));
	return setsockopt(fd, place.any.sa_family == AF_INET ? SOL_IP : SOL_IPV6, MCAST_JOIN_GROUP,
			  &request, sizeof(request));
}

TEST(multicast_and_broadcast_reach_every_receiver)
{
	static const char *const targets[] = { "239.1.2.3", "10.0.0.255", "ff15::123" };

	for (size_t t = 0; t < ARRAY_SIZE(targets); t++) {
		const char *any = strchr(targets[t], ':') ? "::" : "0.0.0.0";
		int receivers[3];

		for (int i = 0; i < 3; i++) {
			receivers[i] = capture_socket(1, any, i ? capture_port(*receivers) : 0,
						      SO_REUSEADDR);
			ASSERT_TRUE(capture_keeps(receivers[i], 1 << 16));
			ASSERT_EQ(0, t == 1 ? 0 : join(receivers[i], targets[t]));
		}
		ASSERT_TRUE(capture_sends(capture_sender(targets[t], *receivers), 0, 40, 100));
		for (int i = 0; i < 3; i++) {
			EXPECT_TRUE(capture_hears(receivers[i], 0, 40, 100));
			EXPECT_TRUE(capture_carried(receivers[i], 40 * 100));
		}
	}
}

/* Sends from the sender's own CPU, and says which of two receivers got it. */
static int chosen_by(int sender, const int *receivers, int number)
{
	struct pollfd fds[] = { { receivers[0], POLLIN, 0 }, { receivers[1], POLLIN, 0 } };

	capture_pin(number);
	if (!capture_sends(sender, number, 1, 10) || poll(fds, 2, PATIENCE_MS) != 1)
		return -1;
	return capture_hears(receivers[!!fds[1].revents], number, 1, 10) ? !!fds[1].revents : -1;
}

TEST(reuseport_chooses_as_the_kernel_does)
{
	struct sock_filter second = BPF_STMT(BPF_RET | BPF_K, 1);
	int receivers[2], senders[2 * SENDERS], choices[2 * SENDERS], count = 0;
	uint64_t direct;

	for (int i = 0; i < 2; i++) {
		receivers[i] = capture_socket(1, "0.0.0.0", i ? capture_port(*receivers) : 0,
					      SO_REUSEPORT);
		ASSERT_EQ(0, splitstack_return(receivers[i]));
	}
	for (int i = 0; i < 2 * SENDERS; i++) {
		senders[i] = capture_sender("10.0.0.2", *receivers);
		choices[i] = chosen_by(senders[i], receivers, i);
		ASSERT_GE(choices[i], 0);
		count += choices[i];
	}
	for (int i = 0; i < 2; i++)
		ASSERT_TRUE(capture_keeps(receivers[i], 1 << 16));
	ASSERT_TRUE(capture_goes_direct(*senders, receivers[*choices]));
	direct = direct_arrivals();
	for (int i = 0; i < 2 * SENDERS; i++)
		ASSERT_EQ(choices[i], chosen_by(senders[i], receivers, i));
	EXPECT_EQ(direct + 2 * SENDERS, direct_arrivals());
	EXPECT_TRUE(capture_carried(receivers[1], count * 10));

	ASSERT_EQ(0, setsockopt(*receivers, SOL_SOCKET, SO_ATTACH_REUSEPORT_CBPF,
				&(struct sock_fprog) { 1, &second }, sizeof(struct sock_fprog)));
	for (int i = 0; i < 2 * SENDERS; i++)
		ASSERT_EQ(1, chosen_by(senders[i], receivers, i));
}

FIXTURE(unconnected) {
	int receiver;
	int witness;
};

FIXTURE_SETUP(unconnected)
{
	self->receiver = capture_socket(1, "0.0.0.0", 0, SO_REUSEADDR);
	self->witness = capture_sender("10.0.0.2", self->receiver);
	ASSERT_TRUE(capture_keeps(self->receiver, 1 << 16));
}

FIXTURE_TEARDOWN(unconnected)
{
}

/* The datagram of @sender does not come, though one that is sent after it does. */
static bool is_cut_off(const struct _test_data_unconnected *self, int sender)
{
	return capture_sends(sender, 1, 1, 10) && capture_sends(self->witness, 2, 1, 10) &&
	       capture_hears(self->receiver, 2, 1, 10);
}

TEST_F_TIMEOUT(unconnected, yields_to_a_closer_match, SECONDS)
{
	int rival;

	ASSERT_TRUE(capture_goes_direct(self->witness, self->receiver));
	rival = capture_socket(1, "10.0.0.2", capture_port(self->receiver), SO_REUSEADDR);
	ASSERT_TRUE(capture_sends(self->witness, 0, 1, 10));
	EXPECT_TRUE(capture_hears(rival, 0, 1, 10));
}

TEST_F_TIMEOUT(unconnected, loses_an_address_at_once, SECONDS)
{
	int sender = capture_sender("10.0.0.3", self->receiver);

	EXPECT_TRUE(is_cut_off(self, sender));
	network_run(&capture_network, 1, "ip address add 10.0.0.3/32 dev veth1");
	ASSERT_TRUE(capture_goes_direct(sender, self->receiver));
	network_run(&capture_network, 1, "ip address del 10.0.0.3/32 dev veth1");
	EXPECT_TRUE(is_cut_off(self, sender));
}

TEST_F_TIMEOUT(unconnected, obeys_the_reverse_path_filter_at_once, SECONDS)
{
	union place to = capture_place("10.0.0.2", capture_port(self->receiver));
	int stranger = capture_socket(0, "10.9.9.9", 0, 0);

	ASSERT_EQ(0, connect(stranger, &to.any, sizeof(to.in)));
	ASSERT_TRUE(capture_goes_direct(stranger, self->receiver));
	network_run(&capture_network, 1, "echo 1 >/proc/sys/net/ipv4/conf/all/rp_filter");
	EXPECT_TRUE(is_cut_off(self, stranger));
}

TEST_F_TIMEOUT(unconnected, takes_a_datagram_without_a_checksum, SECONDS)
{
	ASSERT_EQ(0, option_set(self->witness, SOL_SOCKET, SO_NO_CHECK, 1));
	EXPECT_TRUE(capture_goes_direct(self->witness, self->receiver));
}

int main(int argc, char **argv)
{
	capture_start();
	return test_harness_run(argc, argv);
}
