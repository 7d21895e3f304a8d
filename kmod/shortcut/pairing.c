// SPDX-License-Identifier: GPL-2.0
#include <linux/hashtable.h>
#include <linux/ip.h>

#include "shortcut/shortcut.h"

/* How soon a session that has been refused is invited to ask again. */
#define SS_PAIRING_RETRY	HZ
/* So many times, what the next packet may cure is tried again then. */
#define SS_PAIRING_PROMPT_TRIES	8

/* By tag, the sessions that have heard one. Those with a remote peer never enter. */
static DEFINE_HASHTABLE(ss_pairings, 10);
static DEFINE_SPINLOCK(ss_pairings_lock);

void ss_pairing_begin(struct ss_session *s)
{
	const u32 rivals = SPLITSTACK_MIGRATE_INDIRECT | SPLITSTACK_MIGRATE_OUTBOARD;
	struct ss_pairing *pairing = &s->pairing;

	if (!sk_is_tcp(s->sk))
		return;
	if (!(s->flags & SPLITSTACK_MIGRATE_SHORTCUT) || (s->flags & rivals)) {
		WRITE_ONCE(pairing->state, SPLITSTACK_PAIRING_SETTING);
		return;
	}
	WRITE_ONCE(pairing->tag, get_random_u32() ?: 1);
	pairing->refusals = 0;
	pairing->offer_at = jiffies;
	WRITE_ONCE(pairing->state, SPLITSTACK_PAIRING_PEER);
	rcu_read_lock();
	WRITE_ONCE(ss_session_slot(s)->control->nearby, ss_path_starts_well(s->sk));
	rcu_read_unlock();
}

static struct ss_trace ss_pairing_trace(const struct ss_session *s, const struct sk_buff *skb)
{
	struct ss_trace trace = {
		.ifindex = skb->skb_iif,
		.hop_limit = ss_sock_is_ipv4(s->sk) ? ip_hdr(skb)->ttl : ipv6_hdr(skb)->hop_limit,
	};

	if (skb_mac_header_was_set(skb) && skb_mac_header_len(skb) == ETH_HLEN)
		memcpy(trace.source, eth_hdr(skb)->h_source, ETH_ALEN);
	return trace;
}

/* A new tag is a peer that was recalled before it had joined. */
static void ss_pairing_hear_again(struct ss_session *s, struct ss_lane *lane,
				  const struct sk_buff *skb)
{
	struct ss_trace trace = ss_pairing_trace(s, skb);

	if (ss_pairing_tag_of(skb) != s->pairing.heard)
		ss_shortcut_cut(lane->shortcut, SPLITSTACK_PAIRING_NONE);
	else if (!memcmp(&trace, &s->pairing.trace, sizeof(trace)))
		ss_lane_confirm(lane->back);
}

/* A segment with a tag has been accepted. Bottom halves are off. */
void ss_pairing_hear(struct ss_session *s, const struct sk_buff *skb)
{
	struct ss_slot *slot = ss_session_slot(s);
	struct ss_pairing *pairing = &s->pairing;
	bool due = time_after_eq(jiffies, pairing->offer_at);

	if (slot->lane) {
		ss_pairing_hear_again(s, slot->lane, skb);
		return;
	}
	if (!pairing->tag || (!due && ss_pairing_tag_of(skb) == pairing->heard))
		return;
	pairing->trace = ss_pairing_trace(s, skb);
	WRITE_ONCE(pairing->heard, ss_pairing_tag_of(skb));
	if (!hash_hashed(&pairing->node)) {
		spin_lock(&ss_pairings_lock);
		hash_add_rcu(ss_pairings, &pairing->node, pairing->tag);
		spin_unlock(&ss_pairings_lock);
	}
	if (!due)
		return;
	if (pairing->state == SPLITSTACK_PAIRING_PEER)
		WRITE_ONCE(pairing->state, SPLITSTACK_PAIRING_PENDING);
	WRITE_ONCE(slot->control->offer, 1);
}

/* Under RCU. */
struct ss_session *ss_pairing_find_peer(const struct ss_session *s)
{
	struct ss_session *peer;

	hash_for_each_possible_rcu(ss_pairings, peer, pairing.node, s->pairing.heard)
		if (peer != s && s->pairing.heard &&
		    READ_ONCE(peer->pairing.tag) == s->pairing.heard &&
		    READ_ONCE(peer->pairing.heard) == s->pairing.tag)
			return peer;
	return NULL;
}

void ss_pairing_refuse(struct ss_session *s, enum splitstack_pairing why)
{
	WRITE_ONCE(s->pairing.state, why);
	if ((why == SPLITSTACK_PAIRING_PEER || why == SPLITSTACK_PAIRING_PENDING) &&
	    s->pairing.refusals < SS_PAIRING_PROMPT_TRIES)
		s->pairing.refusals++;
	else
		s->pairing.offer_at = jiffies + SS_PAIRING_RETRY;
}

/* Leaves the state if that says what is wrong with the path. */
void ss_pairing_end(struct ss_session *s)
{
	struct ss_pairing *pairing = &s->pairing;

	if (pairing->state < SPLITSTACK_PAIRING_PATH)
		WRITE_ONCE(pairing->state, SPLITSTACK_PAIRING_NONE);
	WRITE_ONCE(pairing->tag, 0);
	WRITE_ONCE(pairing->heard, 0);
	if (hash_hashed(&pairing->node)) {
		spin_lock_bh(&ss_pairings_lock);
		hash_del_rcu(&pairing->node);
		spin_unlock_bh(&ss_pairings_lock);
	}
}
