// SPDX-License-Identifier: GPL-2.0
/*
 * A real receive on a session that serves them. It reads the RX ring as the library would, and
 * then the socket's own queue, which has what was too long for the ring and all that came after.
 */
#include "core/cause.h"
#include "core/table.h"
#include "tcp/publish.h"

static __always_inline int ss_tcp_read_ring(struct ss_slot *slot, struct iov_iter *to, u32 len,
					    int flags)
{
	atomic64_t *word = (atomic64_t *)&slot->control->rx.consumed;
	u64 old = atomic64_read_acquire(word); /* (A) */
	u32 pos = old, copied = 0;
	int err = -EFAULT;

	if (pos - slot->rx.tail > ss_ring_used(&slot->rx))
		return -EOPNOTSUPP;
	len = min(len, slot->rx.head - pos);
	if (!len)
		return 0;
	if (!(flags & MSG_TRUNC))
		copied = _copy_to_iter(ss_ring_at(&slot->rx, pos), len, to);
	if (copied == len || (flags & MSG_TRUNC)) {
		if ((flags & MSG_PEEK) ||
		    atomic64_cmpxchg(word, old, old - pos + (u32)(pos + len)) == old) /* (C) */
			return len;
		err = -EOPNOTSUPP;	/* the library has read them meanwhile */
	}
	iov_iter_revert(to, copied);
	return err;
}

static int ss_tcp_read_queue(struct sock *sk, struct iov_iter *to, u32 len, int flags)
{
	struct tcp_sock *tp = tcp_sk(sk);
	struct sk_buff *skb, *next;
	u32 done = 0;

	skb_queue_walk_safe(&sk->sk_receive_queue, skb, next) {
		u32 offset = tp->copied_seq + (flags & MSG_PEEK ? done : 0) - TCP_SKB_CB(skb)->seq;
		u32 part = min(len - done, skb->len - offset);

		if (!(flags & MSG_TRUNC) && skb_copy_datagram_iter(skb, offset, to, part))
			return done ?: -EFAULT;
		done += part;
		if (!(flags & MSG_PEEK)) {
			WRITE_ONCE(tp->copied_seq, tp->copied_seq + part);
			if (offset + part == skb->len)
				sk_eat_skb(sk, skb);
		}
		if (done == len)
			break;
	}
	return done;
}

/* Is the peer owed word of a read now? */
static __always_inline bool ss_tcp_must_tell(const struct ss_session *s, const struct ss_slot *slot)
{
	const struct tcp_sock *tp = tcp_sk(s->sk);
	u32 full;

	if (ss_tcp_owes_several(s->sk))
		return true;
	/* With no reply in sight, a peer that follows Nagle's rule is waiting for this. */
	if (ss_tcp_owes_ack(tp) && !ss_tcp_queued(tp) && !ss_ring_used(&slot->rx) &&
	    !ss_tcp_ack_can_wait(s))
		return true;
	full = ss_tcp_full_window(s->sk, slot);
	return ss_tcp_window_has_opened(s->sk, ss_tcp_receive_room(s->sk, slot, full), full);
}

/* @queued bytes have left the queue. Returns as ss_tcp_must_tell() does. */
static bool ss_tcp_note_read(struct ss_session *s, struct ss_slot *slot, u32 queued)
{
	const struct tcp_sock *tp = tcp_sk(s->sk);

	ss_session_count_rx(s, queued);
	if (ss_ring_used(&slot->rx))
		ss_tcp_reclaim_read(s);
	if (!ss_tcp_queued(tp))
		ss_tcp_publish_flags(s, slot);
	return ss_tcp_must_tell(s, slot);
}

/* The socket is locked. Sets *tell as ss_tcp_note_read() says. */
static int ss_tcp_read(struct ss_session *s, struct iov_iter *to, u32 len, int flags, bool *tell)
{
	struct ss_slot *slot = ss_session_slot(s);
	int first = ss_tcp_read_ring(slot, to, len, flags), rest = 0;

	if (first < 0)
		return first;
	if (first < len)
		rest = ss_tcp_read_queue(s->sk, to, len - first, flags);
	if (!first && rest <= 0)
		return rest;
	rest = max(rest, 0);
	if (!(flags & MSG_PEEK))
		*tell = ss_tcp_note_read(s, slot, rest);
	return first + rest;
}

/* TCP_INQ, and io_uring's form of it. */
static void ss_tcp_report_unread(struct ss_session *s, struct msghdr *msg)
{
	msg->msg_inq = ss_slot_unread(ss_session_slot(s)) + ss_tcp_queued(tcp_sk(s->sk));
	if (tcp_sk(s->sk)->recvmsg_inq)
		put_cmsg(msg, SOL_TCP, TCP_CM_INQ, sizeof(msg->msg_inq), &msg->msg_inq);
}

/* From the ring alone, under the socket's spinlock alone. Returns 0 if that cannot be done. */
static __always_inline int ss_tcp_receive_short(struct ss_session *s, struct iov_iter *to, u32 len)
{
	struct sock *sk = s->sk;
	int ret = 0;

	spin_lock_bh(&sk->sk_lock.slock);
	if (!sock_owned_by_user(sk) && !ss_tcp_queued(tcp_sk(sk)) && ss_tcp_can_serve(s)) {
		pagefault_disable();
		ret = ss_tcp_read_ring(ss_session_slot(s), to, len, 0);
		pagefault_enable();
	}
	if (ret > 0) {
		ss_tcp_reclaim_read(s);
		if (ss_tcp_must_tell(s, ss_session_slot(s)))
			ss_tcp_output(s, MSG_SPLITSTACK_ACK | MSG_MORE);
	}
	spin_unlock_bh(&sk->sk_lock.slock);
	return max(ret, 0);
}

/* Returns how many bytes there were, -EFAULT, or -EOPNOTSUPP if the call is for the kernel. */
int ss_tcp_serve_receive(struct ss_session *s, struct msghdr *msg, u32 len, int flags)
{
	struct sock *sk = s->sk;
	bool tell = false;
	int ret;

	if (ss_session_is_attached(s) && skb_queue_empty_lockless(&sk->sk_receive_queue) &&
	    !(flags & (MSG_PEEK | MSG_TRUNC)) && !tcp_sk(sk)->recvmsg_inq && !msg->msg_get_inq) {
		ret = ss_tcp_receive_short(s, &msg->msg_iter, len);
		if (ret)
			return ret;
	}
	ret = -EOPNOTSUPP;
	lock_sock(sk);
	/* A call that comes back for more would report twice. */
	if (ss_tcp_can_serve(s) && !(tcp_sk(sk)->recvmsg_inq && (flags & MSG_WAITALL)))
		ret = ss_tcp_read(s, &msg->msg_iter, len, flags, &tell);
	if (ret > 0 && (tcp_sk(sk)->recvmsg_inq || msg->msg_get_inq))
		ss_tcp_report_unread(s, msg);
	release_sock(sk);
	/* The pacer may have found the socket locked. If we miss that, the watchdog will not. */
	if (tell || data_race(ss_tcp(s)->doorbell_owed))
		ss_tcp_doorbell(sk, (tell ? MSG_SPLITSTACK_ACK : 0) | MSG_MORE);
	return ret;
}

/* TCP's own will do if the ring is empty, since arrivals pass the ring by while it has a caller. */
ssize_t ss_tcp_splice_read(struct socket *sock, loff_t *pos, struct pipe_inode_info *pipe,
			   size_t len, unsigned int flags)
{
	struct ss_session *s = ss_table_find(sock->sk);
	bool tell = false;
	ssize_t ret;

	if (s) {
		WRITE_ONCE(s->splices, true);
		ss_session_count_call(s, sock);
		ss_cause_blame(s, SPLITSTACK_CAUSE_SPLICE);
	}
	if (!s || !ss_session_serves(s))
		return ss_session_call(s, ss_native_ops(sock)->splice_read(sock, pos, pipe, len,
									   flags));
	lock_sock(s->sk);
	atomic_inc(&s->callers);
	if (!ss_tcp_can_serve(s) || ss_slot_unread(ss_session_slot(s)))
		ss_session_recall_locked(s, SPLITSTACK_REASON_CALL);
	release_sock(s->sk);

	ret = ss_native_ops(sock)->splice_read(sock, pos, pipe, len, flags);

	lock_sock(s->sk);
	ss_session_leave(s);
	if (ret > 0 && ss_tcp_can_serve(s))
		tell = ss_tcp_note_read(s, ss_session_slot(s), ret);
	release_sock(s->sk);
	if (tell)
		ss_tcp_doorbell(s->sk, MSG_SPLITSTACK_ACK | MSG_MORE);
	return ret;
}
