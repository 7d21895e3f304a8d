// SPDX-License-Identifier: MIT
/* A TCP echo server that reads in place. Usage: echo PORT. Link with -lsplitstack. */
#include <pthread.h>
#include <stdint.h>

#include "listen.h"
#include "userlib/libsplitstack.h"

static void *serve(void *argument)
{
	struct splitstack_buffer buffer;
	int fd = (intptr_t)argument;
	ssize_t sent = 0;

	/* The bytes go from the RX ring to the TX ring, and the commit ends the loan. */
	while (sent >= 0 && splitstack_borrow(fd, &buffer, SIZE_MAX, 0, NULL, NULL) > 0) {
		while (buffer.len && sent >= 0)
			sent = splitstack_commit(fd, &buffer, MSG_NOSIGNAL, NULL, 0);
		splitstack_release(&buffer);
	}
	close(fd);
	return NULL;
}

int main(int argc, char **argv)
{
	int listener;

	if (argc != 2)
		errx(2, "usage: echo PORT");
	listener = listen_on(SOCK_STREAM, argv[1]);
	for (;;) {
		intptr_t fd = accept(listener, NULL, NULL);
		pthread_t thread;

		if (fd < 0)
			err(1, "accept");
		/* NOLINTNEXTLINE(performance-no-int-to-ptr) */
		if (pthread_create(&thread, NULL, serve, (void *)fd) || pthread_detach(thread))
			errx(1, "cannot start a thread");
	}
}
