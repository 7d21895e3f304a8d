// SPDX-License-Identifier: GPL-2.0
/* Control messages from the ring, and after a recall, beside those of a kernel socket. */
#include <fcntl.h>
#include <linux/net_tstamp.h>
#include <netinet/udp.h>
#include <poll.h>
#include <sys/mman.h>
#include <time.h>

#include "kselftest_harness.h"
#include "selftests/support/capture.h"
#include "selftests/support/listing.h"

#define SECONDS		120
#define CONTROL_MAX	256
#define SEGMENT		100
#define PAYLOAD		250
#define SOFTWARE	(SOF_TIMESTAMPING_RX_SOFTWARE | SOF_TIMESTAMPING_SOFTWARE)
#define HARDWARE	(SOF_TIMESTAMPING_RX_HARDWARE | SOF_TIMESTAMPING_RAW_HARDWARE)

struct option_value {
	int level;
	int name;
	int value;
};

struct reading {
	long len;
	long flags;
	size_t control_len;
	char control[CONTROL_MAX];
	char data[PAYLOAD];
};

FIXTURE(twins) {
	int receivers[2];	/* migrated, and plain */
	int senders[2];
};

FIXTURE_VARIANT(twins) {
	const char *bound;
	const char *to;
	bool direct;
};

FIXTURE_VARIANT_ADD(twins, ipv4) { "0.0.0.0", "10.0.0.2", true };
FIXTURE_VARIANT_ADD(twins, broadcast) { "0.0.0.0", "10.0.0.255", false };
FIXTURE_VARIANT_ADD(twins, ipv6) { "::", "fd00::2", false };
FIXTURE_VARIANT_ADD(twins, mapped) { "::", "10.0.0.2", true };

FIXTURE_SETUP(twins)
{
	for (int i = 0; i < 2; i++) {
		self->receivers[i] = capture_socket(1, variant->bound, 0, 0);
		self->senders[i] = capture_sender(variant->to, self->receivers[i]);
		ASSERT_EQ(0, option_set(self->senders[i], SOL_IP, IP_TOS, 0xb9));
		if (strchr(variant->to, ':'))
			ASSERT_EQ(0, option_set(self->senders[i], SOL_IPV6, IPV6_TCLASS, 0x8e));
	}
	ASSERT_TRUE(capture_keeps(self->receivers[0], 1 << 16));
	ASSERT_EQ(0, splitstack_return(self->receivers[1]));
	if (variant->direct)
		ASSERT_TRUE(capture_goes_direct(self->senders[0], self->receivers[0]));
}

FIXTURE_TEARDOWN(twins)
{
}

static int64_t now_us(void)
{
	struct timespec now;

	clock_gettime(CLOCK_REALTIME, &now);
	return now.tv_sec * 1000000LL + now.tv_nsec / 1000;
}

/* Blanks each time, and gives the last whole one in microseconds. */
static int64_t take_time(struct reading *r)
{
	int64_t us = 0;

	for (size_t at = 0; at + sizeof(struct cmsghdr) <= r->control_len;) {
		struct cmsghdr *c = (struct cmsghdr *)(r->control + at);
		size_t len = c->cmsg_len - CMSG_LEN(0);
		int64_t *wide = (int64_t *)CMSG_DATA(c);
		long *old = (long *)CMSG_DATA(c);
		bool is_wide = c->cmsg_type >= SO_TIMESTAMP_NEW;
		size_t size = 2 * (is_wide ? sizeof(*wide) : sizeof(*old));
		bool micro = c->cmsg_type == SO_TIMESTAMP_OLD || c->cmsg_type == SO_TIMESTAMP_NEW;

		at += CMSG_ALIGN(c->cmsg_len);
		if (c->cmsg_level != SOL_SOCKET || c->cmsg_type == SO_RXQ_OVFL)
			continue;
		if (len >= size)
			us = (is_wide ? wide[0] : old[0]) * 1000000LL +
			     (is_wide ? wide[1] : old[1]) / (micro ? 1 : 1000);
		memset(CMSG_DATA(c), 0, len < size ? len : size);
	}
	return us;
}

static int64_t take(struct reading *r, int fd, size_t room, bool batch)
{
	struct iovec vector = { r->data, sizeof(r->data) };
	struct mmsghdr m = { { NULL, 0, &vector, 1, room ? r->control : NULL, room, 0 }, 0 };

	memset(r, 0x5a, sizeof(*r));
	if (batch)
		r->len = recvmmsg(fd, &m, 1, 0, NULL) == 1 ? (long)m.msg_len : -1;
	else
		r->len = recvmsg(fd, &m.msg_hdr, 0);
	r->flags = m.msg_hdr.msg_flags;
	r->control_len = m.msg_hdr.msg_controllen;
	return r->len < 0 ? 0 : take_time(r);
}

static bool both_set(const struct _test_data_twins *self, const struct option_value *option)
{
	return !option_set(self->receivers[0], option->level, option->name, option->value) &&
	       !option_set(self->receivers[1], option->level, option->name, option->value);
}

static bool both_get_one(const struct _test_data_twins *self)
{
	for (int i = 0; i < 2; i++)
		if (!capture_sends(self->senders[i], 0, 1, PAYLOAD) ||
		    !becomes_ready(self->receivers[i], POLLIN))
			return false;
	return true;
}

static bool both_agree(const struct _test_data_twins *self, size_t room, bool batch)
{
	struct reading r[2];

	take(&r[0], self->receivers[0], room, batch);
	take(&r[1], self->receivers[1], room, batch);
	if (r[0].len > 0 && !memcmp(&r[0], &r[1], sizeof(*r)))
		return true;
	for (int i = 0; i < 2; i++)
		printf("# room %zu: %ld bytes, flags %#lx, %zu of control\n", room, r[i].len,
		       r[i].flags, r[i].control_len);
	return false;
}

/* The kernel starts to take times a little after it is first asked to. */
static bool times_are_taken(const char *bound, const char *to)
{
	int fd = capture_socket(1, bound, 0, 0), sender = capture_sender(to, fd);
	struct reading r;

	return !splitstack_return(fd) &&
	       !option_set(fd, SOL_SOCKET, SO_TIMESTAMPING_OLD, SOFTWARE) &&
	       eventually(capture_sends(sender, 0, 1, 1) && take(&r, fd, CONTROL_MAX, false));
}

TEST_F_TIMEOUT(twins, agree_for_every_option_and_room, SECONDS)
{
	static const struct option_value options[] = {
		{ SOL_IP, IP_RECVTOS, 1 },
		{ SOL_IP, IP_PKTINFO, 1 },
		{ SOL_IP, IP_RECVTTL, 1 },
		{ SOL_SOCKET, SO_TIMESTAMPING_OLD, HARDWARE },
		{ SOL_SOCKET, SO_TIMESTAMP_OLD, 1 },
		{ SOL_SOCKET, SO_TIMESTAMP_NEW, 1 },
		{ SOL_SOCKET, SO_TIMESTAMPNS_OLD, 1 },
		{ SOL_SOCKET, SO_TIMESTAMPING_OLD, SOFTWARE },
		{ SOL_SOCKET, SO_TIMESTAMPING_NEW, SOFTWARE },
		{ SOL_SOCKET, SO_TIMESTAMPING_NEW, SOFTWARE | HARDWARE },
		{ SOL_SOCKET, SO_TIMESTAMPNS_NEW, 1 },
		{ SOL_SOCKET, SO_RXQ_OVFL, 1 },
		{ SOL_UDP, UDP_GRO, 1 },
		{ SOL_IPV6, IPV6_RECVTCLASS, 1 },
		{ SOL_IPV6, IPV6_RECVPKTINFO, 1 },
		{ SOL_IPV6, IPV6_RECVHOPLIMIT, 1 },
	};
	size_t count = ARRAY_SIZE(options) - (strchr(variant->bound, ':') ? 0 : 3), read = 0;

	ASSERT_TRUE(times_are_taken(variant->bound, variant->to));
	for (size_t i = 0; i < count; i++, read += 2) {
		/* One datagram from before the option, and one from after. */
		ASSERT_TRUE(both_get_one(self) && both_set(self, &options[i]));
		ASSERT_TRUE(both_agree(self, CONTROL_MAX, false));
		ASSERT_TRUE(both_get_one(self) && both_agree(self, CONTROL_MAX, true));
	}
	for (size_t room = 0; room <= CONTROL_MAX; room += 3, read++)
		ASSERT_TRUE(both_get_one(self) && both_agree(self, room, room % 2));
	EXPECT_TRUE(capture_carried(self->receivers[0], read * PAYLOAD));

	ASSERT_TRUE(both_get_one(self) && !splitstack_return(self->receivers[0]));
	EXPECT_TRUE(both_agree(self, CONTROL_MAX, false));
	ASSERT_TRUE(both_get_one(self) && socket_migrate(self->receivers[0]));
	EXPECT_TRUE(both_agree(self, CONTROL_MAX, true));
}

TEST_F_TIMEOUT(twins, the_time_is_that_of_arrival, SECONDS)
{
	int fd = self->receivers[0];

	ASSERT_TRUE(times_are_taken(variant->bound, variant->to));
	ASSERT_EQ(0, option_set(fd, SOL_SOCKET, SO_TIMESTAMPNS, 1));
	for (int recalled = 0; recalled < 2; recalled++) {
		int64_t before = now_us(), after, stamp;
		struct reading r;

		ASSERT_TRUE(capture_sends(self->senders[0], 0, 1, 1) && becomes_ready(fd, POLLIN));
		after = now_us();
		ASSERT_TRUE(eventually(now_us() > after));
		ASSERT_EQ(0, recalled ? splitstack_return(fd) : 0);
		stamp = take(&r, fd, CONTROL_MAX, true);
		EXPECT_GE(stamp, before);
		EXPECT_LE(stamp, after);
	}
	EXPECT_EQ(1U, socket_info(fd).rx_bytes);
}

TEST_F_TIMEOUT(twins, segments_come_apart_or_together, SECONDS)
{
	const struct option_value gro = { SOL_UDP, UDP_GRO, 1 };
	struct reading r;

	ASSERT_TRUE(capture_keeps(self->senders[0], 4096));
	for (int i = 0; i < 2; i++)
		ASSERT_EQ(0, option_set(self->senders[i], SOL_UDP, UDP_SEGMENT, SEGMENT));
	ASSERT_TRUE(both_get_one(self));
	for (int i = 0; i <= PAYLOAD / SEGMENT; i++)
		ASSERT_TRUE(both_agree(self, CONTROL_MAX, true));

	ASSERT_TRUE(both_set(self, &gro) && both_get_one(self));
	EXPECT_TRUE(both_agree(self, CONTROL_MAX, true));
	EXPECT_EQ(variant->direct, !listing_find(self->receivers[0]).rx_detour);
	EXPECT_TRUE(capture_carried(self->receivers[0], 2 * PAYLOAD));
	EXPECT_TRUE(capture_carried(self->senders[0], 0));

	ASSERT_TRUE(both_get_one(self) && !splitstack_return(self->receivers[0]));
	take(&r, self->receivers[0], CONTROL_MAX, false);
	ASSERT_EQ(PAYLOAD, r.len);
	EXPECT_EQ(SEGMENT, *(int *)CMSG_DATA((struct cmsghdr *)r.control));
}

/* Migrates as a library does that has not heard of SPLITSTACK_MIGRATE_HEADERS. */
static struct splitstack_control *migrate_as_of_old(int fd, uint32_t *reason)
{
	struct splitstack_layout layout = { .tx_size = 1 << 16, .rx_size = 1 << 16 };
	struct splitstack_migrate request = { .fd = fd };
	int device = open(SPLITSTACK_DEVICE, O_RDWR), err;
	char *slot;

	if (ioctl(device, SPLITSTACK_IOC_LAYOUT, &layout) ||
	    !(layout.features & SPLITSTACK_FEATURE_HEADERS))
		return NULL;
	slot = mmap(NULL, layout.length, PROT_READ | PROT_WRITE, MAP_SHARED, device,
		    layout.mmap_offset);
	request.slot = (uintptr_t)slot;
	err = ioctl(device, SPLITSTACK_IOC_MIGRATE, &request);
	*reason = request.reason;
	return err ? NULL : (struct splitstack_control *)(slot + layout.control_offset);
}

TEST(an_older_library_meets_no_new_control_message)
{
	static const struct option_value options[] = {
		{ SOL_IP, IP_RECVTOS, 1 },
		{ SOL_IP, IP_RECVTTL, 1 },
		{ SOL_IPV6, IPV6_RECVTCLASS, 1 },
		{ SOL_IPV6, IPV6_RECVHOPLIMIT, 1 },
	};

	for (const struct option_value *o = options; o < options + ARRAY_SIZE(options); o++) {
		int fd = capture_socket(1, "::", 0, 0);
		uint32_t reason = SPLITSTACK_REASON_NONE;
		const struct splitstack_control *control = migrate_as_of_old(fd, &reason);

		ASSERT_NE(NULL, control);
		ASSERT_EQ(0, option_set(fd, o->level, o->name, o->value));
		EXPECT_TRUE(!!(control->rx.consumed & SPLITSTACK_GONE));
		EXPECT_EQ(0U, control->rx.controls);
		EXPECT_EQ(NULL, migrate_as_of_old(fd, &reason));
		EXPECT_EQ((uint32_t)SPLITSTACK_REASON_OPTION, reason);
	}
}

int main(int argc, char **argv)
{
	capture_start();
	return test_harness_run(argc, argv);
}
