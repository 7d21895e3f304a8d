// SPDX-License-Identifier: GPL-2.0
/*
 * Proving that two sessions are the ends of one connection. Addresses and sequence
 * numbers prove nothing: another namespace may have the same, and NAT changes them.
 * So each migration has a secret tag, which its packets carry beside their data, where no
 * program can read it and no wire keeps it. Two sessions are a pair if each has
 * accepted a segment with the other's.
 */
#include <linux/hashtable.h>

#include "shortcut/lane.h"

/* By tag, the sessions that have heard one. Those with a remote peer never enter. */
static DEFINE_HASHTABLE(ss_pairings, 10);
static DEFINE_SPINLOCK(ss_pairings_lock);

static struct ss_last_hop ss_pairing_last_hop(const struct ss_session *s, const struct sk_buff *skb)
{
	struct ss_last_hop hop = {
		.ifindex = skb->skb_iif,
		.hop_limit = ss_sock_is_ipv4(s->sk) ? ip_hdr(skb)->ttl : ipv6_hdr(skb)->hop_limit,
	};

	if (skb_mac_header_was_set(skb) && skb_mac_header_len(skb) == ETH_HLEN)
		memcpy(hop.source, eth_hdr(skb)->h_source, ETH_ALEN);
	return hop;
}

/* A new tag is a peer that was recalled before it had joined. */
static void ss_pairing_hear_again(struct ss_session *s, struct ss_lane *lane,
				  const struct sk_buff *skb)
{
	struct ss_last_hop hop = ss_pairing_last_hop(s, skb);

	if (ss_packet_tag(skb) != ss_pairing(s)->heard)
		ss_shortcut_cut(lane->shortcut, SPLITSTACK_PAIRING_NONE);
	else if (!memcmp(&hop, &ss_pairing(s)->last_hop, sizeof(hop)))
		ss_lane_confirm(lane->back);
}

/* A segment with a tag has been accepted. Bottom halves are off. */
static void ss_pairing_hear(struct ss_session *s, const struct sk_buff *skb)
{
	struct ss_slot *slot = ss_session_slot(s);
	struct ss_pairing *pairing = ss_pairing(s);
	bool due;

	if (slot->channel) {
		ss_pairing_hear_again(s, ss_lane(slot->channel), skb);
		return;
	}
	/* A peer that has migrated anew may be ready now. */
	if (ss_packet_tag(skb) != pairing->heard && pairing->state == SPLITSTACK_PAIRING_PEER) {
		pairing->refusals = 0;
		pairing->offer_at = jiffies;
	}
	due = time_after_eq(jiffies, pairing->offer_at);
	if (!due && ss_packet_tag(skb) == pairing->heard)
		return;
	pairing->last_hop = ss_pairing_last_hop(s, skb);
	WRITE_ONCE(pairing->heard, ss_packet_tag(skb));
	if (!hash_hashed(&pairing->node)) {
		spin_lock(&ss_pairings_lock);
		hash_add_rcu(ss_pairings, &pairing->node, s->tag);
		spin_unlock(&ss_pairings_lock);
	}
	if (!due)
		return;
	if (pairing->state == SPLITSTACK_PAIRING_PEER)
		WRITE_ONCE(pairing->state, SPLITSTACK_PAIRING_PENDING);
	WRITE_ONCE(slot->control->offer, 1);
}

void ss_pairing_begin(struct ss_session *s, bool first)
{
	const u32 rivals = SPLITSTACK_MIGRATE_INDIRECT | SPLITSTACK_MIGRATE_OUTBOARD;
	struct ss_pairing *pairing = ss_pairing(s);

	if (!first || !(s->proto->flags & SPLITSTACK_MIGRATE_SHORTCUT))
		return;
	if (!(s->flags & SPLITSTACK_MIGRATE_SHORTCUT) || (s->flags & rivals)) {
		WRITE_ONCE(pairing->state, SPLITSTACK_PAIRING_SETTING);
		return;
	}
	WRITE_ONCE(s->tag, get_random_u32() ?: 1);
	s->hear_tag = ss_pairing_hear;
	pairing->refusals = 0;
	pairing->offer_at = jiffies;
	WRITE_ONCE(pairing->state, SPLITSTACK_PAIRING_PEER);
	rcu_read_lock();
	WRITE_ONCE(ss_session_slot(s)->control->nearby, ss_path_starts_well(s->sk));
	rcu_read_unlock();
}

/* Under RCU. */
struct ss_session *ss_pairing_find_peer(const struct ss_session *s)
{
	u32 heard = ss_pairing(s)->heard;
	struct ss_pairing *pairing;

	hash_for_each_possible_rcu(ss_pairings, pairing, node, heard) {
		struct ss_session *peer = ss_part_session(&ss_shortcut_part, pairing);

		if (peer != s && heard && READ_ONCE(peer->tag) == heard &&
		    READ_ONCE(pairing->heard) == s->tag)
			return peer;
	}
	return NULL;
}

void ss_pairing_refuse(struct ss_session *s, enum splitstack_pairing why)
{
	WRITE_ONCE(ss_pairing(s)->state, why);
	if ((why == SPLITSTACK_PAIRING_PEER || why == SPLITSTACK_PAIRING_PENDING) &&
	    ss_pairing(s)->refusals < SS_PAIRING_PROMPT_TRIES)
		ss_pairing(s)->refusals++;
	else
		ss_pairing(s)->offer_at = jiffies + SS_PAIRING_RETRY;
}

/* Leaves the state if that says what is wrong with the path. */
void ss_pairing_end(struct ss_session *s)
{
	struct ss_pairing *pairing = ss_pairing(s);

	if (pairing->state == SPLITSTACK_PAIRING_PAIRED ||
	    pairing->state == SPLITSTACK_PAIRING_PEER ||
	    pairing->state == SPLITSTACK_PAIRING_PENDING ||
	    pairing->state == SPLITSTACK_PAIRING_SETTING)
		WRITE_ONCE(pairing->state, SPLITSTACK_PAIRING_NONE);
	WRITE_ONCE(pairing->heard, 0);
	if (hash_hashed(&pairing->node)) {
		spin_lock_bh(&ss_pairings_lock);
		hash_del_rcu(&pairing->node);
		spin_unlock_bh(&ss_pairings_lock);
	}
}
