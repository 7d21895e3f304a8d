/* SPDX-License-Identifier: GPL-2.0 */
/* All that differs between kernels. Kbuild sets the HAVE_ macros. */
#ifndef SS_COMPAT_H
#define SS_COMPAT_H

#include <linux/fs.h>
#include <linux/list_lru.h>
#include <linux/mm.h>
#include <linux/sched/coredump.h>
#include <net/tcp.h>
#ifdef HAVE_EXEC_STATE
#include <linux/sched/exec_state.h>
#endif
#ifdef HAVE_FILELOCK_H
#include <linux/filelock.h>
#endif
#ifdef HAVE_RPS_H
#include <net/rps.h>
#endif

#ifndef HAVE_ACCURATE_ECN
#define tcp_ecn_mode_any(tp)	((tp)->ecn_flags & TCP_ECN_OK)
#define tcp_ecn_mode_accecn(tp)	((void)(tp), false)
#endif

/* Some kernels compact a full receive queue only if enough has been added since they last did. */
static inline void ss_tcp_allow_collapse(struct sock *sk)
{
#ifdef HAVE_COLLAPSE_CREDIT
	tcp_sk(sk)->rcv_collapse_credit = sk->sk_rcvbuf;
#endif
}

/* By its owner. @task is locked and has an mm; under RCU. */
static inline bool ss_task_is_dumpable(const struct task_struct *task)
{
#ifdef HAVE_EXEC_STATE
	return READ_ONCE(rcu_dereference(task->exec_state)->dumpable) == TASK_DUMPABLE_OWNER;
#else
	return get_dumpable(task->mm) == SUID_DUMP_USER;
#endif
}

/* For a socket that is no tunnel. The kernel's test for one may need a symbol that it keeps. */
static inline bool ss_udp_unexpected_gso(struct sock *sk, struct sk_buff *skb)
{
#ifdef HAVE_UDP_ENCAP_NEEDED
	unsigned int type = skb_is_gso(skb) ? skb_shinfo(skb)->gso_type : 0;

	return ((type & SKB_GSO_UDP_L4) && !udp_test_bit(ACCEPT_L4, sk)) ||
	       ((type & SKB_GSO_FRAGLIST) && !udp_test_bit(ACCEPT_FRAGLIST, sk));
#else
	return udp_unexpected_gso(sk, skb);
#endif
}

#ifdef HAVE_FILE_LOCK_CORE
#define ss_flock(fl, field)	((fl)->c.flc_##field)
#define ss_flock_entry(node)	container_of(node, struct file_lock, c.flc_list)
#else
#define ss_flock(fl, field)	((fl)->fl_##field)
#define ss_flock_entry(node)	container_of(node, struct file_lock, fl_list)
#endif

#ifdef HAVE_CONG_CONTROL_ACK
#define ss_cong_control(ca, sk, ack, flag, rs)	((ca)->cong_control(sk, ack, flag, rs))
#else
#define ss_cong_control(ca, sk, ack, flag, rs) \
	((void)(ack), (void)(flag), (ca)->cong_control(sk, rs))
#endif

#ifndef HAVE_INET_FLAGS
#define inet_cmsg_flags(inet)	((inet)->cmsg_flags)
#define ss_inet_recverr(sk)	(inet_sk(sk)->recverr)
#else
#define ss_inet_recverr(sk)	inet_test_bit(RECVERR, sk)
#endif

#ifndef HAVE_INET6_FLAGS
#define ss_inet6_recverr(sk)	(inet6_sk(sk)->recverr)
#define ss_inet6_label_is_set(sk)	(inet6_sk(sk)->autoflowlabel_set)
#define ss_inet6_label(sk)	(inet6_sk(sk)->autoflowlabel)
#else
#define ss_inet6_recverr(sk)	inet6_test_bit(RECVERR6, sk)
#define ss_inet6_label_is_set(sk)	inet6_test_bit(AUTOFLOWLABEL_SET, sk)
#define ss_inet6_label(sk)	inet6_test_bit(AUTOFLOWLABEL, sk)
#endif

#ifdef HAVE_OUTREQUESTS
#define ss_ip_count_request(net)	__IP_INC_STATS(net, IPSTATS_MIB_OUTREQUESTS)
#define ss_ip6_count_request(net, idev)	__IP6_INC_STATS(net, idev, IPSTATS_MIB_OUTREQUESTS)
#else
#define ss_ip_count_request(net)	((void)(net))
#define ss_ip6_count_request(net, idev)	((void)(net), (void)(idev))
#endif

/* Calls either family's lookup of an established TCP socket. */
#ifdef HAVE_LOOKUP_HASHINFO
#define ss_lookup(lookup, ns, ...) ({						\
	struct net *__net = (ns);						\
	lookup(__net, __net->ipv4.tcp_death_row.hashinfo, __VA_ARGS__);		\
})
#else
#define ss_lookup(lookup, ns, ...)	lookup(ns, __VA_ARGS__)
#endif

#ifndef HAVE_LRU_ADD_OBJ
#define list_lru_add_obj	list_lru_add
#define list_lru_del_obj	list_lru_del
#endif

#ifdef HAVE_LRU_WALK_LOCK
#define SS_LRU_WALK_PARAMETERS	struct list_lru_one *list, spinlock_t *lock
#else
#define SS_LRU_WALK_PARAMETERS	struct list_lru_one *list
#endif

#ifdef HAVE_PROTO_ACCEPT_ARG
#define SS_ACCEPT_PARAMETERS	struct proto_accept_arg *arg
#define ss_accept(ops, sock, child)	((ops)->accept(sock, child, arg))
#else
#define SS_ACCEPT_PARAMETERS	int flags, bool kern
#define ss_accept(ops, sock, child)	((ops)->accept(sock, child, flags, kern))
#endif

#ifdef HAVE_SEND_ACK_FLAGS
#define ss_send_ack(sk, seq)	__tcp_send_ack(sk, seq, 0)
#else
#define ss_send_ack(sk, seq)	__tcp_send_ack(sk, seq)
#endif

#ifndef HAVE_RCV_MWND_SEQ
#define tcp_update_max_rcv_wnd_seq(tp)	((void)(tp))
#endif

#ifdef HAVE_SENDPAGE
#define ss_sendpage(ops, ...)		((ops)->sendpage(__VA_ARGS__))
#define ss_set_sendpage(ops, function)	((ops)->sendpage = (function))
#else
#define ss_sendpage(ops, ...)		((void)(ops), -EOPNOTSUPP)
#define ss_set_sendpage(ops, function)	((void)(ops), (void)(function))
#endif

#ifdef HAVE_SHRINKER_ALLOC
static inline int ss_shrinker_register(struct shrinker *shrinker, struct list_lru *lru)
{
	int err = list_lru_init_memcg(lru, shrinker);

	if (!err)
		shrinker_register(shrinker);
	return err;
}
#else
static inline struct shrinker *shrinker_alloc(unsigned int flags, const char *name)
{
	struct shrinker *shrinker = kzalloc(sizeof(*shrinker), GFP_KERNEL);

	if (shrinker)
		*shrinker = (struct shrinker) { .flags = flags, .seeks = DEFAULT_SEEKS };
	return shrinker;
}

static inline void shrinker_free(struct shrinker *shrinker)
{
	unregister_shrinker(shrinker);
	kfree(shrinker);
}

/* The shrinker gets its number only as it starts to run, by when it needs its list. */
static inline int ss_shrinker_register(struct shrinker *shrinker, struct list_lru *lru)
{
	int err = list_lru_init_memcg(lru, NULL) ?: register_shrinker(shrinker, KBUILD_MODNAME);

#ifdef CONFIG_MEMCG_KMEM
	if (shrinker->flags & SHRINKER_MEMCG_AWARE)
		lru->shrinker_id = shrinker->id;
#endif
	return err;
}
#endif

#ifndef HAVE_SKB_CLOCK
#define SKB_CLOCK_MONOTONIC	true
#endif

#ifndef HAVE_SK_DROPS_INC
#define sk_drops_inc(sk)	atomic_inc(&(sk)->sk_drops)
#define sk_drops_read(sk)	atomic_read(&(sk)->sk_drops)
#define sk_drops_skbadd		sk_drops_add
#endif

#ifndef HAVE_SOCKADDR_UNSIZED
#define sockaddr_unsized	sockaddr
#endif

#ifdef HAVE_SPLICE_EOF
#define ss_splice_eof(ops, sock)		((ops)->splice_eof(sock))
#define ss_set_splice_eof(ops, function)	((ops)->splice_eof = (function))
#else
#define ss_splice_eof(ops, sock)		((void)(ops), (void)(sock))
#define ss_set_splice_eof(ops, function)	((void)(ops), (void)(function))
#endif

#ifndef MSG_SENDPAGE_NOTLAST
#define MSG_SENDPAGE_NOTLAST	0
#endif

#ifndef MSG_SPLICE_PAGES
#define MSG_SPLICE_PAGES	0
#endif

#ifdef HAVE_TCP_USEC_TS
#define ss_tcp_skb_timestamp(tp, skb)	tcp_skb_timestamp_ts((tp)->tcp_usec_ts, skb)
#else
#define ss_tcp_skb_timestamp(tp, skb)	((void)(tp), tcp_skb_timestamp(skb))
#endif

#if !defined(HAVE_UDP_LOOKUP_TABLE)
#define ss_udp4_lookup(skb, net, ...)	__udp4_lib_lookup(net, __VA_ARGS__, skb)
#elif defined(HAVE_UDP_NETNS_TABLE)
#define ss_udp4_lookup(skb, ns, ...) ({						\
	struct net *__net = (ns);						\
	__udp4_lib_lookup(__net, __VA_ARGS__, __net->ipv4.udp_table, skb);	\
})
#else
#define ss_udp4_lookup(skb, net, ...)	__udp4_lib_lookup(net, __VA_ARGS__, &udp_table, skb)
#endif

#ifndef HAVE_VM_FLAGS_SET
static inline void vm_flags_set(struct vm_area_struct *vma, vm_flags_t flags)
{
	vma->vm_flags |= flags;
}
#endif

#ifndef HAVE_HRTIMER_SETUP
static inline void hrtimer_setup(struct hrtimer *timer,
				 enum hrtimer_restart (*function)(struct hrtimer *),
				 clockid_t clock, enum hrtimer_mode mode)
{
	hrtimer_init(timer, clock, mode);
	timer->function = function;
}
#endif

#ifndef HAVE_WQ_PERCPU
#define WQ_PERCPU	0
#endif

/* Changes with each commit to nftables; on some kernels, the next one changes it back. */
static inline u32 ss_nft_generation(const struct net *net)
{
#if !IS_ENABLED(CONFIG_NF_TABLES)
	return 0;
#elif defined(HAVE_NFT_BASE_SEQ)
	return READ_ONCE(net->nft.base_seq) << 1 | READ_ONCE(net->nft.gencursor);
#else
	return READ_ONCE(net->nft.gencursor);
#endif
}

static inline bool ss_dev_has_egress_hook(const struct net_device *dev)
{
#if defined(HAVE_TCX) && defined(CONFIG_NET_XGRESS)
	if (rcu_access_pointer(dev->tcx_egress))
		return true;
#elif !defined(HAVE_TCX) && defined(CONFIG_NET_CLS_ACT)
	if (rcu_access_pointer(dev->miniq_egress))
		return true;
#endif
#ifdef CONFIG_NETFILTER_EGRESS
	if (rcu_access_pointer(dev->nf_hooks_egress))
		return true;
#endif
	return false;
}

static inline bool ss_dev_has_ingress_tc(const struct net_device *dev)
{
#if defined(HAVE_TCX) && defined(CONFIG_NET_XGRESS)
	return rcu_access_pointer(dev->tcx_ingress);
#elif !defined(HAVE_TCX) && defined(CONFIG_NET_CLS_ACT)
	return rcu_access_pointer(dev->miniq_ingress);
#else
	return false;
#endif
}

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

static inline bool ss_sock_has_psp(const struct sock *sk)
{
#ifdef CONFIG_INET_PSP
	return rcu_access_pointer(sk->psp_assoc);
#else
	return false;
#endif
}

#endif
