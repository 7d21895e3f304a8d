// SPDX-License-Identifier: GPL-2.0
/* The kernel exports few of a socket's functions, so learn them from a sample of each kind. */
#include <linux/in.h>

#include "core/native.h"
#include "socket/trap.h"

struct ss_kind ss_kinds[2][2] __ro_after_init;

bool ss_kind_is_known(const struct sock *sk)
{
	if (sk->sk_family != AF_INET && sk->sk_family != AF_INET6)
		return false;
	return (sk->sk_type == SOCK_STREAM && sk->sk_protocol == IPPROTO_TCP) ||
	       (sk->sk_type == SOCK_DGRAM && sk->sk_protocol == IPPROTO_UDP);
}

/* False once kTLS, a sockmap, a tunnel or a storage driver has taken the socket over. */
bool ss_kind_is_plain(const struct socket *sock)
{
	const struct sock *sk = sock->sk;
	const struct ss_kind *kind = ss_kind(sk);

	return (sock->ops == kind->ops || sock->ops == &kind->traps) &&
	       sk->sk_prot == kind->prot && !ss_sock_is_taken(sk) &&
	       sk->sk_data_ready == kind->data_ready &&
	       sk->sk_state_change == kind->state_change &&
	       sk->sk_error_report == kind->error_report;
}

static int __init ss_kind_learn(int family, int type)
{
	struct ss_kind *kind = &ss_kinds[family == AF_INET6][type == SOCK_STREAM];
	struct socket *sock;
	int err;

	err = sock_create_kern(&init_net, family, type, 0, &sock);
	if (err)
		return err == -EAFNOSUPPORT ? 0 : err;	/* IPv6 may be off */
	kind->ops = sock->ops;
	kind->prot = sock->sk->sk_prot;
	kind->data_ready = sock->sk->sk_data_ready;
	kind->state_change = sock->sk->sk_state_change;
	kind->error_report = sock->sk->sk_error_report;
	ss_trap_build(&kind->traps, sock);
	sock_release(sock);
	return 0;
}

int __init ss_kind_init(void)
{
	return ss_kind_learn(AF_INET, SOCK_STREAM) ?: ss_kind_learn(AF_INET, SOCK_DGRAM) ?:
	       ss_kind_learn(AF_INET6, SOCK_STREAM) ?: ss_kind_learn(AF_INET6, SOCK_DGRAM);
}
