/* SPDX-License-Identifier: GPL-2.0 */
/* Streams whose every byte is known from its offset, and seeded choices. */
#ifndef SELFTESTS_CHECKED_H
#define SELFTESTS_CHECKED_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define CHECKED_RUN_MAX	(128U << 10)

/* The stream's CHECKED_RUN_MAX bytes from @offset on. */
const char *checked_bytes(uint64_t offset);

/* False, with a comment, unless @data is the stream from @offset on. */
bool checked_match(const void *data, size_t len, uint64_t offset);

/* A number below @bound. Any @state is a good seed. */
uint32_t checked_random(uint64_t *state, uint32_t bound);

/* The number in an environment variable, by which a run is made longer or different. */
uint64_t checked_setting(const char *variable, uint64_t otherwise);

static inline uint64_t checked_seed(void)
{
	return checked_setting("SPLITSTACK_TEST_SEED", 1);
}

#endif
