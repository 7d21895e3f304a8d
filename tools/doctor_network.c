// SPDX-License-Identifier: MIT
/* What in a network namespace keeps sessions from the direct path, or from a shortcut. */
#include <string.h>

#include "advice.h"
#include "doctor.h"
#include "reader.h"
#include "text.h"
#include "userlib/base/names.h"

#define VALUE_MAX	64

static void report_detour(const char *text, const char *remedy)
{
	report("direct_path", SLOW, remedy, "packets may miss the direct path: %s", text);
}

void check_detours(uint32_t detours)
{
	if (!detours)
		report("direct_path", GOOD, NULL,
		       "nothing in the network namespace turns the direct path off");
	for (uint32_t detour = 0; detours; detour++, detours >>= 1)
		if ((detours & 1) &&
		    (detour != SPLITSTACK_DETOUR_READER || !readers_visit(false, report_detour)))
			report_detour(detour_name(detour)->meaning, advice_for_detour(detour));
}

static void report_reader(const char *text, const char *remedy)
{
	report("shortcut", SLOW, remedy, "no shortcut passes a device that is read: %s", text);
}

/* A peer in another namespace of this host cannot be told from a remote one. */
static bool peer_is_local(const struct splitstack_session *s)
{
	struct in6_addr peer = session_peer(s).address;

	return !memcmp(s->saddr, s->daddr, sizeof(s->saddr)) || IN6_IS_ADDR_LOOPBACK(&peer) ||
	       (IN6_IS_ADDR_V4MAPPED(&peer) && peer.s6_addr[12] == IN_LOOPBACKNET);
}

/* With the first two, the module has not learnt that the other end is on this host. */
static bool pairing_matters(const struct splitstack_session *s)
{
	if (s->pairing == SPLITSTACK_PAIRING_PEER || s->pairing == SPLITSTACK_PAIRING_SETTING)
		return peer_is_local(s);
	return s->pairing != SPLITSTACK_PAIRING_NONE && s->pairing != SPLITSTACK_PAIRING_PENDING;
}

void check_pairings(const struct sessions *sessions)
{
	for (uint32_t pairing = 0; pairing < SPLITSTACK_PAIRING_COUNT; pairing++) {
		const char *why = pairing_name(pairing)->meaning;
		size_t count = 0;

		for (size_t i = 0; i < sessions->count; i++)
			count += sessions->at[i].pairing == pairing &&
				 pairing_matters(&sessions->at[i]);
		if (!count)
			continue;
		if (pairing == SPLITSTACK_PAIRING_PAIRED) {
			report("shortcut", GOOD, NULL, "%zu of its sessions take a shortcut",
			       count);
			continue;
		}
		if (pairing == SPLITSTACK_PAIRING_PEER)
			why = "the other end is in the kernel, or has it turned off";
		report("shortcut", SLOW, advice_for_pairing(pairing),
		       "%zu of its sessions stay on this host, but have no shortcut: %s", count,
		       why);
		if (pairing == SPLITSTACK_PAIRING_READER)
			readers_visit(true, report_reader);
	}
}

void check_tcp(void)
{
	char value[VALUE_MAX];

	if (read_text("/proc/sys/net/ipv4/tcp_mtu_probing", value, sizeof(value)) &&
	    !strcmp(value, "2"))
		report("tcp", SLOW, "sysctl net.ipv4.tcp_mtu_probing=1",
		       "TCP always probes the MTU, which keeps its sessions in the kernel");
}
