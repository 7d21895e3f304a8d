// SPDX-License-Identifier: GPL-2.0
/*
 * Sends with control messages, and in each mode of MTU discovery. Each is made twice on one
 * socket, by a raw system call and by the library, and has to give the same result and packets.
 */
#include <arpa/inet.h>
#include <linux/if_ether.h>
#include <linux/if_packet.h>
#include <net/if.h>
#include <netinet/ip.h>
#include <netinet/ip6.h>
#include <netinet/udp.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "kselftest_harness.h"
#include "selftests/support/capture.h"

#define SECONDS		120
#define SEGMENT		1200
#define LINK_MTU	9000
#define PATH_MTU	1400
#define PACKET_MAX	(1 << 16)

struct trace {
	long result;
	size_t len;
	char packets[2 * PACKET_MAX];
};

FIXTURE(sends) {
	int fd;
	int tap;
	int marker;
	int ifindex;
	bool ipv6;		/* on the wire */
	bool ipv6_socket;
	union place to;
	struct iovec vector;
	struct msghdr msg;
	struct cmsghdr control[16];
};

FIXTURE_VARIANT(sends) {
	const char *to;
	const char *source;	/* the sender's, but not the one that it would choose */
	const char *stranger;
	bool connected;
	bool firewall;		/* which keeps packets off the direct path */
};

#define IPV4	"10.0.0.2", "10.9.9.9", "10.8.8.8"
#define IPV6	"fd00::2", "fd09::9", "fd08::8"
#define MAPPED	"::ffff:10.0.0.2", "::ffff:10.9.9.9", "::ffff:10.8.8.8"

FIXTURE_VARIANT_ADD(sends, ipv4) { IPV4, false, false };
FIXTURE_VARIANT_ADD(sends, ipv4_connected) { IPV4, true, false };
FIXTURE_VARIANT_ADD(sends, ipv6) { IPV6, false, false };
FIXTURE_VARIANT_ADD(sends, ipv6_connected) { IPV6, true, false };
FIXTURE_VARIANT_ADD(sends, mapped) { MAPPED, false, false };
/* The firewall stays, so these come last. */
FIXTURE_VARIANT_ADD(sends, ipv4_firewall) { IPV4, false, true };
FIXTURE_VARIANT_ADD(sends, ipv6_firewall) { IPV6, false, true };

/* On the receiver's device. */
static int tap_open(void)
{
	struct sockaddr_ll link = {
		.sll_family = AF_PACKET,
		.sll_protocol = htons(ETH_P_ALL),
		.sll_ifindex = (int)if_nametoindex("veth1"),
	};
	int fd = socket(AF_PACKET, SOCK_DGRAM, 0);

	if (option_set(fd, SOL_SOCKET, SO_RCVBUFFORCE, 8 << 20) ||
	    timeout_set(fd, SO_RCVTIMEO, PATIENCE_MS))
		return -1;
	return bind(fd, (struct sockaddr *)&link, sizeof(link)) ? -1 : fd;
}

FIXTURE_SETUP(sends)
{
	int receiver = capture_socket(1, "::", 0, 0);

	self->tap = tap_open();
	ASSERT_LE(0, self->tap);
	if (variant->firewall)
		network_run(&capture_network, 0,
			    "nft 'add table inet t; add chain inet t c { type filter hook output priority 0; }'");
	self->ipv6_socket = strchr(variant->to, ':');
	self->ipv6 = !strchr(variant->to, '.');
	self->to = capture_place(variant->to, capture_port(receiver));
	self->marker = capture_sender("10.0.0.2", receiver);
	self->fd = capture_socket(0, self->ipv6_socket ? "::" : "0.0.0.0", 0, 0);
	self->ifindex = (int)if_nametoindex("veth0");
	self->vector.iov_base = (void *)checked_bytes(0);
	self->msg = (struct msghdr) { NULL, 0, &self->vector, 1, self->control, 0, 0 };
	if (variant->connected) {
		ASSERT_EQ(0, connect(self->fd, &self->to.any, capture_place_len(&self->to)));
	} else {
		self->msg.msg_name = &self->to;
		self->msg.msg_namelen = capture_place_len(&self->to);
	}
	ASSERT_TRUE(capture_keeps(self->fd, 4096));
}

FIXTURE_TEARDOWN(sends)
{
}

static void add(struct _test_data_sends *self, int level, int type, const void *data, size_t len)
{
	struct cmsghdr *c = (void *)((char *)self->control + self->msg.msg_controllen);

	*c = (struct cmsghdr) { CMSG_LEN(len), level, type };
	memcpy(CMSG_DATA(c), data, len);
	self->msg.msg_controllen += CMSG_SPACE(len);
}

static void add_class(struct _test_data_sends *self, bool ipv6, int class)
{
	add(self, ipv6 ? SOL_IPV6 : SOL_IP, ipv6 ? IPV6_TCLASS : IP_TOS, &class, sizeof(class));
}

static void add_segment(struct _test_data_sends *self, uint16_t size)
{
	add(self, SOL_UDP, UDP_SEGMENT, &size, sizeof(size));
}

static void add_source(struct _test_data_sends *self, const char *address, int ifindex)
{
	union place from = capture_place(address, 0);
	struct in6_pktinfo info6 = { from.in6.sin6_addr, ifindex };
	struct in_pktinfo info = { ifindex, from.in.sin_addr, { 0 } };

	if (from.any.sa_family == AF_INET6)
		add(self, SOL_IPV6, IPV6_PKTINFO, &info6, sizeof(info6));
	else
		add(self, SOL_IP, IP_PKTINFO, &info, sizeof(info));
}

/* Blanks what identifies a packet. False for one that is not UDP. */
static bool packet_normalize(void *packet)
{
	struct ip6_hdr *ip6 = packet;
	struct iphdr *ip = packet;

	if (ip->version == 4) {
		ip->id = 0;
		ip->check = 0;
		return ip->protocol == IPPROTO_UDP;
	}
	if (ip6->ip6_nxt == IPPROTO_FRAGMENT)
		((struct ip6_frag *)(ip6 + 1))->ip6f_ident = 0;
	return ip6->ip6_nxt == IPPROTO_UDP || ip6->ip6_nxt == IPPROTO_FRAGMENT;
}

/* Records the packets up to an empty datagram, which another socket sends. */
static bool trace_finish(const struct _test_data_sends *self, struct trace *trace, long result)
{
	static uint32_t packet[PACKET_MAX / sizeof(uint32_t)];
	long len;

	trace->result = outcome(result);
	trace->len = 0;
	if (syscall(SYS_write, self->marker, "", 0))
		return false;
	while ((len = recv(self->tap, packet, sizeof(packet), 0)) > 0) {
		if (!packet_normalize(packet))
			continue;
		if (len == sizeof(struct iphdr) + sizeof(struct udphdr))
			return true;
		if (trace->len + len > sizeof(trace->packets))
			break;
		memcpy(trace->packets + trace->len, packet, len);
		trace->len += len;
	}
	return false;
}

/* Sends @len bytes both ways, and forgets the control messages. The library's may be @carried. */
static bool agree(struct _test_data_sends *self, size_t len, bool carried)
{
	static struct trace kernel, ours;
	uint64_t before = socket_info(self->fd).tx_bytes;
	struct splitstack_info info;
	bool traced;

	self->vector.iov_len = len;
	traced = trace_finish(self, &kernel, syscall(SYS_sendmsg, self->fd, &self->msg, 0)) &&
		 trace_finish(self, &ours, sendmsg(self->fd, &self->msg, 0));
	self->msg.msg_controllen = 0;
	info = socket_info(self->fd);
	if (traced && kernel.result == ours.result && kernel.len == ours.len &&
	    !memcmp(kernel.packets, ours.packets, ours.len) && (!carried || ours.len > len) &&
	    info.tx_bytes - before == (carried ? len : 0) && info.migrated && !info.recalls)
		return true;
	printf("# the kernel: %ld, %zu on the wire; we: %ld, %zu, %llu carried, %llu recalls\n",
	       kernel.result, kernel.len, ours.result, ours.len,
	       (unsigned long long)(info.tx_bytes - before), (unsigned long long)info.recalls);
	return false;
}

static size_t payload_of(const struct _test_data_sends *self, size_t mtu)
{
	return mtu - (self->ipv6 ? sizeof(struct ip6_hdr) : sizeof(struct iphdr)) -
	       sizeof(struct udphdr);
}

TEST_F_TIMEOUT(sends, traffic_class, SECONDS)
{
	ASSERT_EQ(0, option_set(self->fd, self->ipv6 ? SOL_IPV6 : SOL_IP,
				self->ipv6 ? IPV6_TCLASS : IP_TOS, 0x48));
	for (int class = 0; class <= UINT8_MAX; class += 51) {
		add_class(self, self->ipv6, class);
		EXPECT_TRUE(agree(self, 100, true));
	}
	add(self, SOL_IP, IP_TOS, "\2", 1);
	EXPECT_TRUE(agree(self, 100, true));
	/* That of the other version of IP is ignored, and none outlasts its send. */
	add_class(self, !self->ipv6, 2);
	EXPECT_TRUE(agree(self, 100, true));
	EXPECT_TRUE(agree(self, 100, true));

	add_class(self, self->ipv6, UINT8_MAX + 1);
	EXPECT_TRUE(agree(self, 100, false));
	add_class(self, self->ipv6, -1);
	EXPECT_TRUE(agree(self, 100, false));
}

TEST_F_TIMEOUT(sends, source_and_device, SECONDS)
{
	const char *any = self->ipv6 ? "::" : "0.0.0.0";

	add_source(self, variant->source, 0);
	EXPECT_TRUE(agree(self, 100, true));
	add_source(self, variant->source, self->ifindex);
	EXPECT_TRUE(agree(self, 100, true));
	add_source(self, any, self->ifindex);
	EXPECT_TRUE(agree(self, 100, true));
	add_source(self, variant->source, 0);
	add_source(self, any, 0);
	EXPECT_TRUE(agree(self, 100, true));

	add_source(self, variant->stranger, 0);
	EXPECT_TRUE(agree(self, 100, false));
	add_source(self, any, INT32_MAX);
	EXPECT_TRUE(agree(self, 100, false));
	add_source(self, self->ipv6 ? "10.9.9.9" : "fd09::9", 0);
	EXPECT_TRUE(agree(self, 100, self->ipv6));
}

TEST_F_TIMEOUT(sends, segments, SECONDS)
{
	const size_t lengths[] = { 1, SEGMENT, SEGMENT + 1, 3UL * SEGMENT, 20000, 65000 };

	for (size_t i = 0; i < ARRAY_SIZE(lengths); i++) {
		add_segment(self, SEGMENT);
		EXPECT_TRUE(agree(self, lengths[i], true));
		add_class(self, self->ipv6, 2);
		add_segment(self, SEGMENT);
		add_source(self, variant->source, 0);
		EXPECT_TRUE(agree(self, lengths[i], true));
	}
	ASSERT_EQ(0, option_set(self->fd, SOL_UDP, UDP_SEGMENT, 10));
	EXPECT_TRUE(agree(self, 640, true));
	EXPECT_TRUE(agree(self, 2000, false));
	add_segment(self, 0);
	EXPECT_TRUE(agree(self, 2000, true));

	add_segment(self, payload_of(self, LINK_MTU));
	EXPECT_TRUE(agree(self, 20000, true));
	add_segment(self, payload_of(self, LINK_MTU) + 1);
	EXPECT_TRUE(agree(self, 20000, false));
	add_segment(self, SEGMENT);
	EXPECT_TRUE(agree(self, UINT16_MAX, false));
}

/* The stack then segments, and next completes the checksums too. */
TEST_F_TIMEOUT(sends, segments_for_a_plain_device, SECONDS)
{
	network_run(&capture_network, 0, "ethtool -K veth0 tx-udp-segmentation off >/dev/null");
	add_segment(self, SEGMENT);
	EXPECT_TRUE(agree(self, 20000, true));
	network_run(&capture_network, 0, "ethtool -K veth0 tx off >/dev/null");
	add_segment(self, SEGMENT);
	EXPECT_TRUE(agree(self, 20000, false));
	add_class(self, self->ipv6, 2);
	EXPECT_TRUE(agree(self, 100, true));
	network_run(&capture_network, 0,
		    "ethtool -K veth0 tx on tx-udp-segmentation on >/dev/null");
}

/* The short path finds the hole only after it has copied a part. */
TEST_F_TIMEOUT(sends, segments_from_an_absent_page, SECONDS)
{
	size_t len = 12UL * 4096;
	char *data = mmap(NULL, len, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	static struct trace kernel, ours;

	memcpy(data, checked_bytes(0), len / 4);
	self->vector = (struct iovec) { data, len };
	add_segment(self, SEGMENT);
	ASSERT_TRUE(trace_finish(self, &ours, sendmsg(self->fd, &self->msg, 0)));
	ASSERT_TRUE(trace_finish(self, &kernel, syscall(SYS_sendmsg, self->fd, &self->msg, 0)));
	EXPECT_EQ((long)len, ours.result);
	EXPECT_EQ(0, memcmp(&kernel, &ours, sizeof(ours)));
}

TEST_F_TIMEOUT(sends, other_messages_are_the_kernels, SECONDS)
{
	add_class(self, self->ipv6, 2);
	add(self, self->ipv6 ? SOL_IPV6 : SOL_IP, self->ipv6 ? IPV6_HOPLIMIT : IP_TTL,
	    &(int) { 7 }, sizeof(int));
	EXPECT_TRUE(agree(self, 100, false));
	add(self, SOL_UDP, UDP_SEGMENT, &(int) { SEGMENT }, sizeof(int));
	EXPECT_TRUE(agree(self, 100, false));
	add_source(self, variant->source, 0);
	self->msg.msg_controllen = CMSG_LEN(4);
	EXPECT_TRUE(agree(self, 100, false));
}

TEST_F_TIMEOUT(sends, a_batch_has_messages_of_its_own_for_each, SECONDS)
{
	struct mmsghdr batch[3];
	static struct trace kernel, ours;

	self->vector.iov_len = 3UL * SEGMENT;
	batch[0].msg_hdr = self->msg;
	add_segment(self, SEGMENT);
	batch[1].msg_hdr = self->msg;
	add_class(self, self->ipv6, 2);
	batch[2].msg_hdr = self->msg;
	ASSERT_TRUE(trace_finish(self, &kernel, syscall(SYS_sendmmsg, self->fd, batch, 3, 0)));
	ASSERT_TRUE(trace_finish(self, &ours, sendmmsg(self->fd, batch, 3, 0)));
	EXPECT_EQ(0, memcmp(&kernel, &ours, sizeof(ours)));
	EXPECT_EQ(9U * SEGMENT, socket_info(self->fd).tx_bytes);
}

TEST_F_TIMEOUT(sends, every_mode_of_mtu_discovery, SECONDS)
{
	int level = self->ipv6 ? SOL_IPV6 : SOL_IP;
	int name = self->ipv6 ? IPV6_MTU_DISCOVER : IP_MTU_DISCOVER;

	for (int mode = IP_PMTUDISC_DONT; mode <= IP_PMTUDISC_OMIT; mode++) {
		ASSERT_EQ(0, option_set(self->fd, level, name, mode));
		EXPECT_TRUE(agree(self, payload_of(self, LINK_MTU), true));
		EXPECT_TRUE(agree(self, payload_of(self, LINK_MTU) + 1, false));
	}
	network_run(&capture_network, 0,
		    "ip route add 10.0.0.2 dev veth0 mtu 1400; ip route add fd00::2 dev veth0 mtu 1400");
	for (int mode = IP_PMTUDISC_DONT; mode <= IP_PMTUDISC_OMIT; mode++) {
		ASSERT_EQ(0, option_set(self->fd, level, name, mode));
		EXPECT_TRUE(agree(self, payload_of(self, PATH_MTU), true));
		EXPECT_TRUE(agree(self, payload_of(self, PATH_MTU) + 1, false));
	}
	network_run(&capture_network, 0, "ip route delete 10.0.0.2; ip route delete fd00::2");
	if (!self->ipv6_socket)
		return;
	ASSERT_EQ(0, option_set(self->fd, SOL_IPV6, IPV6_MTU, PATH_MTU));
	EXPECT_TRUE(agree(self, payload_of(self, PATH_MTU), true));
	EXPECT_TRUE(agree(self, payload_of(self, PATH_MTU) + 1, !self->ipv6));
}

int main(int argc, char **argv)
{
	capture_start();
	network_run(&capture_network, 0,
		    "ip address add fd09::9/128 dev veth0 nodad preferred_lft 0");
	return test_harness_run(argc, argv);
}
