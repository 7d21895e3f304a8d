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

#include "trap.h"

#ifdef HAVE_FILE_LOCK_CORE
#define ss_flock(fl, field)	((fl)->c.flc_##field)
#define ss_flock_entry(node)	container_of(node, struct file_lock, c.flc_list)
#else
#define ss_flock(fl, field)	((fl)->fl_##field)
#define ss_flock_entry(node)	container_of(node, struct file_lock, fl_list)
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

#ifdef HAVE_PROTO_ACCEPT_ARG
static inline int ss_trap_accept(struct socket *sock, struct socket *child,
				 struct proto_accept_arg *arg)
{
	return ss_trap_spare_child(sock, child)->accept(sock, child, arg);
}
#else
static inline int ss_trap_accept(struct socket *sock, struct socket *child, int flags, bool kern)
{
	return ss_trap_spare_child(sock, child)->accept(sock, child, flags, kern);
}
#endif

#ifdef HAVE_SENDPAGE
static inline ssize_t ss_trap_sendpage(struct socket *sock, struct page *page, int offset,
				       size_t len, int flags)
{
	struct ss_session *s = ss_trap_call(sock);
	ssize_t ret = ss_trap_base(sock)->sendpage(sock, page, offset, len, flags);

	ss_trap_leave(s);
	return ret;
}

#define ss_trap_set_sendpage(traps)	((traps)->sendpage = ss_trap_sendpage)
#else
#define ss_trap_set_sendpage(traps)	((void)(traps))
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
