// SPDX-License-Identifier: GPL-2.0
/* Sizes as people type them. */
#include "kselftest_harness.h"
#include "userlib/policy/selection.c"
#include "userlib/policy/settings.c"

static long parse(const char *text)
{
	uint32_t size;

	return setting_table[SETTING_RING].type->parse(text, &size) ? (long)size : -1;
}

TEST(any_spelling_of_a_unit)
{
	static const char *const texts[] = {
		"256M", "256m", "256MB", "256 MB", "256MiB", "0.25G", "262144k", "268435456",
		"268435456 B",
	};

	for (size_t i = 0; i < ARRAY_SIZE(texts); i++) {
		EXPECT_EQ(256 << 20, parse(texts[i]))
			TH_LOG("%s", texts[i]);
	}
	EXPECT_EQ(3 << 19, parse("1.5M"));
	EXPECT_EQ(0, parse("off"));
	EXPECT_EQ(0, parse("0"));
}

TEST(nothing_else)
{
	static const char *const texts[] = {
		"", "M", "256", "257M", "1G", "-4M", "4X", "4MM", "1,5M", "nan", "inf", "4Mbit",
	};

	for (size_t i = 0; i < ARRAY_SIZE(texts); i++) {
		EXPECT_EQ(-1, parse(texts[i]))
			TH_LOG("%s", texts[i]);
	}
}

TEST_HARNESS_MAIN
