/* SPDX-License-Identifier: GPL-2.0 */
/*
 * While a session is migrated, its struct tcp_sock describes a connection with
 * the true sequence numbers, windows and timers, and with empty queues:
 * copied_seq follows rcv_nxt, write_seq follows snd_nxt, and packets_out is 0.
 *
 * So ICMP, keepalive, ss and TCP_INFO work as ever, and TCP may be given any
 * segment at any time: what it queues follows what is in the RX ring, and what
 * it sees acknowledged is released from the TX ring. A recall only has to fill the
 * queues; a segment that may tell of a loss waits for that in the socket's backlog. A
 * session that serves real calls uses the receive queue in the same way, behind its ring.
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

/* Segments that left together: see flight.h. */
struct ss_tcp_burst {
	struct ss_tcp_burst *next;
	u64 left_ns;			/* up to a tick too early, unless it is timed */

	typeof_member(struct tcp_skb_cb, tx) rate;	/* if it is timed */
	u32 end;			/* sequence number */
	u16 packets;			/* that are unacknowledged */
	u16 mss;
	bool full;			/* it has a whole segment */
	bool pushed;
	bool timed;
	bool repeated;			/* by a loss probe, at left_ns */
};

/* What one acknowledgment covers. */
struct ss_tcp_ack {
	struct ss_tcp_burst last;	/* of those that were timed, or zeroes */
	u64 first_left_ns;		/* likewise */
	u32 packets;
	u32 prior_in_flight;
};

/* The sender's state, which lasts only as long as a migration. */
struct ss_tcp_flight {
	struct ss_tcp_burst *oldest;	/* in flight, or NULL */
	struct ss_tcp_burst *newest;
	struct ss_tcp_burst first;	/* for one that leaves with none in flight */
	unsigned long sent_at;		/* when data last left, and its pacing had passed */
	u32 written;			/* the TX ring's head at the last try to send */
	struct hrtimer pacer;
	const struct sock *sk;		/* for the pacer to find the session by; not held */
	struct rcu_head rcu;
};

/* What TCP needs beyond struct tcp_sock, which stays current. */
struct ss_tcp {
	u32 tx_base;			/* sequence number of position 0 */
	u32 packets_out;
	struct ss_tcp_flight __rcu *flight;
	u32 flight_charge;		/* for its records after the first */
	int cpu;			/* that last sent data */
	u32 recalled_una;		/* snd_una at the last import */
	u32 segs_in;			/* TCP's count when the obstacles were last tested */
	u32 left_end;			/* of the last segment that found the socket owned */
	u32 lap_end;			/* sequence number a window past the lap's start */
	u32 lap_read;			/* how far the program had read by then */
	u32 untimed_tick;		/* the jiffy in which bursts need not be timed */
	int disconnects;		/* the socket's count at the export */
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

static inline struct ss_tcp_flight *ss_tcp_flight(const struct ss_session *s)
{
	return rcu_dereference_protected(ss_tcp(s)->flight, lockdep_sock_is_held(s->sk));
}

extern const struct ss_proto ss_tcp_proto;

/* What may have come up since the migration. */
enum splitstack_reason ss_tcp_obstacle(const struct sock *sk);

/* That part of it which comes with no trap or callback. */
static inline enum splitstack_reason ss_tcp_silent_obstacle(const struct sock *sk)
{
	if (unlikely(ss_sock_wants_kernel(sk) || rcu_access_pointer(sk->sk_filter) ||
		     READ_ONCE(sk->sk_max_pacing_rate) != ~0UL || ss_sock_has_psp(sk)))
		return sock_flag(sk, SOCK_DEAD) ? SPLITSTACK_REASON_CLOSED :
						  SPLITSTACK_REASON_OPTION;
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

static inline bool ss_tcp_owes_several(const struct sock *sk)
{
	return tcp_sk(sk)->rcv_nxt - tcp_sk(sk)->rcv_wup > inet_csk(sk)->icsk_ack.rcv_mss;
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

static inline void ss_tcp_read_clock(struct tcp_sock *tp)
{
	tp->tcp_clock_cache = tcp_clock_ns();
	tp->tcp_mstamp = div_u64(tp->tcp_clock_cache, NSEC_PER_USEC);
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

/* Does a loss probe come before the next timeout? RFC 8985, section 7. */
static inline bool ss_tcp_probes_for_loss(const struct sock *sk)
{
	return tcp_is_sack(tcp_sk(sk)) && !tcp_sk(sk)->tlp_high_seq &&
	       READ_ONCE(sock_net(sk)->ipv4.sysctl_tcp_early_retrans) >= 3;
}

/* How much TCP puts in one buffer of its send queue. */
static inline u32 ss_tcp_buffer_size(const struct sock *sk)
{
	u32 mss = READ_ONCE(tcp_sk(sk)->mss_cache);
	u32 bytes = min(READ_ONCE(sk->sk_gso_max_size), READ_ONCE(tcp_sk(sk)->max_window) / 2);

	return mss * max(min_t(u32, bytes / mss, READ_ONCE(sk->sk_gso_max_segs)), 1U);
}

/*
 * The kernel's rule for the send buffer: how much may be queued, of which @in_flight has been
 * sent. A writer is woken only when a third of that is free and little is unsent. Once it
 * writes, TCP_NOTSENT_LOWAT stops it only between buffers.
 */
static inline u32 ss_tcp_send_limit(const struct sock *sk, u32 in_flight, bool to_wake)
{
	u32 queued = READ_ONCE(sk->sk_sndbuf), unsent = tcp_notsent_lowat(tcp_sk(sk));

	if (to_wake) {
		queued -= queued / 3;
		unsent -= unsent / 2;
	} else if (unlikely(unsent < queued)) {
		unsent = roundup(unsent, ss_tcp_buffer_size(sk));
	}
	return min_t(u64, queued, (u64)in_flight + unsent);
}

/* The unsent bytes that fit the peer's window, or 0 if that would cut the next segment short. */
static inline u32 ss_tcp_window_room(const struct sock *sk, const struct ss_slot *slot)
{
	s32 room = tcp_sk(sk)->snd_wnd - ss_tcp_in_flight(slot);
	u32 unsent = slot->tx.head - slot->sent;

	return room < (s32)min(unsent, tcp_sk(sk)->mss_cache) ? 0 : min_t(u32, room, unsent);
}

/* The program fills the TX ring without asking, so all of that is charged in advance. */
static inline u32 ss_tcp_charge_needed(const struct ss_session *s, const struct ss_slot *slot)
{
	return slot->tx.size + slot->chunks.bytes + ss_tcp(s)->flight_charge +
	       ss_ring_used(&slot->rx);
}

static inline bool ss_tcp_charge_covers(const struct ss_session *s, const struct ss_slot *slot,
					u32 more)
{
	return ss_tcp_charge_needed(s, slot) + more <= s->charged;
}

static __always_inline void ss_tcp_reclaim_rx(struct ss_session *s, struct ss_slot *slot)
{
	u32 consumed = slot->rx.tail;

	if (unlikely(!ss_slot_read_consumed(slot)))
		ss_session_freeze(s, SPLITSTACK_REASON_CORRUPT);
	/* The window might never open again. In the kernel the session needs no ring. */
	if (unlikely(slot->rx_lent > slot->rx.size / 2) && !ss_ring_used(&slot->rx))
		ss_session_freeze(s, SPLITSTACK_REASON_RING);
	ss_session_count_rx(s, slot->rx.tail - consumed);
}

/* Has the device's reports stop: see ss_tcp_must_wait(). */
static inline void ss_tcp_stop_waiting(struct sock *sk)
{
	if (unlikely(!sock_flag(sk, SOCK_USE_WRITE_QUEUE)))
		sock_set_flag(sk, SOCK_USE_WRITE_QUEUE);
}

/* memory.c */
bool ss_tcp_charge_to(struct ss_session *s, u32 needed);
bool ss_tcp_charge(struct ss_session *s, u32 arriving);
void ss_tcp_keep_window(struct sock *sk, u32 end);

/* congestion.c */
void ss_tcp_restart_after_idle(struct sock *sk);
void ss_tcp_decay_window(struct sock *sk);
void ss_tcp_learn(struct ss_session *s, const struct ss_tcp_ack *ack);

/* pacing.c */
u32 ss_tcp_burst_segments(struct sock *sk);
bool ss_tcp_should_defer(const struct ss_session *s, u32 room);
bool ss_tcp_must_wait(struct ss_session *s, u32 len);
void ss_tcp_pace(struct sock *sk, u32 len, u64 late_ns);
void ss_tcp_resume_soon(struct ss_session *s);
enum hrtimer_restart ss_tcp_pacer_fire(struct hrtimer *timer);
void ss_tcp_write_space(struct sock *sk);

/* export.c, import.c */
enum splitstack_reason ss_tcp_refusal(struct ss_session *s, const struct ss_slot *slot,
				      struct splitstack_migrate *request);
bool ss_tcp_afford(struct ss_session *s, struct ss_slot *slot);
void ss_tcp_export(struct ss_session *s);
void ss_tcp_import(struct ss_session *s);

/* filter.c */
unsigned int ss_tcp_after_ip(struct ss_session *s, struct sk_buff *skb, bool ipv4, bool by_port);
void ss_tcp_data_ready(struct sock *sk);

/* input.c. This is its reason for a segment that is TCP's, but needs none of the queues. */
#define SS_TCP_PASS	SPLITSTACK_REASON_BYPASS
enum splitstack_reason ss_tcp_judge(struct ss_session *s, struct sk_buff *skb,
				    struct ss_segment *seg, u8 dsfield);
void ss_tcp_give_up(struct ss_session *s, const struct tcphdr *th, u32 len,
		    enum splitstack_reason reason);
bool ss_tcp_arrive(struct ss_session *s, struct sk_buff *skb, const struct ss_segment *seg);
bool ss_tcp_take_handed_bytes(struct ss_session *s, const void *data, u32 len);
bool ss_tcp_take_handed(struct ss_session *s, struct sk_buff *skb);
unsigned int ss_tcp_ingress_ipv4(struct ss_session *s, struct sk_buff *skb, bool by_port);
unsigned int ss_tcp_ingress_ipv6(struct ss_session *s, struct sk_buff *skb);
int ss_tcp_backlog_rcv(struct sock *sk, struct sk_buff *skb);

/* output.c; @flags may have MSG_MORE and MSG_SPLITSTACK_ACK. */
void ss_tcp_reclaim_sent(struct ss_session *s);
void ss_tcp_reclaim_read(struct ss_session *s);
void ss_tcp_reclaim(struct ss_session *s);
void ss_tcp_output(struct ss_session *s, int flags);
void ss_tcp_send_committed(struct ss_session *s);
void ss_tcp_doorbell(struct sock *sk, int flags);
void ss_tcp_doorbell_soon(struct ss_session *s);
void ss_tcp_resume(struct ss_session *s);
void ss_tcp_answer_owed_doorbell(struct ss_session *s);

/* transmit.c. Bottom halves are off for the first two. */
void ss_tcp_send_probe(struct ss_session *s, struct ss_slot *slot);
void ss_tcp_send_waiting(struct ss_session *s, struct ss_slot *slot, int flags);
void ss_tcp_send_ack(struct ss_session *s);
void ss_tcp_ack_if_news(struct ss_session *s, struct ss_slot *slot);

/* packet.c; bottom halves are off. */
bool ss_tcp_packet_send(struct ss_session *s, u32 pos, u32 len, u32 packets, __be32 word,
			int *err);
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
unsigned long ss_tcp_send_deadline(const struct ss_session *s);
unsigned long ss_tcp_repeat_deadline(const struct ss_session *s);
void ss_tcp_expire(struct ss_session *s);

#endif
