// SPDX-License-Identifier: GPL-2.0
/*
 * The shortcut between sessions that serve real calls. A send with nothing in flight puts its
 * bytes straight in the peer's RX ring or queue, and they count as acknowledged. Whatever cannot
 * go that way at once goes as packets. So nothing waits here, and a recall has nothing to divide.
 */
#include "shortcut/lane.h"
#include "tcp/publish.h"

/* Is the reader so far behind that the window should hold its writer back? */
static bool ss_handover_queue_is_long(const struct sock *sk, u32 len)
{
	u32 most = min(READ_ONCE(sk->sk_rcvbuf), SS_HANDOVER_QUEUE_MAX);
	const struct sk_buff *skb;

	skb_queue_walk(&sk->sk_receive_queue, skb) {
		len += skb->truesize;
		if (len > most)
			break;
	}
	return len > most;
}

static noinline bool ss_handover_buffer(struct ss_session *s, struct ss_session *peer, u32 len)
{
	struct sk_buff *skb;

	if (ss_handover_queue_is_long(peer->sk, len))
		return false;
	skb = ss_tcp_bare_payload(s, len);
	if (skb && ss_tcp_take_handed(peer, skb))
		return true;
	consume_skb(skb);
	return false;
}

/* Both sockets are locked, so the peer cannot leave. */
static bool ss_handover_deliver(struct ss_session *s, struct ss_lane *lane, u32 len)
{
	struct ss_session *peer = lane->back->session;
	const struct ss_slot *slot = lane->slot;

	if (!peer || READ_ONCE(lane->channel.has_ended) ||
	    tcp_sk(peer->sk)->rcv_nxt != tcp_sk(s->sk)->snd_nxt)
		return false;
	if ((slot->chunks.count ||
	     !ss_tcp_take_handed_bytes(peer, ss_ring_at(&slot->tx, slot->sent), len)) &&
	    !ss_handover_buffer(s, peer, len))
		return false;
	lane->back->moved = true;
	WRITE_ONCE(ss_pairing(peer)->bytes, ss_pairing(peer)->bytes + len);
	__this_cpu_add(peer->net->stats->rx_shortcut, len);
	return true;
}

/* The peer's socket is only tried, so that two ends cannot wait for each other. */
static void ss_handover_send(struct ss_session *s, struct ss_lane *lane)
{
	struct ss_slot *slot = lane->slot;
	u32 len = min_t(u32, slot->tx.head - slot->sent, GSO_LEGACY_MAX_SIZE);
	struct sock *peer = lane->back->sk;
	bool taken;

	if (slot->chunks.count > MAX_SKB_FRAGS)
		len = ss_chunks_reach(&slot->chunks, slot->sent, len);
	if (!spin_trylock(&peer->sk_lock.slock))
		return;
	taken = !sock_owned_by_user_nocheck(peer) && ss_handover_deliver(s, lane, len);
	spin_unlock(&peer->sk_lock.slock);
	if (!taken)
		return;
	/* Their positions now lie before snd_una. */
	ss_tcp(s)->tx_base -= len;
	WRITE_ONCE(slot->sent, slot->sent + len);
	ss_tcp_publish_sent(s, slot);
	ss_tcp_reclaim_sent(s);
	ss_lane_count_carried(s, lane, len);
}

/* Says whether to send a probe, which confirms the path by arriving. */
static noinline bool ss_handover_begin(struct ss_session *s, struct ss_lane *lane)
{
	bool probe = false;

	spin_lock(&lane->shortcut->lock);
	if (ss_shortcut_is_agreed(lane->shortcut)) {
		WRITE_ONCE(lane->hands_over, lane->confirmed);
		if (!lane->confirmed && !lane->probes)
			probe = ++lane->probes;
	}
	spin_unlock(&lane->shortcut->lock);
	if (lane->hands_over) {
		WRITE_ONCE(ss_pairing(s)->state, SPLITSTACK_PAIRING_PAIRED);
		this_cpu_inc(s->net->stats->shortcuts);
	}
	return probe;
}

/* A handover carries no acknowledgment, and the peer needs one before it can hand over again. */
static void ss_handover_step(struct ss_session *s, struct ss_channel *channel)
{
	struct ss_lane *lane = ss_lane(channel);
	bool probe = unlikely(!lane->hands_over) && ss_handover_begin(s, lane);

	if (lane->hands_over && ss_ring_used(&lane->slot->tx) && !ss_tcp_in_flight(lane->slot))
		ss_handover_send(s, lane);
	if (probe || (ss_tcp_owes_ack(tcp_sk(s->sk)) && READ_ONCE(channel->peer_joined)))
		ss_tcp_send_ack(s);
}

static u32 ss_handover_holds_nothing(const struct ss_channel *channel)
{
	return 0;
}

static u32 ss_handover_promise(const struct ss_channel *channel, u32 most)
{
	return 0;
}

static void ss_handover_watch(struct ss_channel *channel, __poll_t event)
{
}

static bool ss_handover_doorbell(struct ss_channel *channel, int flags)
{
	return false;
}

const struct ss_channel_ops ss_handover_ops = {
	.unread = ss_handover_holds_nothing,
	.promise = ss_handover_promise,
	.backlog = ss_handover_holds_nothing,
	.watch = ss_handover_watch,
	.end = ss_lane_end,
	.step = ss_handover_step,
	.doorbell = ss_handover_doorbell,
	.count = ss_lane_count,
	.expire = ss_lane_expire,
	.import = ss_lane_import,
	.leave = ss_lane_leave,
	.put = ss_lane_put,
};
