/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Proving that two sessions are the ends of one connection. Addresses and sequence
 * numbers prove nothing: another namespace may have the same, and NAT changes them.
 * So each migration has a secret, which its packets carry beside their data, where no
 * program can read it and no wire keeps it. Two sessions are a pair if each has
 * accepted a segment with the other's.
 */
#ifndef SS_PAIRING_H
#define SS_PAIRING_H

#include <linux/if_ether.h>
#include <linux/skbuff.h>

#include "uapi/splitstack.h"

struct ss_session;

/* What a packet shows of the way that it came. */
struct ss_trace {
	int ifindex;
	u8 source[ETH_ALEN];
	u16 hop_limit;
};

/* Written under the socket lock. */
struct ss_pairing {
	u32 tag;			/* the secret, or 0 if it wants no shortcut */
	u32 heard;			/* the last to arrive in this migration, or 0 */
	struct ss_trace trace;		/* of that arrival */
	u8 state;			/* enum splitstack_pairing */
	u8 refusals;
	unsigned long offer_at;
	struct hlist_node node;
};

/* The key is unused unless the packet is timestamped, which ours never are. */
static inline void ss_pairing_tag(const struct ss_pairing *pairing, struct sk_buff *skb)
{
	skb_shinfo(skb)->tskey = pairing->tag;
}

static inline u32 ss_pairing_tag_of(const struct sk_buff *skb)
{
	return skb_shinfo(skb)->tskey;
}

/* The socket is locked for all of these. */
void ss_pairing_begin(struct ss_session *s);
void ss_pairing_hear(struct ss_session *s, const struct sk_buff *skb);
struct ss_session *ss_pairing_find_peer(const struct ss_session *s);
void ss_pairing_refuse(struct ss_session *s, enum splitstack_pairing why);
void ss_pairing_end(struct ss_session *s);

#endif
