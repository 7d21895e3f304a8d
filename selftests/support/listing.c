// SPDX-License-Identifier: GPL-2.0
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <stdint.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "listing.h"

int listing_ioctl(unsigned long request, void *argument)
{
	int device = open(SPLITSTACK_DEVICE, O_RDWR | O_CLOEXEC), error;

	if (device < 0)
		err(1, SPLITSTACK_DEVICE);
	error = ioctl(device, request, argument) ? errno : 0;
	close(device);
	return error;
}

struct splitstack_choice listing_choose(int fd)
{
	struct splitstack_choice choice = { .flags = SPLITSTACK_CHOOSE_EVERYWHERE };
	socklen_t len = sizeof(choice.cookie);

	if (getsockopt(fd, SOL_SOCKET, SO_COOKIE, &choice.cookie, &len))
		err(1, "SO_COOKIE");
	return choice;
}

struct splitstack_session listing_find(int fd)
{
	struct splitstack_session session;
	struct splitstack_list list = {
		.choice = listing_choose(fd),
		.sessions = (uintptr_t)&session,
		.size = sizeof(session),
		.capacity = 1,
	};

	if (listing_ioctl(SPLITSTACK_IOC_LIST, &list) || list.count != 1)
		errx(1, "descriptor %d is not listed", fd);
	return session;
}
