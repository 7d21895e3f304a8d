// SPDX-License-Identifier: GPL-2.0
/* What in a namespace keeps sessions off the direct path, for its administrator. */
#include "path/direct.h"

void *ss_direct_own_hook __read_mostly;

static void ss_direct_survey_family(const struct net *net, bool ipv4, u32 *tx, u32 *rx)
{
	const struct nf_hook_entries *security;

	if (ss_direct_filters_output(net, ipv4, &security))
		*tx |= BIT(SPLITSTACK_DETOUR_NETFILTER);
	if (ss_direct_filters_input(net, ipv4))
		*rx |= BIT(SPLITSTACK_DETOUR_NETFILTER);
	if (ss_direct_has_raw_reader(net, ipv4, IPPROTO_TCP) ||
	    ss_direct_has_raw_reader(net, ipv4, IPPROTO_UDP))
		*rx |= BIT(SPLITSTACK_DETOUR_READER);
}

void ss_direct_survey(const struct net *net, u32 *tx, u32 *rx)
{
	*tx = cgroup_bpf_enabled(CGROUP_INET_EGRESS) ? BIT(SPLITSTACK_DETOUR_CGROUP) : 0;
	*rx = ss_direct_has_packet_socket(net) ? BIT(SPLITSTACK_DETOUR_READER) : 0;
	if (ss_direct_has_ipsec(net, NULL, XFRM_POLICY_OUT))
		*tx |= BIT(SPLITSTACK_DETOUR_IPSEC);
	if (ss_direct_has_ipsec(net, NULL, XFRM_POLICY_IN))
		*rx |= BIT(SPLITSTACK_DETOUR_IPSEC);
	rcu_read_lock();
	ss_direct_survey_family(net, true, tx, rx);
	ss_direct_survey_family(net, false, tx, rx);
	rcu_read_unlock();
}
