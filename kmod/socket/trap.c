// SPDX-License-Identifier: GPL-2.0
/*
 * The socket's operations from its first migration on. One that needs the
 * session recalls it and then calls the kernel's own. The traps stay when the
 * session is in the kernel, since callers load the table without a lock.
 *
 * A trap may find no session, and then passes the call through: see socket/untrapped.c.
 * The operations for in-kernel readers (read_sock and the like) are not trapped.
 * Their users set sk_user_data first, which sends the session back to the kernel.
 */
#include <linux/module.h>
#include <linux/sockios.h>

#include "core/cause.h"
#include "core/table.h"
#include "socket/socket.h"
#include "tcp/tcp.h"
#include "udp/udp.h"

#define ss_trap_call(sock, cause, call)	ss_session_call(ss_trap_blame((sock)->sk, cause), call)

static struct ss_session *ss_trap_blame(const struct sock *sk, u32 cause)
{
	struct ss_session *s = ss_table_find(sk);

	ss_cause_blame(s, cause);
	return s;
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
	base = ss_native_ops(sock);
	/* An untrapped caller had kTLS copy the traps, for all time. */
	if (sock->ops != &ss_native(sk)->traps)
		__module_get(THIS_MODULE);
	if (!s)
		return base->release(sock);
	sock_hold(sk);
	ss_untrapped_forget(s);
	ss_session_end(s);
	ret = base->release(sock);
	ss_session_restore_callbacks(sk);
	sock_put(sk);
	module_put(base->owner);
	return ret;
}

static int ss_trap_connect(struct socket *sock, struct sockaddr_unsized *addr, int len, int flags)
{
	return ss_trap_call(sock, SPLITSTACK_CAUSE_CONNECT,
			    ss_native_ops(sock)->connect(sock, addr, len, flags));
}

/* A socket that was disconnected may listen; its children get no traps. */
static int ss_trap_accept(struct socket *sock, struct socket *child, SS_ACCEPT_PARAMETERS)
{
	const struct proto_ops *base = ss_native_ops(sock);

	/* kernel_accept() sets them afterwards. */
	if (child->ops) {
		__module_get(base->owner);
		module_put(child->ops->owner);
		child->ops = base;
	}
	return ss_accept(base, sock, child);
}

static int ss_trap_shutdown(struct socket *sock, int how)
{
	return ss_trap_call(sock, SPLITSTACK_CAUSE_SHUTDOWN,
			    ss_native_ops(sock)->shutdown(sock, how));
}

static int ss_trap_gettstamp(struct socket *sock, void __user *stamp, bool timeval, bool time32)
{
	return ss_trap_call(sock, SS_CAUSE(IOCTL, SIOCGSTAMP_OLD),
			    ss_native_ops(sock)->gettstamp(sock, stamp, timeval, time32));
}

static int ss_trap_ioctl(struct socket *sock, unsigned int cmd, unsigned long arg)
{
	struct ss_session *s = ss_table_find(sock->sk);
	int len = s ? s->proto->queue_length(s, cmd) : -ENOIOCTLCMD;

	if (len >= 0)
		return put_user(len, (int __user *)arg);
	if (len == -ENOIOCTLCMD)
		return ss_native_ops(sock)->ioctl(sock, cmd, arg);
	return ss_trap_call(sock, SS_CAUSE(IOCTL, (u16)cmd),
			    ss_native_ops(sock)->ioctl(sock, cmd, arg));
}

/* This comes with the socket locked or not, so it can only freeze. */
static int ss_trap_set_peek_off(struct sock *sk, int value)
{
	ss_trap_blame(sk, ss_cause_option(SOL_SOCKET, SO_PEEK_OFF));
	ss_session_freeze_sock(sk, SPLITSTACK_REASON_OPTION);
	return ss_native(sk)->ops->set_peek_off(sk, value);
}

/* Options that a migrated session follows, as it reads them from the socket. */
static bool ss_trap_option_is_followed(const struct ss_session *s, int level, int name)
{
	return level == SOL_SOCKET || (level == SOL_IP && name == IP_TOS) ||
	       (level == SOL_IPV6 && name == IPV6_TCLASS) ||
	       s->proto->follows_option(s, level, name);
}

/* Options that copy or replace the socket's operations. */
static bool ss_trap_option_takes_ops(int level, int name)
{
	return (level == SOL_TCP && name == TCP_ULP) ||
	       (level == SOL_IPV6 && name == IPV6_ADDRFORM);
}

static void ss_trap_retire(struct ss_session *s, struct socket *sock)
{
	const struct ss_native *native = ss_native(s->sk);

	lock_sock(s->sk);
	s->retired = true;
	ss_untrapped_watch(s);
	if (sock->ops == &native->traps)
		WRITE_ONCE(sock->ops, native->ops);
	release_sock(s->sk);
}

static int ss_trap_setsockopt(struct socket *sock, int level, int name, sockptr_t value,
			      unsigned int len)
{
	struct ss_session *s = ss_table_find(sock->sk);
	const struct proto_ops *base = ss_native_ops(sock);
	int ret;

	if (s && ss_trap_option_is_followed(s, level, name)) {
		ret = base->setsockopt(sock, level, name, value, len);
		if (READ_ONCE(s->state) != SS_IN_KERNEL &&
		    (ret || !s->proto->option_changed || !s->proto->option_changed(s, level, name)))
			ss_session_service(s);
		return ret;
	}

	ss_cause_blame(s, ss_cause_option(level, name));
	ss_session_enter(s, SPLITSTACK_REASON_OPTION);
	if (s && ss_trap_option_takes_ops(level, name))
		ss_trap_retire(s, sock);
	ret = base->setsockopt(sock, level, name, value, len);
	ss_session_leave(s);
	return ret;
}

static int ss_trap_getsockopt(struct socket *sock, int level, int name, char __user *value,
			      int __user *len)
{
	struct ss_session *s;
	int size;

	/* Netfilter would bring it there too, but under the socket's lock and a global one. */
	if (level == SOL_IP && name == SPLITSTACK_SO_CALL)
		return get_user(size, len) ?: ss_command_by_socket(sock->sk, name, value, &size);
	s = ss_table_find(sock->sk);
	if (s && s->proto->getsockopt)
		return s->proto->getsockopt(s, sock, level, name, value, len);
	return ss_native_ops(sock)->getsockopt(sock, level, name, value, len);
}

/* The result of a call with @flags, which may be the rest of one that has moved data. */
static int ss_trap_result(struct socket *sock, int flags, int ret)
{
	if (unlikely(flags & MSG_SPLITSTACK_REST) && ret < 0 && ret != -SPLITSTACK_ERING)
		return ss_native(sock->sk)->proto->defer_error(sock->sk, ret);
	return ret;
}

/* The kernel has what is left of a receive, after @done bytes. */
static int ss_trap_receive_rest(struct ss_session *s, struct socket *sock, struct msghdr *msg,
				size_t len, int flags, int done)
{
	int ret;

	/* An attachment's datagrams are read in this way with no recall. */
	if (ss_session_is_out(s) && (s->proto->is_stream || !ss_session_is_attached(s)))
		ss_cause_blame(s, ss_serve_receive_cause(s, len, flags));
	flags |= done ? MSG_SPLITSTACK_REST : 0;
	ret = ss_trap_result(sock, flags, s->proto->recvmsg(s, sock, msg, len - done, flags));
	return done + ss_session_count_kernel(flags & MSG_PEEK ? NULL : s, ret);
}

static int ss_trap_recvmsg(struct socket *sock, struct msghdr *msg, size_t len, int flags)
{
	struct ss_session *s = ss_table_find(sock->sk);
	int err, done = 0;

	if (!s)
		return ss_session_recvmsg(NULL, sock, msg, len, flags);
	ss_session_count_call(s, sock);
	sock_rps_record_flow(sock->sk);
	if (ss_session_serves(s))
		err = ss_serve_receive(s, sock, msg, len, flags, &done);
	else if (flags & MSG_SPLITSTACK)
		err = ss_wait_to_receive(s, sock, flags) ?: -EOPNOTSUPP;
	else
		err = -EOPNOTSUPP;
	if (err == -SPLITSTACK_ERING && !s->proto->is_stream)
		return ss_trap_result(sock, flags, s->proto->serve_receive(s, msg, len, flags));
	if (err == -EOPNOTSUPP)
		return ss_trap_receive_rest(s, sock, msg, len, flags, done);
	return done ?: ss_trap_result(sock, flags, err);
}

static int ss_trap_send(struct socket *sock, struct msghdr *msg, size_t len, bool by_reference)
{
	struct ss_session *s = ss_table_find(sock->sk);
	int flags = msg->msg_flags, err = -EOPNOTSUPP, done = 0;

	if (s)
		ss_session_count_call(s, sock);
	if (s && ss_session_serves(s)) {
		err = ss_serve_send(s, sock, msg, by_reference);
		done = len - msg_data_left(msg);
	} else if (s && (flags & MSG_SPLITSTACK)) {
		err = ss_wait_to_send(s, sock, flags) ?: -EOPNOTSUPP;
	}
	if (err != -EOPNOTSUPP)
		return done ?: ss_trap_result(sock, flags, err);
	if (s && ss_session_is_out(s))
		ss_cause_blame(s, ss_serve_send_cause(s, msg, by_reference));
	flags |= done ? MSG_SPLITSTACK_REST : 0;
	msg->msg_flags = flags;
	err = ss_session_count_kernel(s, ss_tcp_sendmsg(s, sock, msg, len - done));
	return done + ss_trap_result(sock, flags, err);
}

static ssize_t ss_trap_sendpage(struct socket *sock, struct page *page, int offset, size_t len,
				int flags)
{
	struct bio_vec piece = { .bv_page = page, .bv_len = len, .bv_offset = offset };
	struct msghdr msg = { .msg_flags = flags & ~MSG_SENDPAGE_NOTLAST };
	struct ss_session *s = ss_table_find(sock->sk);

	if (s && !ss_session_serves(s))
		ss_session_count_call(s, sock);
	if (!s || !ss_session_serves(s))
		return ss_trap_call(sock, SPLITSTACK_CAUSE_SPLICE,
				    ss_sendpage(ss_native_ops(sock), sock, page, offset, len,
						flags));
	sock_rps_record_flow(sock->sk);
	msg.msg_flags |= flags & MSG_SENDPAGE_NOTLAST ? MSG_MORE : 0;
	iov_iter_bvec(&msg.msg_iter, ITER_SOURCE, &piece, 1, len);
	return ss_trap_send(sock, &msg, len, true);
}

/* A file has ended early, so no more is to come after all. */
static void ss_trap_splice_eof(struct socket *sock)
{
	ss_tcp_doorbell(sock->sk, 0);
	ss_splice_eof(ss_native_ops(sock), sock);
}

/* Only a stream has a TX ring, and so a doorbell and a wait for room. */
static int ss_trap_sendmsg_stream(struct socket *sock, struct msghdr *msg, size_t len)
{
	sock_rps_record_flow(sock->sk);
	if (msg->msg_flags & MSG_SPLITSTACK) {
		ss_tcp_doorbell(sock->sk, len ? 0 : msg->msg_flags);
		if (!len)
			return 0;
	}
	return ss_trap_send(sock, msg, len, msg->msg_flags & MSG_SPLICE_PAGES);
}

static void ss_trap_build(struct ss_native *native)
{
	native->traps = *native->ops;
	native->traps.owner = THIS_MODULE;
	native->traps.release = ss_trap_release;
	native->traps.connect = ss_trap_connect;
	native->traps.accept = ss_trap_accept;
	native->traps.shutdown = ss_trap_shutdown;
	native->traps.gettstamp = ss_trap_gettstamp;
	native->traps.ioctl = ss_trap_ioctl;
	native->traps.setsockopt = ss_trap_setsockopt;
	native->traps.getsockopt = ss_trap_getsockopt;
	native->traps.recvmsg = ss_trap_recvmsg;
	if (native->traps.set_peek_off)
		native->traps.set_peek_off = ss_trap_set_peek_off;
	if (native->proto->is_stream) {
		native->traps.sendmsg = ss_trap_sendmsg_stream;
		ss_set_splice_eof(&native->traps, ss_trap_splice_eof);
		ss_set_sendpage(&native->traps, ss_trap_sendpage);
	}
	native->proto->set_traps(native);
}

/* False once kTLS, a sockmap, a tunnel or a storage driver has taken the socket over. */
bool ss_trap_is_plain(const struct socket *sock)
{
	const struct sock *sk = sock->sk;
	const struct ss_native *native = ss_native(sk);

	return (sock->ops == native->ops || sock->ops == &native->traps) &&
	       sk->sk_prot == native->prot && !ss_sock_is_taken(sk) &&
	       sk->sk_data_ready == native->data_ready &&
	       sk->sk_write_space == native->write_space &&
	       sk->sk_state_change == native->state_change &&
	       sk->sk_error_report == native->error_report;
}

/* The kernel exports few of a socket's functions, so learn them from a sample. */
static int ss_trap_learn(int family, const struct ss_proto *proto)
{
	struct ss_native *native = &ss_natives[family == AF_INET6][proto->is_stream];
	struct socket *sock;
	int err;

	err = sock_create_kern(&init_net, family, proto->is_stream ? SOCK_STREAM : SOCK_DGRAM, 0,
			       &sock);
	if (err)
		return err == -EAFNOSUPPORT ? 0 : err;	/* IPv6 may be off */
	native->ops = sock->ops;
	native->prot = sock->sk->sk_prot;
	native->data_ready = sock->sk->sk_data_ready;
	native->write_space = sock->sk->sk_write_space;
	native->state_change = sock->sk->sk_state_change;
	native->error_report = sock->sk->sk_error_report;
	native->proto = proto;
	ss_trap_build(native);
	sock_release(sock);
	return 0;
}

int ss_trap_init(void)
{
	return ss_trap_learn(AF_INET, &ss_tcp_proto) ?: ss_trap_learn(AF_INET, &ss_udp_proto) ?:
	       ss_trap_learn(AF_INET6, &ss_tcp_proto) ?: ss_trap_learn(AF_INET6, &ss_udp_proto);
}
