// SPDX-License-Identifier: GPL-2.0
/*
 * Blocking for a program: poll briefly, then sleep. The wait is for the socket
 * to be ready, wherever its session is, so a recall need not disturb it.
 */
#include <net/busy_poll.h>

#include "core/recall.h"
#include "socket/socket.h"

DEFINE_PER_CPU(u64, ss_spin_ns);

struct ss_waiter {
	struct wait_queue_entry entry;
	__poll_t events;
};

/* Only a caller who is about to sleep asks a channel's peer for a doorbell. */
static bool ss_wait_is_over(struct ss_session *s, struct socket *sock, __poll_t events,
			    bool to_sleep)
{
	poll_table sleeper = { ._key = events };

	return ss_native(s->sk)->traps.poll(sock->file, sock, to_sleep ? &sleeper : NULL) & events;
}

static bool ss_wait_spin(struct ss_session *s, u32 spin_ns)
{
	struct ss_spin spin = ss_spin_begin(spin_ns);

	while (!ss_session_has_input(s)) {
		if (!ss_session_is_live(s) || !ss_spin_goes_on(&spin))
			return false;
		if (sk_can_busy_loop(s->sk))
			sk_busy_loop(s->sk, true);
		cpu_relax();
	}
	return true;
}

/* Threads that share a socket race for its backoff, to no harm. */
static bool ss_wait_spin_if_due(struct ss_session *s)
{
	struct splitstack_backoff backoff = READ_ONCE(s->spin_backoff);
	u32 spin_ns = READ_ONCE(s->spin_max_ns);
	bool paid = false;

	if (!spin_ns || num_online_cpus() == 1)
		return false;
	if (backoff.skips) {
		backoff.skips--;
	} else {
		paid = ss_wait_spin(s, spin_ns);
		backoff = splitstack_spin_adapt(backoff, paid);
	}
	WRITE_ONCE(s->spin_backoff, backoff);
	return paid;
}

#ifdef CONFIG_NET_RX_BUSY_POLL
static bool ss_wait_polling_is_over(void *session, unsigned long start)
{
	struct ss_session *s = session;

	return ss_session_has_input(s) || !ss_session_is_live(s) || signal_pending(current) ||
	       sk_busy_loop_end(s->sk, start);
}
#endif

/* SO_BUSY_POLL is owed its time on the device's queue, whatever the spin has learnt. */
static bool ss_wait_poll_device(struct ss_session *s)
{
	if (!sk_can_busy_loop(s->sk))
		return false;
#ifdef CONFIG_NET_RX_BUSY_POLL
	napi_busy_loop(READ_ONCE(s->sk->sk_napi_id), ss_wait_polling_is_over, s,
		       READ_ONCE(s->sk->sk_prefer_busy_poll),
		       READ_ONCE(s->sk->sk_busy_poll_budget) ?: BUSY_POLL_BUDGET);
#endif
	return ss_session_has_input(s);
}

int ss_wait_wake(struct wait_queue_entry *entry, unsigned int mode, int sync, void *key)
{
	if (key && !(key_to_poll(key) & container_of(entry, struct ss_waiter, entry)->events))
		return 0;
	return autoremove_wake_function(entry, mode, sync, key);
}

static int ss_wait_sleep(struct ss_session *s, struct socket *sock, __poll_t events, long timeout)
{
	struct ss_waiter waiter = { .events = events };
	wait_queue_head_t *queue = sk_sleep(s->sk);
	int err = 0;

	init_wait(&waiter.entry);
	waiter.entry.func = ss_wait_wake;
	for (;;) {
		/* One datagram wakes one reader, as in the kernel. */
		if (s->proto->is_stream)
			prepare_to_wait(queue, &waiter.entry, TASK_INTERRUPTIBLE);
		else
			prepare_to_wait_exclusive(queue, &waiter.entry, TASK_INTERRUPTIBLE);
		if (ss_wait_is_over(s, sock, events, true))
			break;
		if (!timeout || signal_pending(current)) {
			err = timeout ? sock_intr_errno(timeout) : -EAGAIN;
			break;
		}
		timeout = schedule_timeout(timeout);
	}
	finish_wait(queue, &waiter.entry);
	return err;
}

/* Waits for EPOLLIN or EPOLLOUT. Fails as the socket's own blocking call would. */
static int ss_wait(struct ss_session *s, struct socket *sock, __poll_t events, long timeout)
{
	int err = 0;

	events |= EPOLLERR | EPOLLHUP;
	if (ss_wait_is_over(s, sock, events, false))
		return 0;
	if (!timeout)
		return -EAGAIN;
	if (events & EPOLLOUT)
		return ss_wait_sleep(s, sock, events, timeout);

	/* TCP sends no SIGIO for data that a reader is waiting for. */
	if (s->proto->is_stream)
		sk_set_bit(SOCKWQ_ASYNC_WAITDATA, s->sk);
	if (!ss_wait_poll_device(s) && !ss_wait_spin_if_due(s))
		err = ss_wait_sleep(s, sock, events, timeout);
	sk_clear_bit(SOCKWQ_ASYNC_WAITDATA, s->sk);
	return err;
}

int ss_wait_to_receive(struct ss_session *s, struct socket *sock, int flags)
{
	long timeout = sock_rcvtimeo(s->sk, flags & MSG_DONTWAIT);
	int err;

	if (!ss_session_is_out(s) ||
	    (s->proto->is_stream && (flags & MSG_WAITALL) && ss_wait_is_timed(timeout)))
		return 0;
	if (sk_can_busy_loop(s->sk))
		sk_busy_loop(s->sk, true);
	err = ss_wait(s, sock, EPOLLIN, timeout);
	if (err)
		return err;
	s->proto->woken(s);
	return ss_session_is_out(s) ? -SPLITSTACK_ERING : 0;
}

int ss_wait_to_send(struct ss_session *s, struct socket *sock, int flags)
{
	long timeout = sock_sndtimeo(s->sk, flags & MSG_DONTWAIT);
	const struct ss_slot *slot;
	bool has_room;
	int err = 0;

	ss_session_service(s);	/* a raw SO_SNDBUF may have moved the limit */
	rcu_read_lock();
	slot = rcu_dereference(s->slot);
	has_room = slot && s->proto->has_room(s->sk, slot, false);
	rcu_read_unlock();
	if (!has_room && (!ss_session_is_out(s) || ss_wait_is_timed(timeout)))
		return 0;
	if (!has_room)
		err = ss_wait(s, sock, EPOLLOUT, timeout);
	return err ?: ss_session_is_out(s) ? -SPLITSTACK_ERING : 0;
}
