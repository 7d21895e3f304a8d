// SPDX-License-Identifier: GPL-2.0
/*
 * Calls that were under way before a socket got its traps, and sockets that lose
 * their traps before they are closed. See kmod/socket/untrapped.c.
 */
#include <arpa/inet.h>
#include <err.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "kselftest_harness.h"
#include "selftests/support/compat.h"
#include "selftests/support/withheld.h"
#include "uapi/splitstack.h"

#define USE_COUNT	"/sys/module/splitstack/refcnt"
#define LONG_SEND	(1 << 20)
#define PIECE		4096
#define SMALL_BUFFER	16384
#define DATAGRAM	1000
#define PACED		(40 << 10)

/* The system call itself, so that only the module can know of it. */
static long kernel_receive_byte(int fd)
{
	unsigned char byte;
	long got = syscall(SYS_read, fd, &byte, 1);

	return got == 1 ? byte : got;
}

static long kernel_poll(int fd)
{
	struct pollfd watch = { .fd = fd, .events = POLLIN };

	return syscall(SYS_ppoll, &watch, 1, NULL, NULL, 0) == 1 ? watch.revents : -1;
}

static long kernel_send_long(int fd)
{
	static char data[LONG_SEND];

	sequence_fill(data, 0, sizeof(data));
	return syscall(SYS_write, fd, data, sizeof(data));
}

static long kernel_send_last(int fd)
{
	return syscall(SYS_write, fd, "last", 4);
}

/* Why @fd does not migrate now, or SPLITSTACK_REASON_NONE if it does. */
static unsigned int refusal(int fd)
{
	return splitstack_migrate(fd) ? socket_info(fd).reason : SPLITSTACK_REASON_NONE;
}

/* A socket with two descriptors waits for a grace period, and those end in order. */
static bool grace_passes(void)
{
	int fd[2], copy;
	bool passed;

	pair_create(&compat_network, AF_INET, SOCK_DGRAM, fd);
	copy = dup(fd[0]);
	passed = eventually(!refusal(fd[0]));
	return !close(copy) && !close(fd[0]) && !close(fd[1]) && passed;
}

FIXTURE(blocked) {
	int s, peer;
};

FIXTURE_VARIANT(blocked) {
	int family, type;
};

FIXTURE_VARIANT_ADD(blocked, tcp4) { AF_INET, SOCK_STREAM };
FIXTURE_VARIANT_ADD(blocked, udp6) { AF_INET6, SOCK_DGRAM };

/* Leaves @s without traps. */
static void connect_in_kernel(const struct network *net, int family, int type, int *s, int *peer)
{
	int fd[2];

	compat_begin(true);
	pair_create(net, family, type, fd);
	*s = fd[0];
	*peer = fd[1];
	if (splitstack_return(*peer))
		err(1, "splitstack_return");
}

FIXTURE_SETUP(blocked)
{
	connect_in_kernel(&compat_network, variant->family, variant->type, &self->s, &self->peer);
}

FIXTURE_TEARDOWN(blocked)
{
}

/* What arrived in a ring would never wake it. */
TEST_F(blocked, receiver_keeps_the_session_in_the_kernel)
{
	struct task reader;

	ASSERT_TRUE(task_blocks(&reader, kernel_receive_byte, self->s));
	EXPECT_EQ(SPLITSTACK_REASON_SHARED, refusal(self->s));
	ASSERT_TRUE(grace_passes());
	ASSERT_EQ(SPLITSTACK_REASON_CALLER, refusal(self->s));
	ASSERT_TRUE(says(self->peer, "x"));
	EXPECT_EQ('x', task_finish(&reader));
	EXPECT_TRUE(in_place(self->s) && is_carried(self->s, self->peer));
}

TEST_F(blocked, poller_is_woken_from_the_ring)
{
	struct task poller;

	ASSERT_TRUE(task_blocks(&poller, kernel_poll, self->s));
	ASSERT_TRUE(in_place(self->s) && says(self->peer, "x"));
	EXPECT_EQ(POLLIN, task_finish(&poller));
	EXPECT_TRUE(hears(self->s, "x") && has_carried(self->s, 0, 1));
}

/* The rest of its call would overtake the ring, or be overtaken. */
TEST(tcp_sender_keeps_the_session_in_the_kernel)
{
	unsigned int reason, found = 0;
	struct task writer;
	size_t heard = 0;
	int s, peer;

	connect_in_kernel(&compat_network, AF_INET, SOCK_STREAM, &s, &peer);
	ASSERT_EQ(0, option_set(s, SOL_SOCKET, SO_SNDBUF, SMALL_BUFFER));
	ASSERT_EQ(0, option_set(peer, SOL_SOCKET, SO_RCVBUF, 4 * SMALL_BUFFER));
	ASSERT_TRUE(task_blocks(&writer, kernel_send_long, s));
	ASSERT_NE(SPLITSTACK_REASON_NONE, refusal(s));
	ASSERT_TRUE(grace_passes());
	/* The buffers hold less than the other half, so the call is still under way. */
	for (; heard < LONG_SEND / 2; heard += PIECE) {
		ASSERT_TRUE(hears_sequence(peer, heard, PIECE));
		reason = refusal(s);
		ASSERT_NE(SPLITSTACK_REASON_NONE, reason);
		found += reason == SPLITSTACK_REASON_CALLER;
	}
	EXPECT_GT(found, 0U);
	ASSERT_TRUE(hears_sequence(peer, heard, LONG_SEND - heard));
	EXPECT_EQ(LONG_SEND, task_finish(&writer));
	EXPECT_TRUE(in_place(s) && is_carried(s, peer));
}

/* UDP has no TX ring to overtake. A qdisc holds the datagrams that fill the buffer. */
TEST(udp_sender_is_woken_after_the_migration)
{
	char data[DATAGRAM] = "";
	struct network net;
	struct task writer;
	int s, peer;

	network_create(&net, LINK_VETH);
	connect_in_kernel(&net, AF_INET, SOCK_DGRAM, &s, &peer);
	ASSERT_TRUE(converses(s, peer));
	network_run(&net, 0, "tc qdisc add dev veth0 root tbf rate 8bit burst 2000 limit 1mb");
	ASSERT_EQ(0, option_set(s, SOL_SOCKET, SO_SNDBUF, SMALL_BUFFER));
	while (syscall(SYS_sendto, s, data, sizeof(data), MSG_DONTWAIT, NULL, 0) > 0)
		;
	ASSERT_EQ(EAGAIN, errno);
	while (recv(peer, data, sizeof(data), MSG_DONTWAIT) > 0)
		;
	/* Those that the qdisc let through may have made room since. */
	ASSERT_EQ(0, option_set(s, SOL_SOCKET, SO_SNDBUF, SMALL_BUFFER / 2));
	ASSERT_TRUE(task_blocks(&writer, kernel_send_last, s));
	EXPECT_EQ(SPLITSTACK_REASON_SHARED, refusal(s));
	ASSERT_TRUE(in_place(s));
	network_run(&net, 0, "tc qdisc del dev veth0 root");
	EXPECT_EQ(4, task_finish(&writer));
	EXPECT_TRUE(hears(peer, "last") && is_carried(s, peer));
}

static int use_count(void)
{
	FILE *file = fopen(USE_COUNT, "re");
	int count;

	if (!file || fscanf(file, "%d", &count) != 1)
		err(1, USE_COUNT);
	fclose(file);
	return count;
}

/* An IPv6 socket with an IPv4 peer, which is what IPV6_ADDRFORM takes. */
static void connect_mapped(int type, int *s, int *peer)
{
	struct sockaddr_in6 mapped = { .sin6_family = AF_INET6 };
	struct sockaddr_in in;

	*peer = network_socket(&compat_network, 1, AF_INET, type);
	if (getsockname(*peer, &in, &(socklen_t) { sizeof(in) }) ||
	    (type == SOCK_STREAM && listen(*peer, 1)))
		err(1, "make the peer");
	inet_pton(AF_INET6, "::ffff:10.0.0.2", &mapped.sin6_addr);
	mapped.sin6_port = in.sin_port;
	network_enter(&compat_network, 0);
	*s = socket(AF_INET6, type, 0);
	if (connect(*s, &mapped, sizeof(mapped)) ||
	    getsockname(*s, &mapped, &(socklen_t) { sizeof(mapped) }))
		err(1, "connect");
	inet_pton(AF_INET, "10.0.0.1", &in.sin_addr);
	in.sin_port = mapped.sin6_port;
	if (type == SOCK_STREAM)
		*peer = accept(*peer, NULL, NULL);
	else if (connect(*peer, &in, sizeof(in)))
		err(1, "connect the peer");
	if (splitstack_return(*peer))
		err(1, "splitstack_return");
}

static int retire(int fd, const char *ulp)
{
	return ulp ? outcome(setsockopt(fd, SOL_TCP, TCP_ULP, ulp, strlen(ulp))) :
		     option_set(fd, SOL_IPV6, IPV6_ADDRFORM, AF_INET);
}

FIXTURE(retired) {
	int s, peer;
	int uses;	/* of the module, without the socket's */
	int outcome;	/* on a socket without traps: some kernels refuse IPV6_ADDRFORM */
};

FIXTURE_VARIANT(retired) {
	int type;
	const char *ulp;	/* or else IPV6_ADDRFORM */
};

FIXTURE_VARIANT_ADD(retired, tls) { SOCK_STREAM, "tls" };
FIXTURE_VARIANT_ADD(retired, unknown_ulp) { SOCK_STREAM, "unknown" };
FIXTURE_VARIANT_ADD(retired, tcp_addrform) { SOCK_STREAM, NULL };
FIXTURE_VARIANT_ADD(retired, udp_addrform) { SOCK_DGRAM, NULL };

FIXTURE_SETUP(retired)
{
	compat_begin(true);
	/* What the process holds from its first migration on is not the socket's. */
	ASSERT_TRUE(compat_connect(&compat_network, AF_INET, SOCK_DGRAM, &self->s, &self->peer));
	connect_mapped(variant->type, &self->s, &self->peer);
	self->outcome = retire(self->s, variant->ulp);
	TH_LOG("the kernel's answer is %d", self->outcome);
	connect_mapped(variant->type, &self->s, &self->peer);
	self->uses = use_count();
}

FIXTURE_TEARDOWN(retired)
{
}

TEST_F(retired, keeps_its_data_and_lets_go_of_the_module_when_closed)
{
	ASSERT_TRUE(leaves_unread(self->s, self->peer, "unread"));
	ASSERT_EQ(self->outcome, retire(self->s, variant->ulp));
	EXPECT_EQ(-1, splitstack_migrate(self->s));
	EXPECT_TRUE(hears(self->s, "unread") && converses(self->s, self->peer));
	EXPECT_GT(use_count(), self->uses);
	ASSERT_EQ(0, close(self->s));
	if (variant->type == SOCK_STREAM)
		EXPECT_TRUE(hears_eof(self->peer));
	EXPECT_TRUE(eventually(use_count() <= self->uses));
}

FIXTURE(paced) {
	int s, peer;
	int uses;
};

FIXTURE_SETUP(paced)
{
	compat_begin(true);
	ASSERT_TRUE(compat_connect(&compat_network, AF_INET, SOCK_DGRAM, &self->s, &self->peer));
	/* kTLS copies its operations from its first socket, which is to have no traps. */
	connect_mapped(SOCK_STREAM, &self->s, &self->peer);
	ASSERT_EQ(0, retire(self->s, "tls"));
	network_create(&compat_network, LINK_VETH);
	network_run(&compat_network, 0, "tc qdisc add dev veth0 root netem delay 300ms\n"
		    "ip route add 10.0.0.2 dev veth0 initcwnd 40 congctl bbr");
	connect_mapped(SOCK_STREAM, &self->s, &self->peer);
	self->uses = use_count();
}

FIXTURE_TEARDOWN(paced)
{
}

static void *missing_page;

/* Returns the descriptor through which to supply it. */
static int missing_page_create(void)
{
	missing_page = mmap(NULL, 1, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	return pages_withhold(missing_page, 1);
}

static long kernel_set_ulp(int fd)
{
	return syscall(SYS_setsockopt, fd, SOL_TCP, TCP_ULP, missing_page, sizeof(int));
}

/* Only the library's own choice leaves a session without rings, and so without a close watch. */
static bool migrates_by_calls(int fd)
{
	char byte;

	recv(fd, &byte, 1, MSG_DONTWAIT);
	return socket_info(fd).migrated;
}

/* The close takes the socket from under a session that is still pacing its data out. */
TEST_F(paced, is_closed_behind_the_traps)
{
	static char data[PACED];
	struct task changer;
	int faults, name;

	faults = missing_page_create();
	ASSERT_TRUE(task_blocks(&changer, kernel_set_ulp, self->s));
	ASSERT_TRUE(eventually(migrates_by_calls(self->s)));
	/* With this unread, the close is a reset, which sends nothing through the session. */
	ASSERT_TRUE(says(self->peer, "x") && becomes_ready(self->s, POLLIN));
	ASSERT_EQ(PACED, write(self->s, data, PACED));
	EXPECT_TRUE(socket_info(self->s).migrated);
	memcpy(&name, "tls", sizeof(name));
	page_supply(faults, missing_page, name);
	ASSERT_EQ(0, task_finish(&changer));
	ASSERT_EQ(0, close(self->s));
	EXPECT_TRUE(becomes_ready(self->peer, POLLHUP));
	EXPECT_TRUE(eventually(use_count() <= self->uses));
}

static long kernel_set_repair(int fd)
{
	return syscall(SYS_setsockopt, fd, SOL_TCP, TCP_REPAIR, missing_page, sizeof(int));
}

/* In that mode TCP refuses to take bytes, and the recall has some to give it. */
TEST(repair_mode_begins_behind_the_traps)
{
	struct task changer;
	int s, peer, faults;

	compat_begin(true);
	connect_mapped(SOCK_STREAM, &s, &peer);
	ASSERT_EQ(0, option_set(s, SOL_TCP, TCP_CORK, 1));
	faults = missing_page_create();
	ASSERT_TRUE(task_blocks(&changer, kernel_set_repair, s));
	ASSERT_TRUE(eventually(!splitstack_migrate(s)));
	ASSERT_TRUE(says(s, "corked"));
	page_supply(faults, missing_page, TCP_REPAIR_ON);
	ASSERT_EQ(0, task_finish(&changer));
	EXPECT_TRUE(socket_info(s).migrated);
	ASSERT_EQ(0, splitstack_return(s));
	EXPECT_EQ(-EINVAL, outcome(write(s, "x", 1)));
	ASSERT_EQ(0, option_set(s, SOL_TCP, TCP_REPAIR, TCP_REPAIR_OFF));
	ASSERT_EQ(0, option_set(s, SOL_TCP, TCP_CORK, 0));
	EXPECT_TRUE(hears(peer, "corked") && converses(s, peer));
}

int main(int argc, char **argv)
{
	compat_start();
	return test_harness_run(argc, argv);
}
