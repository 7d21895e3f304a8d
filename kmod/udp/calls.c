// SPDX-License-Identifier: GPL-2.0
/* Which UDP sockets may migrate, and the traps that answer from the ring. */
#include <asm/ioctls.h>
#include <linux/sockios.h>

#include "core/table.h"
#include "path/flow.h"
#include "udp/udp.h"

static u32 ss_udp_ipv6_option(const struct sock *sk)
{
	const struct ipv6_pinfo *np = inet6_sk(sk);
	const typeof(np->rxopt) followed = { .bits = { .rxinfo = 1, .rxhlim = 1, .rxtclass = 1 } };
	const struct ipv6_txoptions *headers;

	headers = rcu_dereference_protected(np->opt, lockdep_sock_is_held(sk));
	if (headers)
		return ss_cause_option(SOL_IPV6, headers->hopopt ? IPV6_HOPOPTS :
						 headers->srcrt ? IPV6_RTHDR : IPV6_DSTOPTS);
	if (np->flow_label)
		return ss_cause_option(SOL_IPV6, IPV6_FLOWINFO_SEND);
	if (np->ucast_oif)
		return ss_cause_option(SOL_IPV6, IPV6_UNICAST_IF);
	if (np->sticky_pktinfo.ipi6_ifindex)
		return ss_cause_option(SOL_IPV6, IPV6_PKTINFO);
	if (udp_get_no_check6_tx(sk))
		return ss_cause_option(SOL_UDP, UDP_NO_CHECK6_TX);
	return ss_cause_of_rxopt(np->rxopt.all & ~followed.all);
}

/* The option that asks for one of these control messages; or 0, which is none. */
static int ss_udp_ip_option(unsigned long cmsg_flags)
{
	static const int options[][2] = {
		{ IP_CMSG_RECVOPTS, IP_RECVOPTS }, { IP_CMSG_RETOPTS, IP_RETOPTS },
		{ IP_CMSG_PASSSEC, IP_PASSSEC }, { IP_CMSG_ORIGDSTADDR, IP_RECVORIGDSTADDR },
		{ IP_CMSG_CHECKSUM, IP_CHECKSUM }, { IP_CMSG_RECVFRAGSIZE, IP_RECVFRAGSIZE },
	};
	int i;

	for (i = 0; i < ARRAY_SIZE(options); i++)
		if (cmsg_flags & options[i][0])
			return options[i][1];
	return 0;
}

/* One of the options that change only through a trap, which recalls; or 0. */
static u32 ss_udp_kernel_option(const struct sock *sk)
{
	const struct inet_sock *inet = inet_sk(sk);

	if (inet_cmsg_flags(inet) & ~(IP_CMSG_PKTINFO | IP_CMSG_TTL | IP_CMSG_TOS))
		return ss_cause_option(SOL_IP, ss_udp_ip_option(inet_cmsg_flags(inet)));
	if (rcu_access_pointer(inet->inet_opt))
		return ss_cause_option(SOL_IP, IP_OPTIONS);
	if (inet->uc_index)
		return ss_cause_option(SOL_IP, IP_UNICAST_IF);
	if (udp_sk(sk)->encap_type)
		return ss_cause_option(SOL_UDP, UDP_ENCAP);
	if (udp_test_bit(CORK, sk))
		return ss_cause_option(SOL_UDP, UDP_CORK);
	return sk->sk_family == AF_INET6 ? ss_udp_ipv6_option(sk) : SPLITSTACK_CAUSE_NONE;
}

/* Groups are the business of the kernel's input, which all multicast takes. */
static bool ss_udp_follows_option(const struct ss_session *s, int level, int name)
{
	switch (level) {
	case SOL_IP:
		return name == IP_PKTINFO || name == IP_TTL || name == IP_RECVTTL ||
		       name == IP_RECVTOS || name == IP_MTU_DISCOVER ||
		       (name >= IP_ADD_MEMBERSHIP && name <= IP_MULTICAST_ALL);
	case SOL_IPV6:
		return name == IPV6_RECVPKTINFO || name == IPV6_ADD_MEMBERSHIP ||
		       name == IPV6_DROP_MEMBERSHIP || name == IPV6_UNICAST_HOPS ||
		       name == IPV6_RECVHOPLIMIT || name == IPV6_RECVTCLASS ||
		       name == IPV6_MTU_DISCOVER || name == IPV6_MTU ||
		       (name >= MCAST_JOIN_GROUP && name <= MCAST_MSFILTER);
	case SOL_UDP:
		return name == UDP_GRO || name == UDP_SEGMENT;
	}
	return false;
}

static enum splitstack_reason ss_udp_refusal(struct ss_session *s, const struct ss_slot *slot,
					     struct splitstack_migrate *request)
{
	const struct sock *sk = s->sk;

	if (sk->sk_shutdown)
		return SPLITSTACK_REASON_STATE;
	if (ss_cause_blame(s, ss_udp_kernel_option(sk)) ||
	    !ss_udp_knows_controls(s, ss_udp_controls(sk)))
		return SPLITSTACK_REASON_OPTION;
	if (ss_udp(s)->rest && slot->rx.size < ss_udp(s)->rest->rx.size)
		return SPLITSTACK_REASON_RING;
	return ss_udp_obstacle(sk);
}

/* The first test spares a session in the kernel the second. */
static __always_inline bool ss_udp_ring_has_input(const struct ss_session *s)
{
	return rcu_access_pointer(s->slot) && ss_session_unread(s);
}

/* A datagram on the move is always in the ring or the queue, so look on both sides. */
static __poll_t ss_udp_poll(struct file *file, struct socket *sock, poll_table *wait)
{
	struct ss_session *s = ss_table_find(sock->sk);
	__poll_t mask;
	bool unread;

	if (!s)
		return ss_native_ops(sock)->poll(file, sock, wait);
	sock_poll_wait(file, sock, wait);
	unread = ss_udp_ring_has_input(s);
	smp_rmb(); /* the ring, then the queue */
	mask = ss_native_ops(sock)->poll(file, sock, NULL);
	smp_rmb(); /* the queue, then the ring */
	if (!unread && !ss_udp_ring_has_input(s))
		return mask;
	sock_rps_record_flow(s->sk);	/* we may not see the read that follows */
	return mask | EPOLLIN | EPOLLRDNORM;
}

/* The length of the next datagram. */
static int ss_udp_next_len(struct ss_session *s, unsigned int cmd)
{
	int len = -1;

	if (cmd != SIOCINQ)
		return -ENOIOCTLCMD;
	ss_udp_fill(s);
	spin_lock_bh(&s->lock);
	if (s->state == SS_MIGRATED) {
		const struct ss_slot *slot = ss_session_slot(s);
		u32 unread = min(ss_slot_unread(slot), ss_ring_used(&slot->rx));
		u32 head = slot->rx.head;

		if (unread)
			len = ss_udp_record_len(&slot->rx, head - unread, head);
		else if (ss_udp_queue_is_empty(s->sk))
			len = 0;
		else if (ss_udp_head_stays(s))
			len = -ENOIOCTLCMD;	/* UDP's own answer, which checks the sum too */
	}
	spin_unlock_bh(&s->lock);
	return len == -1 ? -EAGAIN : len;
}

static void ss_udp_woken(struct ss_session *s)
{
	if (!ss_udp_queue_is_empty(s->sk) || ss_sock_has_error(s->sk))
		ss_udp_fill(s);
}

/* With nothing unread in the ring, makes the caller one that arrivals stay behind. */
static bool ss_udp_enter_queue(struct ss_session *s)
{
	bool next;

	spin_lock_bh(&s->lock);
	next = s->state == SS_MIGRATED && !ss_slot_unread(ss_session_slot(s));
	if (next)
		atomic_inc(&s->callers);
	spin_unlock_bh(&s->lock);
	return next;
}

/* A wait has ended. If the next datagram has stayed in the queue, UDP reads it with no recall. */
static int ss_udp_serve_receive(struct ss_session *s, struct msghdr *msg, u32 len, int flags)
{
	struct socket *sock = s->sk->sk_socket;
	int ret;

	if (ss_udp_queue_is_empty(s->sk) || (flags & MSG_ERRQUEUE) || !ss_udp_enter_queue(s))
		return -SPLITSTACK_ERING;
	ret = ss_native_ops(sock)->recvmsg(sock, msg, len, (flags & ~SS_MSG_FLAGS) | MSG_DONTWAIT);
	ss_session_leave(s);
	if (ret >= 0 && !(flags & MSG_PEEK)) {
		ss_session_count_rx(s, ret);
		this_cpu_inc(s->net->stats->rx_packets);
	}
	ss_udp_fill(s);
	return ret == -EAGAIN ? -SPLITSTACK_ERING : ret;
}

/* An attachment's session has all its datagrams in the queue, where UDP's own call reads them. */
static bool ss_udp_enter_as_reader(struct ss_session *s)
{
	if (!ss_session_is_attached(s))
		return false;
	atomic_inc(&s->readers);
	/* Pairs with ss_migrate_out(): it sees this reader, or we see who moves the session. */
	smp_mb__after_atomic();
	if (ss_session_is_attached(s))
		return true;
	atomic_dec(&s->readers);
	return false;
}

static int ss_udp_read_queue(struct ss_session *s, struct socket *sock, struct msghdr *msg,
			     size_t len, int flags)
{
	int ret = ss_native_ops(sock)->recvmsg(sock, msg, len, flags & ~SS_MSG_FLAGS);

	atomic_dec_return_release(&s->readers);
	if (ret < 0 || (flags & (MSG_PEEK | MSG_ERRQUEUE)))
		return ret;
	if (!ss_session_is_live(s))
		return ss_udp_count_kernel(&ss_udp(s)->rx_kernel, ret);
	ss_session_count_rx(s, ret);
	this_cpu_inc(s->net->stats->rx_packets);
	return ret;
}

static int ss_udp_recvmsg(struct ss_session *s, struct socket *sock, struct msghdr *msg, size_t len,
			  int flags)
{
	int ret;

	if (ss_udp_enter_as_reader(s))
		return ss_udp_read_queue(s, sock, msg, len, flags);
	ret = ss_session_recvmsg(s, sock, msg, len, flags);
	ss_udp_import_more(s);
	return ss_udp_count_kernel(flags & (MSG_PEEK | MSG_ERRQUEUE) ? NULL : &ss_udp(s)->rx_kernel,
				   ret);
}

/* As recvmmsg does after its first datagram, though it would keep even a signal's error. */
static int ss_udp_defer_error(struct sock *sk, int err)
{
	if (err != -EAGAIN && err != -EINTR && err != -ERESTARTSYS)
		WRITE_ONCE(sk->sk_err, -err);
	return -EAGAIN;
}

static void ss_udp_set_traps(struct ss_native *native)
{
	native->traps.poll = ss_udp_poll;
	native->traps.sendmsg = ss_udp_sendmsg;
}

static bool ss_udp_is_open(const struct sock *sk)
{
	return inet_sk(sk)->inet_num;
}

static void ss_udp_describe(const struct ss_session *s, struct splitstack_session *to)
{
	to->tx_total = to->tx_bytes + atomic64_read(&ss_udp(s)->tx_kernel);
	to->rx_total = to->rx_bytes + atomic64_read(&ss_udp(s)->rx_kernel);
}

/* Sends can do without the page. A large one would dwarf what its datagram is charged. */
static bool ss_udp_get_page(struct ss_session *s, struct ss_slot *slot)
{
	if (!ss_udp(s)->page && PAGE_SIZE == SZ_4K)
		WRITE_ONCE(ss_udp(s)->page, alloc_page(SS_GFP_SPARE));
	return true;
}

static void ss_udp_end(struct ss_session *s)
{
	ss_udp_forget_rest(s);
	if (ss_udp(s)->page)
		put_page(ss_udp(s)->page);
}

/* A capture's ring is its buffer, and an older library expects every datagram in its ring. */
static s32 ss_udp_ring_max(const struct ss_session *s)
{
	if (ss_slot_is_bare(ss_session_slot(s)))
		return -1;
	return ss_session_captures(s) || !(s->flags & SPLITSTACK_MIGRATE_HEADERS) ?
	       S32_MAX : SS_UDP_RING_ARRIVAL_MAX;
}

/* The queue moves into the ring when ss_udp_drain() ends the migration. */
static void ss_udp_export(struct ss_session *s)
{
	WRITE_ONCE(ss_session_slot(s)->control->rx.flags, SPLITSTACK_RX_ASK);
	WRITE_ONCE(ss_udp(s)->ring_max, ss_udp_ring_max(s));
	ss_udp(s)->routed.ifindex = 0;
	WRITE_ONCE(ss_udp(s)->declined, false);
	if (ss_udp(s)->rest)
		ss_udp_take_rest(s);
	else
		ss_udp(s)->cost = 0;
	ss_flow_add(s);
}

const struct ss_proto ss_udp_proto = {
	.protocol = IPPROTO_UDP,
	.flags = SPLITSTACK_MIGRATE_INDIRECT | SPLITSTACK_MIGRATE_CAPTURE |
		 SPLITSTACK_MIGRATE_HEADERS,
	.is_open = ss_udp_is_open,
	.refusal = ss_udp_refusal,
	.afford = ss_udp_get_page,
	.export = ss_udp_export,
	.start = ss_udp_drain,
	.reclaim = ss_udp_reclaim,
	.count = ss_udp_reclaim_some,
	.service = ss_udp_fill,
	.expire = ss_udp_expire,
	.import = ss_udp_import,
	.end = ss_udp_end,
	.ingress_ipv4 = ss_udp_ingress_ipv4,
	.ingress_ipv6 = ss_udp_ingress_ipv6,
	.after_ip = ss_udp_after_ip,
	.data_ready = ss_udp_data_ready,
	.describe = ss_udp_describe,
	.set_traps = ss_udp_set_traps,
	.follows_option = ss_udp_follows_option,
	.queue_length = ss_udp_next_len,
	.serve_receive = ss_udp_serve_receive,
	.woken = ss_udp_woken,
	.recvmsg = ss_udp_recvmsg,
	.defer_error = ss_udp_defer_error,
};
