// SPDX-License-Identifier: GPL-2.0
/* A lane as its session's channel: opening it, waking its ends, and dividing what is left. */
#include "shortcut/lane.h"
#include "tcp/tcp.h"

/* Send buffer and window together, with the kernel's rules for each, up to the largest ring. */
static u32 ss_lane_capacity(const struct ss_lane *lane, bool to_wake)
{
	return READ_ONCE(lane->window) +
	       min(ss_tcp_send_limit(lane->sk, 0, to_wake),
		   SS_LANE_PART_MAX - (to_wake ? SS_LANE_PART_MAX / 3 : 0));
}

static bool ss_lane_has_room(const struct ss_channel *channel, bool to_wake)
{
	return ss_lane_queued(ss_lane(channel)) < ss_lane_capacity(ss_lane(channel), to_wake);
}

static void ss_lane_ask_for_room(const struct ss_lane *lane)
{
	WRITE_ONCE(lane->slot->control->tx.wake_below, ss_lane_capacity(lane, true));
	smp_mb(); /* (L) */
}

static u32 ss_lane_unread(const struct ss_channel *channel)
{
	return ss_lane_queued(ss_lane(channel)->back);
}

u32 ss_lane_backlog(const struct ss_channel *channel)
{
	u32 queued = ss_lane_queued(ss_lane(channel));

	return queued ? queued - min(queued, ss_lane_deliverable(ss_lane(channel))) : 0;
}

/* The reader's word, in which a lie harms only the reader. */
static u32 ss_lane_promised(const struct ss_lane *lane, u32 taken)
{
	u32 promised = READ_ONCE(lane->back->slot->control->rx.promised) - taken;

	return promised <= lane->slot->tx.size ? promised : 0;
}

/*
 * Under the lock, so that either the cut holds the writer to this, or this is what the
 * cut has found. The reader may move the word on meanwhile, and then has the last say.
 */
static u32 ss_lane_promise(const struct ss_channel *channel, u32 most)
{
	struct ss_lane *lane = ss_lane(channel)->back;
	__u32 *word = &lane->back->slot->control->rx.promised;
	u32 old, taken, promised, len;

	if (!ss_lane_queued(lane))
		return 0;
	spin_lock_bh(&lane->shortcut->lock);
	old = READ_ONCE(*word);
	taken = ss_lane_taken(lane);
	promised = ss_lane_promised(lane, taken);
	len = min3(ss_lane_produced(lane) - taken, lane->slot->tx.size, most);
	if (lane->shortcut->is_cut) {
		len = lane->corrupt ? len : min(ss_ring_used(&lane->received), most);
	} else if (len > promised) {
		/* A recall charges the reader for these. The rest comes later, as an edge. */
		if (len > 1 && len > ss_lane_share(lane)) {
			len = max3(ss_lane_share(lane), promised, 1U);
			ss_lane_wake_reader(lane);
		}
		cmpxchg(word, old, taken + len);
	}
	spin_unlock_bh(&lane->shortcut->lock);
	return len;
}

/* The reader has joined. */
void ss_lane_ask_for_data(struct ss_lane *lane)
{
	if (ss_lane_is_open(lane)) {
		u32 produced = ss_lane_produced(lane);

		if (!READ_ONCE(lane->asked))
			WRITE_ONCE(lane->told, produced);
	}
	WRITE_ONCE(lane->asked, true);
	smp_wmb(); /* pairs with ss_lane_wake_reader() */
	WRITE_ONCE(lane->back->slot->control->rx.wake, 1);
	smp_mb(); /* (L) */
}

static void ss_lane_watch(struct ss_channel *channel, __poll_t event)
{
	if (event == EPOLLIN)
		ss_lane_ask_for_data(ss_lane(channel)->back);
	else
		ss_lane_ask_for_room(ss_lane(channel));
}

/*
 * Later sends are silent until someone polls the socket. So this wake-up has no key,
 * which makes every waiter poll: io_uring would take a key for the answer. Nobody
 * polls for SIGIO.
 */
void ss_lane_wake_reader(struct ss_lane *lane)
{
	struct sock *sk = lane->back->sk;

	WRITE_ONCE(lane->told, ss_lane_produced(lane));
	WRITE_ONCE(lane->back->slot->control->rx.wake, sock_flag(sk, SOCK_FASYNC));
	smp_wmb(); /* a poll in between leaves a doorbell too many, not too few */
	WRITE_ONCE(lane->asked, sock_flag(sk, SOCK_FASYNC));
	ss_session_wake(lane->back->session, ss_native(sk)->state_change);
	sk_wake_async(sk, SOCK_WAKE_WAITD, POLL_IN);
}

static void ss_lane_announce(struct ss_lane *lane)
{
	if (lane->channel.sends && ss_lane_produced(lane) != READ_ONCE(lane->told))
		ss_lane_wake_reader(lane);
}

static void ss_lane_wake_writer(const struct ss_lane *lane)
{
	/* It may have been closed behind the traps: see socket/untrapped.c. */
	const struct socket *sock = READ_ONCE(lane->sk->sk_socket);

	if (!sock || !lane->channel.sends || !ss_lane_has_room(&lane->channel, true))
		return;
	WRITE_ONCE(lane->slot->control->tx.wake_below, 0);
	smp_mb(); /* a poll that asks again after this has set SOCK_NOSPACE, or is woken */
	if (test_bit(SOCK_NOSPACE, &sock->flags))
		lane->sk->sk_write_space(lane->sk);
}

/* Bottom halves are off. */
static bool ss_lane_doorbell(struct ss_channel *channel, int flags)
{
	struct ss_lane *lane = ss_lane(channel);
	bool from_reader = flags & MSG_SPLITSTACK_ACK;

	spin_lock(&lane->shortcut->lock);
	if (!lane->shortcut->is_cut && from_reader)
		ss_lane_wake_writer(lane->back);
	else if (!lane->shortcut->is_cut)
		ss_lane_announce(lane);
	spin_unlock(&lane->shortcut->lock);
	return !from_reader && lane->channel.sends;
}

/* Bottom halves are off. */
void ss_lane_confirm(struct ss_lane *lane)
{
	spin_lock(&lane->shortcut->lock);
	lane->confirmed = true;
	lane->probes = 0;
	spin_unlock(&lane->shortcut->lock);
}

static void ss_lane_publish(struct ss_lane *lane)
{
	WRITE_ONCE(lane->window, min(tcp_sk(lane->sk)->snd_wnd, SS_LANE_PART_MAX));
	WRITE_ONCE(lane->slot->control->tx.buffer, ss_lane_capacity(lane, false));
}

/* An acknowledgment is not enough: TCP may have sent it for bytes in its own queue. */
static bool ss_lane_can_open(const struct ss_lane *lane)
{
	/* Pairs with ss_slot_deliver(). */
	u32 delivered = smp_load_acquire(&lane->back->slot->rx.head);

	return lane->confirmed && !ss_tcp_in_flight(lane->slot) &&
	       lane->back->rx_base + delivered == tcp_sk(lane->sk)->snd_nxt;
}

static void ss_lane_open(struct ss_session *s, struct ss_lane *lane)
{
	struct ss_slot *slot = lane->slot, *reader = lane->back->slot;

	WRITE_ONCE(slot->tx.head, slot->sent);
	slot->diverted = true;
	WRITE_ONCE(slot->tx_flags, SPLITSTACK_TX_LANE);
	WRITE_ONCE(lane->back->channel.receives, true);
	WRITE_ONCE(lane->told, slot->sent);
	lane->sent = slot->sent;
	lane->back->arrived = slot->sent;
	lane->back->read = slot->sent;
	ss_lane_publish(lane);
	WRITE_ONCE(reader->control->rx.promised, slot->sent);
	atomic64_set_release((atomic64_t *)&reader->control->rx.taken,
			     (u64)reader->generation << SPLITSTACK_GENERATION_SHIFT | slot->sent);
	/* Whoever sees this finds all of the above. */
	smp_store_release(&lane->channel.sends, true);
	smp_wmb(); /* and so does a program that sees SPLITSTACK_TX_LANE */
	ss_tcp_publish_settings(s);
	smp_mb(); /* (L): either we see a commit or a poll, or they see the lane open */

	ss_lane_announce(lane);
	if (test_bit(SOCK_NOSPACE, &s->sk->sk_socket->flags))
		ss_lane_ask_for_room(lane);
	WRITE_ONCE(ss_pairing(s)->state, SPLITSTACK_PAIRING_PAIRED);
	this_cpu_inc(s->net->stats->shortcuts);
}

/*
 * The acknowledgments here serve as probes, and give the peer a step with nothing
 * in flight. Bottom halves are off.
 */
static void ss_lane_step(struct ss_session *s, struct ss_channel *channel)
{
	struct ss_lane *lane = ss_lane(channel);
	bool tell = false;

	if (lane->channel.sends) {
		ss_lane_publish(lane);
		tell = ss_tcp_owes_ack(tcp_sk(s->sk));
		goto out;
	}
	spin_lock(&lane->shortcut->lock);
	if (ss_shortcut_is_agreed(lane->shortcut)) {
		if (ss_lane_can_open(lane))
			ss_lane_open(s, lane);
		if (!lane->confirmed && !lane->probes)
			tell = ++lane->probes;
		tell |= lane->channel.sends;
	}
	tell |= lane->back->slot && ss_tcp_owes_ack(tcp_sk(s->sk));
	spin_unlock(&lane->shortcut->lock);
out:
	if (tell)
		ss_tcp_send_ack(s);
}

/* Each word is read once, so both imports work from the same figures. */
static void ss_lane_freeze(struct ss_lane *lane)
{
	u32 taken, promised, produced, split;

	if (!lane->channel.sends)
		return;
	taken = ss_ring_freeze(&lane->back->slot->control->rx.taken);
	produced = ss_ring_freeze(&lane->slot->control->tx.produced);
	promised = ss_lane_promised(lane, taken);
	lane->corrupt = produced - taken > lane->slot->tx.size || produced - taken < promised;
	if (lane->corrupt)
		return;
	split = taken + clamp(ss_lane_share(lane), promised, produced - taken);
	lane->received = (struct ss_ring) {
		.data = lane->slot->tx.data,
		.size = lane->slot->tx.size,
		.head = split,
		.tail = taken,
	};
	lane->unsent = lane->received;
	lane->unsent.tail = split;
	lane->unsent.head = produced;
}

static void ss_shortcut_free_later(struct kref *ref)
{
	queue_rcu_work(ss_workqueue, &container_of(ref, struct ss_shortcut, ref)->free_work);
}

void ss_shortcut_put(struct ss_shortcut *shortcut)
{
	kref_put(&shortcut->ref, ss_shortcut_free_later);
}

/* @why is NONE if a session has frozen for reasons of its own. */
void ss_shortcut_cut(struct ss_shortcut *shortcut, enum splitstack_pairing why)
{
	struct ss_session *sessions[2] = {};
	int i;

	rcu_read_lock();
	spin_lock_bh(&shortcut->lock);
	if (!shortcut->is_cut) {
		WRITE_ONCE(shortcut->is_cut, true);
		shortcut->why = why;
		for (i = 0; i < 2; i++) {
			ss_lane_freeze(&shortcut->lanes[i]);
			WRITE_ONCE(shortcut->lanes[i].channel.has_ended, true);
			sessions[i] = shortcut->lanes[i].session;
		}
		kref_get(&shortcut->ref);
		queue_work(ss_workqueue, &shortcut->cut_work);
	}
	spin_unlock_bh(&shortcut->lock);
	for (i = 0; i < 2; i++)
		if (sessions[i])
			ss_session_freeze(sessions[i], SPLITSTACK_REASON_SHORTCUT);
	rcu_read_unlock();
}

void ss_lane_end(struct ss_channel *channel)
{
	ss_shortcut_cut(ss_lane(channel)->shortcut, SPLITSTACK_PAIRING_NONE);
}

bool ss_lane_leave(struct ss_channel *channel)
{
	struct ss_lane *lane = ss_lane(channel), *back = lane->back;

	ss_lane_end(channel);
	spin_lock_bh(&lane->shortcut->lock);
	WRITE_ONCE(ss_pairing(lane->session)->state, lane->shortcut->why);
	lane->session = NULL;
	spin_unlock_bh(&lane->shortcut->lock);
	/* Has it been given bytes whose doorbell came too late, or will never come? */
	return ss_ring_used(&back->received) && READ_ONCE(back->told) != back->unsent.head &&
	       (READ_ONCE(back->asked) || sock_flag(lane->sk, SOCK_FASYNC));
}

void ss_lane_put(struct ss_channel *channel)
{
	ss_shortcut_put(ss_lane(channel)->shortcut);
}

/*
 * After the cut: makes the writer's share the TX ring's contents, with none of it sent.
 * TCP will count that again, so its counters go back to where the share begins.
 */
const struct ss_ring *ss_lane_import(struct ss_session *s, struct ss_channel *channel)
{
	struct ss_lane *lane = ss_lane(channel);
	struct tcp_sock *tp = tcp_sk(s->sk);
	struct ss_slot *slot = lane->slot;

	if (lane->corrupt || lane->back->corrupt)
		return NULL;
	if (lane->back->channel.sends)
		tp->bytes_received += (s32)(lane->back->received.head - lane->arrived);
	if (!lane->channel.sends)
		return &lane->back->received;
	tp->bytes_sent += (s32)(lane->unsent.tail - lane->sent);
	tp->bytes_acked += (s32)(lane->unsent.tail - lane->sent);
	WRITE_ONCE(slot->tx.head, lane->unsent.head);
	WRITE_ONCE(slot->tx.tail, lane->unsent.tail);
	WRITE_ONCE(slot->sent, lane->unsent.tail);
	ss_tcp(s)->tx_base = tp->snd_nxt - slot->sent;
	return &lane->back->received;
}

const struct ss_channel_ops ss_lane_ops = {
	.unread = ss_lane_unread,
	.promise = ss_lane_promise,
	.backlog = ss_lane_backlog,
	.has_room = ss_lane_has_room,
	.watch = ss_lane_watch,
	.end = ss_lane_end,
	.step = ss_lane_step,
	.doorbell = ss_lane_doorbell,
	.count = ss_lane_count,
	.expire = ss_lane_expire,
	.import = ss_lane_import,
	.leave = ss_lane_leave,
	.put = ss_lane_put,
};
