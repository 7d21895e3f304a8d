// SPDX-License-Identifier: GPL-2.0
/* Control messages: those that a socket's options ask for, and those that come with a send. */
#include <net/ipv6.h>
#include <net/transp_v6.h>

#include "udp/udp.h"

static u32 ss_udp_ip_controls(const struct sock *sk)
{
	unsigned long flags = inet_cmsg_flags(inet_sk(sk));
	u32 controls = (flags & IP_CMSG_PKTINFO ? SPLITSTACK_CMSG_IP_PKTINFO : 0) |
		       (flags & IP_CMSG_TTL ? SPLITSTACK_CMSG_IP_TTL : 0) |
		       (flags & IP_CMSG_TOS ? SPLITSTACK_CMSG_IP_TOS : 0);

	if (sk->sk_family != AF_INET6)
		return controls;
	return controls | (inet6_sk(sk)->rxopt.bits.rxinfo ? SPLITSTACK_CMSG_IPV6_PKTINFO : 0) |
	       (inet6_sk(sk)->rxopt.bits.rxhlim ? SPLITSTACK_CMSG_IPV6_HOPLIMIT : 0) |
	       (inet6_sk(sk)->rxopt.bits.rxtclass ? SPLITSTACK_CMSG_IPV6_TCLASS : 0);
}

u32 ss_udp_controls(const struct sock *sk)
{
	u32 controls = 0;

	if (sock_flag(sk, SOCK_RCVTSTAMP))
		controls = sock_flag(sk, SOCK_RCVTSTAMPNS) ? SPLITSTACK_CMSG_TIMESTAMPNS :
							     SPLITSTACK_CMSG_TIMESTAMP;
	if (READ_ONCE(sk->sk_tsflags) & SOF_TIMESTAMPING_SOFTWARE)
		controls |= SPLITSTACK_CMSG_TIMESTAMPING;
	if (controls && sock_flag(sk, SOCK_TSTAMP_NEW))
		controls |= SPLITSTACK_CMSG_TIME64;
	if (sock_flag(sk, SOCK_RXQ_OVFL))
		controls |= SPLITSTACK_CMSG_RXQ_OVFL;
	if (udp_test_bit(GRO_ENABLED, sk))
		controls |= SPLITSTACK_CMSG_GRO;
	return controls | ss_udp_ip_controls(sk);
}

static bool ss_udp_cmsg_is(const struct cmsghdr *cmsg, int level, int type, size_t len)
{
	return cmsg->cmsg_level == level && cmsg->cmsg_type == type &&
	       cmsg->cmsg_len == CMSG_LEN(len);
}

static bool ss_udp_read_ip_cmsg(const struct sock *sk, struct cmsghdr *cmsg,
				struct ss_udp_cmsgs *cmsgs)
{
	const struct in6_pktinfo *info6 = CMSG_DATA(cmsg);
	const struct in_pktinfo *info = CMSG_DATA(cmsg);
	const u32 *word = CMSG_DATA(cmsg);
	const u8 *byte = CMSG_DATA(cmsg);

	if (ss_udp_cmsg_is(cmsg, SOL_IP, IP_PKTINFO, sizeof(*info))) {
		cmsgs->saddr = info->ipi_spec_dst.s_addr;
		cmsgs->oif = info->ipi_ifindex ?: cmsgs->oif;
		return true;
	}
	if (ss_udp_cmsg_is(cmsg, SOL_IPV6, IPV6_PKTINFO, sizeof(*info6))) {
		cmsgs->saddr = info6->ipi6_addr.s6_addr32[3];
		cmsgs->oif = info6->ipi6_ifindex ?: cmsgs->oif;
		cmsgs->ipv6_source |= !ipv6_addr_v4mapped(&info6->ipi6_addr);
		return sk->sk_family == AF_INET6;
	}
	if (ss_udp_cmsg_is(cmsg, SOL_IP, IP_TOS, sizeof(*byte))) {
		cmsgs->tos = *byte;
		return true;
	}
	if (ss_udp_cmsg_is(cmsg, SOL_IP, IP_TOS, sizeof(*word))) {
		cmsgs->tos = *word;
		return *word <= U8_MAX;
	}
	return ss_udp_cmsg_is(cmsg, SOL_IPV6, IPV6_TCLASS, sizeof(*word)) && *word <= U8_MAX;
}

/* False if any is malformed, or unknown to the short path. The kernel then judges them all. */
bool ss_udp_read_cmsgs(const struct sock *sk, struct msghdr *msg, struct ss_udp_cmsgs *cmsgs)
{
	struct cmsghdr *cmsg;

	for_each_cmsghdr(cmsg, msg) {
		if (!CMSG_OK(msg, cmsg))
			return false;
		if (ss_udp_cmsg_is(cmsg, SOL_UDP, UDP_SEGMENT, sizeof(cmsgs->segment)))
			cmsgs->segment = *(u16 *)CMSG_DATA(cmsg);
		else if (ss_udp_read_ip_cmsg(sk, cmsg, cmsgs))
			cmsgs->for_ip = true;
		else
			return false;
	}
	return true;
}

/*
 * IPv6 checks that the socket may use the source and the device. The messages have passed
 * ss_udp_read_cmsgs(), so none is an extension header, for which it would need room.
 */
bool ss_udp_apply_ipv6_cmsgs(struct sock *sk, struct msghdr *msg, struct flowi6 *fl6, u8 *class)
{
	struct ipcm6_cookie cookie = { .tclass = *class };

	if (ip6_datagram_send_ctl(sock_net(sk), sk, msg, fl6, &cookie))
		return false;
	*class = cookie.tclass;
	return true;
}
