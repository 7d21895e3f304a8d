// SPDX-License-Identifier: GPL-2.0
/* The TCP traps that answer from the rings: readiness, queue lengths, doorbell and wait. */
#include <asm/ioctls.h>
#include <linux/sockios.h>
#include <net/busy_poll.h>

#include "compat.h"
#include "core/table.h"
#include "socket/trap.h"
#include "socket/wait.h"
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

/* The kernel has noted the option; do what it would have done with its queues. */
void ss_tcp_option_changed(struct ss_session *s, int name)
{
	const struct tcp_sock *tp = tcp_sk(s->sk);
	bool slow = lock_sock_fast(s->sk);
	bool quick = name == TCP_QUICKACK && !inet_csk_in_pingpong_mode(s->sk);

	if (ss_session_is_live(s)) {
		s->tcp.flush |= name == TCP_NODELAY && (tp->nonagle & TCP_NAGLE_OFF);
		ss_tcp_service(s, quick ? MSG_SPLITSTACK_ACK : 0);
	}
	unlock_sock_fast(s->sk, slow);
}

/* The kernel's rule: a third of the send buffer is free, and little is unsent. */
bool ss_tcp_is_writable(const struct sock *sk, const struct ss_slot *slot)
{
	u64 queued = ss_slot_written_since(slot, READ_ONCE(slot->tx.tail));
	u64 unsent = ss_slot_written_since(slot, READ_ONCE(slot->sent));

	if (unlikely(ss_lane_is_open_from(slot)))
		return ss_lane_is_writable(slot->lane);
	return queued + queued / 2 < READ_ONCE(sk->sk_sndbuf) &&
	       2 * unsent < tcp_notsent_lowat(tcp_sk(sk));
}

static void ss_tcp_ask_for_space(struct socket *sock, const struct ss_slot *slot)
{
	sk_set_bit(SOCKWQ_ASYNC_NOSPACE, sock->sk);
	set_bit(SOCK_NOSPACE, &sock->flags);
	smp_mb__after_atomic(); /* pairs with (G), and with a lane's opening */
	if (unlikely(ss_lane_is_open_from(slot)))
		ss_lane_ask_for_room(slot->lane);
}

static __poll_t ss_tcp_poll_slot(struct socket *sock, const struct ss_slot *slot, __poll_t mask)
{
	struct sock *sk = sock->sk;

	if (ss_slot_unread(slot) + ss_lane_promise(slot, 1) >= sock_rcvlowat(sk, 0, INT_MAX))
		mask |= EPOLLIN | EPOLLRDNORM;
	if (ss_tcp_is_writable(sk, slot) || (READ_ONCE(sk->sk_shutdown) & SEND_SHUTDOWN))
		return mask;
	ss_tcp_ask_for_space(sock, slot);
	return ss_tcp_is_writable(sk, slot) ? mask : mask & ~(EPOLLOUT | EPOLLWRNORM);
}

/*
 * Data that moves between ring and queue is in its new place before it leaves
 * the old. So asking the kernel and then the slot misses nothing, unless the slot
 * has changed meanwhile.
 */
__poll_t ss_tcp_poll(struct file *file, struct socket *sock, poll_table *wait)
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
		if (slot && unlikely(ss_lane_of(slot)) && waits)
			ss_lane_ask_for_data(slot->lane->back);
		if (slot)
			mask = ss_tcp_poll_slot(sock, slot, mask);
		smp_rmb(); /* its contents, then whether it is still the session's */
		slot = rcu_dereference(s->slot);
	} while (slot != before || (slot && READ_ONCE(slot->generation) != generation));
	rcu_read_unlock();
	return mask;
}

static int ss_tcp_queue_length(struct ss_session *s, unsigned int cmd)
{
	struct ss_slot *slot = ss_session_slot(s);
	u32 backlog = slot->lane ? ss_lane_backlog(slot->lane) : 0;

	ss_tcp_reclaim(s);
	switch (cmd) {
	case SIOCINQ:
		return ss_ring_used(&slot->rx) + ss_lane_promise(slot, U32_MAX);
	case SIOCOUTQ:
		return ss_ring_used(&slot->tx) + backlog;
	case SIOCOUTQNSD:
		return slot->tx.head - slot->sent + backlog;
	}
	return 0;	/* SIOCATMARK: urgent data is a recall */
}

int ss_tcp_ioctl(struct socket *sock, unsigned int cmd, unsigned long arg)
{
	struct ss_session *s = ss_table_find(sock->sk);
	int ret = -1;
	bool slow;

	if (!s || (cmd != SIOCINQ && cmd != SIOCOUTQ && cmd != SIOCOUTQNSD && cmd != SIOCATMARK))
		return ss_trap_base(sock)->ioctl(sock, cmd, arg);

	slow = lock_sock_fast(s->sk);
	if (ss_session_is_live(s))
		ret = ss_tcp_queue_length(s, cmd);
	unlock_sock_fast(s->sk, slow);
	if (ret >= 0)
		return put_user(ret, (int __user *)arg);

	return ss_trap_ioctl(s, sock, cmd, arg);
}

/* TCP fills @info from its empty queues; add what is in the TX ring. */
int ss_tcp_get_info(struct socket *sock, struct tcp_info __user *info, int __user *len)
{
	struct ss_session *s = ss_table_find(sock->sk);
	bool slow = lock_sock_fast(sock->sk);
	u32 unacked = 0, notsent = 0;
	int size, err;

	if (s && ss_session_slot(s)) {
		notsent = ss_tcp_queue_length(s, SIOCOUTQNSD);
		unacked = s->tcp.packets_out;
	}
	unlock_sock_fast(sock->sk, slow);

	err = ss_trap_base(sock)->getsockopt(sock, SOL_TCP, TCP_INFO, (char __user *)info, len);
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

/* Would a call that has moved some bytes stop here, short of an error? */
static bool ss_tcp_rest_is_cut(const struct sock *sk)
{
	return READ_ONCE(sk->sk_err) || READ_ONCE(sk->sk_state) == TCP_CLOSE;
}

/* The result of a call's remainder. An error that it consumed is for the next call. */
static int ss_tcp_rest_result(struct sock *sk, int ret)
{
	if (ret >= 0 || ret == -SPLITSTACK_ERING)
		return ret;
	if (ret == -ECONNRESET || ret == -ETIMEDOUT || ret == -ECONNABORTED ||
	    ret == -EHOSTUNREACH || ret == -ENETUNREACH)
		cmpxchg(&sk->sk_err, 0, -ret);
	return 0;
}

static bool ss_tcp_has_room(const struct ss_session *s)
{
	const struct ss_slot *slot;
	bool room;

	rcu_read_lock();
	slot = rcu_dereference(s->slot);
	if (slot && ss_lane_is_open_from(slot))
		room = ss_lane_has_room(slot->lane);
	else
		room = slot && ss_slot_written_since(slot, READ_ONCE(slot->tx.tail)) <
			       READ_ONCE(s->sk->sk_sndbuf) &&
		       ss_slot_written_since(slot, READ_ONCE(slot->sent)) <
		       tcp_notsent_lowat(tcp_sk(s->sk));
	rcu_read_unlock();
	return room;
}

/*
 * A timeout covers the whole call, which only the kernel's own can ensure once
 * the call may need several waits.
 */
static bool ss_tcp_timeout_is_finite(long timeout)
{
	return timeout && timeout != MAX_SCHEDULE_TIMEOUT;
}

/* Returns 0 to have the kernel take the call. */
static int ss_tcp_wait_to_send(struct ss_session *s, struct socket *sock, int flags)
{
	long timeout = sock_sndtimeo(s->sk, flags & MSG_DONTWAIT);
	int err;

	if (!ss_tcp_has_room(s)) {
		if (!ss_session_is_lent(s) || ss_tcp_timeout_is_finite(timeout))
			return 0;
		err = ss_wait(s, sock, EPOLLOUT, timeout);
		if (err)
			return err;
	}
	return ss_session_is_lent(s) ? -SPLITSTACK_ERING : 0;
}

static noinline int ss_tcp_send(struct socket *sock, struct msghdr *msg, size_t len)
{
	struct ss_session *s = ss_table_find(sock->sk);
	int flags = msg->msg_flags, ret = 0;
	bool rest = flags & MSG_SPLITSTACK_REST;

	if (s && (flags & MSG_SPLITSTACK)) {
		ss_session_service(s);	/* a raw SO_SNDBUF may have moved the limit */
		ret = ss_tcp_wait_to_send(s, sock, flags);
	}
	if (!ret && !(rest && ss_tcp_rest_is_cut(sock->sk))) {
		msg->msg_flags = (flags & ~SS_MSG_FLAGS) | (rest ? MSG_NOSIGNAL : 0);
		ss_trap_enter(s, SPLITSTACK_REASON_CALL);
		ret = ss_trap_base(sock)->sendmsg(sock, msg, len);
		ss_trap_leave(s);
	}
	return rest ? ss_tcp_rest_result(sock->sk, ret) : ret;
}

int ss_tcp_sendmsg(struct socket *sock, struct msghdr *msg, size_t len)
{
	if (!(msg->msg_flags & MSG_SPLITSTACK))
		return ss_tcp_send(sock, msg, len);
	ss_tcp_doorbell(sock->sk, len ? 0 : msg->msg_flags);
	return len ? ss_tcp_send(sock, msg, len) : 0;
}

/* Returns 0 to have the kernel take the call. */
static int ss_tcp_wait_to_receive(struct ss_session *s, struct socket *sock, int flags)
{
	long timeout = sock_rcvtimeo(s->sk, flags & MSG_DONTWAIT);
	int err;

	if (!ss_session_is_lent(s) || ((flags & MSG_WAITALL) && ss_tcp_timeout_is_finite(timeout)))
		return 0;
	sock_rps_record_flow(s->sk);
	if (sk_can_busy_loop(s->sk))
		sk_busy_loop(s->sk, true);
	err = ss_wait(s, sock, EPOLLIN, timeout);
	if (unlikely(ss_sock_has_error(s->sk)))
		ss_session_service(s);
	return err ?: ss_session_is_lent(s) ? -SPLITSTACK_ERING : 0;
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

int ss_tcp_recvmsg(struct socket *sock, struct msghdr *msg, size_t len, int flags)
{
	struct ss_session *s = ss_table_find(sock->sk);
	bool rest = s && (flags & MSG_SPLITSTACK_REST);
	int ret = 0;

	if (s && (flags & MSG_SPLITSTACK))
		ret = ss_tcp_wait_to_receive(s, sock, flags);
	if (!ret && !(rest && ss_tcp_rest_is_read(s)))
		ret = ss_trap_recvmsg(s, sock, msg, len, flags);
	return rest ? ss_tcp_rest_result(sock->sk, ret) : ret;
}

const struct ss_proto ss_tcp_proto = {
	.refusal = ss_tcp_refusal,
	.export = ss_tcp_export,
	.import = ss_tcp_import,
	.reclaim = ss_tcp_reclaim,
	.service = ss_tcp_look_again,
	.expire = ss_tcp_expire,
};
