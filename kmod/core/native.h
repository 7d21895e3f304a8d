/* SPDX-License-Identifier: GPL-2.0 */
#ifndef SS_KIND_H
#define SS_KIND_H

#include <net/sock.h>

/* One of TCP and UDP over one of IPv4 and IPv6, as the kernel makes its sockets. */
struct ss_kind {
	const struct proto_ops *ops;
	const struct proto *prot;
	void (*data_ready)(struct sock *sk);
	void (*state_change)(struct sock *sk);
	void (*error_report)(struct sock *sk);
	struct proto_ops traps;
};

extern struct ss_kind ss_kinds[2][2];

static inline const struct ss_kind *ss_kind(const struct sock *sk)
{
	return &ss_kinds[sk->sk_family == AF_INET6][sk->sk_type == SOCK_STREAM];
}

bool ss_kind_is_known(const struct sock *sk);
bool ss_kind_is_plain(const struct socket *sock);
int ss_kind_init(void);

#endif
