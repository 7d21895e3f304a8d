// SPDX-License-Identifier: GPL-2.0
/*
 * A real send on a session that serves them. Its bytes are copied once, into chunks. The TX ring
 * stays closed until those have been acknowledged, so the program's later sends come here too.
 * If the ring is private, a send that fits goes there instead.
 */
#include "tcp/tcp.h"

/* Returns how many of the @len bytes it took, or 0 for want of memory. */
static int ss_tcp_copy_in(struct sock *sk, struct ss_chunks *chunks, u32 pos,
			  struct iov_iter *from, u32 len)
{
	struct page_frag *frag = sk_page_frag(sk);

	if (!skb_page_frag_refill(SMP_CACHE_BYTES, frag, sk->sk_allocation | __GFP_NOWARN))
		return 0;
	len = min_t(u32, len, frag->size - frag->offset);
	if (!copy_from_iter_full(page_address(frag->page) + frag->offset, len, from))
		return -EFAULT;
	if (!ss_chunks_add(chunks, pos, frag->page, frag->offset, len)) {
		iov_iter_revert(from, len);
		return 0;
	}
	frag->offset += len;
	return len;
}

/* The same, for pages that the caller lets us keep. */
static int ss_tcp_splice_in(struct sock *sk, struct ss_chunks *chunks, u32 pos,
			    struct iov_iter *from, u32 len)
{
	const struct bio_vec *piece = iov_iter_is_bvec(from) ? from->bvec : NULL;
	u32 part = piece ? min_t(u32, len, piece->bv_len - from->iov_offset) : 0;

	if (!part || !sendpage_ok(piece->bv_page) || !(sk->sk_route_caps & NETIF_F_SG))
		return ss_tcp_copy_in(sk, chunks, pos, from, len);
	if (!ss_chunks_add(chunks, pos, piece->bv_page, piece->bv_offset + from->iov_offset, part))
		return 0;
	iov_iter_advance(from, part);
	return part;
}

static bool ss_tcp_reserve(struct ss_session *s, const struct ss_slot *slot, u32 len)
{
	return ss_tcp_charge_covers(s, slot, len) || ss_tcp_charge(s, len);
}

/* What the ring has yet to send moves into chunks, so that one packet can have it and more. */
static bool ss_tcp_close_ring(struct ss_session *s, struct ss_slot *slot)
{
	struct iov_iter from;
	struct kvec unsent;

	if (!ss_slot_close_tx(slot))
		return false;
	unsent = (struct kvec) { ss_ring_at(&slot->tx, slot->sent), slot->tx.head - slot->sent };
	if (!unsent.iov_len)
		return true;
	iov_iter_kvec(&from, ITER_SOURCE, &unsent, 1, unsent.iov_len);
	if (!ss_tcp_reserve(s, slot, unsent.iov_len))
		return false;
	while (from.count) {
		if (ss_tcp_copy_in(s->sk, &slot->chunks, slot->tx.head - from.count, &from,
				   from.count) <= 0) {
			ss_chunks_clear(&slot->chunks);
			return false;
		}
	}
	return true;
}

/* Takes a packet's worth at most. Returns as ss_tcp_serve_send() does. */
static int ss_tcp_take(struct ss_session *s, struct ss_slot *slot, struct iov_iter *from,
		       bool by_reference)
{
	s32 room;
	u32 end;

	if (!slot->tx_closed && !ss_tcp_close_ring(s, slot))
		return -EOPNOTSUPP;
	room = ss_tcp_send_limit(s->sk, ss_tcp_in_flight(slot), false) - ss_ring_used(&slot->tx);
	if (room <= 0)
		return -EAGAIN;
	room = min_t(size_t, room, from->count);
	/* In whole segments, or the remainders would add up to short packets of their own. */
	if (room > GSO_LEGACY_MAX_SIZE)
		room = rounddown(GSO_LEGACY_MAX_SIZE, tcp_sk(s->sk)->mss_cache);
	if (!ss_tcp_reserve(s, slot, room))
		return -EOPNOTSUPP;
	if (!ss_ring_used(&slot->tx))
		ss_tcp(s)->progress_at = jiffies;
	for (end = slot->tx.head + room; slot->tx.head != end;) {
		u32 pos = slot->tx.head;
		int len;

		if (by_reference)
			len = ss_tcp_splice_in(s->sk, &slot->chunks, pos, from, end - pos);
		else
			len = ss_tcp_copy_in(s->sk, &slot->chunks, pos, from, end - pos);
		if (len <= 0)
			return len ?: -EOPNOTSUPP;
		WRITE_ONCE(slot->tx.head, pos + len);
	}
	return 0;
}

static __always_inline bool ss_tcp_write_ring(struct ss_session *s, struct iov_iter *from)
{
	struct ss_slot *slot = ss_session_slot(s);
	size_t len = iov_iter_count(from), copied;

	if (!slot->is_private || slot->tx_closed || len > ss_ring_room(&slot->tx) ||
	    ss_ring_used(&slot->tx) + len > ss_tcp_send_limit(s->sk, ss_tcp_in_flight(slot), false))
		return false;
	pagefault_disable();
	copied = _copy_from_iter(ss_ring_at(&slot->tx, slot->tx.head), len, from);
	pagefault_enable();
	if (unlikely(copied != len)) {
		iov_iter_revert(from, copied);
		return false;
	}
	if (!ss_ring_used(&slot->tx))
		ss_tcp(s)->progress_at = jiffies;
	ss_slot_preload(slot, len);
	return true;
}

/* All of @msg, under the socket's spinlock alone. False if that cannot be done. */
static __always_inline bool ss_tcp_send_short(struct ss_session *s, struct msghdr *msg)
{
	struct sock *sk = s->sk;
	bool sent;

	spin_lock_bh(&sk->sk_lock.slock);
	sent = !sock_owned_by_user(sk) && ss_tcp_can_serve(s) &&
	       ss_tcp_write_ring(s, &msg->msg_iter);
	if (sent)
		ss_tcp_output(s, msg->msg_flags & MSG_MORE);
	spin_unlock_bh(&sk->sk_lock.slock);
	return sent;
}

/*
 * Sends as much of @msg as the send buffer has room for. Returns 0 if that is all of it, or else
 * -EAGAIN, -EFAULT, or -EOPNOTSUPP if the rest is for the kernel.
 */
int ss_tcp_serve_send(struct ss_session *s, struct msghdr *msg, bool by_reference)
{
	struct sock *sk = s->sk;
	int err;

	sk_clear_bit(SOCKWQ_ASYNC_NOSPACE, sk);
	if (ss_session_is_attached(s) && msg_data_left(msg) <= SS_PRIVATE_RING_SIZE &&
	    ss_tcp_send_short(s, msg))
		return 0;
	lock_sock(sk);
	for (;;) {
		err = !ss_tcp_can_serve(s) ? -EOPNOTSUPP :
		      ss_tcp_take(s, ss_session_slot(s), &msg->msg_iter, by_reference);
		if (err || !msg_data_left(msg))
			break;
		local_bh_disable();
		ss_tcp_output(s, MSG_MORE);
		local_bh_enable();
	}
	if (err == -EOPNOTSUPP)
		ss_session_freeze(s, SPLITSTACK_REASON_MEMORY);
	release_sock(sk);
	/* With the socket free, a prompt acknowledgment can take the direct path. */
	ss_tcp_doorbell(sk, err ? 0 : msg->msg_flags & MSG_MORE);
	return err;
}
