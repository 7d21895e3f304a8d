// SPDX-License-Identifier: GPL-2.0
/* The lists of --only and --except. */
#include "userlib/policy/selection.c"

#include "kselftest_harness.h"

/* 1 or 0, or -1 if the list is refused. */
static int has(const char *list, const char *address, uint16_t port)
{
	struct endpoint end = { .port = port }, none = { .port = 0 };
	struct selection selection;

	if (!selection_parse(list, &selection))
		return -1;
	if (!inet_pton(AF_INET6, address, &end.address) ||
	    selection_has(&selection, &end, &none) != selection_has(&selection, &none, &end))
		abort();
	return selection_has(&selection, &end, &none);
}

TEST(ports)
{
	EXPECT_EQ(1, has("80", "::1", 80));
	EXPECT_EQ(0, has("80", "::1", 81));
	EXPECT_EQ(1, has("080", "::ffff:192.0.2.1", 80));
	EXPECT_EQ(1, has(":80", "::1", 80));
	EXPECT_EQ(1, has("*:80", "::1", 80));
	EXPECT_EQ(1, has(" 22, 80 443,\r\n", "::1", 443));
	EXPECT_EQ(0, has("8000-8099", "::1", 7999));
	EXPECT_EQ(1, has("8000-8099", "::1", 8000));
	EXPECT_EQ(1, has("8000-8099", "::1", 8099));
	EXPECT_EQ(0, has("8000-8099", "::1", 8100));
	EXPECT_EQ(1, has("65535", "::1", 65535));
}

TEST(addresses)
{
	EXPECT_EQ(1, has("192.0.2.1", "::ffff:192.0.2.1", 7));
	EXPECT_EQ(0, has("192.0.2.1", "::ffff:192.0.2.2", 7));
	EXPECT_EQ(1, has("192.0.2.0/25", "::ffff:192.0.2.127", 7));
	EXPECT_EQ(0, has("192.0.2.0/25", "::ffff:192.0.2.128", 7));
	EXPECT_EQ(1, has("0.0.0.0/0", "::ffff:192.0.2.1", 7));
	EXPECT_EQ(0, has("0.0.0.0/0", "2001:db8::1", 7));
	EXPECT_EQ(1, has("::1", "::1", 7));
	EXPECT_EQ(1, has("[::1]", "::1", 7));
	EXPECT_EQ(1, has("2001:DB8::/32", "2001:db8:ffff::1", 7));
	EXPECT_EQ(0, has("2001:db8::/33", "2001:db8:ffff::1", 7));
}

TEST(both)
{
	EXPECT_EQ(1, has("192.0.2.1:53", "::ffff:192.0.2.1", 53));
	EXPECT_EQ(0, has("192.0.2.1:53", "::ffff:192.0.2.1", 54));
	EXPECT_EQ(0, has("192.0.2.1:53", "::ffff:192.0.2.2", 53));
	EXPECT_EQ(1, has("192.0.2.0/24:50-59", "::ffff:192.0.2.2", 53));
	EXPECT_EQ(1, has("[::1]:53", "::1", 53));
	EXPECT_EQ(0, has("[::1]:53", "::1", 54));
	EXPECT_EQ(1, has("[2001:db8::]/32:53", "2001:db8::1", 53));
}

TEST(refusals)
{
	static const char *const lists[] = {
		"", ",", "0", "65536", "4294967376", "-80", "80-", "90-80", "1-2-3", "+80", "http",
		"localhost:80", "192.0.2", "192.0.2.256", "192.0.2.1:", "192.0.2.0/33",
		"192.0.2.0/", "::/129", "[::1", "::1]", "[]", "[", "]", "[::1]80", ":", "/",
		"80;81", "80,x",
	};
	char list[256] = "";

	for (size_t i = 0; i < ARRAY_SIZE(lists); i++) {
		EXPECT_EQ(-1, has(lists[i], "::1", 80))
			TH_LOG("'%s'", lists[i]);
	}
	for (int i = 0; i < SELECTION_RULES; i++)
		strcat(list, "80,");
	EXPECT_EQ(1, has(list, "::1", 80));
	EXPECT_EQ(-1, has(strcat(list, "81"), "::1", 80));
	memset(list, '0', sizeof(list) - 1);
	EXPECT_EQ(-1, has(list, "::1", 80));
}

TEST_HARNESS_MAIN
