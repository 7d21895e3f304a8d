// SPDX-License-Identifier: MIT
/*
 * Writes the payload of UDP datagrams to a file, straight from the ring, until an
 * empty one comes. Usage: capture PORT FILE. Link with -lsplitstack.
 */
#include <errno.h>
#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>

#include "listen.h"
#include "userlib/libsplitstack.h"

#define RING_BYTES	(16 << 20)

static void write_all(int file, const char *data, size_t len)
{
	for (ssize_t written; len; data += written, len -= written) {
		written = write(file, data, len);
		if (written < 0)
			err(1, "write");
	}
}

int main(int argc, char **argv)
{
	struct splitstack_buffer buffer;
	unsigned long datagrams = 0;
	int fd, file;
	ssize_t len;

	if (argc != 3)
		errx(2, "usage: capture PORT FILE");
	file = open(argv[2], O_WRONLY | O_CREAT | O_EXCL, 0666);
	if (file < 0)
		err(1, "%s", argv[2]);
	fd = listen_on(SOCK_DGRAM, argv[1]);
	if (splitstack_set(fd, SPLITSTACK_OPTION_RX_RING, RING_BYTES))
		warn("no ring, so the socket's own buffer has to do");

	while ((len = splitstack_borrow(fd, &buffer, SIZE_MAX, 0, NULL, NULL)) > 0) {
		write_all(file, buffer.data, buffer.len);
		splitstack_release(&buffer);
		datagrams++;
	}
	if (len < 0 || close(file))
		err(1, "capture");
	printf("%lu datagrams\n", datagrams);
	return 0;
}
