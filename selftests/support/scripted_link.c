// SPDX-License-Identifier: GPL-2.0
#include <arpa/inet.h>
#include <err.h>
#include <fcntl.h>
#include <linux/if_tun.h>
#include <linux/virtio_net.h>
#include <net/if.h>
#include <netinet/icmp6.h>
#include <netinet/ip.h>
#include <netinet/ip6.h>
#include <netinet/ip_icmp.h>
#include <netinet/tcp.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/param.h>
#include <sys/uio.h>
#include <unistd.h>

#include "packets_wire.h"
#include "scripted_link.h"

#define PERIOD		251
#define PEER_PORT	4000

static int tuns[QUEUES];
static uint8_t stream[(64 << 10) + PERIOD];

/* Device N has 10.N.0.1/16 and fd00:N::1/32. The upper half of each has the tuned route. */
void script_prepare(void)
{
	struct network net;

	/* No worker then runs between the segments of a burst, which is the worst for a recall. */
	if (sched_setscheduler(0, SCHED_FIFO | SCHED_RESET_ON_FORK, &(struct sched_param) { 1 }))
		err(1, "sched_setscheduler");
	network_create(&net, LINK_LOOPBACK);
	network_enter(&net, 0);
	network_run(&net, 0, "[ -e /dev/net/tun ] || modprobe tun");
	for (int i = 0; i < QUEUES; i++) {
		struct ifreq request = { .ifr_flags = IFF_TUN | IFF_NO_PI | IFF_VNET_HDR };

		snprintf(request.ifr_name, sizeof(request.ifr_name), "tun%d", i);
		tuns[i] = open("/dev/net/tun", O_RDWR | O_NONBLOCK | O_CLOEXEC);
		if (tuns[i] < 0 || ioctl(tuns[i], TUNSETIFF, &request))
			err(1, "make a tun device");
	}
	network_run(&net, 0,
		    "echo 1 >/proc/sys/net/ipv4/tcp_ecn\n"
		    "for i in 0 1 2; do\n"
		    "echo link set tun$i txqueuelen 10000 up\n"
		    "echo address add 10.$i.0.1/16 dev tun$i\n"
		    "echo address add fd00:$i::1/32 dev tun$i nodad\n"
		    "for half in 10.$i.128.0/17 fd00:$i:8000::/33; do\n"
		    "echo route add $half dev tun$i initcwnd 20 rto_min 20ms\n"
		    "done; done | ip -batch -\n"
		    "tc -batch - <<EOF\n"
		    "qdisc add dev tun1 root fq\n"
		    "qdisc add dev tun2 root tbf rate 100mbit burst 3100 limit 10m\n"
		    "EOF");
	for (size_t i = 0; i < sizeof(stream); i++)
		stream[i] = i % PERIOD;
}

const uint8_t *link_bytes(uint32_t position)
{
	return stream + position % PERIOD;
}

static size_t address_len(const struct tun_link *link)
{
	return link->script->ipv6 ? sizeof(struct in6_addr) : sizeof(struct in_addr);
}

static size_t ip_header_len(const struct tun_link *link)
{
	return link->script->ipv6 ? sizeof(struct ip6_hdr) : sizeof(struct iphdr);
}

int link_overhead(const struct tun_link *link)
{
	return ip_header_len(link) + sizeof(struct tcphdr) +
	       (link->script->no_stamps ? 0 : TCPOLEN_TSTAMP_APPA);
}

int link_open(struct tun_link *link, const struct script *script)
{
	struct sockaddr_in6 any = { .sin6_family = script->ipv6 ? AF_INET6 : AF_INET };
	int fd = socket(any.sin6_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
	static unsigned int hosts = 1;
	unsigned int host = ++hosts % 0x7fff | script->tuned_route << 15;
	socklen_t len = sizeof(any);
	char text[64];

	if (fd < 0 || listen(fd, 1) || getsockname(fd, (struct sockaddr *)&any, &len))
		err(1, "listen");
	*link = (struct tun_link) { script, tuns[script->queue], .port = any.sin6_port };
	for (int i = 0; i < 2; i++) {
		snprintf(text, sizeof(text), script->ipv6 ? "fd00:%d:%x::1" : "10.%d.%u",
			 script->queue, i ? !script->ipv6 : host);
		if (script->ipv6 ? !inet_pton(AF_INET6, text, link->addresses + 16 * i) :
				   !inet_aton(text, (struct in_addr *)(link->addresses + 4 * i)))
			errx(1, "%s is no address", text);
	}
	if (ioctl(link->fd, TUNSETOFFLOAD,
		  script->no_offload ? 0 : TUN_F_CSUM | TUN_F_TSO4 | TUN_F_TSO6 | TUN_F_TSO_ECN))
		err(1, "TUNSETOFFLOAD");
	return fd;
}

/* Of a packet from the peer, or @outward to it. */
static void write_ip(const struct tun_link *link, void *packet, bool outward, int protocol,
		     size_t len)
{
	size_t size = address_len(link);
	uint8_t *addresses = (uint8_t *)packet + ip_header_len(link) - 2 * size;
	struct ip6_hdr *ip6 = packet;
	struct iphdr *ip = packet;

	if (link->script->ipv6)
		*ip6 = (struct ip6_hdr) { .ip6_flow = htonl(6 << 28), .ip6_plen = htons(len),
					  .ip6_nxt = protocol, .ip6_hlim = 64 };
	else
		*ip = (struct iphdr) { .version = 4, .ihl = 5, .tot_len = htons(sizeof(*ip) + len),
				       .ttl = 64, .protocol = protocol };
	memcpy(addresses + (outward ? size : 0), link->addresses, size);
	memcpy(addresses + (outward ? 0 : size), link->addresses + size, size);
	if (!link->script->ipv6)
		ip->check = sum_finish(sum_add(0, ip, sizeof(*ip)));
}

static void send_packet(struct tun_link *link, int protocol, void *payload, size_t len,
			uint16_t *check)
{
	uint32_t pseudo = sum_add(protocol + len, link->addresses, 2 * address_len(link));
	struct virtio_net_hdr plain = { 0 };
	struct ip6_hdr header;
	struct iovec parts[] = {
		{ &plain, sizeof(plain) }, { &header, ip_header_len(link) }, { payload, len },
	};

	*check = sum_finish(sum_add(protocol == IPPROTO_ICMP ? 0 : pseudo, payload, len));
	write_ip(link, &header, false, protocol, len);
	if (writev(link->fd, parts, 3) < 0)
		err(1, "write a packet");
}

void link_send(struct tun_link *link, const struct segment *segment)
{
	uint32_t words[LINK_MTU / 4 + 8] = { 0 }, *at = words + sizeof(struct tcphdr) / 4;
	struct tcphdr *th = (struct tcphdr *)words;

	if (segment->flags & TH_SYN) {
		*at++ = htonl(TCPOPT_MAXSEG << 24 | TCPOLEN_MAXSEG << 16 | LINK_MTU);
		*at++ = htonl(TCPOPT_NOP << 24 | TCPOPT_WINDOW << 16 | 3 << 8 | LINK_SCALE);
		if (!link->script->no_sack)
			*at++ = htonl(0x01010000 | TCPOPT_SACK_PERMITTED << 8 | 2);
	}
	if (!link->script->no_stamps) {
		*at++ = htonl(TCPOPT_TSTAMP_HDR);
		*at++ = htonl(segment->tsval);
		*at++ = htonl(segment->tsecr);
	}
	if (segment->blocks)
		*at++ = htonl(0x01010000 | TCPOPT_SACK << 8 | (2 + 8 * segment->blocks));
	for (int i = 0; i < segment->blocks; i++) {
		*at++ = htonl(link->isn + 1 + segment->block[i].from);
		*at++ = htonl(link->isn + 1 + segment->block[i].to);
	}
	th->source = htons(PEER_PORT);
	th->dest = link->port;
	th->seq = htonl(segment->seq + !(segment->flags & TH_SYN));
	th->ack_seq = htonl(link->isn + 1 + segment->ack);
	th->th_off = at - words;
	th->th_flags = segment->flags;
	th->window = htons(segment->window);
	memcpy(at, link_bytes(segment->seq), segment->len);
	send_packet(link, IPPROTO_TCP, th, th->th_off * 4 + segment->len, &th->check);
}

void link_send_too_big(struct tun_link *link, const struct segment *segment, int mtu)
{
	uint32_t words[32] = { 0 };
	struct icmp6_hdr *icmp = (struct icmp6_hdr *)words;
	struct tcphdr *th = (struct tcphdr *)((char *)(icmp + 1) + ip_header_len(link));
	bool ipv6 = link->script->ipv6;

	icmp->icmp6_type = ipv6 ? ICMP6_PACKET_TOO_BIG : ICMP_DEST_UNREACH;
	icmp->icmp6_code = ipv6 ? 0 : ICMP_FRAG_NEEDED;
	icmp->icmp6_mtu = htonl(mtu);
	write_ip(link, icmp + 1, true, IPPROTO_TCP, sizeof(*th) + segment->len);
	th->source = link->port;
	th->dest = htons(PEER_PORT);
	th->seq = htonl(link->isn + 1 + segment->seq);
	send_packet(link, ipv6 ? IPPROTO_ICMPV6 : IPPROTO_ICMP, icmp,
		    (char *)(th + 1) - (char *)icmp, &icmp->icmp6_cksum);
}

static void read_options(const struct tcphdr *th, struct segment *segment)
{
	const uint8_t *at = (const uint8_t *)(th + 1), *end = (const uint8_t *)th + th->doff * 4;

	for (; at < end && *at != TCPOPT_EOL; at += *at == TCPOPT_NOP ? 1 : at[1]) {
		if (*at == TCPOPT_TIMESTAMP)
			segment->tsval = (uint32_t)at[2] << 24 | at[3] << 16 | at[4] << 8 | at[5];
		if (*at == TCPOPT_WINDOW)
			segment->scale = at[2];
	}
}

void link_receive(struct tun_link *link, void (*take)(void *arg, const struct segment *segment),
		  void *arg)
{
	static uint32_t words[(64 << 10) / 4 + 32];
	const uint8_t *packet = (const uint8_t *)words;
	const struct tcphdr *th = (const struct tcphdr *)(packet + ip_header_len(link));
	struct virtio_net_hdr offload;
	struct iovec parts[] = { { &offload, sizeof(offload) }, { words, sizeof(words) } };
	size_t size = address_len(link);
	bool ipv6 = link->script->ipv6;
	ssize_t len;

	while ((len = readv(link->fd, parts, 2)) > 0) {
		struct segment segment = { .ack = ntohl(th->ack_seq) - 1 };
		const uint8_t *data = (const uint8_t *)th + th->doff * 4;
		uint8_t sent = 0;

		if (memcmp((const uint8_t *)th - size, link->addresses, size) ||
		    packet[ipv6 ? 6 : 9] != IPPROTO_TCP)
			continue;
		if (th->syn)
			link->isn = ntohl(th->seq);
		len -= sizeof(offload) + (data - packet);
		segment.seq = ntohl(th->seq) - link->isn - 1;
		segment.ecn = (ipv6 ? packet[1] >> 4 : packet[1]) & IPTOS_ECN_MASK;
		segment.window = ntohs(th->window);
		segment.flags = th->th_flags;
		read_options(th, &segment);
		if (memcmp(data, link_bytes(segment.seq), len))
			errx(1, "wrong bytes at %u", segment.seq);
		/* As a card would cut it: the first segment has CWR, and the last PSH. */
		do {
			segment.len = MIN(offload.gso_size ?: len, len);
			len -= segment.len;
			segment.flags = th->th_flags & ~(len ? TH_PUSH : 0) & ~sent;
			take(arg, &segment);
			segment.seq += segment.len;
			sent = TH_CWR;
		} while (len);
	}
}
