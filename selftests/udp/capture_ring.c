// SPDX-License-Identifier: GPL-2.0
/* A ring that was asked for: it holds what it should, and every loss is counted. */
#include <err.h>
#include <fcntl.h>
#include <linux/sock_diag.h>
#include <poll.h>

#include "kselftest_harness.h"
#include "selftests/support/capture.h"
#include "selftests/support/knob.h"
#include "selftests/support/listing.h"

#define SECONDS		500
#define PORT		9000
#define LEN		440	/* makes a record of 512 bytes */
#define RECORD		(LEN + sizeof(struct splitstack_datagram))
#define EXCESS		1000	/* more than a socket's own buffer takes */
#define MANY		17000	/* more than the module releases at a time */

static uint64_t counted(void)
{
	return observe_stats(&capture_network, 1).drops;
}

FIXTURE(ring) {
	int sender;
	int receiver;
	uint32_t holds;
	uint64_t counted;
};

FIXTURE_SETUP(ring)
{
	self->receiver = capture_socket(1, "0.0.0.0", PORT, SO_RXQ_OVFL);
	self->sender = capture_sender("10.0.0.2", self->receiver);
	ASSERT_TRUE(socket_info(self->receiver).migrated);
	self->holds = listing_find(self->receiver).rx_size / RECORD;
	self->counted = counted();
	ASSERT_GT(self->holds * RECORD, 4U * option_get(self->receiver, SOL_SOCKET, SO_RCVBUF));
}

FIXTURE_TEARDOWN(ring)
{
	knobs_restore();
}

/* Sends @count datagrams, and waits until the last has met its fate. */
static bool floods(const struct _test_data_ring *self, uint32_t count)
{
	int marker = capture_socket(1, "0.0.0.0", 0, 0);

	return capture_sends(self->sender, 0, count, LEN) &&
	       capture_sends(capture_sender("10.0.0.2", marker), 0, 1, 1) &&
	       capture_hears(marker, 0, 1, 1);
}

/* What SO_RXQ_OVFL says with one more datagram, which has to be the next. */
static long reported(const struct _test_data_ring *self)
{
	struct cmsghdr control[2] = { 0 };
	char data[2];
	struct iovec vector = { data, sizeof(data) };
	struct msghdr msg = { NULL, 0, &vector, 1, control, sizeof(control), 0 };

	if (!capture_sends(self->sender, 0, 1, 1) || recvmsg(self->receiver, &msg, 0) != 1)
		return -1;
	return *(uint32_t *)CMSG_DATA(control);
}

TEST_F_TIMEOUT(ring, sent_equals_received_plus_counted, SECONDS)
{
	uint32_t sent = self->holds + EXCESS, dropped;

	ASSERT_TRUE(floods(self, sent));
	dropped = counted() - self->counted;
	ASSERT_GT(dropped, 0U);
	ASSERT_LE(dropped, (uint32_t)EXCESS);
	ASSERT_TRUE(capture_hears(self->receiver, 0, sent - dropped, LEN));
	EXPECT_EQ(dropped, reported(self));
	EXPECT_TRUE(capture_carried(self->receiver, (uint64_t)(sent - dropped) * LEN + 1));
}

TEST_F_TIMEOUT(ring, the_next_datagram_follows_a_long_read, SECONDS)
{
	ASSERT_TRUE(floods(self, self->holds));
	ASSERT_TRUE(capture_hears(self->receiver, 0, self->holds, LEN));
	EXPECT_EQ(0, observe_queue(self->receiver, SIOCINQ));
	ASSERT_TRUE(floods(self, self->holds));
	EXPECT_EQ(LEN, observe_queue(self->receiver, SIOCINQ));
	EXPECT_TRUE(capture_hears(self->receiver, 0, self->holds, LEN));
	EXPECT_EQ(self->counted, counted());
}

TEST_F_TIMEOUT(ring, a_recall_keeps_all_and_so_does_the_way_back, SECONDS)
{
	uint32_t held = self->holds < 1U << 16 ? self->holds : 1U << 16;

	ASSERT_TRUE(floods(self, held));
	ASSERT_EQ(0, splitstack_return(self->receiver));
	ASSERT_TRUE(capture_hears(self->receiver, 0, 100, LEN));
	ASSERT_TRUE(socket_migrate(self->receiver));
	/* These find room only if the whole backlog has left the socket's buffer. */
	ASSERT_TRUE(floods(self, 100));
	ASSERT_EQ(self->counted, counted());
	ASSERT_TRUE(capture_hears(self->receiver, 100, held - 100, LEN));
	ASSERT_TRUE(capture_hears(self->receiver, 0, 100, LEN));
	EXPECT_EQ(0, reported(self));
	EXPECT_TRUE(capture_carried(self->receiver, (uint64_t)held * LEN + 1));
}

TEST_F_TIMEOUT(ring, the_first_query_after_a_long_read_counts_it_all, SECONDS)
{
	ASSERT_TRUE(capture_sends(self->sender, 0, MANY + 1, 1));
	ASSERT_TRUE(floods(self, 0) && capture_hears(self->receiver, 0, MANY, 1));
	EXPECT_TRUE(capture_carried(self->receiver, MANY));
}

TEST_F_TIMEOUT(ring, a_recall_after_a_long_read_repeats_nothing, SECONDS)
{
	ASSERT_TRUE(capture_sends(self->sender, 0, MANY + 1, 1));
	ASSERT_TRUE(floods(self, 0) && capture_hears(self->receiver, 0, MANY, 1));
	ASSERT_EQ(0, splitstack_return(self->receiver));
	EXPECT_TRUE(capture_hears(self->receiver, MANY, 1, 1));
	EXPECT_EQ(0, observe_events(self->receiver, POLLIN, 0));
}

TEST_F_TIMEOUT(ring, a_recall_needs_no_memory, SECONDS)
{
	ASSERT_TRUE(floods(self, self->holds));
	knob_set(KNOB_UDP_MEMORY, "1 1 1");
	ASSERT_EQ(0, splitstack_return(self->receiver));
	knobs_restore();
	EXPECT_TRUE(capture_hears(self->receiver, 0, self->holds, LEN));
	EXPECT_EQ(0, observe_events(self->receiver, POLLIN, 0));
	EXPECT_EQ(self->counted, counted());
}

static bool maps_another_slot(int device)
{
	struct splitstack_layout layout = { .tx_size = 1 << 18, .rx_size = 1 << 20 };

	return !ioctl(device, SPLITSTACK_IOC_LAYOUT, &layout) &&
	       mmap(NULL, layout.length, PROT_READ, MAP_SHARED, device, layout.mmap_offset) !=
	       MAP_FAILED;
}

/* The library unmaps a ring of this size at a recall. */
TEST_F_TIMEOUT(ring, a_recall_leaves_no_more_in_the_socket_than_its_buffer, SECONDS)
{
	int device = open(SPLITSTACK_DEVICE, O_RDWR | O_CLOEXEC);
	uint32_t memory[SK_MEMINFO_VARS];

	ASSERT_EQ(0, splitstack_set(self->receiver, SPLITSTACK_OPTION_RX_RING, 32 << 20));
	ASSERT_TRUE(floods(self, self->holds));
	ASSERT_EQ(0, splitstack_return(self->receiver));
	ASSERT_EQ(0, getsockopt(self->receiver, SOL_SOCKET, SO_MEMINFO, memory,
				&(socklen_t) { sizeof(memory) }));
	EXPECT_LE(memory[SK_MEMINFO_RMEM_ALLOC], memory[SK_MEMINFO_RCVBUF] + getpagesize());

	knob_set(KNOB_PARAMETER("process_mbytes"), "33");
	EXPECT_FALSE(maps_another_slot(device));
	EXPECT_TRUE(capture_hears(self->receiver, 0, self->holds, LEN));
	EXPECT_TRUE(eventually(maps_another_slot(device)));
}

TEST_F_TIMEOUT(ring, stays_while_it_is_idle, SECONDS)
{
	int ordinary = capture_socket(1, "0.0.0.0", 0, 0);

	EXPECT_EQ(0U, socket_info(ordinary).migrations);
	knob_set(KNOB_PARAMETER("idle_ms"), "20");
	ASSERT_EQ(0, splitstack_return(self->receiver));
	ASSERT_TRUE(socket_migrate(self->receiver));
	ASSERT_EQ(0, splitstack_set(ordinary, SPLITSTACK_OPTION_RX_RING, 0));
	ASSERT_TRUE(eventually(socket_info(ordinary).reason == SPLITSTACK_REASON_IDLE));
	EXPECT_TRUE(capture_carried(self->receiver, 0));
}

TEST_F_TIMEOUT(ring, is_up_to_256_mib_within_the_quota, SECONDS)
{
	ASSERT_EQ(-EINVAL, outcome(splitstack_set(self->receiver, SPLITSTACK_OPTION_RX_RING,
						  (256 << 20) + 1)));
	ASSERT_EQ(0, splitstack_set(self->receiver, SPLITSTACK_OPTION_RX_RING, 256 << 20));
	EXPECT_EQ(256U << 20, listing_find(self->receiver).rx_size);
	EXPECT_EQ(0, reported(self));

	knob_set(KNOB_PARAMETER("process_mbytes"), "100");
	ASSERT_EQ(0, splitstack_set(self->receiver, SPLITSTACK_OPTION_RX_RING, 128 << 20));
	EXPECT_EQ((uint32_t)SPLITSTACK_REASON_LIMIT, socket_info(self->receiver).reason);
	EXPECT_EQ(0, reported(self));
}

int main(int argc, char **argv)
{
	if (!getenv("SPLITSTACK_RING")) {
		setenv("SPLITSTACK_RING", "1.5 MB", 1);
		execv("/proc/self/exe", argv);
		err(1, "execute again");
	}
	capture_start();
	return test_harness_run(argc, argv);
}
