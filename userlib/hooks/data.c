// SPDX-License-Identifier: MIT
/* libc's data calls. What the library declines is passed on exactly as it came. */
#include "base/libc.h"
#include "event/spin.h"
#include "io/batch.h"
#include "io/receive.h"

/* A call that is declined may block. */
static inline ssize_t hook_received(int fd, ssize_t ret)
{
	if (ret == CALL_DECLINED)
		batch_flush();
	else
		batch_note_receive(fd, ret >= 0);
	return ret;
}

static NOINLINE ssize_t hook_receive_message(int fd, void *buf, size_t len, int flags,
					     struct sockaddr *from, socklen_t *from_len)
{
	struct iovec iov = { .iov_base = buf, .iov_len = len };
	struct msghdr msg = { .msg_name = from, .msg_iov = &iov, .msg_iovlen = 1 };
	ssize_t ret;

	if (from && !from_len)
		return CALL_DECLINED;
	if (from)
		msg.msg_namelen = *from_len;
	ret = receive_message(fd, &msg, flags, false);
	if (from && ret >= 0)
		*from_len = msg.msg_namelen;
	return ret;
}

static inline ssize_t hook_receive(struct descriptor *d, int fd, void *buf, size_t len, int flags,
				   struct sockaddr *from, socklen_t *from_len)
{
	ssize_t ret = CALL_DECLINED;

	if (d && load_relaxed(&d->epoch)) {
		spin_note_receive(fd);
		if (!from)
			ret = receive_quickly(d, fd, buf, len, flags);
	}
	if (ret != CALL_DECLINED || descriptor_is_ignored(d) || descriptor_passes(d))
		return hook_received(fd, ret);
	return hook_received(fd, hook_receive_message(fd, buf, len, flags, from, from_len));
}

static ssize_t hook_receive_vector(int fd, struct msghdr *msg, int flags)
{
	struct descriptor *d = descriptor_find(fd);

	if (descriptor_is_ignored(d) || !msg)
		return CALL_DECLINED;
	if (d && load_relaxed(&d->epoch))
		spin_note_receive(fd);
	return hook_received(fd, receive_message(fd, msg, flags, true));
}

static ssize_t hook_send_vector(int fd, const struct msghdr *msg, int flags)
{
	if (descriptor_is_ignored(descriptor_find(fd)) || !msg)
		return CALL_DECLINED;
	return call_send(fd, msg, flags, true);
}

static NOINLINE FLATTEN ssize_t hook_read(int fd, void *buf, size_t len, struct descriptor *d)
{
	ssize_t ret = hook_receive(d, fd, buf, len, 0, NULL, NULL);

	return ret == CALL_DECLINED ? LIBC(read)(fd, buf, len) : ret;
}

/* A read or write that is only to be counted passes through without a stack frame. */
PUBLIC ssize_t read(int fd, void *buf, size_t len)
{
	struct descriptor *d = descriptor_find(fd);

	if (d && (descriptor_is_ignored(d) || (!batcher.owes && descriptor_passes(d))))
		return LIBC_FOUND(read)(fd, buf, len);
	return hook_read(fd, buf, len, d);
}

PUBLIC ssize_t readv(int fd, const struct iovec *iov, int count)
{
	struct msghdr msg = { .msg_iov = (struct iovec *)iov, .msg_iovlen = count };
	ssize_t ret = hook_receive_vector(fd, &msg, 0);

	return ret == CALL_DECLINED ? LIBC(readv)(fd, iov, count) : ret;
}

PUBLIC FLATTEN ssize_t recv(int fd, void *buf, size_t len, int flags)
{
	ssize_t ret = hook_receive(descriptor_find(fd), fd, buf, len, flags, NULL, NULL);

	return ret == CALL_DECLINED ? LIBC(recv)(fd, buf, len, flags) : ret;
}

PUBLIC ssize_t recvfrom(int fd, void *buf, size_t len, int flags, __SOCKADDR_ARG from,
			socklen_t *from_len)
{
	ssize_t ret = hook_receive(descriptor_find(fd), fd, buf, len, flags, from.__sockaddr__,
				   from_len);

	return ret == CALL_DECLINED ? LIBC(recvfrom)(fd, buf, len, flags, from, from_len) : ret;
}

PUBLIC ssize_t recvmsg(int fd, struct msghdr *msg, int flags)
{
	ssize_t ret = hook_receive_vector(fd, msg, flags);

	return ret == CALL_DECLINED ? LIBC(recvmsg)(fd, msg, flags) : ret;
}

static NOINLINE FLATTEN ssize_t hook_write(int fd, const void *buf, size_t len,
					   struct descriptor *d)
{
	ssize_t ret = call_send_buffer(d, fd, buf, len, 0, NULL, 0);

	return ret == CALL_DECLINED ? LIBC(write)(fd, buf, len) : ret;
}

PUBLIC ssize_t write(int fd, const void *buf, size_t len)
{
	struct descriptor *d = descriptor_find(fd);

	if (d && (descriptor_is_ignored(d) || (len <= BACKOFF_CALL_BYTES && descriptor_passes(d))))
		return LIBC_FOUND(write)(fd, buf, len);
	return hook_write(fd, buf, len, d);
}

PUBLIC ssize_t writev(int fd, const struct iovec *iov, int count)
{
	struct msghdr msg = { .msg_iov = (struct iovec *)iov, .msg_iovlen = count };
	ssize_t ret = hook_send_vector(fd, &msg, 0);

	return ret == CALL_DECLINED ? LIBC(writev)(fd, iov, count) : ret;
}

PUBLIC FLATTEN ssize_t send(int fd, const void *buf, size_t len, int flags)
{
	ssize_t ret = call_send_buffer(descriptor_find(fd), fd, buf, len, flags, NULL, 0);

	return ret == CALL_DECLINED ? LIBC(send)(fd, buf, len, flags) : ret;
}

PUBLIC ssize_t sendto(int fd, const void *buf, size_t len, int flags, __CONST_SOCKADDR_ARG to,
		      socklen_t to_len)
{
	ssize_t ret = call_send_buffer(descriptor_find(fd), fd, buf, len, flags, to.__sockaddr__,
				       to_len);

	return ret == CALL_DECLINED ? LIBC(sendto)(fd, buf, len, flags, to, to_len) : ret;
}

PUBLIC ssize_t sendmsg(int fd, const struct msghdr *msg, int flags)
{
	ssize_t ret = hook_send_vector(fd, msg, flags);

	return ret == CALL_DECLINED ? LIBC(sendmsg)(fd, msg, flags) : ret;
}

PUBLIC ssize_t sendfile64(int fd, int file, off64_t *offset, size_t len)
{
	ssize_t ret = call_send_file(fd, file, offset, len);

	return ret == CALL_DECLINED ? LIBC(sendfile64)(fd, file, offset, len) : ret;
}

PUBLIC ssize_t sendfile(int fd, int file, off_t *offset, size_t len)
{
	if (sizeof(off_t) == sizeof(off64_t))
		return sendfile64(fd, file, (off64_t *)offset, len);
	return LIBC(sendfile)(fd, file, offset, len);
}

static void hook_count_splice(int fd)
{
	struct descriptor *d = descriptor_get(fd);

	if (d && !descriptor_is_ignored(d) && !load_relaxed(&d->epoch) && descriptor_is_due(d))
		descriptor_serve(fd);
}

PUBLIC ssize_t splice(int from, off64_t *from_offset, int to, off64_t *to_offset, size_t len,
		      unsigned int flags)
{
	batch_flush();
	hook_count_splice(from);
	hook_count_splice(to);
	return LIBC(splice)(from, from_offset, to, to_offset, len, flags);
}

/* What _FORTIFY_SOURCE makes of the calls above when it knows the buffer's @size. */
PUBLIC ssize_t __read_chk(int fd, void *buf, size_t len, size_t size)
{
	if (len > size)
		__chk_fail();
	return read(fd, buf, len);
}

PUBLIC ssize_t __recv_chk(int fd, void *buf, size_t len, size_t size, int flags)
{
	if (len > size)
		__chk_fail();
	return recv(fd, buf, len, flags);
}

PUBLIC ssize_t __recvfrom_chk(int fd, void *buf, size_t len, size_t size, int flags,
			      struct sockaddr *from, socklen_t *from_len)
{
	if (len > size)
		__chk_fail();
	return recvfrom(fd, buf, len, flags, from, from_len);
}
