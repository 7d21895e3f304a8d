// SPDX-License-Identifier: GPL-2.0
/*
 * A router's word that a packet was too big. The kernel takes the new MTU as ever, but has no
 * buffer of a stream's to send again, and tells nobody. So this recalls the session first.
 */
#include <linux/icmp.h>
#include <linux/icmpv6.h>

#include "core/recall.h"
#include "path/ingress.h"

/* The least that a router quotes of TCP's header. */
struct ss_icmp_quote {
	__be16 source;
	__be16 dest;
	__be32 seq;
};

static struct ss_session *ss_icmp_find_ipv4(const struct sk_buff *skb, struct net *net,
					    struct ss_icmp_quote *quote)
{
	unsigned int offset = ip_hdrlen(skb) + sizeof(struct icmphdr);
	struct icmphdr icmp;
	struct iphdr ip;

	if (skb_copy_bits(skb, ip_hdrlen(skb), &icmp, sizeof(icmp)) ||
	    icmp.type != ICMP_DEST_UNREACH || icmp.code != ICMP_FRAG_NEEDED ||
	    skb_copy_bits(skb, offset, &ip, sizeof(ip)) || ip.protocol != IPPROTO_TCP ||
	    skb_copy_bits(skb, offset + ip.ihl * 4, quote, sizeof(*quote)))
		return NULL;
	swap(ip.saddr, ip.daddr);
	return ss_flow_find_ipv4(net, &ip, (const __be16[]) { quote->dest, quote->source },
				 inet_iif(skb), 0);
}

static struct ss_session *ss_icmp_find_ipv6(const struct sk_buff *skb, struct net *net,
					    struct ss_icmp_quote *quote)
{
	unsigned int offset = sizeof(struct ipv6hdr) + sizeof(struct icmp6hdr);
	struct icmp6hdr icmp;
	struct ipv6hdr ip;

	if (skb_copy_bits(skb, sizeof(ip), &icmp, sizeof(icmp)) ||
	    icmp.icmp6_type != ICMPV6_PKT_TOOBIG ||
	    skb_copy_bits(skb, offset, &ip, sizeof(ip)) || ip.nexthdr != IPPROTO_TCP ||
	    skb_copy_bits(skb, offset + sizeof(ip), quote, sizeof(*quote)))
		return NULL;
	swap(ip.saddr, ip.daddr);
	return ss_flow_find_ipv6(net, &ip, (const __be16[]) { quote->dest, quote->source },
				 inet6_iif(skb), inet6_sdif(skb));
}

/* Any ICMP message, at its IP header. Under RCU. */
void ss_icmp_look(const struct sk_buff *skb, struct net *net, bool ipv4)
{
	struct ss_icmp_quote quote;
	struct ss_session *s = ipv4 ? ss_icmp_find_ipv4(skb, net, &quote) :
				      ss_icmp_find_ipv6(skb, net, &quote);

	/* RFC 5927, section 4.1: a stranger's guess must not cost a recall. */
	if (s && between(ntohl(quote.seq), READ_ONCE(tcp_sk(s->sk)->snd_una),
			 READ_ONCE(tcp_sk(s->sk)->snd_nxt)))
		ss_session_freeze(s, SPLITSTACK_REASON_MTU);
}
