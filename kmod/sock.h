/* SPDX-License-Identifier: GPL-2.0 */
/* Questions about a socket of either protocol. */
#ifndef SS_SOCK_H
#define SS_SOCK_H

#include <linux/sock_diag.h>
#include <net/ipv6.h>

/* Either makes poll report EPOLLERR, which would end every wait at once. */
static inline bool ss_sock_has_error(const struct sock *sk)
{
	return READ_ONCE(sk->sk_err) || !skb_queue_empty_lockless(&sk->sk_error_queue);
}

/* Flags that neither protocol follows. */
#define SS_SOCK_KERNEL_FLAGS	(BIT(SOCK_RCVMARK) | BIT(SOCK_WIFI_STATUS) | BIT(SOCK_NOFCS) | \
				 BIT(SOCK_TXTIME) | BIT(SOCK_LOCALROUTE))

/* A sockmap, a tunnel or a storage driver takes a socket without passing the traps. */
static inline bool ss_sock_is_taken(const struct sock *sk)
{
	return READ_ONCE(sk->sk_user_data);
}

/*
 * SOL_SOCKET options pass the traps, so each packet tests for those that matter. A close can
 * pass them too (see socket/untrapped.c), and leaves no struct socket to look at.
 */
static inline bool ss_sock_wants_kernel(const struct sock *sk)
{
	return READ_ONCE(sk->sk_tsflags) || READ_ONCE(sk->sk_peek_off) >= 0 ||
	       (READ_ONCE(sk->sk_flags) & (SS_SOCK_KERNEL_FLAGS | BIT(SOCK_TIMESTAMP) |
					   BIT(SOCK_RCVTSTAMP) | BIT(SOCK_RXQ_OVFL) |
					   BIT(SOCK_DEAD)));
}

/*
 * lock_sock(), for a worker: the owner may be waiting for a page that never comes.
 * *reserved says that the socket has been locked for this worker already.
 */
static inline bool ss_sock_trylock(struct sock *sk, bool *reserved)
{
	bool vacant;

	spin_lock_bh(&sk->sk_lock.slock);
	vacant = *reserved || !sock_owned_by_user_nocheck(sk);
	*reserved = false;
	if (vacant)
		sk->sk_lock.owned = 1;
	spin_unlock_bh(&sk->sk_lock.slock);
	if (vacant)
		mutex_acquire(&sk->sk_lock.dep_map, 0, 1, _RET_IP_);
	return vacant;
}

static inline u64 ss_sock_cookie(struct sock *sk)
{
	u32 cookie[2];

	sock_diag_save_cookie(sk, cookie);
	return (u64)cookie[1] << 32 | cookie[0];
}

/* Whether a connected socket's packets are IPv4. */
static inline bool ss_sock_is_ipv4(const struct sock *sk)
{
	return sk->sk_family == AF_INET || ipv6_addr_v4mapped(&sk->sk_v6_daddr);
}

static inline void ss_sock_addresses(const struct sock *sk, struct in6_addr *local,
				     struct in6_addr *peer)
{
	if (sk->sk_family == AF_INET6) {
		*local = sk->sk_v6_rcv_saddr;
		*peer = sk->sk_v6_daddr;
	} else {
		ipv6_addr_set_v4mapped(sk->sk_rcv_saddr, local);
		ipv6_addr_set_v4mapped(sk->sk_daddr, peer);
	}
}

#endif
