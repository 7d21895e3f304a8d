/* SPDX-License-Identifier: GPL-2.0 */
/*
 * With the module parameter trust_established, a connection that the rules have passed both
 * ways skips them. Each direction's verdict is a short lease, which the next packet to pass the
 * rules renews. That keeps conntrack's entry alive, and catches any change that is not announced.
 * All of this is under RCU, with bottom halves off.
 */
#ifndef SS_TRUST_H
#define SS_TRUST_H

#include "core/part.h"

extern bool ss_trust_enabled;
extern struct ss_part ss_trust_part;

bool __ss_trust_holds(const struct ss_session *s, enum ss_direction direction, int ifindex);

static __always_inline bool ss_trust_holds_input(const struct ss_session *s, int ifindex)
{
	return READ_ONCE(ss_trust_enabled) && __ss_trust_holds(s, SS_INWARD, ifindex);
}

/* The switch is on for these two. The rules have passed @skb, which has the socket's addresses. */
void ss_trust_note_input(struct ss_session *s, const struct sk_buff *skb);
/* As ss_rules_pass_output(). */
bool ss_trust_pass_output(struct ss_session *s, struct sk_buff *skb, bool ipv4, const void *daddr,
			  int *err);

#endif
