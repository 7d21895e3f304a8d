/* SPDX-License-Identifier: GPL-2.0 */
/* All that differs between kernels. Kbuild sets the HAVE_ macros. */
#ifndef SS_COMPAT_H
#define SS_COMPAT_H

#include <linux/fs.h>
#include <linux/mm.h>
#include <net/tcp.h>
#ifdef HAVE_FILELOCK_H
#include <linux/filelock.h>
#endif
#ifdef HAVE_RPS_H
#include <net/rps.h>
#endif

#ifdef HAVE_FILE_LOCK_CORE
#define ss_flock(fl, field)	((fl)->c.flc_##field)
#else
#define ss_flock(fl, field)	((fl)->fl_##field)
#endif

#ifndef HAVE_INET_FLAGS
#define inet_cmsg_flags(inet)	((inet)->cmsg_flags)
#define ss_inet_recverr(sk)	(inet_sk(sk)->recverr)
#else
#define ss_inet_recverr(sk)	inet_test_bit(RECVERR, sk)
#endif

#ifndef HAVE_INET6_FLAGS
#define ss_inet6_recverr(sk)	(inet6_sk(sk)->recverr)
#else
#define ss_inet6_recverr(sk)	inet6_test_bit(RECVERR6, sk)
#endif

/* Defines @name as an accept operation that calls the one that @choose gives. */
#ifdef HAVE_PROTO_ACCEPT_ARG
#define SS_DEFINE_ACCEPT(name, choose)							\
static int name(struct socket *sock, struct socket *child, struct proto_accept_arg *arg) \
{											\
	return choose(sock, child)->accept(sock, child, arg);				\
}
#else
#define SS_DEFINE_ACCEPT(name, choose)							\
static int name(struct socket *sock, struct socket *child, int flags, bool kern)	\
{											\
	return choose(sock, child)->accept(sock, child, flags, kern);			\
}
#endif

/* Defines @name as a sendpage operation between @enter and @leave. */
#ifdef HAVE_SENDPAGE
#define SS_DEFINE_SENDPAGE(name, enter, leave, base)					\
static ssize_t name(struct socket *sock, struct page *page, int off, size_t len, int flags) \
{											\
	struct ss_session *s = enter(sock);						\
	ssize_t ret = base(sock)->sendpage(sock, page, off, len, flags);		\
											\
	leave(s);									\
	return ret;									\
}

#define ss_set_sendpage(ops, name)	((ops)->sendpage = (name))
#else
#define SS_DEFINE_SENDPAGE(name, enter, leave, base)
#define ss_set_sendpage(ops, name)	do { } while (0)
#endif

#ifndef HAVE_TCP_TIME_STAMP_TS
#define tcp_time_stamp_ts(tp)	tcp_time_stamp(tp)
#endif

#ifndef HAVE_VM_FLAGS_SET
static inline void vm_flags_set(struct vm_area_struct *vma, vm_flags_t flags)
{
	vma->vm_flags |= flags;
}
#endif

static inline bool ss_tcp_is_signed(const struct tcp_sock *tp)
{
#ifdef CONFIG_TCP_MD5SIG
	if (rcu_access_pointer(tp->md5sig_info))
		return true;
#endif
#ifdef CONFIG_TCP_AO
	if (rcu_access_pointer(tp->ao_info))
		return true;
#endif
	return false;
}

#endif
