/* SPDX-License-Identifier: GPL-2.0 */
/* Reading a TCP header. It uses nothing of the kernel but types, so it can be fuzzed. */
#ifndef SS_SEGMENT_H
#define SS_SEGMENT_H

#include <linux/tcp.h>
#include <linux/types.h>

#include "uapi/splitstack.h"

/* The one layout of options on the main path: RFC 7323, appendix A. */
#define SS_TIMESTAMP_PREFIX	0x0101080aU
#define SS_TIMESTAMP_LEN	12
#define SS_HEADER_MAX		(20 + SS_TIMESTAMP_LEN)
/* A single SACK block, as Linux lays it out. */
#define SS_BLOCK_PREFIX		0x0101050aU
#define SS_BLOCK_LEN		12

struct ss_segment {
	u32 seq;
	u32 ack;
	u32 tsval;
	u32 header_len;
	u32 len;	/* of the payload */
	u16 window;	/* not yet scaled */
	bool to_queue;	/* rather than to the RX ring; whoever judges it decides */
};

/* Does the segment only report one that came twice (RFC 2883)? All of its header is readable. */
static inline bool ss_segment_is_dsack(const struct tcphdr *th, u32 len, bool timestamps)
{
	u32 offset = sizeof(*th) + (timestamps ? SS_TIMESTAMP_LEN : 0);
	const __be32 *block = (const __be32 *)th + offset / sizeof(*block);

	return len == offset + SS_BLOCK_LEN && th->doff * 4U == len &&
	       block[0] == htonl(SS_BLOCK_PREFIX) &&
	       (s32)(ntohl(th->ack_seq) - ntohl(block[2])) >= 0;
}

/*
 * @th starts a segment of @len bytes. Its first 20 bytes are readable, and so
 * are SS_HEADER_MAX if its header has them. Says why it is off the main path.
 */
static inline enum splitstack_reason ss_segment_parse(struct ss_segment *seg,
						      const struct tcphdr *th, u32 len,
						      bool timestamps)
{
	const __be32 *options = (const __be32 *)(th + 1);
	u32 expected = sizeof(*th) + (timestamps ? SS_TIMESTAMP_LEN : 0);

	if (unlikely((tcp_flag_word(th) & ~(TCP_FLAG_PSH | TCP_DATA_OFFSET | htonl(0xffff))) !=
		     TCP_FLAG_ACK)) {
		if (th->fin || th->rst)
			return SPLITSTACK_REASON_STATE;
		if (th->ece || th->cwr)
			return SPLITSTACK_REASON_CONGESTION;
		return SPLITSTACK_REASON_SEGMENT;
	}
	seg->header_len = th->doff * 4;
	if (unlikely(seg->header_len > len || seg->header_len < expected))
		return SPLITSTACK_REASON_SEGMENT;
	/* On an established connection the only other option in use is SACK. */
	if (unlikely(seg->header_len > expected))
		return SPLITSTACK_REASON_LOSS;
	if (timestamps && unlikely(options[0] != htonl(SS_TIMESTAMP_PREFIX)))
		return SPLITSTACK_REASON_SEGMENT;

	seg->seq = ntohl(th->seq);
	seg->ack = ntohl(th->ack_seq);
	seg->tsval = timestamps ? ntohl(options[1]) : 0;
	seg->len = len - seg->header_len;
	seg->window = ntohs(th->window);
	return SPLITSTACK_REASON_NONE;
}

#endif
