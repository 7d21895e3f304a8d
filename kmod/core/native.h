/* SPDX-License-Identifier: GPL-2.0 */
#ifndef SS_NATIVE_H
#define SS_NATIVE_H

#include <net/sock.h>

/*
 * The kernel's own functions for one protocol in one address family, which it does not
 * export, and the traps that stand in front of them. socket/trap.c fills these in.
 */
struct ss_native {
	const struct proto_ops *ops;
	const struct proto *prot;
	void (*data_ready)(struct sock *sk);
	void (*write_space)(struct sock *sk);
	void (*state_change)(struct sock *sk);
	void (*error_report)(struct sock *sk);
	const struct ss_proto *proto;
	struct proto_ops traps;
};

extern struct ss_native ss_natives[2][2];

static inline const struct ss_native *ss_native(const struct sock *sk)
{
	return &ss_natives[sk->sk_family == AF_INET6][sk->sk_type == SOCK_STREAM];
}

static inline const struct proto_ops *ss_native_ops(const struct socket *sock)
{
	return ss_native(sock->sk)->ops;
}

#endif
