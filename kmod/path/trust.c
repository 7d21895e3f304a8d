// SPDX-License-Identifier: GPL-2.0
/* See trust.h. */
#include <linux/module.h>
#include <net/netfilter/nf_conntrack_extend.h>
#include <net/netfilter/nf_conntrack_l4proto.h>

#include "compat.h"
#include "path/rules.h"
#include "path/trust.h"

bool ss_trust_enabled __read_mostly;
module_param_named(trust_established, ss_trust_enabled, bool, 0644);
MODULE_PARM_DESC(trust_established, "Let connections that the firewall has passed skip its rules");

#if IS_ENABLED(CONFIG_NF_CONNTRACK)
/* Entries are freed by SLAB_TYPESAFE_BY_RCU, so a reader that races with a put is safe. */
static bool ss_trust_is_revoked(const struct ss_session *s)
{
	const struct nf_conn *ct = READ_ONCE(s->trust.entry);

	return ct && nf_ct_is_dying(ct);
}

static void ss_trust_keep_entry(struct ss_trust *trust, struct nf_conn *ct)
{
	struct nf_conn *old = trust->entry;

	nf_conntrack_get(ct ? &ct->ct_general : NULL);
	WRITE_ONCE(trust->entry, ct);
	nf_conntrack_put(old ? &old->ct_general : NULL);
}

/* Translation, a helper and a timeout of its own each need every packet. */
static bool ss_trust_suits_entry(const struct nf_conn *ct)
{
	const unsigned long needed = IPS_CONFIRMED | IPS_SEEN_REPLY;
	const unsigned long barred = IPS_NAT_MASK | IPS_SEQ_ADJUST | IPS_FIXED_TIMEOUT;

#ifdef CONFIG_NF_CONNTRACK_TIMEOUT
	if (nf_ct_ext_exist(ct, NF_CT_EXT_TIMEOUT))
		return false;
#endif
	return (READ_ONCE(ct->status) & (needed | barred)) == needed &&
	       !nf_ct_ext_exist(ct, NF_CT_EXT_HELPER) &&
	       (nf_ct_protonum(ct) != IPPROTO_TCP ||
		READ_ONCE(ct->proto.tcp.state) == TCP_CONNTRACK_ESTABLISHED);
}

/*
 * Conntrack is about to miss segments. It has to take up the stream wherever it next sees it,
 * and not to time the entry out for want of an acknowledgment.
 */
static void ss_trust_loosen_entry(struct nf_conn *ct)
{
	struct ip_ct_tcp_state *seen = ct->proto.tcp.seen;
	int i;

	if (nf_ct_protonum(ct) != IPPROTO_TCP)
		return;
	spin_lock(&ct->lock);
	if (ct->proto.tcp.state == TCP_CONNTRACK_ESTABLISHED) {
		for (i = 0; i < IP_CT_DIR_MAX; i++) {
			seen[i].td_maxwin = 0;
			seen[i].flags |= IP_CT_TCP_FLAG_BE_LIBERAL;
			seen[i].flags &= ~(IP_CT_TCP_FLAG_DATA_UNACKNOWLEDGED |
					   IP_CT_TCP_FLAG_MAXACK_SET);
		}
		WRITE_ONCE(ct->timeout, nfct_time_stamp +
			   nf_tcp_pernet(nf_ct_net(ct))->timeouts[TCP_CONNTRACK_ESTABLISHED]);
	}
	spin_unlock(&ct->lock);
}
#else
static bool ss_trust_is_revoked(const struct ss_session *s)
{
	return false;
}

static void ss_trust_keep_entry(struct ss_trust *trust, struct nf_conn *ct)
{
}

static bool ss_trust_suits_entry(const struct nf_conn *ct)
{
	return false;
}

static void ss_trust_loosen_entry(struct nf_conn *ct)
{
}
#endif

/* Conntrack sees a packet that makes a detour outwards, so it has to see the answer too. */
bool __ss_trust_holds(const struct ss_session *s, enum ss_direction direction, int ifindex)
{
	const struct ss_trust *trust = &s->trust;

	if (READ_ONCE(trust->ruleset) != ss_nft_generation(sock_net(s->sk)) ||
	    ss_trust_is_revoked(s))
		return false;
	smp_rmb(); /* pairs with ss_trust_start_over() */
	return READ_ONCE(trust->ifindex[direction]) == ifindex &&
	       READ_ONCE(trust->ifindex[!direction]) && !READ_ONCE(s->tx_detour) &&
	       jiffies - READ_ONCE(trust->passed_at[direction]) < SS_TRUST_LEASE;
}

/* The session is locked. */
static void ss_trust_start_over(struct ss_trust *trust, struct nf_conn *ct, u32 ruleset)
{
	WRITE_ONCE(trust->ifindex[SS_INWARD], 0);
	WRITE_ONCE(trust->ifindex[SS_OUTWARD], 0);
	smp_wmb(); /* what the old rules have passed must not count under the new */
	WRITE_ONCE(trust->ruleset, ruleset);
	ss_trust_keep_entry(trust, ct);
}

/* The rules have passed @skb on that device, or if @ifindex is 0 have also changed it. */
static void ss_trust_note(struct ss_session *s, const struct sk_buff *skb,
			  enum ss_direction direction, int ifindex)
{
	struct nf_conn *ct = (struct nf_conn *)skb_nfct(skb);
	u32 ruleset = ss_nft_generation(sock_net(s->sk));
	struct ss_trust *trust = &s->trust;

#ifdef CONFIG_NETWORK_SECMARK
	if (skb->secmark)
		ifindex = 0;
#endif
	/* A rule can leave a template there, which is freed with no regard for RCU. */
	if (ct && nf_ct_is_template(ct)) {
		ct = NULL;
		ifindex = 0;
	}
	spin_lock(&s->lock);
	if (!ss_session_is_live(s))
		goto unlock;
	/* This one does not count: it may have met the old rules. */
	if (ct != trust->entry || ruleset != trust->ruleset) {
		ss_trust_start_over(trust, ct, ruleset);
		goto unlock;
	}
	if (ct && !ss_trust_suits_entry(ct))
		ifindex = 0;
	if (ct && ifindex && trust->ifindex[!direction])
		ss_trust_loosen_entry(ct);
	WRITE_ONCE(trust->passed_at[direction], jiffies);
	WRITE_ONCE(trust->ifindex[direction], ifindex);
unlock:
	spin_unlock(&s->lock);
}

void ss_trust_note_input(struct ss_session *s, const struct sk_buff *skb)
{
	ss_trust_note(s, skb, SS_INWARD, skb->mark ? 0 : skb->skb_iif);
}

/* A connected UDP socket may still send elsewhere, or from another address. */
static bool ss_trust_is_of_connection(const struct sock *sk, const struct sk_buff *skb, bool ipv4)
{
	if (!sk->sk_dport || udp_hdr(skb)->dest != sk->sk_dport)
		return false;
	if (ipv4)
		return ip_hdr(skb)->daddr == sk->sk_daddr && ip_hdr(skb)->saddr == sk->sk_rcv_saddr;
	return ipv6_addr_equal(&ipv6_hdr(skb)->daddr, &sk->sk_v6_daddr) &&
	       ipv6_addr_equal(&ipv6_hdr(skb)->saddr, &sk->sk_v6_rcv_saddr);
}

bool ss_trust_pass_output(struct ss_session *s, struct sk_buff *skb, bool ipv4, const void *daddr,
			  int *err)
{
	u8 headers[sizeof(struct ipv6hdr) + sizeof(__portpair)];
	u32 len = skb_network_header_len(skb) + sizeof(__portpair);
	u32 mark = skb->mark, priority = skb->priority;
	int ifindex = skb->dev->ifindex;

	if (!ss_trust_is_of_connection(s->sk, skb, ipv4))
		return ss_rules_pass_output(s->sk, skb, ipv4, daddr, err);
	if (__ss_trust_holds(s, SS_OUTWARD, ifindex))
		return true;
	memcpy(headers, skb->data, len);
	if (!ss_rules_pass_output(s->sk, skb, ipv4, daddr, err)) {
		WRITE_ONCE(s->trust.ifindex[SS_OUTWARD], 0);
		return false;
	}
	if (memcmp(headers, skb->data, len) || skb->mark != mark || skb->priority != priority)
		ifindex = 0;
	ss_trust_note(s, skb, SS_OUTWARD, ifindex);
	return true;
}

static void ss_trust_end(struct ss_session *s)
{
	spin_lock_bh(&s->lock);
	ss_trust_start_over(&s->trust, NULL, 0);
	spin_unlock_bh(&s->lock);
}

/* A held entry would keep conntrack from being unloaded, and a shortcut has no next packet. */
static enum splitstack_reason ss_trust_expire(struct ss_session *s)
{
	if (READ_ONCE(s->trust.entry) && !READ_ONCE(ss_trust_enabled))
		ss_trust_end(s);
	return ss_trust_is_revoked(s) ? SPLITSTACK_REASON_POLICY : SPLITSTACK_REASON_NONE;
}

struct ss_part ss_trust_part = { .expire = ss_trust_expire, .recalled = ss_trust_end };
