/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The kernel's UDP receives as ever, so SO_REUSEPORT, multicast, filters and
 * reassembly all apply. The RX ring is the head of the socket's queue, and the
 * queue is the ring's overflow. An attachment's session has only the queue.
 */
#ifndef SS_UDP_H
#define SS_UDP_H

#include <linux/bpf-cgroup.h>
#include <net/udp.h>

#include "core/cause.h"
#include "core/recall.h"

/* What IPv4's input route depends on, apart from the socket's own port. */
struct ss_udp_origin {
	__be32 saddr;
	__be32 daddr;
	int ifindex;
	int genid;
	u32 mark;
	__be16 sport;
	u8 tos;
	u8 rp_filter;
};

static inline bool ss_udp_origin_equal(const struct ss_udp_origin *a, const struct ss_udp_origin *b)
{
	return a->saddr == b->saddr && a->daddr == b->daddr && a->ifindex == b->ifindex &&
	       a->genid == b->genid && a->mark == b->mark && a->sport == b->sport &&
	       a->tos == b->tos && a->rp_filter == b->rp_filter;
}

/* A UDP session's own part. */
struct ss_udp {
	/* Has the datagrams that a recall has left in its ring. Under the socket lock. */
	struct ss_slot *rest;

	/* Lent to one sent datagram at a time. Once set, it lasts as long as the session. */
	struct page *page;

	/* Under the session's lock. */
	u64 cost;			/* of the unread datagrams, were they in the queue */
	unsigned long flags;		/* these two as of the last rx.controls */
	u32 tsflags;
	u32 drops;			/* the socket's, that the counters have */
	struct ss_udp_origin routed;	/* the last that was found to be for this host */

	s32 ring_max;			/* of this migration: the longest datagram for the ring */
	/*
	 * A datagram that was left to IP may wait in the device's batch. None may
	 * overtake it on the direct path, until one has come through the queue.
	 */
	bool declined;
	/* Payload that the kernel has carried, of which it keeps no count. */
	atomic64_t tx_kernel;
	atomic64_t rx_kernel;
};

static inline struct ss_udp *ss_udp(const struct ss_session *s)
{
	BUILD_BUG_ON(sizeof(struct ss_udp) > sizeof(s->cb));
	return (struct ss_udp *)s->cb;
}

/* What a send's control messages can change. It starts as the socket's options have it. */
struct ss_udp_cmsgs {
	__be32 saddr;		/* these three are for IPv4 */
	int oif;
	int tos;		/* negative unless a message gives it */
	u16 segment;
	bool for_ip;		/* there is one for IP, so the socket's route does not apply */
	bool ipv6_source;	/* one names a source that IPv4 cannot have */
};

extern const struct ss_proto ss_udp_proto;

static inline u32 ss_udp_record_size(u32 len)
{
	return ALIGN(sizeof(struct splitstack_datagram) + len, SPLITSTACK_DATAGRAM_ALIGN);
}

/* No less than the truesize of @count datagrams that a recall has rebuilt. */
static inline u64 ss_udp_cost(u32 count, u32 bytes)
{
	return (u64)count * SKB_TRUESIZE(MAX_TCP_HEADER + L1_CACHE_BYTES) + bytes;
}

/*
 * The payload length of the record at @pos, or -1 if there is no whole record
 * before @end. The program can write to the ring, so read it only here.
 */
static inline s32 ss_udp_record_len(const struct ss_ring *ring, u32 pos, u32 end)
{
	const struct splitstack_datagram *record = ss_ring_at(ring, pos);
	u32 len = READ_ONCE(record->len);

	return len <= U16_MAX && ss_udp_record_size(len) <= end - pos ? len : -1;
}

/*
 * Is the next datagram one that the last recall put back, and so older than the rest that
 * it left? Such a one came from no device. The reader's half of the queue is locked.
 */
static inline bool ss_udp_head_is_recalled(const struct ss_session *s)
{
	const struct sk_buff *skb = skb_peek(&udp_sk(s->sk)->reader_queue);

	return skb && !skb->skb_iif && skb->hash == (u32)s->migrations;
}

static inline bool ss_udp_queue_is_empty(const struct sock *sk)
{
	return skb_queue_empty_lockless(&sk->sk_receive_queue) &&
	       skb_queue_empty_lockless(&udp_sk(sk)->reader_queue);
}

#define SS_UDP_SOFTWARE_STAMPS	(SOF_TIMESTAMPING_RX_SOFTWARE | SOF_TIMESTAMPING_SOFTWARE)
#define SS_UDP_HARDWARE_STAMPS	(SOF_TIMESTAMPING_RX_HARDWARE | SOF_TIMESTAMPING_RAW_HARDWARE | \
				 SOF_TIMESTAMPING_SYS_HARDWARE)

/* As ss_sock_wants_kernel(). SOCK_TIMESTAMP alone is for SIOCGSTAMP. */
static __always_inline bool ss_udp_wants_kernel(const struct sock *sk)
{
	unsigned long flags = READ_ONCE(sk->sk_flags);

	return (READ_ONCE(sk->sk_tsflags) & ~(SS_UDP_SOFTWARE_STAMPS | SS_UDP_HARDWARE_STAMPS)) ||
	       READ_ONCE(sk->sk_peek_off) >= 0 || (flags & SS_SOCK_KERNEL_FLAGS) ||
	       (flags & (BIT(SOCK_TIMESTAMP) | BIT(SOCK_RCVTSTAMP))) == BIT(SOCK_TIMESTAMP);
}

/* What may have come up since the last datagram. The rest is tested on migration. */
static __always_inline enum splitstack_reason ss_udp_obstacle(const struct sock *sk)
{
	if (unlikely(ss_sock_has_error(sk)))
		return SPLITSTACK_REASON_ERROR;
	if (unlikely(ss_udp_wants_kernel(sk)))
		return SPLITSTACK_REASON_OPTION;
	/* These programs rewrite the sender's address as it is read. */
	if (cgroup_bpf_enabled(CGROUP_UDP4_RECVMSG) || cgroup_bpf_enabled(CGROUP_UDP6_RECVMSG))
		return SPLITSTACK_REASON_POLICY;
	return unlikely(ss_sock_is_taken(sk)) ? SPLITSTACK_REASON_POLICY : SPLITSTACK_REASON_NONE;
}

/* Can the program write these control messages? An older library knows fewer. */
static inline bool ss_udp_knows_controls(const struct ss_session *s, u32 controls)
{
	return (READ_ONCE(s->flags) & SPLITSTACK_MIGRATE_HEADERS) ||
	       !(controls & (SPLITSTACK_CMSG_IP_TTL | SPLITSTACK_CMSG_IP_TOS |
			     SPLITSTACK_CMSG_IPV6_HOPLIMIT | SPLITSTACK_CMSG_IPV6_TCLASS));
}

/* Is a datagram of @len bytes to stay in the queue, for a real call to read with one copy? */
static inline bool ss_udp_passes_ring(const struct ss_session *s, u32 len)
{
	return unlikely((s32)len > READ_ONCE(ss_udp(s)->ring_max));
}

static inline void ss_udp_count(struct sock *sk, bool ipv4, int item, u32 count)
{
	SNMP_ADD_STATS(__UDPX_MIB(sk, ipv4), item, count);
}

/* The kernel drops without a word to us, so catch up with its count. The session is locked. */
static inline void ss_udp_count_drops(struct ss_session *s)
{
	u32 drops = sk_drops_read(s->sk);

	__this_cpu_add(s->net->stats->drops, drops - ss_udp(s)->drops);
	ss_udp(s)->drops = drops;
}

static inline int ss_udp_count_kernel(atomic64_t *bytes, int ret)
{
	if (bytes && ret > 0)
		atomic64_add(ret, bytes);
	return ret;
}

/* import.c; the socket is locked, but for the first two. */
bool ss_udp_charge_buffer(struct ss_session *s, struct sk_buff *skb, u32 paid);
void ss_udp_import_more(struct ss_session *s);
void ss_udp_import(struct ss_session *s);
void ss_udp_forget_rest(struct ss_session *s);

/* input.c */
void ss_udp_reclaim(struct ss_session *s);
bool ss_udp_reclaim_some(struct ss_session *s);
void ss_udp_expire(struct ss_session *s);
unsigned int ss_udp_ingress_ipv4(struct ss_session *s, struct sk_buff *skb, bool by_port);
unsigned int ss_udp_ingress_ipv6(struct ss_session *s, struct sk_buff *skb);
unsigned int ss_udp_after_ip(struct ss_session *s, struct sk_buff *skb, bool ipv4, bool by_port);
bool ss_udp_head_stays(struct ss_session *s);
void ss_udp_take_rest(struct ss_session *s);
void ss_udp_fill(struct ss_session *s);
void ss_udp_drain(struct ss_session *s);
void ss_udp_data_ready(struct sock *sk);

/* output.c */
int ss_udp_sendmsg(struct socket *sock, struct msghdr *msg, size_t len);

/* cmsg.c */
u32 ss_udp_controls(const struct sock *sk);
bool ss_udp_read_cmsgs(const struct sock *sk, struct msghdr *msg, struct ss_udp_cmsgs *cmsgs);
bool ss_udp_apply_ipv6_cmsgs(struct sock *sk, struct msghdr *msg, struct flowi6 *fl6, u8 *class);

#endif
