// SPDX-License-Identifier: MIT
/*
 * The benchmark's UDP traffic through AF_XDP, over IPv4. The program builds and checks the
 * headers; the kernel's socket only holds the port. There is no UDP checksum, which veth spares
 * the kernel too. One system call sends a batch, and a spinning end receives with none.
 */
#include <errno.h>
#include <linux/if_link.h>
#include <net/ethernet.h>
#include <netinet/ip.h>
#include <netinet/udp.h>
#include <poll.h>
#include <string.h>
#include <xdp/libxdp.h>
#include <xdp/xsk.h>

#include "socket.h"
#include "tools/util.h"

#define FRAMES 256U	/* for each direction */
#define FRAME_SIZE XSK_UMEM__DEFAULT_FRAME_SIZE

struct headers {
	struct ether_header ethernet;
	struct iphdr ip;
	struct udphdr udp;
} __attribute__((__packed__));

struct xdp {
	char frames[2 * FRAMES][FRAME_SIZE];	/* to receive, then to send; they start a page */
	struct xsk_ring_prod fill, tx;
	struct xsk_ring_cons completion, rx;
	int fd;
	unsigned int queued;
	struct headers out;
};

static void xdp_check(int result, const char *action)
{
	if (result < 0)
		die("AF_XDP cannot %s: %s", action, strerror(-result));
}

/* The ring has room for every frame. */
static void xdp_fill(struct xdp *xdp, uint64_t address)
{
	uint32_t index = 0;

	xsk_ring_prod__reserve(&xdp->fill, 1, &index);
	*xsk_ring_prod__fill_addr(&xdp->fill, index) = address;
	xsk_ring_prod__submit(&xdp->fill, 1);
}

static struct xdp *xdp_create(void)
{
	const struct xsk_socket_config config = {
		.rx_size = FRAMES,
		.tx_size = FRAMES,
		/* On veth, whose packets are socket buffers anyway, this is the faster mode. */
		.xdp_flags = XDP_FLAGS_SKB_MODE,
		.bind_flags = XDP_USE_NEED_WAKEUP,
	};
	struct xdp *xdp = socket_state_create(sizeof(*xdp));
	struct xsk_socket *xsk;
	struct xsk_umem *umem;

	/* The dispatcher would cost each packet a call, and leave its programs pinned. */
	xsetenv("LIBXDP_SKIP_DISPATCHER", "1");
	libxdp_set_print(NULL);
	libbpf_set_print(NULL);
	xdp_check(xsk_umem__create(&umem, xdp->frames, sizeof(xdp->frames), &xdp->fill,
				   &xdp->completion, NULL), "register its frames");
	xdp_check(xsk_socket__create(&xsk, BENCH_DEVICE, 0, umem, &xdp->rx, &xdp->tx, &config),
		  "bind to the device");
	xdp->fd = xsk_socket__fd(xsk);
	for (uint64_t i = 0; i < FRAMES; i++)
		xdp_fill(xdp, i * FRAME_SIZE);
	return xdp;
}

/* The kernel frees a queue asynchronously, so one socket serves every case. */
static void xdp_attach(struct bench_socket *end)
{
	union address local = address_local(end->fd), peer = {};
	socklen_t length = sizeof(peer);
	struct xdp *xdp = end->state ?: xdp_create();

	if (getpeername(end->fd, &peer.any, &length))
		die("cannot find the other end's address: %m");
	/* XDP takes whatever arrives, so the Ethernet addresses do not matter. */
	xdp->out = (struct headers){
		.ethernet.ether_type = htons(ETHERTYPE_IP),
		.ip = {
			.version = IPVERSION,
			.ihl = sizeof(struct iphdr) / 4,
			.frag_off = htons(IP_DF),
			.ttl = IPDEFTTL,
			.protocol = IPPROTO_UDP,
			.saddr = local.v4.sin_addr.s_addr,
			.daddr = peer.v4.sin_addr.s_addr,
		},
		.udp.source = local.v4.sin_port,
		.udp.dest = peer.v4.sin_port,
	};
	end->state = xdp;
}

static uint16_t xdp_checksum(const struct headers *headers)
{
	uint32_t words[sizeof(struct iphdr) / 4];
	uint64_t sum = 0;

	memcpy(words, (const char *)headers + ETHER_HDR_LEN, sizeof(words));
	for (size_t i = 0; i < ARRAY_SIZE(words); i++)
		sum += words[i];
	while (sum > UINT16_MAX)
		sum = (sum & UINT16_MAX) + (sum >> 16);
	return ~sum;
}

/* Frames are used in turn: a burst has been answered long before its frames come up again. */
static void xdp_queue(struct bench_socket *end, const void *data, size_t length)
{
	struct xdp *xdp = end->state;
	struct headers *headers;
	uint32_t index;

	if (!xsk_ring_prod__reserve(&xdp->tx, 1, &index))
		die("AF_XDP's transmit ring is full");
	headers = (struct headers *)xdp->frames[FRAMES + index % FRAMES];
	*headers = xdp->out;
	headers->udp.len = htons(sizeof(struct udphdr) + length);
	headers->ip.tot_len = htons(sizeof(*headers) - ETHER_HDR_LEN + length);
	headers->ip.check = xdp_checksum(headers);
	memcpy(headers + 1, data, length);
	*xsk_ring_prod__tx_desc(&xdp->tx, index) = (struct xdp_desc){
		.addr = (char *)headers - xdp->frames[0],
		.len = sizeof(*headers) + length,
	};
	xdp->queued++;
}

static void xdp_flush(struct bench_socket *end)
{
	struct xdp *xdp = end->state;
	uint32_t index;

	if (!xdp->queued)
		return;
	xsk_ring_prod__submit(&xdp->tx, xdp->queued);
	xdp->queued = 0;
	/* A call sends a limited batch. */
	while (send(xdp->fd, NULL, 0, MSG_DONTWAIT) < 0)
		if (errno != EAGAIN)
			die("AF_XDP cannot send: %m");
	xsk_ring_cons__release(&xdp->completion,
			       xsk_ring_cons__peek(&xdp->completion, FRAMES, &index));
}

static bool xdp_is_ours(const struct xdp *xdp, const struct headers *in, size_t length)
{
	return length >= sizeof(*in) && in->ethernet.ether_type == htons(ETHERTYPE_IP) &&
	       in->ip.protocol == IPPROTO_UDP && !xdp_checksum(in) &&
	       in->udp.dest == xdp->out.udp.source && in->udp.source == xdp->out.udp.dest;
}

static ssize_t xdp_receive(struct bench_socket *end, void *buffer, size_t length)
{
	struct xdp *xdp = end->state;
	struct pollfd readable = { .fd = xdp->fd, .events = POLLIN };
	const struct xdp_desc *frame;
	const struct headers *in;
	ssize_t got = -1;
	uint32_t index;

	if (!xsk_ring_cons__peek(&xdp->rx, 1, &index)) {
		xdp_flush(end);
		if (!end->receive_flags)
			poll(&readable, 1, -1);
		return -1;
	}
	frame = xsk_ring_cons__rx_desc(&xdp->rx, index);
	in = xsk_umem__get_data(xdp->frames, frame->addr);
	if (xdp_is_ours(xdp, in, frame->len)) {
		if (length > frame->len - sizeof(*in))
			length = frame->len - sizeof(*in);
		memcpy(buffer, in + 1, length);
		got = (ssize_t)length;
	}
	xdp_fill(xdp, frame->addr);
	xsk_ring_cons__release(&xdp->rx, 1);
	return got;
}

const struct bench_io bench_xdp = {
	.attach = xdp_attach,
	.queue = xdp_queue,
	.flush = xdp_flush,
	.receive = xdp_receive,
};
