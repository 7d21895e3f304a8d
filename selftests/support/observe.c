// SPDX-License-Identifier: GPL-2.0
#include <err.h>
#include <fcntl.h>
#include <poll.h>

#include "observe.h"

int observe_queue(int fd, unsigned long request)
{
	int len;

	if (ioctl(fd, request, &len))
		err(1, "ask for a queue's length");
	return len;
}

int observe_events(int fd, short events, int timeout_ms)
{
	struct pollfd entry = { .fd = fd, .events = events };

	if (poll(&entry, 1, timeout_ms) < 0)
		err(1, "poll");
	return entry.revents;
}

struct splitstack_stats observe_stats(const struct network *net, int end)
{
	int device = open(SPLITSTACK_DEVICE, O_RDWR | O_CLOEXEC);
	struct splitstack_stats stats;

	network_enter(net, end);
	if (ioctl(device, SPLITSTACK_IOC_STATS, &stats))
		err(1, "read the counters");
	close(device);
	return stats;
}
