// SPDX-License-Identifier: GPL-2.0
/* Walking a caller's vector. */
#include "kselftest_harness.h"
#include "selftests/support/checked.c"
#include "userlib/io/buffer.h"

#define ELEMENTS	8
#define ELEMENT_MAX	20

TEST(buffer_init_leaves_odd_vectors_to_the_kernel)
{
	static const struct iovec many[IOV_MAX + 1];
	struct buffer buffer;
	char byte;
	const struct iovec null[] = { { NULL, 1 } };
	const struct iovec large[] = { { &byte, BUFFER_MAX }, { &byte, 1 } };
	const struct iovec wrapping[] = { { &byte, 2 }, { &byte, SIZE_MAX } };

	EXPECT_FALSE(buffer_init(&buffer, NULL, 1));
	EXPECT_FALSE(buffer_init(&buffer, null, 1));
	EXPECT_TRUE(buffer_init(&buffer, many, IOV_MAX));
	EXPECT_FALSE(buffer_init(&buffer, many, IOV_MAX + 1));
	EXPECT_TRUE(buffer_init(&buffer, large, 1));
	EXPECT_FALSE(buffer_init(&buffer, large, 2));
	EXPECT_FALSE(buffer_init(&buffer, wrapping, 2));
}

static void copy_in_pieces(const struct iovec *iov, char *ring, bool to_ring, uint64_t *random)
{
	struct buffer buffer;

	buffer_init(&buffer, iov, ELEMENTS);
	while (buffer.left) {
		size_t len = checked_random(random, buffer.left + 1);

		buffer_copy(&buffer, ring + buffer.done, len, to_ring);
		buffer_advance(&buffer, len);
	}
}

/* Each element is an allocation of its own, so the sanitizer sees any overrun. */
TEST(buffer_copy_scatters_and_gathers)
{
	uint64_t random = checked_seed();

	for (int round = 0; round < 5000; round++) {
		char ring[ELEMENTS * ELEMENT_MAX];
		struct iovec iov[ELEMENTS] = { 0 };
		size_t total = 0;

		for (struct iovec *v = iov; v < iov + ELEMENTS; v++) {
			if (!checked_random(&random, 3))
				continue;
			v->iov_len = checked_random(&random, ELEMENT_MAX);
			v->iov_base = malloc(v->iov_len);
		}
		copy_in_pieces(iov, (char *)checked_bytes(round), false, &random);
		copy_in_pieces(iov, ring, true, &random);
		for (struct iovec *v = iov; v < iov + ELEMENTS; total += v++->iov_len) {
			ASSERT_TRUE(checked_match(v->iov_base ?: "", v->iov_len, round + total));
			free(v->iov_base);
		}
		ASSERT_TRUE(checked_match(ring, total, round));
	}
}

TEST_HARNESS_MAIN
