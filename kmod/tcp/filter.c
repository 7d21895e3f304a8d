// SPDX-License-Identifier: GPL-2.0
/*
 * A segment that has come through IP. This takes it if it is on the main path, and
 * otherwise freezes the session before TCP sees it.
 */
#include "core/table.h"
#include "path/ingress.h"
#include "tcp/tcp.h"

/* What TCP tests before it looks at the connection. */
static __always_inline bool ss_tcp_is_sound(const struct ss_arrival *a)
{
	unsigned int offset = ss_ingress_offset(a);
	struct sk_buff *skb = a->skb;

	return pskb_may_pull(skb, offset + sizeof(struct tcphdr)) &&
	       pskb_may_pull(skb, offset + ((struct tcphdr *)(skb->data + offset))->doff * 4) &&
	       ss_ingress_sum_is_right(a, IPPROTO_TCP) &&
	       xfrm_policy_check(a->s->sk, XFRM_POLICY_IN, skb, a->ipv4 ? AF_INET : AF_INET6);
}

/* The route spares the next segment its lookup. */
static void ss_tcp_keep_route(struct sock *sk, const struct sk_buff *skb)
{
	struct dst_entry *dst = rcu_dereference_protected(sk->sk_rx_dst, lockdep_sock_is_held(sk));

	if (likely(dst == skb_dst(skb) && sk->sk_rx_dst_ifindex == skb->skb_iif))
		return;
	RCU_INIT_POINTER(sk->sk_rx_dst, NULL);
	dst_release(dst);
	inet_csk(sk)->icsk_af_ops->sk_rx_dst_set(sk, skb);
}

/*
 * The session is frozen. Until the import, TCP would learn nothing of data in flight from this
 * segment, and takes its reader to have read all: it would skip an urgent byte, or let a sockmap
 * have new data before the ring's.
 */
static noinline unsigned int ss_tcp_leave_to_kernel(struct ss_session *s, const struct tcphdr *th)
{
	bool misreads = (th->urg || ss_sock_is_taken(s->sk)) && ss_session_unread(s);

	if (READ_ONCE(s->state) == SS_FROZEN && (ss_tcp(s)->packets_out || misreads))
		ss_session_import_first(s);
	return NF_ACCEPT;
}

/* The socket is locked. */
static __always_inline unsigned int ss_tcp_filter(const struct ss_arrival *a)
{
	const struct tcphdr *th = (const struct tcphdr *)(a->skb->data + ss_ingress_offset(a));
	u32 len = a->skb->len - ss_ingress_offset(a);
	enum splitstack_reason reason;
	struct ss_session *s = a->s;
	struct ss_segment seg;

	if (!ss_session_is_live(s))
		return ss_tcp_leave_to_kernel(s, th);
	reason = ss_segment_parse(&seg, th, len, tcp_sk(s->sk)->rx_opt.tstamp_ok) ?:
		 ss_tcp_judge(s, a->skb, &seg, ss_ingress_dsfield(a));
	if (!reason && ss_reader_is_raw(sock_net(s->sk), a->ipv4, IPPROTO_TCP))
		reason = SPLITSTACK_REASON_POLICY;
	if (unlikely(reason)) {
		/* TCP delays its answer to a FIN; with our debt on top, the peer would probe. */
		if (th->fin && ss_tcp_owes_ack(tcp_sk(s->sk)))
			ss_tcp_send_ack(s);
		ss_tcp_give_up(s, th, len, reason);
		if (ss_session_is_live(s))
			ss_tcp_resume_soon(s);
		return ss_tcp_leave_to_kernel(s, th);
	}

	ss_ingress_admit(a);
	ss_tcp_keep_route(s->sk, a->skb);
	return ss_tcp_arrive(s, a->skb, &seg) ? NF_STOLEN : NF_DROP;
}

/*
 * The segment comes back to us through the socket's backlog, unless the owner leaves before TCP
 * looks. TCP then takes its acknowledgment silently, and queues its data.
 */
static noinline void ss_tcp_leave_to_owner(struct ss_session *s, const struct tcphdr *th, u32 len)
{
	WRITE_ONCE(ss_tcp(s)->left_end, ntohl(th->seq) + len - th->doff * 4);
	ss_watchdog_arm(s, jiffies + 1);
}

static __always_inline unsigned int ss_tcp_lock_and_filter(const struct ss_arrival *a)
{
	unsigned int verdict = NF_ACCEPT;
	struct sock *sk = a->s->sk;

	if (!ss_tcp_is_sound(a))
		return NF_ACCEPT;
	bh_lock_sock_nested(sk);
	if (!sock_owned_by_user(sk))
		verdict = ss_tcp_filter(a);
	else if (ss_session_is_out(a->s))
		ss_tcp_leave_to_owner(a->s, (struct tcphdr *)(a->skb->data + ss_ingress_offset(a)),
				      a->skb->len - ss_ingress_offset(a));
	bh_unlock_sock(sk);
	return verdict;
}

unsigned int ss_tcp_after_ip(struct ss_session *s, struct sk_buff *skb, bool ipv4, bool by_port)
{
	if (ipv4)
		return ss_tcp_lock_and_filter(&(struct ss_arrival) { skb, s, .ipv4 = true,
								     .after_ip = true });
	return ss_tcp_lock_and_filter(&(struct ss_arrival) { skb, s, .after_ip = true });
}

/* A session that serves calls reads the socket's queue after its ring, whoever has filled it. */
static bool ss_tcp_adopt_queue(struct ss_session *s)
{
	const struct tcp_sock *tp = tcp_sk(s->sk);

	/* A sockmap calls with no lock. */
	if (!ss_session_is_live(s) || ss_sock_is_taken(s->sk) ||
	    after(tp->rcv_nxt, READ_ONCE(ss_tcp(s)->left_end)) || !ss_tcp_can_serve(s) ||
	    ss_session_slot(s)->channel)
		return false;
	/* TCP answers this segment itself, but cannot act on its acknowledgment. */
	ss_tcp(s)->debt = SS_DEBT_PLAIN;
	ss_tcp_publish_flags(s, ss_session_slot(s));
	ss_tcp_resume_soon(s);
	return true;
}

/* TCP has queued something, so the ring no longer holds the end of the stream. */
void ss_tcp_data_ready(struct sock *sk)
{
	struct ss_session *s;

	rcu_read_lock();
	s = __ss_table_find(sk);
	if (s && !ss_tcp_adopt_queue(s))
		ss_session_freeze(s, SPLITSTACK_REASON_BYPASS);
	rcu_read_unlock();
	ss_native(sk)->data_ready(sk);
}
