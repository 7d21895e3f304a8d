// SPDX-License-Identifier: GPL-2.0
#include <err.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/syscall.h>
#include <time.h>

#include "attached.h"

#define TRIP_BYTES	10
#define TRIPS_PER_LOOK	32
#define PATIENCE_S	40

static int attached_ask(unsigned long request, pid_t pid, uint32_t flags)
{
	return listing_ioctl(request, &(struct splitstack_attachment) {
		.target = SPLITSTACK_TARGET_PROCESS,
		.pid = pid,
		.flags = flags,
	});
}

int attached_add(pid_t pid, uint32_t flags)
{
	return attached_ask(SPLITSTACK_IOC_ATTACHMENT_ADD, pid, flags);
}

int attached_remove(pid_t pid)
{
	return attached_ask(SPLITSTACK_IOC_ATTACHMENT_REMOVE, pid, 0);
}

uint64_t attached_serial(pid_t pid)
{
	struct splitstack_rule rules[2 * SPLITSTACK_RULES_MAX];
	char path[SPLITSTACK_PATH_MAX];
	struct splitstack_attachment next = {
		.pid = pid,
		.rules = (uintptr_t)rules,
		.path = (uintptr_t)path,
	};

	return listing_ioctl(SPLITSTACK_IOC_ATTACHMENT_NEXT, &next) ? 0 : next.serial;
}

struct splitstack_session attached_session(int fd)
{
	struct splitstack_session session = {};
	struct splitstack_list list = {
		.choice = listing_choose(fd),
		.sessions = (uintptr_t)&session,
		.size = sizeof(session),
		.capacity = 1,
	};

	if (listing_ioctl(SPLITSTACK_IOC_LIST, &list))
		errx(1, "cannot list the sessions");
	return session;
}

bool attached_carries(int fd)
{
	struct splitstack_session session = attached_session(fd);

	return session.migrated && session.attachment;
}

ssize_t raw_send(int fd, const void *data, size_t len, int flags)
{
	return syscall(SYS_sendto, fd, data, len, flags, NULL, 0);
}

ssize_t raw_receive(int fd, void *data, size_t len, int flags)
{
	return syscall(SYS_recvfrom, fd, data, len, flags, NULL, NULL);
}

void attached_connect(struct local *l, int family, int type)
{
	pair_create(&l->net, family, type, l->fd);
	for (int end = 0; end < 2; end++) {
		l->sent[end] = 0;
		l->received[end] = 0;
		if (type == SOCK_STREAM)
			setsockopt(l->fd[end], IPPROTO_TCP, TCP_NODELAY, &(int){ 1 }, sizeof(int));
	}
}

void attached_say(struct local *l, int end, size_t len)
{
	local_say_by(raw_send, l, end, len);
}

void attached_hear(struct local *l, int end, size_t len)
{
	local_hear_by(raw_receive, l, end, len);
}

void attached_talk(struct local *l, int trips)
{
	for (int turn = 0; turn < 2 * trips; turn++) {
		attached_say(l, turn % 2, TRIP_BYTES);
		attached_hear(l, !(turn % 2), TRIP_BYTES);
	}
}

bool attached_talk_until(struct local *l, bool (*holds)(int fd))
{
	time_t start = time(NULL);

	while (!holds(l->fd[0]) || !holds(l->fd[1])) {
		if (time(NULL) - start > PATIENCE_S)
			return false;
		attached_talk(l, TRIPS_PER_LOOK);
	}
	return true;
}
