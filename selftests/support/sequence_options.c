// SPDX-License-Identifier: GPL-2.0
/* The options that sequences set. No buffer is so small that its accounting decides a result. */
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <netinet/udp.h>

#include "sequence.h"

#define OPTION(level, name, ...)	{ #name, level, name, __VA_ARGS__ }

const struct sequence_option sequence_options[] = {
	OPTION(SOL_SOCKET, SO_SNDBUF, 0, 0, { 100000, 150001, 212992 }, false),
	OPTION(SOL_SOCKET, SO_RCVBUF, SOCK_STREAM, 0, { 100000, 150001, 212992 }, false),
	OPTION(SOL_SOCKET, SO_RCVBUFFORCE, SOCK_DGRAM, 0, { 4 << 20, 5000001, 8 << 20 }, false),
	OPTION(SOL_SOCKET, SO_RCVTIMEO, 0, 0, { 0, 100, 1000 }, false),
	OPTION(SOL_SOCKET, SO_SNDTIMEO, 0, 0, { 0, 100, 1000 }, false),
	OPTION(SOL_SOCKET, SO_LINGER, SOCK_STREAM, 0, { -1, 0, 100 }, false),
	OPTION(SOL_SOCKET, SO_KEEPALIVE, SOCK_STREAM, 0, { 0, 1, 1 }, false),
	OPTION(SOL_SOCKET, SO_OOBINLINE, SOCK_STREAM, 0, { 0, 1, 1 }, false),
	OPTION(SOL_SOCKET, SO_PRIORITY, 0, 0, { 0, 1, 6 }, false),
	OPTION(SOL_SOCKET, SO_RCVLOWAT, 0, 0, { 1, 10, 700 }, true),
	OPTION(SOL_SOCKET, SO_PEEK_OFF, 0, 0, { -1, 0, 5 }, true),
	OPTION(SOL_SOCKET, SO_TIMESTAMP, 0, 0, { 0, 1, 1 }, true),
	OPTION(SOL_SOCKET, SO_TIMESTAMPNS, 0, 0, { 0, 1, 1 }, true),
	OPTION(SOL_SOCKET, SO_RXQ_OVFL, SOCK_DGRAM, 0, { 0, 1, 1 }, true),
	OPTION(SOL_TCP, TCP_NODELAY, SOCK_STREAM, 0, { 0, 1, 1 }, false),
	OPTION(SOL_TCP, TCP_CORK, SOCK_STREAM, 0, { 0, 0, 1 }, false),
	OPTION(SOL_TCP, TCP_KEEPIDLE, SOCK_STREAM, 0, { 0, 600, 7200 }, false),
	OPTION(SOL_TCP, TCP_INQ, SOCK_STREAM, 0, { 0, 1, 1 }, true),
	OPTION(SOL_UDP, UDP_CORK, SOCK_DGRAM, 0, { 0, 1, 1 }, true),
	OPTION(SOL_IP, IP_TOS, 0, AF_INET, { 0, 0x10, 0xb8 }, false),
	OPTION(SOL_IP, IP_TTL, 0, AF_INET, { -1, 1, 200 }, false),
	OPTION(SOL_IP, IP_MTU_DISCOVER, SOCK_DGRAM, AF_INET, { 0, 1, 2 }, false),
	OPTION(SOL_IP, IP_RECVERR, SOCK_DGRAM, AF_INET, { 0, 1, 1 }, false),
	OPTION(SOL_IP, IP_PKTINFO, SOCK_DGRAM, AF_INET, { 0, 1, 1 }, true),
	OPTION(SOL_IP, IP_RECVTTL, SOCK_DGRAM, AF_INET, { 0, 1, 1 }, true),
	OPTION(SOL_IP, IP_RECVTOS, SOCK_DGRAM, AF_INET, { 0, 1, 1 }, true),
	OPTION(SOL_IP, IP_RECVORIGDSTADDR, SOCK_DGRAM, AF_INET, { 0, 1, 1 }, true),
	OPTION(SOL_IPV6, IPV6_TCLASS, 0, AF_INET6, { 0, 0x10, 0xb8 }, false),
	OPTION(SOL_IPV6, IPV6_UNICAST_HOPS, 0, AF_INET6, { -1, 1, 200 }, false),
	OPTION(SOL_IPV6, IPV6_MTU_DISCOVER, SOCK_DGRAM, AF_INET6, { 0, 1, 2 }, false),
	OPTION(SOL_IPV6, IPV6_DONTFRAG, SOCK_DGRAM, AF_INET6, { 0, 0, 1 }, false),
	OPTION(SOL_IPV6, IPV6_RECVERR, SOCK_DGRAM, AF_INET6, { 0, 1, 1 }, false),
	OPTION(SOL_IPV6, IPV6_RECVPKTINFO, SOCK_DGRAM, AF_INET6, { 0, 1, 1 }, true),
	OPTION(SOL_IPV6, IPV6_RECVHOPLIMIT, SOCK_DGRAM, AF_INET6, { 0, 1, 1 }, true),
	OPTION(SOL_IPV6, IPV6_RECVTCLASS, SOCK_DGRAM, AF_INET6, { 0, 1, 1 }, true),
	OPTION(SOL_IPV6, IPV6_RECVORIGDSTADDR, SOCK_DGRAM, AF_INET6, { 0, 1, 1 }, true),
};

const unsigned int sequence_option_count = sizeof(sequence_options) / sizeof(*sequence_options);
