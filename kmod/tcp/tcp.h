/* SPDX-License-Identifier: GPL-2.0 */
/*
 * While a session is migrated, its struct tcp_sock describes a connection with
 * the true sequence numbers, windows and timers, and with empty queues:
 * copied_seq follows rcv_nxt, write_seq follows snd_nxt, and packets_out is 0.
 *
 * So ICMP, keepalive, ss and TCP_INFO work as ever, and TCP may be given any
 * segment at any time: what it queues follows what is in the RX ring, and what
 * it sees acknowledged is released from the TX ring. The filter never has to
 * hold a packet, and a recall only has to fill the queues. A session that serves
 * real calls uses the receive queue in the same way, behind its ring.
 *
 * All that takes a session here needs the socket locked, unless it is a trap.
 */
#ifndef SS_TCP_H
#define SS_TCP_H

#include <net/ip6_checksum.h>
#include <net/tcp.h>

#include "compat.h"
#include "core/recall.h"
#include "tcp/segment.h"

/* What the next acknowledgment is owed for, where that decides whether it can wait. */
enum ss_tcp_debt {
	SS_DEBT_PLAIN,
	SS_DEBT_UNPUSHED,		/* one full segment, with more to come */
	SS_DEBT_SEVERAL,
};

/* What TCP needs beyond struct tcp_sock, which stays current. */
struct ss_tcp {
	u32 tx_base;			/* sequence number of position 0 */
	u32 packets_out;
	int cpu;			/* that last sent data */
	u32 recalled_una;		/* snd_una at the last import */
	u32 segs_in;			/* TCP's count when the obstacles were last tested */
	u32 rtt_end;			/* position whose acknowledgment ends a sample */
	u32 lap_end;			/* sequence number a window past the lap's start */
	u32 lap_read;			/* how far the program had read by then */
	u32 tick;			/* the jiffy in which the clock was last read */
	u64 rtt_start_us;		/* 0 while no sample is being taken */
	u64 lap_start_us;
	unsigned long progress_at;	/* when the oldest wait for the peer began */
	unsigned long owed_at;		/* when an acknowledgment became owed */
	bool doorbell_owed;		/* under the socket's spinlock */
	bool flush;			/* send what waits, corked or not */
	enum ss_tcp_debt debt;
};

static inline struct ss_tcp *ss_tcp(const struct ss_session *s)
{
	BUILD_BUG_ON(sizeof(struct ss_tcp) > sizeof(s->cb));
	return (struct ss_tcp *)s->cb;
}

extern const struct ss_proto ss_tcp_proto;

/* What may have come up since the migration. */
enum splitstack_reason ss_tcp_obstacle(const struct sock *sk);

/* That part of it which comes with no trap or callback. */
static inline enum splitstack_reason ss_tcp_silent_obstacle(const struct sock *sk)
{
	if (unlikely(ss_sock_wants_kernel(sk) || rcu_access_pointer(sk->sk_filter) ||
		     READ_ONCE(sk->sk_max_pacing_rate) != ~0UL || ss_sock_has_psp(sk)))
		return SPLITSTACK_REASON_OPTION;
	return unlikely(ss_sock_is_taken(sk)) ? SPLITSTACK_REASON_POLICY : SPLITSTACK_REASON_NONE;
}

/*
 * The same for each packet. Callbacks report errors and changes of state, so
 * unless TCP has had a segment or an untrapped writer, only options can have changed.
 */
static __always_inline enum splitstack_reason ss_tcp_new_obstacle(struct ss_session *s,
								  const struct ss_slot *slot)
{
	const struct tcp_sock *tp = tcp_sk(s->sk);
	enum splitstack_reason reason;

	if (likely(tp->segs_in == ss_tcp(s)->segs_in &&
		   tp->write_seq == ss_tcp(s)->tx_base + slot->sent))
		return ss_tcp_silent_obstacle(s->sk);
	reason = ss_tcp_obstacle(s->sk);
	if (!reason)
		ss_tcp(s)->segs_in = tp->segs_in;
	return reason;
}

/* Can a real call be served now? */
static inline bool ss_tcp_can_serve(struct ss_session *s)
{
	enum splitstack_reason reason;

	if (unlikely(!ss_session_is_live(s) || !ss_session_slot(s)->serves))
		return false;
	reason = ss_tcp_new_obstacle(s, ss_session_slot(s));
	if (unlikely(reason))
		ss_session_freeze(s, reason);
	return !reason;
}

/* The unread bytes in the socket's own queue. */
static inline u32 ss_tcp_queued(const struct tcp_sock *tp)
{
	return tp->rcv_nxt - tp->copied_seq;
}

static inline u32 ss_tcp_in_flight(const struct ss_slot *slot)
{
	return slot->sent - slot->tx.tail;
}

static inline bool ss_tcp_owes_ack(const struct tcp_sock *tp)
{
	return tp->rcv_nxt != tp->rcv_wup;
}

static inline bool ss_tcp_must_sum(struct sock *sk, u32 len)
{
	const struct dst_entry *dst = len >= SS_TCP_SUM_MIN ? __sk_dst_get(sk) : NULL;

	return dst && !(dst->dev->features & NETIF_F_CSUM_MASK);
}

/* It is the same in both directions. */
static __always_inline __wsum ss_tcp_pseudo_sum(const struct sock *sk, bool ipv4, u32 len)
{
	if (ipv4)
		return csum_tcpudp_nofold(inet_sk(sk)->inet_saddr, sk->sk_daddr, len,
					  IPPROTO_TCP, 0);
	return ~csum_unfold(tcp_v6_check(len, &sk->sk_v6_rcv_saddr, &sk->sk_v6_daddr, 0));
}

/* Pacing may have stamped the kernel's last segment ahead of the clock. */
static inline void ss_tcp_read_clock(struct tcp_sock *tp)
{
	tp->tcp_clock_cache = tcp_clock_ns();
	tp->tcp_mstamp = div_u64(max(tp->tcp_clock_cache, tp->tcp_wstamp_ns), NSEC_PER_USEC);
}

/* What the ring allows. The slack absorbs the rounding of a scaled window, which only goes up. */
static inline u32 ss_tcp_ring_window(const struct ss_slot *slot)
{
	return slot->serves ? S32_MAX : slot->rx.size - slot->rx.size / 16;
}

static inline u32 ss_tcp_buffer_window(const struct sock *sk)
{
	return min_t(u32, tcp_full_space(sk), tcp_sk(sk)->window_clamp);
}

/* What an empty ring offers the peer. */
static inline u32 ss_tcp_full_window(const struct sock *sk, const struct ss_slot *slot)
{
	return min(ss_tcp_ring_window(slot), ss_tcp_buffer_window(sk));
}

/* What is left of a @full window, or 0 if too little: RFC 9293, section 3.8.6.2.2. */
static __always_inline u32 ss_tcp_receive_room(const struct sock *sk, const struct ss_slot *slot,
					       u32 full)
{
	s32 room = ss_tcp_queued(tcp_sk(sk)) ? min_t(s32, full, tcp_space(sk)) : full;

	room -= ss_ring_used(&slot->rx);
	return room >= min_t(s32, full / 2, tcp_sk(sk)->advmss) ? room : 0;
}

/*
 * The most window that the peer may wait for: a segment, or half the largest window that it has
 * seen (RFC 9293, section 3.8.6.2.1). Its segments show if that was more than today's @full one.
 */
static inline u32 ss_tcp_awaited_window(const struct sock *sk, u32 full)
{
	return max(min_t(u32, tcp_sk(sk)->advmss, full / 2),
		   min_t(u32, inet_csk(sk)->icsk_ack.rcv_mss, full));
}

/* Is @room worth announcing? The library has the same rule. */
static inline bool ss_tcp_window_has_opened(const struct sock *sk, u32 room, u32 full)
{
	u32 offered = tcp_receive_window(tcp_sk(sk)), awaited = ss_tcp_awaited_window(sk, full);

	return (offered < awaited && room >= awaited) || (room && room / 2 >= offered);
}

/* BBR and DCTCP learn from each packet, which only the kernel can tell them of. */
static inline bool ss_tcp_algorithm_needs_samples(const struct sock *sk)
{
	const struct tcp_congestion_ops *ca = inet_csk(sk)->icsk_ca_ops;

	return ca->cong_control || ca->in_ack_event;
}

/* The segments that the congestion window still lets out, or less than none. */
static inline s32 ss_tcp_cwnd_room(const struct ss_session *s)
{
	u32 cwnd = tcp_snd_cwnd(tcp_sk(s->sk));

	if (cwnd > TCP_INIT_CWND && ss_tcp_algorithm_needs_samples(s->sk))
		cwnd = TCP_INIT_CWND;
	return cwnd - ss_tcp(s)->packets_out;
}

/*
 * The kernel's rule for the send buffer: how much may be queued, of which @in_flight has been
 * sent. A writer is woken only when a third of that is free and little is unsent.
 */
static inline u32 ss_tcp_send_limit(const struct sock *sk, u32 in_flight, bool to_wake)
{
	u32 queued = READ_ONCE(sk->sk_sndbuf), unsent = tcp_notsent_lowat(tcp_sk(sk));

	if (to_wake) {
		queued -= queued / 3;
		unsent -= unsent / 2;
	}
	return min_t(u64, queued, (u64)in_flight + unsent);
}

/* The bytes that both windows still let out. */
static inline u32 ss_tcp_send_room(const struct ss_session *s, const struct ss_slot *slot)
{
	const struct tcp_sock *tp = tcp_sk(s->sk);
	s32 bytes = tp->snd_wnd - ss_tcp_in_flight(slot);

	return max_t(s64, min_t(s64, bytes, (s64)ss_tcp_cwnd_room(s) * tp->mss_cache), 0);
}

/* The program fills the TX ring without asking, so all of that is charged in advance. */
static inline u32 ss_tcp_charge_needed(const struct ss_slot *slot)
{
	return slot->tx.size + slot->chunks.bytes + ss_ring_used(&slot->rx);
}

static inline bool ss_tcp_charge_covers(const struct ss_session *s, const struct ss_slot *slot,
					u32 more)
{
	return ss_tcp_charge_needed(slot) + more <= s->charged;
}

/* memory.c */
bool ss_tcp_charge_to(struct ss_session *s, u32 needed);
bool ss_tcp_charge(struct ss_session *s, u32 arriving);
void ss_tcp_keep_window(struct sock *sk, u32 end);

/* congestion.c */
void ss_tcp_flight_start(struct ss_session *s);
void ss_tcp_heed_echo(struct sock *sk, const struct tcphdr *th, u32 len);
void ss_tcp_learn(struct ss_session *s, const struct ss_slot *slot, u32 acked, u32 packets);

/* export.c, import.c */
enum splitstack_reason ss_tcp_refusal(struct ss_session *s, const struct ss_slot *slot,
				      struct splitstack_migrate *request);
bool ss_tcp_afford(struct ss_session *s, struct ss_slot *slot);
void ss_tcp_export(struct ss_session *s);
void ss_tcp_import(struct ss_session *s);

/* filter.c */
unsigned int ss_tcp_after_ip(struct ss_session *s, struct sk_buff *skb, bool ipv4, bool by_port);

/* input.c */
enum splitstack_reason ss_tcp_judge(struct ss_session *s, struct sk_buff *skb,
				    struct ss_segment *seg, u8 dsfield);
bool ss_tcp_arrive(struct ss_session *s, struct sk_buff *skb, const struct ss_segment *seg);
bool ss_tcp_take_handed_bytes(struct ss_session *s, const void *data, u32 len);
bool ss_tcp_take_handed(struct ss_session *s, struct sk_buff *skb);
bool ss_tcp_must_drop(const struct ss_session *s, const struct tcphdr *th);
unsigned int ss_tcp_ingress_ipv4(struct ss_session *s, struct sk_buff *skb, bool by_port);
unsigned int ss_tcp_ingress_ipv6(struct ss_session *s, struct sk_buff *skb);
int ss_tcp_backlog_rcv(struct sock *sk, struct sk_buff *skb);
void ss_tcp_data_ready(struct sock *sk);

/* output.c; @flags may have MSG_MORE and MSG_SPLITSTACK_ACK. */
void ss_tcp_reclaim_sent(struct ss_session *s);
void ss_tcp_reclaim_read(struct ss_session *s);
void ss_tcp_reclaim(struct ss_session *s);
void ss_tcp_output(struct ss_session *s, int flags);
void ss_tcp_send_committed(struct ss_session *s);
void ss_tcp_doorbell(struct sock *sk, int flags);
void ss_tcp_doorbell_soon(struct ss_session *s);
void ss_tcp_answer_owed_doorbell(struct ss_session *s);
void ss_tcp_send_ack(struct ss_session *s);

/* packet.c; bottom halves are off. */
bool ss_tcp_packet_send(struct ss_session *s, u32 len, u32 packets, u32 window, int *err);
struct sk_buff *ss_tcp_bare_payload(struct ss_session *s, u32 len);

/* publish.c */
void ss_tcp_publish_flags(const struct ss_session *s, struct ss_slot *slot);
void ss_tcp_publish_settings(struct ss_session *s);

/* calls.c */
void ss_tcp_service(struct ss_session *s, int flags);
bool ss_tcp_has_room(const struct sock *sk, const struct ss_slot *slot, bool to_wake);
int ss_tcp_sendmsg(struct ss_session *s, struct socket *sock, struct msghdr *msg, size_t len);

/* receive.c, send.c; these take the socket's lock. */
int ss_tcp_serve_receive(struct ss_session *s, struct msghdr *msg, u32 len, int flags);
ssize_t ss_tcp_splice_read(struct socket *sock, loff_t *pos, struct pipe_inode_info *pipe,
			   size_t len, unsigned int flags);
int ss_tcp_serve_send(struct ss_session *s, struct msghdr *msg, bool by_reference);

/* timer.c */
bool ss_tcp_is_due(struct ss_session *s, unsigned long deadline);
void ss_tcp_expire(struct ss_session *s);

#endif
