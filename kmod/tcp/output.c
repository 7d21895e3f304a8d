// SPDX-License-Identifier: GPL-2.0
/* The step that follows each event: release what is done with, send, and wake the writer. */
#include "core/charge.h"
#include "core/table.h"
#include "tcp/flight.h"
#include "tcp/publish.h"

static noinline void ss_tcp_reclaim_chunks(struct ss_session *s, struct ss_slot *slot)
{
	ss_chunks_release(&slot->chunks, slot->tx.tail);
	/* As promptly as TCP gives memory back, unless the next slot has been charged for. */
	if (s->charged > ss_tcp_charge_needed(s, slot) + 2 * PAGE_SIZE && ss_session_is_live(s))
		ss_charge_set(s, ss_tcp_charge_needed(s, slot) + 1);
	if (!slot->chunks.count && !ss_slot_is_bare(slot))
		ss_slot_reopen_tx(slot);
}

/* Releases what the peer has acknowledged, and takes in what the program has written. */
static __always_inline void ss_tcp_reclaim_tx(struct ss_session *s, struct ss_slot *slot)
{
	struct tcp_sock *tp = tcp_sk(s->sk);
	u32 acked = min(tp->snd_una - ss_tcp(s)->tx_base - slot->tx.tail, ss_tcp_in_flight(slot));

	if (unlikely(slot->diverted))
		return;
	if (acked) {
		tp->snd_up = tp->snd_una;	/* or TCP would think it had urgent data to send */
		ss_tcp_flight_acked(s);
		sk_dst_confirm(s->sk);
		WRITE_ONCE(slot->tx.tail, slot->tx.tail + acked);
		smp_store_release(&slot->control->tx.acked, slot->tx.tail); /* (D) */
		ss_tcp_publish_limit(s->sk, slot);
		smp_mb(); /* (G); also pairs with ss_tcp_poll() setting SOCK_NOSPACE */
	}
	if (acked || !ss_ring_used(&slot->tx))
		ss_tcp(s)->progress_at = jiffies;
	if (slot->tx_closed)
		ss_tcp_reclaim_chunks(s, slot);
	if (!slot->tx_closed && unlikely(!ss_slot_read_produced(slot)))
		ss_session_freeze(s, SPLITSTACK_REASON_CORRUPT);
}

void ss_tcp_reclaim_sent(struct ss_session *s)
{
	ss_tcp_reclaim_tx(s, ss_session_slot(s));
}

void ss_tcp_reclaim_read(struct ss_session *s)
{
	ss_tcp_reclaim_rx(s, ss_session_slot(s));
}

void ss_tcp_reclaim(struct ss_session *s)
{
	struct ss_slot *slot = ss_session_slot(s);

	ss_tcp_reclaim_tx(s, slot);
	ss_tcp_reclaim_rx(s, slot);
	if (unlikely(slot->channel))
		slot->channel->ops->count(s, slot->channel);
}

static __always_inline void ss_tcp_step(struct ss_session *s, struct ss_slot *slot, int flags)
{
	struct sock *sk = s->sk;

	ss_tcp_reclaim_tx(s, slot);
	if (unlikely(slot->channel))
		slot->channel->ops->step(s, slot->channel);
	ss_tcp_stop_waiting(sk);
	if (slot->sent != slot->tx.head)
		ss_tcp_send_waiting(s, slot, flags);
	if (flags & MSG_SPLITSTACK_ACK)
		ss_tcp_ack_if_news(s, slot);
	if (ss_tcp(s)->packets_out > 1)
		ss_watchdog_arm(s, ss_tcp_send_deadline(s));
	/* No other deadline is nearer than this; the watchdog works out the real one. */
	if ((ss_ring_used(&slot->tx) && ss_tcp(s)->packets_out <= 1) || ss_tcp_owes_ack(tcp_sk(sk)))
		ss_watchdog_arm(s, jiffies + min_t(u32, TCP_DELACK_MIN, inet_csk(sk)->icsk_rto));
	if (unlikely(test_bit(SOCK_NOSPACE, &sk->sk_socket->flags)) &&
	    ss_tcp_has_room(sk, slot, true))
		ss_native(sk)->write_space(sk);
}

/* The one step that every event ends with. There is no obstacle, and bottom halves are off. */
void ss_tcp_output(struct ss_session *s, int flags)
{
	ss_tcp_step(s, ss_session_slot(s), flags);
}

static __always_inline void ss_tcp_check_and_step(struct ss_session *s, int flags)
{
	enum splitstack_reason reason = ss_tcp_new_obstacle(s, ss_session_slot(s));

	if (unlikely(reason))
		ss_session_freeze(s, reason);
	else
		ss_tcp_step(s, ss_session_slot(s), flags);
}

/* A doorbell's work. The session is live, and bottom halves are off. */
void ss_tcp_send_committed(struct ss_session *s)
{
	ss_tcp_check_and_step(s, 0);
}

static __always_inline void ss_tcp_answer_doorbell(struct sock *sk, int flags)
{
	struct ss_session *s = __ss_table_find(sk);
	struct ss_channel *channel;

	if (unlikely(!s || !ss_session_is_live(s)))
		return;
	channel = ss_session_slot(s)->channel;
	if (unlikely(channel) && channel->ops->doorbell(channel, flags))
		return;
	if (unlikely(s->hear_doorbell) && !(flags & MSG_SPLITSTACK_ACK))
		s->hear_doorbell(s);
	ss_tcp_check_and_step(s, flags);
}

static noinline void ss_tcp_doorbell_slowly(struct sock *sk, int flags)
{
	lock_sock(sk);
	local_bh_disable();
	ss_tcp_answer_doorbell(sk, flags);
	local_bh_enable();
	release_sock(sk);
}

/* The socket's spinlock is held. If a thread has more, leaves a step to the watchdog. */
static bool ss_tcp_is_vacant(struct ss_session *s)
{
	if (likely(!sock_owned_by_user(s->sk)))
		return true;
	if (ss_session_is_out(s)) {
		ss_tcp(s)->doorbell_owed = true;
		ss_watchdog_arm(s, jiffies);
	}
	return false;
}

/* These two take the socket's spinlock, with bottom halves off. */
void ss_tcp_doorbell_soon(struct ss_session *s)
{
	bh_lock_sock(s->sk);
	if (ss_tcp_is_vacant(s))
		ss_tcp_answer_doorbell(s->sk, 0);
	bh_unlock_sock(s->sk);
}

void ss_tcp_resume(struct ss_session *s)
{
	bh_lock_sock(s->sk);
	if (ss_tcp_is_vacant(s) && ss_session_is_live(s))
		ss_tcp_send_committed(s);
	bh_unlock_sock(s->sk);
}

void ss_tcp_answer_owed_doorbell(struct ss_session *s)
{
	ss_tcp(s)->doorbell_owed = false;
	ss_tcp_answer_doorbell(s->sk, 0);
}

/* Takes the socket's lock. */
void ss_tcp_doorbell(struct sock *sk, int flags)
{
	bool vacant;

	spin_lock_bh(&sk->sk_lock.slock);
	vacant = !sock_owned_by_user(sk);
	if (likely(vacant))
		ss_tcp_answer_doorbell(sk, flags);
	spin_unlock_bh(&sk->sk_lock.slock);
	if (unlikely(!vacant))
		ss_tcp_doorbell_slowly(sk, flags);
}
