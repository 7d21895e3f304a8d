// SPDX-License-Identifier: GPL-2.0
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <linux/sockios.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <time.h>
#include <unistd.h>

#include "badnet_flow.h"

/* A prime, so that no segment or ring size hides a slip. */
#define PERIOD		65521
#define CALL_MAX	32768
#define PUMP_MS		20
#define CARRY_ATTEMPTS	20

uint64_t flow_clock_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000000000ULL + now.tv_nsec;
}

static bool flow_is_overdue(uint64_t since_ns)
{
	return flow_clock_ns() - since_ns > FLOW_PATIENCE_MS * 1000000ULL;
}

void flow_wait(uint64_t since_ns, const char *what)
{
	if (flow_is_overdue(since_ns))
		errx(1, "gave up waiting for %s", what);
	usleep(2000);
}

void flow_open(struct flow *flow, const struct network *net, int family, int type)
{
	*flow = (struct flow) { .family = family, .type = type };
	pair_create(net, family, type, flow->fd);
	for (int end = 0; end < 2; end++)
		fcntl(flow->fd[end], F_SETFD, FD_CLOEXEC);
}

void flow_choose_algorithm(const struct flow *flow, const char *name)
{
	for (int end = 0; end < 2; end++)
		if (setsockopt(flow->fd[end], IPPROTO_TCP, TCP_CONGESTION, name, strlen(name)))
			err(1, "choose %s", name);
}

void flow_close(struct flow *flow)
{
	close(flow->fd[0]);
	close(flow->fd[1]);
}

const char *flow_name(const struct flow *flow)
{
	if (flow->type == SOCK_STREAM)
		return flow->family == AF_INET ? "TCP over IPv4" : "TCP over IPv6";
	return flow->family == AF_INET ? "UDP over IPv4" : "UDP over IPv6";
}

/* Letters, which a capture prints as they are. */
const char *flow_bytes(const struct flow *flow, int end, uint64_t position)
{
	static char text[PERIOD + CALL_MAX];

	if (!text[0]) {
		for (uint32_t i = 0, state = 1; i < PERIOD; i++) {
			state = state * 1664525 + 1013904223;
			text[i] = 'a' + (state >> 16) % 26;
		}
		memcpy(text + PERIOD, text, CALL_MAX);
	}
	return text + (position + flow->fd[end] * 4099ULL) % PERIOD;
}

ssize_t flow_send(struct flow *flow, int end)
{
	uint64_t most = flow->type == SOCK_STREAM ? CALL_MAX : FLOW_DATAGRAM_MAX;
	uint64_t left = flow->goal[end] - flow->sent[end];
	ssize_t len;

	len = send(flow->fd[end], flow_bytes(flow, end, flow->sent[end]), left < most ? left : most,
		   MSG_DONTWAIT | MSG_NOSIGNAL);
	if (len > 0)
		flow->sent[end] += len;
	return len;
}

ssize_t flow_receive(struct flow *flow, int end)
{
	static char buffer[CALL_MAX];
	ssize_t len = recv(flow->fd[end], buffer, sizeof(buffer), MSG_DONTWAIT);
	uint64_t *received = &flow->received[!end];

	if (len <= 0)
		return len;
	if (*received + len > flow->sent[!end] ||
	    memcmp(buffer, flow_bytes(flow, !end, *received), len))
		errx(1, "%s: end %d read %zd wrong bytes at %" PRIu64, flow_name(flow), end, len,
		     *received);
	*received += len;
	return len;
}

bool flow_is_delivered(const struct flow *flow)
{
	return flow->received[0] == flow->goal[0] && flow->received[1] == flow->goal[1];
}

static void flow_check(const struct flow *flow, int end, ssize_t result)
{
	if (!result)
		errx(1, "%s: the stream ended early at end %d", flow_name(flow), end);
	if (result < 0 && errno != EAGAIN)
		err(1, "%s: end %d", flow_name(flow), end);
}

void flows_pump(struct flow *flows, int count)
{
	struct pollfd *polls = calloc(2 * count, sizeof(*polls));

	if (!polls)
		err(1, "calloc");
	for (int i = 0; i < 2 * count; i++) {
		const struct flow *flow = &flows[i / 2];

		polls[i].fd = flow->fd[i % 2];
		polls[i].events = POLLIN | (flow->sent[i % 2] < flow->goal[i % 2] ? POLLOUT : 0);
	}
	if (poll(polls, 2 * count, PUMP_MS) < 0)
		err(1, "poll");
	for (int i = 0; i < 2 * count; i++) {
		struct flow *flow = &flows[i / 2];

		if (polls[i].revents & ~POLLOUT)
			flow_check(flow, i % 2, flow_receive(flow, i % 2));
		if (polls[i].revents & POLLOUT)
			flow_check(flow, i % 2, flow_send(flow, i % 2));
	}
	free(polls);
}

static void flow_report_stall(const struct flow *flow)
{
	for (int end = 0; end < 2; end++)
		warnx("%s: end %d sent %" PRIu64 " of %" PRIu64 ", and %" PRIu64 " arrived; %s",
		      flow_name(flow), end, flow->sent[end], flow->goal[end], flow->received[end],
		      splitstack_reason_text(socket_info(flow->fd[end]).reason));
	errx(1, "stalled");
}

void flows_deliver(struct flow *flows, int count)
{
	uint64_t start = flow_clock_ns();

	for (int i = 0; i < count; i++) {
		while (!flow_is_delivered(&flows[i])) {
			if (flow_is_overdue(start))
				flow_report_stall(&flows[i]);
			flows_pump(flows, count);
		}
	}
}

void flow_transfer(struct flow *flow, int end, size_t len)
{
	flow->goal[end] += len;
	flows_deliver(flow, 1);
}

static bool flow_is_acknowledged(const struct flow *flow, int end)
{
	int unacknowledged, on = 1;

	if (flow->type != SOCK_STREAM)
		return true;
	if (setsockopt(flow->fd[!end], IPPROTO_TCP, TCP_QUICKACK, &on, sizeof(on)) ||
	    ioctl(flow->fd[end], SIOCOUTQ, &unacknowledged))
		err(1, "%s", flow_name(flow));
	return !unacknowledged;
}

void flow_migrate(struct flow *flow)
{
	uint64_t start = flow_clock_ns();

	while (!flow_is_acknowledged(flow, 0) || !flow_is_acknowledged(flow, 1))
		flow_wait(start, "an acknowledgment");
	if (!socket_migrate(flow->fd[0]) || !socket_migrate(flow->fd[1]))
		errx(1, "%s does not migrate", flow_name(flow));
}

/* On a busy host a late acknowledgment can recall a session, so one miss proves nothing. */
void flow_carry(struct flow *flow, int end, size_t len)
{
	for (int i = 0; i < CARRY_ATTEMPTS; i++) {
		uint64_t tx_bytes, rx_bytes;

		flow_migrate(flow);
		tx_bytes = socket_info(flow->fd[end]).tx_bytes;
		rx_bytes = socket_info(flow->fd[!end]).rx_bytes;
		flow_transfer(flow, end, len);
		if (socket_info(flow->fd[end]).tx_bytes == tx_bytes + len &&
		    socket_info(flow->fd[!end]).rx_bytes == rx_bytes + len)
			return;
	}
	errx(1, "%s: the library carries nothing from end %d: %s; %s", flow_name(flow), end,
	     splitstack_reason_text(socket_info(flow->fd[end]).reason),
	     splitstack_reason_text(socket_info(flow->fd[!end]).reason));
}
