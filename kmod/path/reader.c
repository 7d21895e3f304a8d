// SPDX-License-Identifier: GPL-2.0
/*
 * A device lists the packet sockets that are bound to it. The list of those that are bound to
 * no device is private, so each socket of the namespace has to be asked for its name.
 */
#include <linux/if_packet.h>

#include "core/net.h"
#include "path/reader.h"

/* What such sockets listen for. */
#define SS_READS_ALL	BIT(0)
#define SS_READS_IPV4	BIT(1)
#define SS_READS_IPV6	BIT(2)
#define SS_READS_MASK	(SS_READS_ALL | SS_READS_IPV4 | SS_READS_IPV6)
#define SS_READS_SOON	BIT(3)	/* one has yet to be bound */

static unsigned long ss_reader_ask(const struct sock *sk)
{
	union {
		struct sockaddr_storage storage;
		struct sockaddr plain;
		struct sockaddr_ll link;
	} name;

	/* A socket leaves the list a grace period before it is closed. */
	if (kernel_getsockname(sk->sk_socket, &name.plain) < 0)
		return SS_READS_MASK;
	/* The obsolete kind tells only its device. */
	if (sk->sk_type == SOCK_PACKET)
		return name.plain.sa_data[0] ? 0 : SS_READS_MASK;
	if (name.link.sll_ifindex)
		return 0;
	switch (ntohs(name.link.sll_protocol)) {
	case 0:
		return SS_READS_SOON;
	case ETH_P_ALL:
		return SS_READS_ALL;
	case ETH_P_IP:
		return SS_READS_IPV4;
	case ETH_P_IPV6:
		return SS_READS_IPV6;
	default:
		return 0;
	}
}

/* The answer stands for the rest of the tick, unless a socket comes or goes. */
static unsigned long ss_reader_unbound(const struct net *net)
{
	const struct hlist_head *sockets = ss_reader_sockets(net);
	unsigned long key = jiffies * GOLDEN_RATIO_PRIME, reads;
	struct ss_net *sn = ss_net(net);
	const struct sock *sk;

	if (!sockets)
		return 0;
	sk_for_each_rcu(sk, sockets)
		key += (unsigned long)sk;
	key &= ~SS_READS_MASK;
	reads = READ_ONCE(sn->readers) ^ key;
	if (likely(reads <= SS_READS_MASK))
		return reads;

	reads = 0;
	sk_for_each_rcu(sk, sockets)
		reads |= ss_reader_ask(sk);
	if (!(reads & SS_READS_SOON))
		WRITE_ONCE(sn->readers, key | reads);
	return reads;
}

static int ss_reader_is_bound(struct net_device *dev, struct netdev_nested_priv *priv)
{
	const struct packet_type *handler;

	list_for_each_entry_rcu(handler, &dev->ptype_specific, list)
		if (handler->type == *(const __be16 *)priv->data)
			return true;
	return false;
}

bool __ss_reader_follows_hooks(struct net_device *dev, bool ipv4)
{
	__be16 type = ipv4 ? htons(ETH_P_IP) : htons(ETH_P_IPV6);
	struct netdev_nested_priv priv = { .data = &type };

	if (ss_reader_is_bound(dev, &priv) ||
	    (ss_reader_unbound(dev_net(dev)) & (ipv4 ? SS_READS_IPV4 : SS_READS_IPV6)))
		return true;
	/* Those of the device that a packet first came by get it too, unless a bridge passed it. */
	return !list_empty(&dev->adj_list.lower) && !netif_is_bridge_master(dev) &&
	       netdev_walk_all_lower_dev_rcu(dev, ss_reader_is_bound, &priv);
}

bool ss_reader_watches(struct net_device *dev, bool ipv4)
{
	return !list_empty(&dev->ptype_all) || ss_reader_follows_hooks(dev, ipv4) ||
	       (ss_reader_unbound(dev_net(dev)) & SS_READS_ALL);
}
