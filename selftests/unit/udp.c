// SPDX-License-Identifier: GPL-2.0
/* The UDP engine, reading records that the test writes as the module would. */
#include <arpa/inet.h>

#include "kselftest_harness.h"
#include "selftests/support/checked.c"
#include "slot.h"
#include "userlib/ring/udp.c"

#define START	(0U - SPLITSTACK_DATAGRAM_ALIGN)

static void deliver(const struct slot *slot, const char *sender, uint32_t len, uint64_t offset)
{
	struct splitstack_rx *rx = &slot->control->rx;
	struct splitstack_datagram *record = (void *)ring_at(&slot->rx, rx->produced);

	*record = (struct splitstack_datagram) { .len = len, .port = htons(53), .scope_id = 3 };
	inet_pton(AF_INET6, sender, record->saddr);
	memcpy(record + 1, checked_bytes(offset), len);
	rx->produced += sizeof(*record) + len + -len % SPLITSTACK_DATAGRAM_ALIGN;
}

TEST(udp_peek_names_the_sender)
{
	struct slot slot = fake_slot(START);
	char text[INET6_ADDRSTRLEN];
	struct datagram d;

	deliver(&slot, "::ffff:192.0.2.1", 1, 0);
	ASSERT_EQ(RING_READY, udp_peek(&slot, AF_INET, &d));
	EXPECT_EQ(sizeof(d.from.in), d.from_len);
	EXPECT_EQ(53, ntohs(d.from.in.sin_port));
	EXPECT_STREQ("192.0.2.1",
		     inet_ntop(d.from.in.sin_family, &d.from.in.sin_addr, text, sizeof(text)));

	ASSERT_EQ(RING_READY, udp_peek(&slot, AF_INET6, &d));
	EXPECT_EQ(sizeof(d.from.in6), d.from_len);
	EXPECT_EQ(53, ntohs(d.from.in6.sin6_port));
	EXPECT_EQ(3U, d.from.in6.sin6_scope_id);
	EXPECT_STREQ("::ffff:192.0.2.1",
		     inet_ntop(d.from.in6.sin6_family, &d.from.in6.sin6_addr, text, sizeof(text)));
}

TEST(udp_commit_read_keeps_boundaries_across_the_wrap)
{
	struct slot slot = fake_slot(START);
	uint64_t random = checked_seed();
	struct datagram d;

	for (uint32_t len = 0; len < 3000;) {
		uint32_t end = len + 1 + checked_random(&random, 16);

		for (uint32_t next = len; next < end; next++)
			deliver(&slot, "fd00::1", next, next);
		for (; len < end; len++) {
			ASSERT_EQ(RING_READY, udp_peek(&slot, AF_UNSPEC, &d));
			ASSERT_EQ(len, d.span.len);
			ASSERT_TRUE(checked_match(d.span.data, len, len));
			ASSERT_TRUE(udp_commit_read(&slot, &d));
		}
		ASSERT_EQ(RING_BLOCKED, udp_peek(&slot, AF_UNSPEC, &d));
	}
}

TEST(udp_commit_read_leaves_a_recalled_datagram_unread)
{
	struct slot slot = fake_slot(START);
	struct datagram d;

	deliver(&slot, "fd00::1", 10, 0);
	ASSERT_EQ(RING_READY, udp_peek(&slot, AF_INET6, &d));
	fake_recall(&slot);
	EXPECT_FALSE(udp_commit_read(&slot, &d));
	EXPECT_EQ(START, (uint32_t)slot.control->rx.consumed);
	EXPECT_EQ(RING_RECALLED, udp_peek(&slot, AF_INET6, &d));
}

TEST_HARNESS_MAIN
