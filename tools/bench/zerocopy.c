// SPDX-License-Identifier: MIT
/* Traffic by the zero-copy calls of a library that has been preloaded, not linked. */
#include <dlfcn.h>
#include <errno.h>
#include <string.h>

#include "userlib/libsplitstack.h"

#include "socket.h"
#include "tools/util.h"

static typeof(splitstack_borrow) *borrow;
static typeof(splitstack_reserve) *reserve;
static typeof(splitstack_commit) *commit;
static typeof(splitstack_release) *release;

void zerocopy_init(void)
{
	borrow = dlsym(RTLD_DEFAULT, "splitstack_borrow");
	reserve = dlsym(RTLD_DEFAULT, "splitstack_reserve");
	commit = dlsym(RTLD_DEFAULT, "splitstack_commit");
	release = dlsym(RTLD_DEFAULT, "splitstack_release");
	if (!borrow || !reserve || !commit || !release)
		die("this libsplitstack.so has no zero-copy calls");
}

static void zerocopy_commit(struct bench_socket *end, struct splitstack_buffer *buffer)
{
	end->moved += buffer->len;
	while (buffer->len)
		if (commit(end->fd, buffer, 0, NULL, 0) < 0 && errno != EINTR)
			die("cannot send test traffic: %m");
}

static size_t zerocopy_borrow(struct bench_socket *end, struct splitstack_buffer *buffer,
			      size_t length)
{
	for (int ticks = 0; borrow(end->fd, buffer, length, 0, NULL, NULL) <= 0; ticks++)
		if (errno != EINTR || ticks == STALL_TICKS)
			die("no test traffic could be borrowed: %m");
	end->moved += buffer->len;
	return buffer->len;
}

void zerocopy_send(struct bench_socket *end, const void *data, size_t length)
{
	struct splitstack_buffer buffer;

	if (reserve(end->fd, &buffer, length))
		die("cannot reserve room to send: %m");
	memcpy(buffer.data, data, length);
	zerocopy_commit(end, &buffer);
}

void zerocopy_echo(struct bench_socket *end, size_t length)
{
	struct splitstack_buffer buffer;

	while (length) {
		length -= zerocopy_borrow(end, &buffer, length);
		zerocopy_commit(end, &buffer);
	}
}

bool zerocopy_receives(struct bench_socket *end, const void *expected, size_t length)
{
	struct splitstack_buffer buffer;
	bool same = true;

	for (size_t done = 0, got; done < length; done += got) {
		got = zerocopy_borrow(end, &buffer, length - done);
		same &= !memcmp(buffer.data, (const char *)expected + done, got);
		release(&buffer);
	}
	return same;
}
