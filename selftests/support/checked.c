// SPDX-License-Identifier: GPL-2.0
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "checked.h"

/* A prime, so that a slip by a ring's or a segment's size never lines up. */
#define CHECKED_PERIOD	131101

/* A linear congruential generator, of which only the high half is used. */
uint32_t checked_random(uint64_t *state, uint32_t bound)
{
	*state = *state * 6364136223846793005ULL + 1442695040888963407ULL;
	return (*state >> 32) * bound >> 32;
}

const char *checked_bytes(uint64_t offset)
{
	static char pattern[CHECKED_PERIOD + CHECKED_RUN_MAX];
	static uint64_t state;

	if (!state) {
		for (size_t i = 0; i < CHECKED_PERIOD; i++)
			pattern[i] = (char)checked_random(&state, 256);
		memcpy(pattern + CHECKED_PERIOD, pattern, CHECKED_RUN_MAX);
	}
	return pattern + offset % CHECKED_PERIOD;
}

bool checked_match(const void *data, size_t len, uint64_t offset)
{
	if (!memcmp(data, checked_bytes(offset), len))
		return true;
	printf("# the %zu bytes at offset %llu are wrong\n", len, (unsigned long long)offset);
	fflush(stdout);
	return false;
}

uint64_t checked_setting(const char *variable, uint64_t otherwise)
{
	const char *text = getenv(variable);

	return text ? strtoull(text, NULL, 0) : otherwise;
}
