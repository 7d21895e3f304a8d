/* SPDX-License-Identifier: MIT */
/* A cursor in the caller's iovec array, which is never altered. */
#ifndef USERLIB_IO_BUFFER_H
#define USERLIB_IO_BUFFER_H

#include <limits.h>
#include <string.h>
#include <sys/uio.h>

#include "base/compiler.h"

/* The kernel shortens longer calls, so they are left to it. */
#define BUFFER_MAX	(1U << 30)

struct buffer {
	const struct iovec *iov;
	size_t count;	/* of elements from iov on */
	size_t offset;	/* into the first of them */
	size_t left;
	size_t done;
};

/* False for a vector that the kernel would refuse, or might. */
static inline bool buffer_init(struct buffer *buffer, const struct iovec *iov, size_t count)
{
	*buffer = (struct buffer) { .iov = iov, .count = count };
	if (unlikely(!iov || count > IOV_MAX))
		return false;
	for (size_t i = 0; i < count; i++) {
		if (unlikely(iov[i].iov_len > BUFFER_MAX - buffer->left ||
			     (!iov[i].iov_base && iov[i].iov_len)))
			return false;
		buffer->left += iov[i].iov_len;
	}
	return true;
}

/* Copies the next @len bytes, no more than are left, without moving on. */
static inline void buffer_copy(const struct buffer *buffer, char *ring, size_t len, bool to_ring)
{
	size_t offset = buffer->offset;

	for (const struct iovec *iov = buffer->iov; len; iov++, offset = 0) {
		size_t part = size_min(len, iov->iov_len - offset);

		if (!part)
			continue;
		if (to_ring)
			memcpy(ring, (char *)iov->iov_base + offset, part);
		else
			memcpy((char *)iov->iov_base + offset, ring, part);
		ring += part;
		len -= part;
	}
}

static inline void buffer_advance(struct buffer *buffer, size_t len)
{
	buffer->done += len;
	buffer->left -= len;
	buffer->offset += len;
	while (buffer->left && buffer->offset >= buffer->iov->iov_len) {
		buffer->offset -= buffer->iov->iov_len;
		buffer->iov++;
		buffer->count--;
	}
}

#endif
