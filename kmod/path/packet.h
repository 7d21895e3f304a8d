/* SPDX-License-Identifier: GPL-2.0 */
/* What both protocols do for every packet. */
#ifndef SS_PACKET_H
#define SS_PACKET_H

#include <net/ip.h>
#include <net/route.h>

/* For any device, either IP header, and TCP's with a timestamp. */
#define SS_PACKET_HEADROOM	(MAX_HEADER + sizeof(struct ipv6hdr) + 32)

/* Loopback and veth: they take no lock, and queue a packet for the CPU that sends it. */
static inline bool ss_dev_is_local(const struct net_device *dev)
{
	return (dev->flags & IFF_LOOPBACK) || dev->netdev_ops->ndo_get_peer_dev;
}

/* dst_check(), without the calls for a plain IPv4 route. Under RCU. */
static __always_inline bool ss_dst_holds(struct dst_entry *dst, bool ipv4, u32 cookie)
{
	if (!ipv4 || unlikely(dst_xfrm(dst)))
		return dst_check(dst, cookie);
	return READ_ONCE(dst->obsolete) == DST_OBSOLETE_FORCE_CHK &&
	       ((struct rtable *)dst)->rt_genid == rt_genid_ipv4(dev_net(dst->dev));
}

#endif
