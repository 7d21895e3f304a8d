// SPDX-License-Identifier: GPL-2.0
/* See cause.h. */
#include <linux/sockios.h>

#include "core/cause.h"

u32 ss_cause_of_rxopt(u16 bits)
{
	static const struct {
		typeof_member(struct ipv6_pinfo, rxopt) mask;
		int name;
	} options[] = {
		{ { .bits.srcrt = 1 }, IPV6_RECVRTHDR },
		{ { .bits.osrcrt = 1 }, IPV6_2292RTHDR },
		{ { .bits.rxinfo = 1 }, IPV6_RECVPKTINFO },
		{ { .bits.rxoinfo = 1 }, IPV6_2292PKTINFO },
		{ { .bits.rxhlim = 1 }, IPV6_RECVHOPLIMIT },
		{ { .bits.rxohlim = 1 }, IPV6_2292HOPLIMIT },
		{ { .bits.hopopts = 1 }, IPV6_RECVHOPOPTS },
		{ { .bits.ohopopts = 1 }, IPV6_2292HOPOPTS },
		{ { .bits.dstopts = 1 }, IPV6_RECVDSTOPTS },
		{ { .bits.odstopts = 1 }, IPV6_2292DSTOPTS },
		{ { .bits.rxflow = 1 }, IPV6_FLOWINFO },
		{ { .bits.rxtclass = 1 }, IPV6_RECVTCLASS },
		{ { .bits.rxpmtu = 1 }, IPV6_RECVPATHMTU },
		{ { .bits.rxorigdstaddr = 1 }, IPV6_RECVORIGDSTADDR },
		{ { .bits.recvfragsize = 1 }, IPV6_RECVFRAGSIZE },
	};
	int i;

	for (i = 0; bits && i < ARRAY_SIZE(options); i++)
		if (bits & options[i].mask.all)
			return ss_cause_option(SOL_IPV6, options[i].name);
	/* One that is newer than this table is in the way all the same. */
	return bits ? ss_cause_option(SOL_IPV6, 0) : SPLITSTACK_CAUSE_NONE;
}

/* Of the options that neither protocol follows. */
static int ss_cause_find_common(const struct sock *sk)
{
	static const u8 options[][2] = {
		{ SOCK_RCVMARK, SO_RCVMARK }, { SOCK_WIFI_STATUS, SO_WIFI_STATUS },
		{ SOCK_NOFCS, SO_NOFCS }, { SOCK_TXTIME, SO_TXTIME },
		{ SOCK_LOCALROUTE, SO_DONTROUTE },
	};
	int i;

	for (i = 0; i < ARRAY_SIZE(options); i++)
		if (sock_flag(sk, options[i][0]))
			return options[i][1];
	return READ_ONCE(sk->sk_peek_off) >= 0 ? SO_PEEK_OFF : 0;
}

/* Of those that only UDP follows. */
static int ss_cause_find_for_stream(const struct sock *sk)
{
	if (sock_flag(sk, SOCK_RCVTSTAMP))
		return sock_flag(sk, SOCK_RCVTSTAMPNS) ? SO_TIMESTAMPNS_OLD : SO_TIMESTAMP_OLD;
	if (sock_flag(sk, SOCK_RXQ_OVFL))
		return SO_RXQ_OVFL;
	if (rcu_access_pointer(sk->sk_filter))
		return SO_ATTACH_FILTER;
	return READ_ONCE(sk->sk_max_pacing_rate) != ~0UL ? SO_MAX_PACING_RATE : 0;
}

static u32 ss_cause_find_option(const struct ss_session *s)
{
	const struct sock *sk = s->sk;
	int name = ss_cause_find_common(sk);

	if (!name && s->proto->is_stream)
		name = ss_cause_find_for_stream(sk);
	if (name)
		return ss_cause_option(SOL_SOCKET, name);
	if (sock_flag(sk, SOCK_TIMESTAMP) && !sock_flag(sk, SOCK_RCVTSTAMP))
		return SS_CAUSE(IOCTL, SIOCGSTAMP_OLD);
	return READ_ONCE(sk->sk_tsflags) ? ss_cause_option(SOL_SOCKET, SO_TIMESTAMPING_OLD) :
					   SPLITSTACK_CAUSE_NONE;
}

static u32 ss_cause_find(const struct ss_session *s, enum splitstack_reason reason)
{
	u32 blamed = READ_ONCE(s->blamed), kind = blamed & SPLITSTACK_CAUSE_MASK;
	bool is_option = kind == SPLITSTACK_CAUSE_OPTION || kind == SPLITSTACK_CAUSE_MTU_PROBING ||
			 kind == SPLITSTACK_CAUSE_ACCURATE_ECN;

	switch (reason) {
	case SPLITSTACK_REASON_OPTION:
		return is_option ? blamed : ss_cause_find_option(s);
	case SPLITSTACK_REASON_CALL:
		return is_option ? SPLITSTACK_CAUSE_NONE : blamed;
	case SPLITSTACK_REASON_POLICY:
		return s->proto->is_stream && READ_ONCE(inet_csk(s->sk)->icsk_ulp_ops) ?
		       ss_cause_option(SOL_TCP, TCP_ULP) : SPLITSTACK_CAUSE_NONE;
	default:
		return SPLITSTACK_CAUSE_NONE;
	}
}

void ss_cause_set_reason(struct ss_session *s, enum splitstack_reason reason)
{
	s->reason = reason;
	WRITE_ONCE(s->cause, ss_cause_find(s, reason));
}
