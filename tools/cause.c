// SPDX-License-Identifier: MIT
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <netinet/udp.h>
#include <linux/in6.h>
#include <linux/sockios.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>

#include "advice.h"
#include "cause.h"
#include "uapi/splitstack.h"
#include "userlib/base/names.h"
#include "util.h"

/* glibc lacks these, and older kernel headers hide them once it has defined the rest. */
#ifndef IPV6_FLOWINFO
#define IPV6_FLOWINFO		11
#define IPV6_FLOWINFO_SEND	33
#endif

struct symbol {
	uint32_t number;
	const char *name;
};

#define LEVEL_UNIT			(1U << SPLITSTACK_CAUSE_LEVEL_SHIFT)
#define OPTION_NUMBER(level, name)	(SOL_##level * LEVEL_UNIT + (name))
#define OPTION(level, name)		{ SOL_##level * LEVEL_UNIT + (name), #name }
#define SYMBOL(name)			{ name, #name }

static const struct symbol options[] = {
	OPTION(SOCKET, SO_DONTROUTE), OPTION(SOCKET, SO_NO_CHECK), OPTION(SOCKET, SO_RCVLOWAT),
	OPTION(SOCKET, SO_ATTACH_FILTER), OPTION(SOCKET, SO_RXQ_OVFL),
	OPTION(SOCKET, SO_WIFI_STATUS), OPTION(SOCKET, SO_PEEK_OFF), OPTION(SOCKET, SO_NOFCS),
	OPTION(SOCKET, SO_MAX_PACING_RATE), OPTION(SOCKET, SO_TXTIME),
	OPTION(SOCKET, SO_RCVMARK),
	OPTION(IP, IP_TTL), OPTION(IP, IP_OPTIONS), OPTION(IP, IP_RECVOPTS),
	OPTION(IP, IP_RETOPTS), OPTION(IP, IP_PKTINFO), OPTION(IP, IP_MTU_DISCOVER),
	OPTION(IP, IP_RECVERR), OPTION(IP, IP_RECVTTL), OPTION(IP, IP_RECVTOS),
	OPTION(IP, IP_FREEBIND), OPTION(IP, IP_XFRM_POLICY), OPTION(IP, IP_PASSSEC),
	OPTION(IP, IP_TRANSPARENT), OPTION(IP, IP_RECVORIGDSTADDR), OPTION(IP, IP_MINTTL),
	OPTION(IP, IP_CHECKSUM), OPTION(IP, IP_BIND_ADDRESS_NO_PORT),
	OPTION(IP, IP_RECVFRAGSIZE), OPTION(IP, IP_MULTICAST_IF), OPTION(IP, IP_MULTICAST_TTL),
	OPTION(IP, IP_MULTICAST_LOOP), OPTION(IP, IP_UNICAST_IF),
	OPTION(IPV6, IPV6_ADDRFORM), OPTION(IPV6, IPV6_2292PKTINFO),
	OPTION(IPV6, IPV6_2292HOPOPTS), OPTION(IPV6, IPV6_2292DSTOPTS),
	OPTION(IPV6, IPV6_2292RTHDR), OPTION(IPV6, IPV6_2292HOPLIMIT),
	OPTION(IPV6, IPV6_FLOWINFO), OPTION(IPV6, IPV6_UNICAST_HOPS),
	OPTION(IPV6, IPV6_MULTICAST_IF), OPTION(IPV6, IPV6_MULTICAST_HOPS),
	OPTION(IPV6, IPV6_MULTICAST_LOOP), OPTION(IPV6, IPV6_MTU_DISCOVER),
	OPTION(IPV6, IPV6_RECVERR), OPTION(IPV6, IPV6_FLOWINFO_SEND),
	OPTION(IPV6, IPV6_XFRM_POLICY), OPTION(IPV6, IPV6_RECVPKTINFO),
	OPTION(IPV6, IPV6_PKTINFO), OPTION(IPV6, IPV6_RECVHOPLIMIT),
	OPTION(IPV6, IPV6_RECVHOPOPTS), OPTION(IPV6, IPV6_HOPOPTS),
	OPTION(IPV6, IPV6_RECVRTHDR), OPTION(IPV6, IPV6_RTHDR), OPTION(IPV6, IPV6_RECVDSTOPTS),
	OPTION(IPV6, IPV6_DSTOPTS), OPTION(IPV6, IPV6_RECVPATHMTU), OPTION(IPV6, IPV6_DONTFRAG),
	OPTION(IPV6, IPV6_RECVTCLASS), OPTION(IPV6, IPV6_MINHOPCOUNT),
	OPTION(IPV6, IPV6_RECVORIGDSTADDR), OPTION(IPV6, IPV6_UNICAST_IF),
	OPTION(IPV6, IPV6_RECVFRAGSIZE),
	OPTION(TCP, TCP_MAXSEG), OPTION(TCP, TCP_SYNCNT), OPTION(TCP, TCP_DEFER_ACCEPT),
	OPTION(TCP, TCP_WINDOW_CLAMP), OPTION(TCP, TCP_CONGESTION), OPTION(TCP, TCP_MD5SIG),
	OPTION(TCP, TCP_THIN_LINEAR_TIMEOUTS), OPTION(TCP, TCP_REPAIR),
	OPTION(TCP, TCP_FASTOPEN), OPTION(TCP, TCP_ULP), OPTION(TCP, TCP_MD5SIG_EXT),
	OPTION(TCP, TCP_INQ), OPTION(TCP, TCP_TX_DELAY),
	OPTION(UDP, UDP_CORK), OPTION(UDP, UDP_ENCAP), OPTION(UDP, UDP_NO_CHECK6_TX),
	OPTION(UDP, UDP_NO_CHECK6_RX),
	{ OPTION_NUMBER(SOCKET, SO_TIMESTAMP_OLD), "SO_TIMESTAMP" },
	{ OPTION_NUMBER(SOCKET, SO_TIMESTAMPNS_OLD), "SO_TIMESTAMPNS" },
	{ OPTION_NUMBER(SOCKET, SO_TIMESTAMPING_OLD), "SO_TIMESTAMPING" },
	{}
};

static const struct symbol flags[] = {
	SYMBOL(MSG_OOB), SYMBOL(MSG_DONTROUTE), SYMBOL(MSG_EOR), SYMBOL(MSG_CONFIRM),
	SYMBOL(MSG_MORE), SYMBOL(MSG_ZEROCOPY), SYMBOL(MSG_FASTOPEN), SYMBOL(MSG_WAITALL),
	SYMBOL(MSG_TRUNC), { MSG_PEEK, "MSG_PEEK|MSG_WAITALL" },
	{}
};

static const struct symbol ioctls[] = {
	SYMBOL(FIONREAD), SYMBOL(SIOCOUTQ), SYMBOL(SIOCOUTQNSD), SYMBOL(SIOCATMARK),
	{ SIOCGSTAMP_OLD, "SIOCGSTAMP" },
	{}
};

/* The text and the remedy of a cause with no name of its own have %s for that of its detail. */
static const struct {
	const char *name;
	const char *text;
	const char *remedy;
} causes[SPLITSTACK_CAUSE_COUNT] = {
	[SPLITSTACK_CAUSE_OPTION] = {
		NULL, "the socket option %s needs the kernel",
		"have the program leave %s unset, if it can do without"
	},
	[SPLITSTACK_CAUSE_SEND_FLAG] = {
		NULL, "a send with %s needs the kernel",
		"have the program send without %s, if it can"
	},
	[SPLITSTACK_CAUSE_RECEIVE_FLAG] = {
		NULL, "a receive with %s needs the kernel",
		"have the program receive without %s, if it can"
	},
	[SPLITSTACK_CAUSE_IOCTL] = {
		NULL, "the ioctl %s needs the kernel", "have the program do without %s, if it can"
	},
	[SPLITSTACK_CAUSE_CONTROL] = {
		"sendmsg", "sendmsg with such control messages needs the kernel",
		"have the program send none; over UDP, packet info, TOS and UDP_SEGMENT are carried"
	},
	[SPLITSTACK_CAUSE_EMPTY] = {
		"empty", "a send or receive of no bytes needs the kernel",
		"have the program test its sockets with poll instead"
	},
	[SPLITSTACK_CAUSE_UNSEEN] = {
		"unseen", "a call missed the library, as from stdio, io_uring or another process",
		"use read, write, send or recv, from one process; or use 'splitstack attach' instead"
	},
	[SPLITSTACK_CAUSE_SPLICE] = {
		"splice", "splice or sendfile on a session with rings needs the kernel",
		"with --no-shortcut the module carries most such calls"
	},
	[SPLITSTACK_CAUSE_TIMEOUT] = {
		"timeout",
		"a wait under SO_SNDTIMEO, or SO_RCVTIMEO with MSG_WAITALL, needs the kernel",
		"have the program time its waits with poll instead"
	},
	[SPLITSTACK_CAUSE_CONNECT] = {
		"connect", "the program called connect again",
		"have the program keep to one peer, or use sendto"
	},
	[SPLITSTACK_CAUSE_SHUTDOWN] = {
		"shutdown", "the program ended the connection with shutdown", ""
	},
	[SPLITSTACK_CAUSE_DATAGRAM] = {
		"datagram", "a datagram's length or route needs the kernel",
		"keep datagrams within the path's MTU; IPsec and tunnel routes are the kernel's"
	},
	[SPLITSTACK_CAUSE_MTU_PROBING] = {
		"tcp_mtu_probing", "TCP is probing the path's MTU, which needs the kernel",
		"sysctl net.ipv4.tcp_mtu_probing=1, if it is 2; if not, let ICMP through on the path"
	},
	[SPLITSTACK_CAUSE_ACCURATE_ECN] = {
		"tcp_ecn", "Accurate ECN needs the kernel",
		"sysctl net.ipv4.tcp_ecn=2, for new connections"
	},
};

static const char *symbol_find(const struct symbol *symbol, uint32_t number)
{
	while (symbol->name && symbol->number != number)
		symbol++;
	return symbol->name;
}

/* One that no table has is given by number. */
static void cause_name(char *name, size_t size, uint32_t kind, uint32_t detail)
{
	bool is_flag = kind == SPLITSTACK_CAUSE_SEND_FLAG || kind == SPLITSTACK_CAUSE_RECEIVE_FLAG;
	bool is_option = kind == SPLITSTACK_CAUSE_OPTION;
	uint32_t number = is_flag ? 1U << detail % 32 : detail;
	const char *known = causes[kind].name ?:
			    symbol_find(is_option ? options : is_flag ? flags : ioctls, number);

	if (known)
		snprintf(name, size, "%s", known);
	else if (is_option)
		snprintf(name, size, "%u of level %u", number % LEVEL_UNIT, number / LEVEL_UNIT);
	else
		snprintf(name, size, "%#x", number);
}

struct diagnosis diagnose(uint32_t reason, uint32_t cause)
{
	uint32_t kind = cause & SPLITSTACK_CAUSE_MASK;
	struct diagnosis d = { .cause = "" };
	size_t length;

	if (!kind || kind >= SPLITSTACK_CAUSE_COUNT) {
		/* A socket gets a session only once it is connected or bound. */
		snprintf(d.text, sizeof(d.text), "%s",
			 reason == SPLITSTACK_REASON_STATE ? "the connection was closed or reset" :
			 reason ? reason_name(reason)->meaning :
				  "a session's first calls are left to the kernel");
		snprintf(d.remedy, sizeof(d.remedy), "%s", advice_for_reason(reason) ?: "");
		return d;
	}
	cause_name(d.cause, sizeof(d.cause), kind, cause >> SPLITSTACK_CAUSE_DETAIL_SHIFT);
	snprintf(d.remedy, sizeof(d.remedy), causes[kind].remedy, d.cause);
	length = snprintf(d.text, sizeof(d.text), causes[kind].text, d.cause);
	if (cause & SPLITSTACK_CAUSE_MIXED)
		snprintf(d.text + length, sizeof(d.text) - length, ", among others");
	return d;
}
