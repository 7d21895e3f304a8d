// SPDX-License-Identifier: MIT
#include <stddef.h>

#include "advice.h"
#include "text.h"
#include "uapi/splitstack.h"

#define TRUST_REMEDY	"set the module's trust_established=1; see the manual's firewall page"

const char *advice_for_reason(uint32_t reason)
{
	switch (reason) {
	case SPLITSTACK_REASON_NONE:
		return "keep connections open for more requests";
	case SPLITSTACK_REASON_CALL:
	case SPLITSTACK_REASON_OPTION:
	case SPLITSTACK_REASON_POLICY:
		return "the manual's compatibility page lists what keeps a session in the kernel";
	case SPLITSTACK_REASON_SHARED:
	case SPLITSTACK_REASON_CLOSED:
		return "use each socket from one process, and close its other descriptors early";
	case SPLITSTACK_REASON_LOSS:
	case SPLITSTACK_REASON_OVERDUE:
		return "look for loss, reordering or a stalled peer, with ss -ti";
	case SPLITSTACK_REASON_CONGESTION:
		return "look for ECN marks with ss -ti, and for drops in tc -s qdisc";
	case SPLITSTACK_REASON_WINDOW:
		return "make the peer read faster: it, not the sender, limits the transfer";
	case SPLITSTACK_REASON_TRANSMIT:
		return "look for drops in the firewall and in tc -s qdisc";
	case SPLITSTACK_REASON_BULK:
		return "nothing is needed: the kernel is the faster path for these bytes";
	case SPLITSTACK_REASON_SHORTCUT:
		return "see splitstack ls, for the cause and for the other end's last reason";
	case SPLITSTACK_REASON_IDLE:
		return "raise /sys/module/splitstack/parameters/idle_ms";
	case SPLITSTACK_REASON_MEMORY:
		return "raise the memory limit of the program's cgroup";
	case SPLITSTACK_REASON_LIMIT:
		return "raise the limits in /sys/module/splitstack/parameters/";
	case SPLITSTACK_REASON_ADMIN:
		return "as root, splitstack enable; or let splitstack compare end";
	default:
		return NULL;
	}
}

static bool host_trusts_established(void)
{
	char value[sizeof("Y\n")];

	return read_text("/sys/module/splitstack/parameters/trust_established", value,
			 sizeof(value)) && *value == 'Y';
}

const char *advice_for_detour(uint32_t detour)
{
	switch (detour) {
	case SPLITSTACK_DETOUR_SETTING:
		return "leave out --no-direct and SPLITSTACK_DIRECT=0";
	case SPLITSTACK_DETOUR_NETFILTER:
		if (host_trusts_established())
			return "none: trust_established leaves out quiet, NATed and marked flows";
		return "if established connections may skip the rules, " TRUST_REMEDY;
	case SPLITSTACK_DETOUR_CGROUP:
		return "see bpftool cgroup tree; systemd adds them for IPAddressDeny";
	case SPLITSTACK_DETOUR_IPSEC:
		return "see ip xfrm policy; a network namespace without any has the direct path";
	case SPLITSTACK_DETOUR_SOCKET:
		return "connect the UDP socket to its peer, and give it no filter or shared port";
	default:
		return NULL;
	}
}

const char *advice_for_pairing(uint32_t pairing)
{
	switch (pairing) {
	case SPLITSTACK_PAIRING_SETTING:
		return "leave out --no-shortcut, --no-direct and --outboard, and their variables";
	case SPLITSTACK_PAIRING_PEER:
		return "run the other end with splitstack too, and the two will share memory";
	case SPLITSTACK_PAIRING_NETFILTER:
		return "if their data may skip the rules, use shortcut_conntrack, or " TRUST_REMEDY;
	case SPLITSTACK_PAIRING_DEVICE:
		return "see tc qdisc, tc filter and ip link, for the devices between the two ends";
	case SPLITSTACK_PAIRING_CGROUP:
		return advice_for_detour(SPLITSTACK_DETOUR_CGROUP);
	case SPLITSTACK_PAIRING_IPSEC:
		return "see ip xfrm policy, in each network namespace between the two ends";
	default:
		return NULL;
	}
}
