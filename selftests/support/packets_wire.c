// SPDX-License-Identifier: GPL-2.0
#include <arpa/inet.h>
#include <err.h>
#include <linux/if_ether.h>
#include <linux/if_packet.h>
#include <net/if.h>
#include <netinet/ip.h>
#include <netinet/ip6.h>
#include <netinet/ip_icmp.h>
#include <netinet/tcp.h>
#include <netinet/udp.h>
#include <sched.h>
#include <stddef.h>
#include <string.h>
#include <unistd.h>

#include "packets_wire.h"

#define CUT_BYTES	4
#define FIRST_FRAGMENT	64

/* The source, then the destination. */
static const uint8_t addresses4[] = { 10, 0, 0, 9, 10, 0, 0, 1 };
static const uint8_t addresses6[32] = { 0xfd, [15] = 9, 0xfd, [31] = 1 };

/* One IP packet's part of a payload. */
struct piece {
	int family;
	int protocol;
	enum wire_oddity oddity;
	size_t offset;
	size_t len;
	bool more;
};

void wire_create(struct wire *wire, int family)
{
	struct sockaddr_ll link = { .sll_family = AF_PACKET, .sll_protocol = htons(ETH_P_ALL) };
	cpu_set_t cpus;
	int on = 1;

	CPU_ZERO(&cpus);
	CPU_SET(sched_getcpu(), &cpus);
	if (sched_setaffinity(0, sizeof(cpus), &cpus))
		err(1, "sched_setaffinity");
	*wire = (struct wire) { .family = family };
	network_create(&wire->net, LINK_VETH);
	/* No retransmission may fall into a comparison, however slow the host. */
	network_run(&wire->net, 0,
		    "ip -batch - <<EOF\n"
		    "link set veth0 address 02:00:00:00:00:01\n"
		    "neighbour add 10.0.0.9 lladdr 02:00:00:00:00:09 dev veth0\n"
		    "neighbour add fd00::9 lladdr 02:00:00:00:00:09 dev veth0\n"
		    "route add 10.0.0.9 dev veth0 rto_min 30s\n"
		    "route add fd00::9 dev veth0 rto_min 30s\n"
		    "EOF\n"
		    "cd /proc/sys/net/ipv4\n"
		    "echo 0 >tcp_early_retrans\n"
		    "echo 0 >tcp_invalid_ratelimit\n"
		    "echo 1 >tcp_no_metrics_save\n"
		    "echo 1 >tcp_ecn");
	network_enter(&wire->net, 1);
	wire->ifindex = if_nametoindex("veth1");
	link.sll_ifindex = wire->ifindex;
	wire->fd = socket(AF_PACKET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	if (wire->fd < 0 || bind(wire->fd, (struct sockaddr *)&link, sizeof(link)) ||
	    setsockopt(wire->fd, SOL_PACKET, PACKET_IGNORE_OUTGOING, &on, sizeof(on)))
		err(1, "open a packet socket");
}

void wire_destroy(struct wire *wire)
{
	close(wire->fd);
	network_destroy(&wire->net);
}

socklen_t wire_address(const struct wire *wire, uint16_t port, struct sockaddr_storage *address)
{
	struct sockaddr_in6 *in6 = (struct sockaddr_in6 *)address;
	struct sockaddr_in *in = (struct sockaddr_in *)address;

	*address = (struct sockaddr_storage) { .ss_family = wire->family };
	in->sin_port = htons(port);
	if (wire->family == AF_INET)
		memcpy(&in->sin_addr, addresses4, sizeof(in->sin_addr));
	else
		memcpy(&in6->sin6_addr, addresses6, sizeof(in6->sin6_addr));
	return sizeof(*in6);
}

uint32_t sum_add(uint32_t sum, const void *data, size_t len)
{
	const uint8_t *bytes = data;

	for (size_t i = 0; i < len; i++)
		sum += i & 1 ? bytes[i] : bytes[i] << 8;
	return sum;
}

uint16_t sum_finish(uint32_t sum)
{
	while (sum >> 16)
		sum = (sum & 0xffff) + (sum >> 16);
	return htons(~sum) ?: 0xffff;
}

static size_t claimed_len(const struct piece *piece, size_t headers)
{
	return headers + piece->len + (piece->oddity == WIRE_CUT ? CUT_BYTES : 0);
}

static size_t write_ipv4(const struct wire *wire, const struct piece *piece, uint8_t *packet)
{
	static const uint8_t good[] = { IPOPT_NOP, IPOPT_NOP, IPOPT_NOP, IPOPT_EOL };
	static const uint8_t bad[] = { IPOPT_RR, 40, 4, 0 };
	struct iphdr *ip = (struct iphdr *)packet;
	size_t len = sizeof(*ip);

	if (piece->oddity == WIRE_OPTIONS || piece->oddity == WIRE_BAD_OPTIONS) {
		memcpy(packet + len, piece->oddity == WIRE_OPTIONS ? good : bad, sizeof(good));
		len += sizeof(good);
	}
	*ip = (struct iphdr) {
		.version = 4,
		.ihl = len / 4,
		.tos = piece->oddity == WIRE_CONGESTED ? IPTOS_ECN_CE : 0,
		.tot_len = htons(claimed_len(piece, len)),
		.id = htons(wire->id),
		.frag_off = htons(piece->offset / 8 | (piece->more ? IP_MF : 0)),
		.ttl = piece->oddity == WIRE_LAST_HOP ? 1 : 64,
		.protocol = piece->protocol,
	};
	memcpy(packet + offsetof(struct iphdr, saddr), addresses4, sizeof(addresses4));
	ip->check = sum_finish(sum_add(piece->oddity == WIRE_BAD_IP_SUM, ip, len));
	return len;
}

static size_t write_ipv6(const struct wire *wire, const struct piece *piece, uint8_t *packet)
{
	struct ip6_hdr *ip = (struct ip6_hdr *)packet;
	size_t len = sizeof(*ip);

	ip->ip6_flow = htonl((piece->oddity == WIRE_BAD_IP_SUM ? 5 : 6) << 28 |
			     (piece->oddity == WIRE_CONGESTED ? IPTOS_ECN_CE << 20 : 0));
	ip->ip6_nxt = piece->protocol;
	ip->ip6_hlim = piece->oddity == WIRE_LAST_HOP ? 1 : 64;
	memcpy(packet + offsetof(struct ip6_hdr, ip6_src), addresses6, sizeof(addresses6));
	if (piece->oddity == WIRE_OPTIONS || piece->oddity == WIRE_BAD_OPTIONS) {
		uint8_t options[8] = { piece->protocol, 0, IP6OPT_PADN,
				       piece->oddity == WIRE_OPTIONS ? 4 : 40 };

		ip->ip6_nxt = IPPROTO_DSTOPTS;
		memcpy(packet + len, options, sizeof(options));
		len += sizeof(options);
	} else if (piece->offset || piece->more) {
		struct ip6_frag fragment = {
			.ip6f_nxt = piece->protocol,
			.ip6f_offlg = htons(piece->offset | piece->more),
			.ip6f_ident = htonl(wire->id),
		};

		ip->ip6_nxt = IPPROTO_FRAGMENT;
		memcpy(packet + len, &fragment, sizeof(fragment));
		len += sizeof(fragment);
	}
	ip->ip6_plen = htons(claimed_len(piece, len - sizeof(*ip)));
	return len;
}

static void send_piece(struct wire *wire, const struct piece *piece, const uint8_t *payload)
{
	uint32_t words[WIRE_PACKET_MAX / 4];
	uint8_t *packet = memset(words, 0xee, sizeof(words));
	struct sockaddr_ll link = {
		.sll_family = AF_PACKET,
		.sll_protocol = htons(piece->family == AF_INET ? ETH_P_IP : ETH_P_IPV6),
		.sll_ifindex = wire->ifindex,
		.sll_halen = ETH_ALEN,
		.sll_addr = { 2, 0, 0, 0, 0, piece->oddity == WIRE_OTHER_HOST ? 7 : 1 },
	};
	size_t len = piece->family == AF_INET ? write_ipv4(wire, piece, packet) :
						write_ipv6(wire, piece, packet);

	if (piece->oddity == WIRE_BROADCAST)
		memset(link.sll_addr, 0xff, ETH_ALEN);
	memcpy(packet + len, payload + piece->offset, piece->len);
	len += piece->len + (piece->oddity == WIRE_PADDED ? CUT_BYTES : 0);
	if (sendto(wire->fd, packet, len, 0, (struct sockaddr *)&link, sizeof(link)) < 0)
		err(1, "write a packet");
}

static void send_fragments(struct wire *wire, const struct piece *whole, const uint8_t *payload)
{
	bool reversed = whole->oddity == WIRE_FRAGMENTS_REVERSED;
	struct piece first = *whole, last = *whole;

	first.len = FIRST_FRAGMENT;
	first.more = true;
	last.offset = FIRST_FRAGMENT - (whole->oddity == WIRE_FRAGMENTS_OVERLAP ? 8 : 0);
	last.len -= last.offset;
	send_piece(wire, reversed ? &last : &first, payload);
	if (whole->oddity != WIRE_FRAGMENT_ALONE)
		send_piece(wire, reversed ? &first : &last, payload);
}

void wire_send(struct wire *wire, int protocol, void *packet, size_t len, enum wire_oddity oddity)
{
	struct piece whole = { wire->family, protocol, oddity, 0, len, false };
	uint16_t *check = protocol == IPPROTO_TCP ? &((struct tcphdr *)packet)->check :
						    &((struct udphdr *)packet)->check;
	size_t covered = len;
	uint32_t sum;

	if (protocol == IPPROTO_UDP && ntohs(((struct udphdr *)packet)->len) < len)
		covered = ntohs(((struct udphdr *)packet)->len);
	sum = protocol + covered + (oddity == WIRE_BAD_SUM);
	sum = wire->family == AF_INET ? sum_add(sum, addresses4, sizeof(addresses4)) :
					sum_add(sum, addresses6, sizeof(addresses6));
	*check = 0;
	if (oddity != WIRE_NO_SUM)
		*check = sum_finish(sum_add(sum, packet, covered));

	wire->id++;
	if (oddity >= WIRE_FRAGMENTS && oddity <= WIRE_FRAGMENT_ALONE && len > FIRST_FRAGMENT)
		send_fragments(wire, &whole, packet);
	else
		send_piece(wire, &whole, packet);
}

void wire_mark(struct wire *wire)
{
	struct icmphdr ping = { .type = ICMP_ECHO };
	struct piece whole = { AF_INET, IPPROTO_ICMP, WIRE_PLAIN, 0, sizeof(ping), false };

	ping.checksum = sum_finish(sum_add(0, &ping, sizeof(ping)));
	send_piece(wire, &whole, (const uint8_t *)&ping);
}

size_t wire_receive(struct wire *wire, int *protocol, void *payload)
{
	uint8_t packet[WIRE_PACKET_MAX];
	struct sockaddr_ll link;
	size_t header;
	ssize_t len;

	do {
		socklen_t size = sizeof(link);

		len = recvfrom(wire->fd, packet, sizeof(packet), 0, (struct sockaddr *)&link,
			       &size);
		if (len < 0)
			err(1, "read a packet");
	} while (link.sll_pkttype != PACKET_OTHERHOST);

	if (link.sll_protocol == htons(ETH_P_IP)) {
		header = (packet[0] & 15) * 4;
		*protocol = packet[offsetof(struct iphdr, protocol)];
	} else {
		header = sizeof(struct ip6_hdr);
		*protocol = packet[offsetof(struct ip6_hdr, ip6_nxt)];
	}
	if (*protocol == IPPROTO_ICMP && packet[header] == ICMP_ECHOREPLY)
		return 0;
	memcpy(payload, packet + header, len - header);
	return len - header;
}
