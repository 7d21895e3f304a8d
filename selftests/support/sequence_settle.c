// SPDX-License-Identifier: GPL-2.0
/*
 * Bringing a pair to rest, so that the next call's result does not depend on
 * timing. Only a sender that was told to hold bytes back is prodded: any other
 * must deliver them by itself.
 */
#include <err.h>
#include <linux/sockios.h>
#include <linux/tcp.h>
#include <sys/ioctl.h>
#include <time.h>

#include "sequence_stage.h"

/* TCP_CLOSE, which the header that has the whole of struct tcp_info lacks. */
#define STATE_CLOSED	7
/* A FIN, its ACK, and a reset. */
#define TCP_ROUNDS	3
#define EAGER_ATTEMPTS	8

/*
 * The runner keeps to one CPU, whose packets pass through one queue. When a
 * marker has come round, each packet sent before it has been handled.
 */
static void settle_packets(const struct stage *stage, int rounds)
{
	char byte = 0;

	while (rounds--)
		if (syscall(SYS_write, stage->marker, &byte, 1) != 1 ||
		    syscall(SYS_read, stage->marker, &byte, 1) != 1)
			err(1, "pass the marker");
}

/* A datagram that finds no socket is followed by an ICMP error. */
static void settle_datagrams(struct stage *stage)
{
	settle_packets(stage, stage_may_refuse(stage) ? 2 : 1);
	stage->scattered = stage->ends[0].held || stage->ends[1].held;
}

static struct tcp_info settle_info(const struct stage_end *end)
{
	struct tcp_info info;
	socklen_t len = sizeof(info);

	if (getsockopt(end->fds[0], IPPROTO_TCP, TCP_INFO, &info, &len))
		err(1, "TCP_INFO");
	return info;
}

static bool settle_is_over(const struct stage_end *end)
{
	return !end->aliases || settle_info(end).tcpi_state == STATE_CLOSED;
}

static bool settle_has_arrived(struct stage_end *from, struct stage_end *to)
{
	return (to->aliases && settle_info(to).tcpi_bytes_received >= from->sent) ||
	       settle_is_over(from);
}

static bool settle_is_acked(struct stage_end *from, struct stage_end *to)
{
	int queued;

	if (ioctl(from->fds[0], SIOCOUTQ, &queued))
		err(1, "SIOCOUTQ");
	return !queued || !to->aliases || settle_is_over(from);
}

static bool settle_wait(struct stage *stage, int end,
			bool (*done)(struct stage_end *from, struct stage_end *to))
{
	struct stage_end *from = &stage->ends[end], *to = &stage->ends[!end];
	time_t start = 0;

	for (int attempt = 0; !done(from, to); attempt++) {
		if (to->aliases)
			stage_set(to->fds[0], IPPROTO_TCP, TCP_QUICKACK, 1);
		if (attempt < EAGER_ATTEMPTS)
			continue;
		start = start ?: time(NULL);
		if (time(NULL) - start > STAGE_PATIENCE_S)
			return false;
		usleep(200);
	}
	return true;
}

static bool settle_stream(struct stage *stage, int end)
{
	struct stage_end *from = &stage->ends[end];
	bool release = from->held && from->aliases, arrived;

	from->held = false;
	if (from->arrived == from->sent)
		return true;
	if (release)
		stage_set(from->fds[0], IPPROTO_TCP, TCP_CORK, 0);
	arrived = settle_wait(stage, end, settle_has_arrived);
	if (release && from->corked)
		stage_set(from->fds[0], IPPROTO_TCP, TCP_CORK, 1);
	from->arrived = from->sent;
	return arrived;
}

bool stage_settle(struct stage *stage)
{
	if (!stage->tcp) {
		settle_datagrams(stage);
		return true;
	}
	if (!settle_stream(stage, 0) || !settle_stream(stage, 1))
		return false;
	if (stage->ending)
		settle_packets(stage, TCP_ROUNDS);
	return true;
}

bool stage_settle_acks(struct stage *stage, int end)
{
	return settle_wait(stage, end, settle_is_acked);
}
