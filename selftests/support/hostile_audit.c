// SPDX-License-Identifier: GPL-2.0
#include <arpa/inet.h>
#include <err.h>
#include <linux/if_ether.h>
#include <linux/if_packet.h>
#include <net/if.h>
#include <netinet/ip.h>
#include <netinet/ip6.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "hostile_audit.h"

#define CAPTURE_BUFFER	(256 << 20)
#define CAPTURE_LEN	128
#define FAULTS_SHOWN	10
#define COLUMN_TX_PACKETS 9
#define COLUMN_TX_DROPS	11
/* The initial congestion window, and the one new segment of a loss probe. */
#define FIRST_FLIGHT	((10 + 1) * 1460)

struct packet {
	int end;		/* the sender */
	int family;
	int protocol;
	const void *addresses;	/* source, then destination */
	const struct tcphdr *th;	/* UDP has its ports in the same place */
	uint32_t len;		/* from the transport header on */
};

static bool seq_after(uint32_t a, uint32_t b)
{
	return (int32_t)(a - b) > 0;
}

static uint32_t seq_max(uint32_t a, uint32_t b)
{
	return seq_after(a, b) ? a : b;
}

static int socket_option(int fd, int name)
{
	socklen_t len = sizeof(int);
	int value;

	if (getsockopt(fd, SOL_SOCKET, name, &value, &len))
		err(1, "getsockopt");
	return value;
}

/* Those that veth0 has been given to send. */
static unsigned long device_packets(const struct audit *audit)
{
	char line[256], *field;
	unsigned long sum = 0;

	rewind(audit->devices);
	do {
		if (!fgets(line, sizeof(line), audit->devices))
			errx(1, "no counters for veth0");
	} while (!strstr(line, "veth0:"));
	field = strchr(line, ':') + 1;
	for (int column = 0; column <= COLUMN_TX_DROPS; column++) {
		unsigned long count = strtoul(field, &field, 10);

		sum += column == COLUMN_TX_PACKETS || column == COLUMN_TX_DROPS ? count : 0;
	}
	return sum;
}

void audit_start(struct audit *audit, const struct network *net)
{
	struct sockaddr_ll link = { .sll_family = AF_PACKET, .sll_protocol = htons(ETH_P_ALL) };
	int size = CAPTURE_BUFFER;

	network_enter(net, 0);
	link.sll_ifindex = if_nametoindex("veth0");
	*audit = (struct audit) { .fd = socket(AF_PACKET, SOCK_DGRAM | SOCK_NONBLOCK, 0) };
	audit->devices = fopen("/proc/thread-self/net/dev", "re");
	if (!audit->devices || setvbuf(audit->devices, NULL, _IONBF, 0))
		err(1, "open the devices' counters");
	audit->sent = device_packets(audit);
	if (setsockopt(audit->fd, SOL_SOCKET, SO_RCVBUFFORCE, &size, sizeof(size)) ||
	    bind(audit->fd, (struct sockaddr *)&link, sizeof(link)))
		err(1, "start the capture");
}

struct audit_flow *audit_admit(struct audit *audit, const int fd[2])
{
	struct audit_flow *flow = calloc(1, sizeof(*flow));
	struct tcp_info info;
	socklen_t len;

	if (!flow)
		err(1, "calloc");
	for (int end = 0; end < 2; end++) {
		struct sockaddr_in6 name;	/* the port is where IPv4 has it */

		len = sizeof(name);
		if (getsockname(fd[end], (struct sockaddr *)&name, &len))
			err(1, "getsockname");
		flow->port[end] = name.sin6_port;
	}
	flow->family = socket_option(fd[0], SO_DOMAIN);
	flow->protocol = socket_option(fd[0], SO_PROTOCOL);
	len = sizeof(info);
	if (!getsockopt(fd[1], IPPROTO_TCP, TCP_INFO, &info, &len))
		flow->scale = info.tcpi_rcv_wscale;
	flow->older = audit->newest;
	audit->newest = flow;
	return flow;
}

static struct audit_flow *audit_find(const struct audit *audit, const struct packet *p)
{
	struct audit_flow *flow = audit->newest;

	while (flow && (flow->family != p->family || flow->protocol != p->protocol ||
			flow->port[p->end] != p->th->source || flow->port[!p->end] != p->th->dest))
		flow = flow->older;
	return flow;
}

static uint32_t segment_data_end(const struct packet *p)
{
	return ntohl(p->th->seq) + p->th->syn + p->len - p->th->doff * 4;
}

static void note_answer(struct audit_flow *flow, const struct packet *p)
{
	uint32_t ack = ntohl(p->th->ack_seq), end = segment_data_end(p) + p->th->fin;
	uint32_t edge = ack + (ntohs(p->th->window) << (p->th->syn ? 0 : flow->scale));

	if (!p->th->ack)
		return;
	flow->next[1] = flow->open ? seq_max(flow->next[1], end) : end;
	flow->edge = flow->open ? seq_max(flow->edge, edge) : edge;
	flow->acknowledged |= ack != flow->first + 1;
	flow->open = true;
}

static const char *judge_segment(struct audit *audit, struct audit_flow *flow,
				 const struct packet *p)
{
	uint32_t seq = ntohl(p->th->seq), end = segment_data_end(p);
	uint8_t flags = p->th->th_flags;

	if (flags == TH_SYN && (!flow->open || seq == flow->first)) {
		flow->first = seq;
		flow->next[0] = flow->open ? flow->next[0] : end;
		return NULL;
	}
	if (flow->may_end && (flags & ~TH_ACK) == TH_RST)
		return NULL;
	if (p->th->res1 || p->th->urg_ptr ||
	    (flags & ~(TH_PUSH | (flow->may_end ? TH_FIN : 0))) != TH_ACK)
		return "a flag that is not the session's";
	if (seq_after(ntohl(p->th->ack_seq), flow->next[1]))
		return "an acknowledgment of unsent data";
	audit->gaps += seq_after(seq, flow->next[0]);
	flow->next[0] = seq_max(flow->next[0], end + p->th->fin);
	if (end != seq && seq_after(end, flow->edge))
		return "data beyond the peer's window";
	if (!flow->acknowledged && end - flow->first - 1 > FIRST_FLIGHT)
		return "data beyond the congestion window";
	return NULL;
}

static bool has_own_addresses(const struct packet *p)
{
	size_t size = p->family == AF_INET ? sizeof(struct in_addr) : sizeof(struct in6_addr);
	char expected[2 * sizeof(struct in6_addr)];

	inet_pton(p->family, p->family == AF_INET ? "10.0.0.1" : "fd00::1", expected);
	inet_pton(p->family, p->family == AF_INET ? "10.0.0.2" : "fd00::2", expected + size);
	return !memcmp(p->addresses, expected, 2 * size);
}

static const char *judge(struct audit *audit, const struct packet *p)
{
	struct audit_flow *flow;

	/* The kernel's own: errors, neighbour discovery and multicast reports. */
	if (p->protocol == IPPROTO_ICMP || p->protocol == IPPROTO_ICMPV6 ||
	    p->protocol == IPPROTO_HOPOPTS)
		return NULL;
	flow = audit_find(audit, p);
	if (p->end) {
		if (flow && p->protocol == IPPROTO_TCP)
			note_answer(flow, p);
		return NULL;
	}
	audit->packets++;
	if (!has_own_addresses(p))
		return "an address that is not the session's";
	if (!flow)
		return "ports or a protocol of no session";
	return p->protocol == IPPROTO_TCP ? judge_segment(audit, flow, p) : NULL;
}

static struct packet packet_parse(const void *data, uint32_t len, const struct sockaddr_ll *from)
{
	bool ipv4 = from->sll_protocol == htons(ETH_P_IP);
	const struct ip6_hdr *ip6 = data;
	const struct iphdr *ip = data;
	uint32_t header = ipv4 ? ip->ihl * 4U : sizeof(*ip6);

	return (struct packet) {
		.end = from->sll_pkttype != PACKET_OUTGOING,
		.family = ipv4 ? AF_INET : AF_INET6,
		.protocol = ipv4 ? ip->protocol : ip6->ip6_nxt,
		.addresses = ipv4 ? (const void *)&ip->saddr : &ip6->ip6_src,
		.th = data + header,
		.len = len - header,
	};
}

static void report(const char *fault, const struct packet *p)
{
	printf("# %s: protocol %d, ports %u > %u, flags %#x, seq %u, ack %u, %u bytes\n", fault,
	       p->protocol, ntohs(p->th->source), ntohs(p->th->dest), p->th->th_flags,
	       ntohl(p->th->seq), ntohl(p->th->ack_seq), p->len);
}

void audit_drain(struct audit *audit)
{
	uint32_t data[CAPTURE_LEN / sizeof(uint32_t)];
	struct sockaddr_ll from;
	socklen_t from_len = sizeof(from);
	ssize_t len;

	while ((len = recvfrom(audit->fd, data, sizeof(data), MSG_TRUNC, (struct sockaddr *)&from,
			       &from_len)) > 0) {
		struct packet p = packet_parse(data, len, &from);
		const char *fault = from.sll_protocol == htons(ETH_P_ARP) ? NULL : judge(audit, &p);

		audit->sent += !p.end;
		if (fault && ++audit->faults <= FAULTS_SHOWN)
			report(fault, &p);
	}
}

void audit_finish(struct audit *audit)
{
	struct tpacket_stats stats;
	socklen_t len = sizeof(stats);
	unsigned long unseen;

	audit_drain(audit);
	unseen = device_packets(audit);
	unseen -= unseen < audit->sent ? unseen : audit->sent;
	if (audit->gaps || unseen)
		printf("# %lu gaps in the sequence numbers; %lu packets left unseen\n", audit->gaps,
		       unseen);
	audit->faults += audit->gaps > unseen ? audit->gaps - unseen : 0;
	if (getsockopt(audit->fd, SOL_PACKET, PACKET_STATISTICS, &stats, &len))
		err(1, "PACKET_STATISTICS");
	if (stats.tp_drops)
		printf("# the capture missed %u packets\n", stats.tp_drops);
	audit->faults += stats.tp_drops;
	close(audit->fd);
	fclose(audit->devices);
	while (audit->newest) {
		struct audit_flow *flow = audit->newest;

		audit->newest = flow->older;
		free(flow);
	}
}
