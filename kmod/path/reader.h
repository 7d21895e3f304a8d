/* SPDX-License-Identifier: GPL-2.0 */
/* The packet sockets and raw sockets that could receive a session's packets. Under RCU. */
#ifndef SS_READER_H
#define SS_READER_H

#include <net/raw.h>
#include <net/rawv6.h>

/* A raw socket is owed a copy of each packet of its protocol, which only IP can make. */
static __always_inline bool ss_reader_is_raw(const struct net *net, bool ipv4, u8 protocol)
{
	struct raw_hashinfo *table = ipv4 ? &raw_v4_hashinfo : &raw_v6_hashinfo;
	struct sock *sk;

	sk_for_each_rcu(sk, &table->ht[raw_hashfunc(net, protocol)])
		if (net_eq(sock_net(sk), net) && inet_sk(sk)->inet_num == protocol)
			return true;
	return false;
}

static __always_inline const struct hlist_head *ss_reader_sockets(const struct net *net)
{
#if IS_ENABLED(CONFIG_PACKET)
	return hlist_empty(&net->packet.sklist) ? NULL : &net->packet.sklist;
#else
	return NULL;
#endif
}

bool __ss_reader_follows_hooks(struct net_device *dev, bool ipv4);

/* One that is bound to IP is served after the device's hooks. A tap is served before them. */
static __always_inline bool ss_reader_follows_hooks(struct net_device *dev, bool ipv4)
{
	return unlikely(ss_reader_sockets(dev_net(dev))) && __ss_reader_follows_hooks(dev, ipv4);
}

/* Either kind. */
bool ss_reader_watches(struct net_device *dev, bool ipv4);

#endif
