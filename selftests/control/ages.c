// SPDX-License-Identifier: GPL-2.0
/*
 * The library against modules of other ages. This program's getsockopt() stands
 * before libc's, and makes the loaded module answer as another would.
 */
#include <netinet/in.h>
#include <sys/syscall.h>

#include "kselftest_harness.h"
#include "selftests/support/observe.h"

#define TRIPS	100

enum age {
	AGE_SAME,
	AGE_FOREIGN,	/* it knows none of the requests */
	AGE_NO_FLAGS,	/* it refuses to migrate with what the library asks for */
	AGE_SHORTER,	/* it refuses the fields at the end of the request */
	AGE_NEWER,	/* it has more features and reasons */
};

static enum age age;
static int altered;

static int fail_with(int error)
{
	altered++;
	errno = error;
	return -1;
}

int getsockopt(int fd, int level, int name, void *value, socklen_t *len)
{
	const struct splitstack_call *call = value;
	unsigned long request;
	void *arg;
	int ret;

	if (level != SOL_IP || name != SPLITSTACK_SO_CALL)
		return syscall(SYS_getsockopt, fd, level, name, value, len);
	request = call->request;
	arg = (void *)(uintptr_t)call->argument;
	if (age == AGE_FOREIGN)
		return fail_with(ENOTTY);
	if (age == AGE_NO_FLAGS && request == SPLITSTACK_IOC_MIGRATE)
		return fail_with(EINVAL);
	if (age == AGE_SHORTER && request == SPLITSTACK_IOC_MIGRATE)
		return fail_with(E2BIG);
	ret = syscall(SYS_getsockopt, fd, level, name, value, len);
	if (age == AGE_NEWER && request == SPLITSTACK_IOC_LAYOUT) {
		((struct splitstack_layout *)arg)->features |= 1ULL << 63;
		altered++;
	}
	if (age == AGE_NEWER && request == SPLITSTACK_IOC_QUERY)
		((struct splitstack_query *)arg)->reason = SPLITSTACK_REASON_SLOTS - 1;
	return ret;
}

FIXTURE(ages) {
	struct network net;
};

FIXTURE_VARIANT(ages) {
	enum age age;
};

FIXTURE_VARIANT_ADD(ages, foreign) { AGE_FOREIGN };
FIXTURE_VARIANT_ADD(ages, no_flags) { AGE_NO_FLAGS };
FIXTURE_VARIANT_ADD(ages, shorter) { AGE_SHORTER };
FIXTURE_VARIANT_ADD(ages, newer) { AGE_NEWER };

FIXTURE_SETUP(ages)
{
	network_create(&self->net, LINK_LOOPBACK);
}

FIXTURE_TEARDOWN(ages)
{
	network_destroy(&self->net);
}

static void talk(struct __test_metadata *_metadata, const int fd[2])
{
	for (int trip = 0; trip < TRIPS; trip++) {
		int got = -1;

		errno = 0;
		ASSERT_EQ(sizeof(trip), send(fd[trip % 2], &trip, sizeof(trip), 0));
		ASSERT_EQ(sizeof(got), recv(fd[!(trip % 2)], &got, sizeof(got), MSG_WAITALL));
		ASSERT_EQ(trip, got);
		ASSERT_EQ(0, errno);
	}
}

TEST_F(ages, carries_or_falls_back)
{
	static const int types[] = { SOCK_STREAM, SOCK_DGRAM };

	for (size_t i = 0; i < ARRAY_SIZE(types); i++) {
		int fd[2];

		pair_create(&self->net, AF_INET, types[i], fd);
		age = variant->age;
		talk(_metadata, fd);
		if (age == AGE_NEWER)
			EXPECT_STREQ("a reason newer than this library",
				     splitstack_reason_text(socket_info(fd[0]).reason));
		age = AGE_SAME;
		EXPECT_EQ(variant->age == AGE_NEWER, socket_info(fd[0]).tx_bytes > 0);
	}
	EXPECT_LT(0, altered);
	/* It backs off, rather than ask at each call. */
	EXPECT_GT(TRIPS / 4, altered);
}

TEST_HARNESS_MAIN
