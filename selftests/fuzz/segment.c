// SPDX-License-Identifier: GPL-2.0
/*
 * A libFuzzer target for ss_segment_parse(). It must read only what its caller
 * has made readable, and agree with a plain reading of the header's bytes.
 */
#include <arpa/inet.h>
#include <assert.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef uint16_t u16;
typedef uint32_t u32;
typedef int32_t s32;
#define unlikely(condition)	(condition)

#include "kmod/tcp/segment.h"

#define HEADER_MIN	20

static u32 read_number(const uint8_t *bytes, int len)
{
	u32 number = 0;

	while (len--)
		number = number << 8 | *bytes++;
	return number;
}

static u32 header_len(const uint8_t *bytes)
{
	return (bytes[12] >> 4) * 4;
}

/* ACK with or without PSH, no reserved bit, and no option but an aligned timestamp. */
static bool is_main_path(const uint8_t *bytes, u32 len, bool timestamps)
{
	if ((bytes[12] & 0x0f) || (bytes[13] | 0x08) != 0x18 || header_len(bytes) > len)
		return false;
	if (!timestamps)
		return header_len(bytes) == HEADER_MIN;
	return header_len(bytes) == 32 && !memcmp(bytes + HEADER_MIN, "\1\1\10\12", 4);
}

/* A run that never gets this far has tested little, so let it be known. */
static void announce_main_path(bool timestamps)
{
	static bool announced[2];

	if (!announced[timestamps])
		fprintf(stderr, "main path %s timestamps\n", timestamps ? "with" : "without");
	announced[timestamps] = true;
}

static void check(const uint8_t *bytes, u32 len, bool timestamps)
{
	size_t readable = header_len(bytes) > HEADER_MIN && header_len(bytes) <= len ?
			  header_len(bytes) : HEADER_MIN;
	void *header = memcpy(malloc(readable), bytes, readable);
	enum splitstack_reason reason;
	struct ss_segment seg;

	reason = ss_segment_parse(&seg, header, len, timestamps);
	if (ss_segment_is_dsack(header, len, timestamps))
		assert(reason && len == header_len(bytes) && bytes[len - 10] == 5);
	free(header);
	assert(reason < SPLITSTACK_REASON_COUNT);
	assert(!reason == is_main_path(bytes, len, timestamps));
	if (reason)
		return;
	announce_main_path(timestamps);
	assert(seg.seq == read_number(bytes + 4, 4));
	assert(seg.ack == read_number(bytes + 8, 4));
	assert(seg.window == read_number(bytes + 14, 2));
	assert(seg.tsval == (timestamps ? read_number(bytes + 24, 4) : 0));
	assert(seg.header_len == header_len(bytes));
	assert(seg.len == len - seg.header_len);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	/* A packet may claim to be shorter than the bytes that were pulled for it. */
	for (u32 cut = 0; size >= HEADER_MIN && cut <= HEADER_MIN; cut += HEADER_MIN) {
		check(bytes, size - cut, false);
		check(bytes, size - cut, true);
	}
	return 0;
}
