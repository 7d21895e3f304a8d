// SPDX-License-Identifier: GPL-2.0
#include <err.h>
#include <netinet/in.h>
#include <netinet/tcp.h>

#include "repair.h"

static void repair_set(int fd, int option, const void *value, socklen_t len)
{
	if (setsockopt(fd, IPPROTO_TCP, option, value, len))
		err(1, "set TCP option %d", option);
}

static void repair_set_int(int fd, int option, int value)
{
	repair_set(fd, option, &value, sizeof(value));
}

static void repair_end(int fd, int peer, uint32_t first_seq)
{
	static const struct tcp_repair_opt options[] = {
		{ TCPOPT_WINDOW, 7 << 16 | 7 }, { TCPOPT_SACK_PERMITTED, 0 },
		{ TCPOPT_TIMESTAMP, 0 },
	};
	struct tcp_repair_window window = {
		.snd_wl1 = first_seq,
		.snd_wnd = 1 << 15,
		.max_window = 1 << 15,
		.rcv_wnd = 1 << 15,
		.rcv_wup = first_seq,
	};
	struct sockaddr_storage address;
	socklen_t len = sizeof(address);

	repair_set_int(fd, TCP_MAXSEG, 1400);
	repair_set_int(fd, TCP_REPAIR, TCP_REPAIR_ON);
	repair_set_int(fd, TCP_REPAIR_QUEUE, TCP_SEND_QUEUE);
	repair_set_int(fd, TCP_QUEUE_SEQ, first_seq);
	repair_set_int(fd, TCP_REPAIR_QUEUE, TCP_RECV_QUEUE);
	repair_set_int(fd, TCP_QUEUE_SEQ, first_seq);
	if (getsockname(peer, (struct sockaddr *)&address, &len) ||
	    connect(fd, (struct sockaddr *)&address, len))
		err(1, "connect under repair");
	repair_set(fd, TCP_REPAIR_OPTIONS, options, sizeof(options));
	repair_set(fd, TCP_REPAIR_WINDOW, &window, sizeof(window));
}

void repair_connect(const int fd[2], uint32_t first_seq)
{
	for (int i = 0; i < 2; i++)
		repair_end(fd[i], fd[!i], first_seq);
	for (int i = 0; i < 2; i++)
		repair_set_int(fd[i], TCP_REPAIR, TCP_REPAIR_OFF_NO_WP);
}
