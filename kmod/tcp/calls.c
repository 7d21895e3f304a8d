// SPDX-License-Identifier: GPL-2.0
/* TCP's part in socket calls: options, readiness, queue lengths, and sends and receives. */
#include <asm/ioctls.h>
#include <linux/bpf.h>
#include <linux/sockios.h>

#include "core/cause.h"
#include "core/table.h"
#include "tcp/tcp.h"

/* Anything about the socket may have changed. */
void ss_tcp_service(struct ss_session *s, int flags)
{
	enum splitstack_reason reason = ss_tcp_obstacle(s->sk);

	if (!reason) {
		ss_tcp_reclaim(s);
		reason = ss_tcp_charge(s, 0) ? SPLITSTACK_REASON_NONE : SPLITSTACK_REASON_MEMORY;
	}
	if (reason) {
		ss_session_freeze(s, reason);
		return;
	}
	local_bh_disable();
	ss_tcp_output(s, flags);
	local_bh_enable();
	ss_tcp_publish_settings(s);
}

static void ss_tcp_look_again(struct ss_session *s)
{
	ss_tcp_service(s, MSG_MORE);
}

/* A peer on this host counts routers by the hop limit, so one tag must have only one. */
static bool ss_tcp_follows_option(const struct ss_session *s, int level, int name)
{
	if ((level == SOL_IP && name == IP_TTL) || (level == SOL_IPV6 && name == IPV6_UNICAST_HOPS))
		return ss_session_is_live(s) && !READ_ONCE(s->tag);
	return level == SOL_TCP &&
	       (name == TCP_NODELAY || name == TCP_CORK || name == TCP_QUICKACK ||
		name == TCP_KEEPIDLE || name == TCP_KEEPINTVL || name == TCP_KEEPCNT ||
		name == TCP_USER_TIMEOUT || name == TCP_LINGER2 || name == TCP_NOTSENT_LOWAT);
}

/* The kernel has noted the option; do what it would have done with its queues. */
static bool ss_tcp_option_changed(struct ss_session *s, int level, int name)
{
	const struct tcp_sock *tp = tcp_sk(s->sk);
	bool slow, quick;

	if (level != SOL_TCP)
		return false;
	slow = lock_sock_fast(s->sk);
	quick = name == TCP_QUICKACK && !inet_csk_in_pingpong_mode(s->sk) && ss_tcp_owes_ack(tp);
	if (ss_session_is_live(s)) {
		ss_tcp(s)->flush |= name == TCP_NODELAY && (tp->nonagle & TCP_NAGLE_OFF);
		ss_tcp_service(s, quick ? MSG_SPLITSTACK_ACK : 0);
	}
	unlock_sock_fast(s->sk, slow);
	return true;
}

/*
 * TCP signals at once if the new mark is reached, so it must see the unread bytes.
 * The socket is locked, but a BPF program may be in a softirq and can only freeze.
 */
static int ss_tcp_set_rcvlowat(struct sock *sk, int value)
{
	struct ss_session *s = ss_table_find(sk);

	if (value != 1)
		ss_cause_blame(s, ss_cause_option(SOL_SOCKET, SO_RCVLOWAT));
	if (s && value == 1 && ss_session_unread(s))
		ss_native(sk)->data_ready(sk);
	else if (s && value != 1 && has_current_bpf_ctx())
		ss_session_freeze(s, SPLITSTACK_REASON_OPTION);
	else if (s && value != 1)
		ss_session_recall_locked(s, SPLITSTACK_REASON_OPTION);
	return ss_native(sk)->ops->set_rcvlowat(sk, value);
}

/* Is there room to send, or enough of it @to_wake a writer? Needs no lock. */
bool ss_tcp_has_room(const struct sock *sk, const struct ss_slot *slot, bool to_wake)
{
	const struct ss_channel *channel = ss_slot_sender(slot);
	u32 tail = READ_ONCE(slot->tx.tail);

	if (channel)
		return channel->ops->has_room(channel, to_wake);
	return ss_slot_written_since(slot, tail) <
	       ss_tcp_send_limit(sk, READ_ONCE(slot->sent) - tail, to_wake);
}

static __poll_t ss_tcp_poll_slot(struct socket *sock, const struct ss_slot *slot, __poll_t mask,
				 bool waits)
{
	struct ss_channel *channel = ss_slot_channel(slot);
	struct sock *sk = sock->sk;

	if (unlikely(channel) && waits)
		channel->ops->watch(channel, EPOLLIN);
	if (ss_slot_unread(slot) + (unlikely(channel) ? channel->ops->promise(channel, 1) : 0) >=
	    sock_rcvlowat(sk, 0, INT_MAX)) {
		sock_rps_record_flow(sk);	/* we may not see the read that follows */
		mask |= EPOLLIN | EPOLLRDNORM;
	}
	if (ss_tcp_has_room(sk, slot, true) || (READ_ONCE(sk->sk_shutdown) & SEND_SHUTDOWN))
		return mask;

	sk_set_bit(SOCKWQ_ASYNC_NOSPACE, sk);
	set_bit(SOCK_NOSPACE, &sock->flags);
	smp_mb__after_atomic(); /* pairs with (G), and with a channel's taking over */
	channel = ss_slot_sender(slot);
	if (channel)
		channel->ops->watch(channel, EPOLLOUT);
	return ss_tcp_has_room(sk, slot, true) ? mask : mask & ~(EPOLLOUT | EPOLLWRNORM);
}

/*
 * Data that moves between ring and queue is in its new place before it leaves
 * the old. So asking the kernel and then the slot misses nothing, unless the slot
 * has changed meanwhile.
 */
static __poll_t ss_tcp_poll(struct file *file, struct socket *sock, poll_table *wait)
{
	struct ss_session *s = ss_table_find(sock->sk);
	/* A caller with a table may go to sleep, and one without is only looking. */
	bool waits = wait && (poll_requested_events(wait) & (EPOLLIN | EPOLLRDNORM));
	const struct ss_slot *before, *slot;
	u32 generation;
	__poll_t mask;

	if (!s)
		return tcp_poll(file, sock, wait);
	sock_poll_wait(file, sock, wait);
	rcu_read_lock();
	slot = rcu_dereference(s->slot);
	do {
		before = slot;
		generation = slot ? READ_ONCE(slot->generation) : 0;
		smp_rmb(); /* the slot, then the socket */
		mask = tcp_poll(file, sock, NULL);
		smp_rmb(); /* the socket, then the slot */
		if (slot)
			mask = ss_tcp_poll_slot(sock, slot, mask, waits);
		smp_rmb(); /* its contents, then whether it is still the session's */
		slot = rcu_dereference(s->slot);
		smp_rmb(); /* the comparison lets the compiler drop the dependency on @slot */
	} while (slot != before || (slot && READ_ONCE(slot->generation) != generation));
	rcu_read_unlock();
	return mask;
}

static int ss_tcp_queue_length(struct ss_session *s, unsigned int cmd)
{
	struct ss_slot *slot = ss_session_slot(s);
	const struct ss_channel *channel = slot->channel;
	u32 backlog = channel ? channel->ops->backlog(channel) : 0;

	ss_tcp_reclaim(s);
	switch (cmd) {
	case SIOCINQ:
		return ss_ring_used(&slot->rx) + ss_tcp_queued(tcp_sk(s->sk)) +
		       (channel ? channel->ops->promise(channel, U32_MAX) : 0);
	case SIOCOUTQ:
		return ss_ring_used(&slot->tx) + backlog;
	case SIOCOUTQNSD:
		return slot->tx.head - slot->sent + backlog;
	}
	return 0;	/* SIOCATMARK: urgent data is a recall */
}

static int ss_tcp_ioctl(struct ss_session *s, unsigned int cmd)
{
	bool slow;
	int len;

	if (cmd != SIOCINQ && cmd != SIOCOUTQ && cmd != SIOCOUTQNSD && cmd != SIOCATMARK)
		return -ENOIOCTLCMD;
	slow = lock_sock_fast(s->sk);
	len = ss_session_is_live(s) ? ss_tcp_queue_length(s, cmd) : -EAGAIN;
	unlock_sock_fast(s->sk, slow);
	return len;
}

/* TCP fills @info from its empty queues; add what is in the TX ring. */
static int ss_tcp_get_info(struct ss_session *s, struct socket *sock,
			   struct tcp_info __user *info, int __user *len)
{
	bool slow = lock_sock_fast(sock->sk);
	u32 unacked = 0, notsent = 0;
	int size, err;

	if (ss_session_slot(s)) {
		notsent = ss_tcp_queue_length(s, SIOCOUTQNSD);
		unacked = ss_tcp(s)->packets_out;
	}
	unlock_sock_fast(sock->sk, slow);

	err = ss_native_ops(sock)->getsockopt(sock, SOL_TCP, TCP_INFO, (char __user *)info, len);
	if (err)
		return err;
	if (get_user(size, len) ||
	    (unacked && size >= offsetofend(struct tcp_info, tcpi_unacked) &&
	     put_user(unacked, &info->tcpi_unacked)) ||
	    (notsent && size >= offsetofend(struct tcp_info, tcpi_notsent_bytes) &&
	     put_user(notsent, &info->tcpi_notsent_bytes)))
		return -EFAULT;
	return 0;
}

static int ss_tcp_getsockopt(struct ss_session *s, struct socket *sock, int level, int name,
			     char __user *value, int __user *len)
{
	bool receives = level == SOL_TCP && name == TCP_ZEROCOPY_RECEIVE;

	if (level == SOL_TCP && name == TCP_INFO)
		return ss_tcp_get_info(s, sock, (struct tcp_info __user *)value, len);
	if (receives)
		ss_cause_blame(s, ss_cause_option(level, name));
	return ss_session_call(receives ? s : NULL,
			       ss_native_ops(sock)->getsockopt(sock, level, name, value, len));
}

/* Would a call that has moved some bytes stop here, short of an error? */
static bool ss_tcp_rest_is_cut(const struct sock *sk)
{
	return READ_ONCE(sk->sk_err) || READ_ONCE(sk->sk_state) == TCP_CLOSE;
}

static int ss_tcp_defer_error(struct sock *sk, int err)
{
	if (err == -ECONNRESET || err == -ETIMEDOUT || err == -ECONNABORTED ||
	    err == -EHOSTUNREACH || err == -ENETUNREACH)
		cmpxchg(&sk->sk_err, 0, -err);
	return 0;
}

/* A send by the kernel. @s may be NULL. */
int ss_tcp_sendmsg(struct ss_session *s, struct socket *sock, struct msghdr *msg, size_t len)
{
	bool rest = msg->msg_flags & MSG_SPLITSTACK_REST;

	if (rest && ss_tcp_rest_is_cut(sock->sk))
		return 0;
	msg->msg_flags = (msg->msg_flags & ~SS_MSG_FLAGS) | (rest ? MSG_NOSIGNAL : 0);
	return ss_session_call(s, ss_native_ops(sock)->sendmsg(sock, msg, len));
}

static void ss_tcp_woken(struct ss_session *s)
{
	if (unlikely(ss_sock_has_error(s->sk)))
		ss_session_service(s);
}

/* A read that has bytes already does not go past the urgent mark. */
static bool ss_tcp_is_at_mark(struct ss_session *s)
{
	const struct tcp_sock *tp = tcp_sk(s->sk);

	ss_session_recall(s, SPLITSTACK_REASON_CALL);
	return READ_ONCE(tp->urg_data) && READ_ONCE(tp->urg_seq) == READ_ONCE(tp->copied_seq);
}

/* Data that came before an error is still read, so test for the error only at its end. */
static bool ss_tcp_rest_is_read(struct ss_session *s)
{
	return ss_tcp_is_at_mark(s) ||
	       (ss_tcp_rest_is_cut(s->sk) && skb_queue_empty_lockless(&s->sk->sk_receive_queue));
}

static int ss_tcp_recvmsg(struct ss_session *s, struct socket *sock, struct msghdr *msg, size_t len,
			  int flags)
{
	if ((flags & MSG_SPLITSTACK_REST) && ss_tcp_rest_is_read(s))
		return 0;
	return ss_session_recvmsg(s, sock, msg, len, flags);
}

static void ss_tcp_set_traps(struct ss_native *native)
{
	native->traps.poll = ss_tcp_poll;
	native->traps.splice_read = ss_tcp_splice_read;
	native->traps.set_rcvlowat = ss_tcp_set_rcvlowat;
}

static bool ss_tcp_is_open(const struct sock *sk)
{
	return sk->sk_state == TCP_ESTABLISHED;
}

static bool ss_tcp_is_busy(const struct sock *sk)
{
	return (u64)READ_ONCE(tcp_sk(sk)->data_segs_in) + READ_ONCE(tcp_sk(sk)->data_segs_out) >=
	       SS_ATTACH_SEGMENTS;
}

static void ss_tcp_imported(struct ss_session *s)
{
	struct sock *sk = s->sk;

	smp_mb(); /* either we see SOCK_NOSPACE, or ss_tcp_poll() sees the slot gone */
	if (test_bit(SOCK_NOSPACE, &sk->sk_socket->flags)) {
		sk_set_bit(SOCKWQ_ASYNC_NOSPACE, sk);
		sk->sk_write_space(sk);
	}
	if (READ_ONCE(sk->sk_rcvlowat) > 1 && tcp_epollin_ready(sk, READ_ONCE(sk->sk_rcvlowat)))
		sk->sk_data_ready(sk);
}

static bool ss_tcp_count(struct ss_session *s)
{
	ss_tcp_reclaim(s);
	return false;
}

static void ss_tcp_describe(const struct ss_session *s, struct splitstack_session *to)
{
	const struct tcp_sock *tp = tcp_sk(s->sk);
	/* TCP counts a FIN as a byte received, whether or not it is still to be read. */
	u32 unread = data_race(tp->rcv_nxt - tp->copied_seq) ?: sock_flag(s->sk, SOCK_DONE);

	to->tx_total = max_t(s64, READ_ONCE(tp->bytes_sent) - READ_ONCE(tp->bytes_retrans),
			     to->tx_bytes);
	to->rx_total = max_t(s64, READ_ONCE(tp->bytes_received) - unread - to->rx_queued,
			     to->rx_bytes);
}

const struct ss_proto ss_tcp_proto = {
	.protocol = IPPROTO_TCP,
	.is_stream = true,
	.flags = ~SPLITSTACK_MIGRATE_CAPTURE,
	.is_open = ss_tcp_is_open,
	.is_busy = ss_tcp_is_busy,
	.refusal = ss_tcp_refusal,
	.afford = ss_tcp_afford,
	.export = ss_tcp_export,
	.start = ss_tcp_look_again,
	.reclaim = ss_tcp_reclaim,
	.count = ss_tcp_count,
	.service = ss_tcp_look_again,
	.expire = ss_tcp_expire,
	.import = ss_tcp_import,
	.imported = ss_tcp_imported,
	.ingress_ipv4 = ss_tcp_ingress_ipv4,
	.ingress_ipv6 = ss_tcp_ingress_ipv6,
	.after_ip = ss_tcp_after_ip,
	.data_ready = ss_tcp_data_ready,
	.write_space = ss_tcp_write_space,
	.backlog_rcv = ss_tcp_backlog_rcv,
	.describe = ss_tcp_describe,
	.set_traps = ss_tcp_set_traps,
	.follows_option = ss_tcp_follows_option,
	.option_changed = ss_tcp_option_changed,
	.getsockopt = ss_tcp_getsockopt,
	.queue_length = ss_tcp_ioctl,
	.has_room = ss_tcp_has_room,
	.serve_send = ss_tcp_serve_send,
	.serve_receive = ss_tcp_serve_receive,
	.woken = ss_tcp_woken,
	.recvmsg = ss_tcp_recvmsg,
	.defer_error = ss_tcp_defer_error,
};
