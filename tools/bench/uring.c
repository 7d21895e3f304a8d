// SPDX-License-Identifier: MIT
/*
 * The benchmark's traffic through io_uring: registered descriptors, one multishot receive into
 * provided buffers, and sends that give no completion. One system call submits and waits, and a
 * spinning end makes none until the ring says that work is pending.
 */
#include <errno.h>
#include <liburing.h>
#include <string.h>
#include <sys/mman.h>

#include "socket.h"
#include "tools/util.h"

#define ENTRIES (2 * BENCH_BURST_MAX)
/* One more than the longest datagram, so that a longer one shows. */
#define BUFFER_SIZE (BENCH_BUFFERED_MAX + 1)

enum { TAG_SEND, TAG_RECEIVE };

struct uring {
	struct io_uring_buf provided[ENTRIES];	/* first, since it has to start a page */
	struct io_uring ring;
	bool armed;
	unsigned int current;			/* the buffer that is being read */
	size_t read, filled;
	size_t staged;
	char buffers[ENTRIES][BUFFER_SIZE];
	/* A burst has been answered before its space is reused. */
	char staging[4 * BENCH_BUFFERED_MAX];
};

static void uring_check(int result, const char *action)
{
	if (result < 0 && result != -EINTR)
		die("io_uring cannot %s: %s", action, strerror(-result));
}

static void uring_provide(struct uring *uring, unsigned int id)
{
	struct io_uring_buf_ring *provided = (struct io_uring_buf_ring *)uring->provided;

	io_uring_buf_ring_add(provided, uring->buffers[id], BUFFER_SIZE, id, ENTRIES - 1, 0);
	io_uring_buf_ring_advance(provided, 1);
}

static void uring_attach(struct bench_socket *end)
{
	struct uring *uring = socket_state_create(sizeof(*uring));
	struct io_uring_buf_reg buffers = {
		.ring_addr = (uintptr_t)uring->provided,
		.ring_entries = ENTRIES,
	};

	uring_check(io_uring_queue_init(ENTRIES, &uring->ring,
					IORING_SETUP_SINGLE_ISSUER | IORING_SETUP_DEFER_TASKRUN |
					IORING_SETUP_TASKRUN_FLAG), "make a ring");
	uring_check(io_uring_register_files(&uring->ring, &end->fd, 1), "register the socket");
	uring_check(io_uring_register_buf_ring(&uring->ring, &buffers, 0), "register buffers");
	uring_check(io_uring_register_ring_fd(&uring->ring), "register its descriptor");
	for (unsigned int id = 0; id < ENTRIES; id++)
		uring_provide(uring, id);
	end->state = uring;
}

static void uring_detach(struct bench_socket *end)
{
	struct uring *uring = end->state;

	io_uring_queue_exit(&uring->ring);
	munmap(uring, sizeof(*uring));
}

static struct io_uring_sqe *uring_entry(struct uring *uring)
{
	struct io_uring_sqe *sqe = io_uring_get_sqe(&uring->ring);

	if (!sqe)
		die("io_uring's submission queue is full");
	return sqe;
}

static void uring_queue(struct bench_socket *end, const void *data, size_t length)
{
	struct uring *uring = end->state;
	struct io_uring_sqe *sqe = uring_entry(uring);

	if (uring->staged + length > sizeof(uring->staging))
		uring->staged = 0;
	io_uring_prep_send(sqe, 0, memcpy(uring->staging + uring->staged, data, length), length,
			   MSG_WAITALL);
	io_uring_sqe_set_flags(sqe, IOSQE_FIXED_FILE | IOSQE_CQE_SKIP_SUCCESS);
	io_uring_sqe_set_data64(sqe, TAG_SEND);
	uring->staged += length;
}

static void uring_flush(struct bench_socket *end)
{
	struct uring *uring = end->state;

	uring_check(io_uring_submit(&uring->ring), "submit");
}

static void uring_arm(struct uring *uring)
{
	struct io_uring_sqe *sqe = uring_entry(uring);

	io_uring_prep_recv_multishot(sqe, 0, NULL, 0, 0);
	io_uring_sqe_set_flags(sqe, IOSQE_FIXED_FILE | IOSQE_BUFFER_SELECT);
	io_uring_sqe_set_data64(sqe, TAG_RECEIVE);
	sqe->buf_group = 0;
	uring->armed = true;
}

/* Makes the next buffer current, if one has been filled. */
static bool uring_advance(struct uring *uring, bool wait)
{
	struct io_uring_cqe *cqe, seen;

	if (!uring->armed)
		uring_arm(uring);
	if (!io_uring_cq_ready(&uring->ring))
		uring_check(io_uring_submit_and_wait(&uring->ring, wait), "submit");
	if (io_uring_peek_cqe(&uring->ring, &cqe))
		return false;
	seen = *cqe;
	io_uring_cqe_seen(&uring->ring, cqe);
	uring->armed = seen.flags & IORING_CQE_F_MORE;
	if (seen.user_data == TAG_RECEIVE && seen.res == -ENOBUFS)
		return false;
	if (seen.user_data == TAG_SEND || seen.res <= 0)
		die("io_uring cannot move test traffic: %s", strerror(-seen.res ?: EPIPE));
	uring->current = seen.flags >> IORING_CQE_BUFFER_SHIFT;
	uring->read = 0;
	uring->filled = seen.res;
	return true;
}

static ssize_t uring_receive(struct bench_socket *end, void *buffer, size_t length)
{
	struct uring *uring = end->state;

	if (uring->read == uring->filled && !uring_advance(uring, !end->receive_flags))
		return -1;
	if (length > uring->filled - uring->read)
		length = uring->filled - uring->read;
	memcpy(buffer, uring->buffers[uring->current] + uring->read, length);
	uring->read += length;
	if (uring->read == uring->filled)
		uring_provide(uring, uring->current);
	return (ssize_t)length;
}

const struct bench_io bench_uring = {
	.attach = uring_attach,
	.detach = uring_detach,
	.queue = uring_queue,
	.flush = uring_flush,
	.receive = uring_receive,
};
