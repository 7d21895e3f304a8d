/* SPDX-License-Identifier: GPL-2.0 */
/* Single calls through io_uring. */
#ifndef SELFTESTS_URING_H
#define SELFTESTS_URING_H

#include <linux/io_uring.h>
#include <stdint.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Submits one request to a ring of its own, and waits for the result. */
static inline long uring_call(struct io_uring_sqe request)
{
	struct io_uring_params p = { 0 };
	int fd = syscall(SYS_io_uring_setup, 1, &p), prot = PROT_READ | PROT_WRITE;
	struct io_uring_sqe *sqe = mmap(NULL, sizeof(*sqe), prot, MAP_SHARED, fd, IORING_OFF_SQES);
	char *rings = mmap(NULL, p.cq_off.cqes + 2 * sizeof(struct io_uring_cqe), prot, MAP_SHARED,
			   fd, IORING_OFF_SQ_RING);

	if (sqe == MAP_FAILED || rings == MAP_FAILED)
		return -1;
	*sqe = request;
	*(uint32_t *)(rings + p.sq_off.tail) = 1;
	if (syscall(SYS_io_uring_enter, fd, 1, 1, IORING_ENTER_GETEVENTS, NULL, 0) != 1)
		return -1;
	return ((struct io_uring_cqe *)(rings + p.cq_off.cqes))->res;
}

static inline long uring_move(int opcode, int fd, const void *bytes, size_t len)
{
	return uring_call((struct io_uring_sqe) {
		.opcode = opcode, .fd = fd, .addr = (uintptr_t)bytes, .len = len });
}

#endif
