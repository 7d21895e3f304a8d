// SPDX-License-Identifier: GPL-2.0
/*
 * The socket's operations from its first migration on. One that needs the
 * session recalls it and then calls the kernel's own. The traps stay when the
 * session is in the kernel, since callers load the table without a lock.
 *
 * A trap may find no session, and then passes the call through: see stray.c.
 * The operations for in-kernel readers (read_sock and the like) are not trapped.
 * Their users set sk_user_data first, which sends the session back to the kernel.
 */
#include <linux/bpf.h>
#include <linux/module.h>

#include "compat.h"
#include "control/device.h"
#include "core/table.h"
#include "socket/trap.h"
#include "socket/untrapped.h"
#include "tcp/tcp.h"
#include "udp/udp.h"

/* Keeps the session in the kernel until ss_trap_leave(). */
void ss_trap_enter(struct ss_session *s, enum splitstack_reason reason)
{
	if (!s)
		return;
	atomic_inc(&s->callers);
	/* Pairs with ss_migrate_out(): it sees this caller, or we see its state. */
	smp_mb__after_atomic();
	/* Pairs with ss_session_recall_locked(). */
	if (smp_load_acquire(&s->state) != SS_IN_KERNEL)
		ss_session_recall(s, reason);
}

void ss_trap_leave(struct ss_session *s)
{
	if (s)
		atomic_dec_return_release(&s->callers);
}

struct ss_session *ss_trap_call(struct socket *sock)
{
	struct ss_session *s = ss_table_find(sock->sk);

	ss_trap_enter(s, SPLITSTACK_REASON_CALL);
	return s;
}

int ss_trap_recvmsg(struct ss_session *s, struct socket *sock, struct msghdr *msg, size_t len,
		    int flags)
{
	int ret;

	flags &= ~SS_MSG_FLAGS;
	if (flags & MSG_ERRQUEUE)
		return ss_trap_base(sock)->recvmsg(sock, msg, len, flags);
	ss_trap_enter(s, SPLITSTACK_REASON_CALL);
	ret = ss_trap_base(sock)->recvmsg(sock, msg, len, flags);
	ss_trap_leave(s);
	return ret;
}

int ss_trap_ioctl(struct ss_session *s, struct socket *sock, unsigned int cmd, unsigned long arg)
{
	int ret;

	ss_trap_enter(s, SPLITSTACK_REASON_CALL);
	ret = ss_trap_base(sock)->ioctl(sock, cmd, arg);
	ss_trap_leave(s);
	return ret;
}

/*
 * The caller drops a hold on the owner of the socket's operations, which is this module.
 * A socket that got them from accept took that hold. One that got them with its session
 * has the session's, and still holds the owner of its first operations.
 */
static int ss_trap_release(struct socket *sock)
{
	const struct proto_ops *base;
	struct sock *sk = sock->sk;
	struct ss_session *s;
	int ret;

	/* An accept that fails early leaves a child with nothing but its parent's operations. */
	if (!sk)
		return 0;
	s = ss_table_find(sk);
	base = ss_trap_base(sock);
	/* A stray caller had kTLS copy the traps, for all time. */
	if (sock->ops != &ss_kind(sk)->traps)
		__module_get(THIS_MODULE);
	if (!s)
		return base->release(sock);
	sock_hold(sk);
	ss_session_end(s);
	ret = base->release(sock);
	ss_session_restore_callbacks(sk);
	sock_put(sk);
	module_put(base->owner);
	return ret;
}

static int ss_trap_connect(struct socket *sock, struct sockaddr_unsized *addr, int len, int flags)
{
	struct ss_session *s = ss_trap_call(sock);
	int ret = ss_trap_base(sock)->connect(sock, addr, len, flags);

	ss_trap_leave(s);
	return ret;
}

/* A socket that was disconnected may listen; its children get no traps. */
const struct proto_ops *ss_trap_spare_child(struct socket *sock, struct socket *child)
{
	const struct proto_ops *base = ss_trap_base(sock);

	/* kernel_accept() sets them afterwards. */
	if (child->ops) {
		__module_get(base->owner);
		module_put(child->ops->owner);
		child->ops = base;
	}
	return base;
}

static int ss_trap_shutdown(struct socket *sock, int how)
{
	struct ss_session *s = ss_trap_call(sock);
	int ret = ss_trap_base(sock)->shutdown(sock, how);

	ss_trap_leave(s);
	return ret;
}

static ssize_t ss_trap_splice_read(struct socket *sock, loff_t *pos, struct pipe_inode_info *pipe,
				   size_t len, unsigned int flags)
{
	struct ss_session *s = ss_trap_call(sock);
	ssize_t ret = ss_trap_base(sock)->splice_read(sock, pos, pipe, len, flags);

	ss_trap_leave(s);
	return ret;
}

static int ss_trap_gettstamp(struct socket *sock, void __user *stamp, bool timeval, bool time32)
{
	struct ss_session *s = ss_trap_call(sock);
	int ret = ss_trap_base(sock)->gettstamp(sock, stamp, timeval, time32);

	ss_trap_leave(s);
	return ret;
}

/*
 * TCP signals at once if the new mark is reached, so it must see the unread bytes.
 * The socket is locked, but a BPF program may be in a softirq and can only freeze.
 */
static int ss_trap_set_rcvlowat(struct sock *sk, int value)
{
	struct ss_session *s = ss_table_find(sk);

	if (s && value == 1 && ss_session_unread(s))
		ss_kind(sk)->data_ready(sk);
	else if (s && value != 1 && has_current_bpf_ctx())
		ss_session_freeze(s, SPLITSTACK_REASON_OPTION);
	else if (s && value != 1)
		ss_session_recall_locked(s, SPLITSTACK_REASON_OPTION);
	return ss_kind(sk)->ops->set_rcvlowat(sk, value);
}

/* This comes with the socket locked or not, so it can only freeze. */
static int ss_trap_set_peek_off(struct sock *sk, int value)
{
	ss_session_freeze_sock(sk, SPLITSTACK_REASON_OPTION);
	return ss_kind(sk)->ops->set_peek_off(sk, value);
}

/*
 * Options that a migrated session follows, as it reads them from the socket. Pairing
 * counts routers by the hop limit, so a tag must have only one.
 */
static bool ss_trap_option_is_followed(const struct ss_session *s, int level, int name)
{
	bool may_pair = sk_is_tcp(s->sk) && (!ss_session_is_live(s) || READ_ONCE(s->pairing.tag));

	switch (level) {
	case SOL_SOCKET:
		return true;
	case SOL_IP:
		return name == IP_TOS || (name == IP_TTL && !may_pair);
	case SOL_IPV6:
		return name == IPV6_TCLASS || (name == IPV6_UNICAST_HOPS && !may_pair);
	case SOL_TCP:
		return name == TCP_NODELAY || name == TCP_CORK || name == TCP_QUICKACK ||
		       name == TCP_KEEPIDLE || name == TCP_KEEPINTVL || name == TCP_KEEPCNT ||
		       name == TCP_USER_TIMEOUT || name == TCP_LINGER2 ||
		       name == TCP_NOTSENT_LOWAT;
	}
	return false;
}

/* Options that copy or replace the socket's operations. */
static bool ss_trap_option_takes_ops(int level, int name)
{
	return (level == SOL_TCP && name == TCP_ULP) ||
	       (level == SOL_IPV6 && name == IPV6_ADDRFORM);
}

static void ss_trap_retire(struct ss_session *s, struct socket *sock)
{
	const struct ss_kind *kind = ss_kind(s->sk);

	lock_sock(s->sk);
	s->retired = true;
	ss_stray_watch(s);
	if (sock->ops == &kind->traps)
		WRITE_ONCE(sock->ops, kind->ops);
	release_sock(s->sk);
}

static int ss_trap_setsockopt(struct socket *sock, int level, int name, sockptr_t value,
			      unsigned int len)
{
	struct ss_session *s = ss_table_find(sock->sk);
	const struct proto_ops *base = ss_trap_base(sock);
	int ret;

	if (s && (ss_trap_option_is_followed(s, level, name) ||
		  (sock->type == SOCK_DGRAM && ss_udp_option_is_followed(level, name)))) {
		ret = base->setsockopt(sock, level, name, value, len);
		if (READ_ONCE(s->state) == SS_IN_KERNEL)
			return ret;
		if (!ret && level == SOL_TCP)
			ss_tcp_option_changed(s, name);
		else
			ss_session_service(s);
		return ret;
	}

	ss_trap_enter(s, SPLITSTACK_REASON_OPTION);
	if (s && ss_trap_option_takes_ops(level, name))
		ss_trap_retire(s, sock);
	ret = base->setsockopt(sock, level, name, value, len);
	ss_trap_leave(s);
	return ret;
}

static int ss_trap_getsockopt(struct socket *sock, int level, int name, char __user *value,
			      int __user *len)
{
	struct ss_session *s = NULL;
	int ret, size;

	/* Netfilter would bring it there too, but under the socket's lock and a global one. */
	if (level == SOL_IP && name == SPLITSTACK_SO_CALL)
		return get_user(size, len) ?: ss_device_call(sock->sk, name, value, &size);
	if (level == SOL_TCP && name == TCP_INFO && sk_is_tcp(sock->sk))
		return ss_tcp_get_info(sock, (struct tcp_info __user *)value, len);
	if (level == SOL_TCP && name == TCP_ZEROCOPY_RECEIVE)
		s = ss_trap_call(sock);
	ret = ss_trap_base(sock)->getsockopt(sock, level, name, value, len);
	ss_trap_leave(s);
	return ret;
}

void __init ss_trap_build(struct proto_ops *traps, const struct socket *sample)
{
	*traps = *sample->ops;
	traps->owner = THIS_MODULE;
	traps->release = ss_trap_release;
	traps->connect = ss_trap_connect;
	traps->accept = ss_trap_accept;
	traps->shutdown = ss_trap_shutdown;
	traps->gettstamp = ss_trap_gettstamp;
	traps->setsockopt = ss_trap_setsockopt;
	traps->getsockopt = ss_trap_getsockopt;
	if (traps->set_peek_off)
		traps->set_peek_off = ss_trap_set_peek_off;

	if (sample->type == SOCK_DGRAM) {
		traps->poll = ss_udp_poll;
		traps->ioctl = ss_udp_ioctl;
		traps->sendmsg = ss_udp_sendmsg;
		traps->recvmsg = ss_udp_recvmsg;
		return;
	}
	traps->poll = ss_tcp_poll;
	traps->ioctl = ss_tcp_ioctl;
	traps->sendmsg = ss_tcp_sendmsg;
	traps->recvmsg = ss_tcp_recvmsg;
	traps->splice_read = ss_trap_splice_read;
	traps->set_rcvlowat = ss_trap_set_rcvlowat;
	ss_trap_set_sendpage(traps);
}
