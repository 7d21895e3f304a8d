/* SPDX-License-Identifier: MIT */
/*
 * For programs that link libsplitstack and want a say in where a session is.
 * Linking alone has the effect of "splitstack run": sessions migrate by
 * themselves. Each call returns 0, or -1 with errno set:
 *
 * ENODEV		the module is absent or out of reach; sockets work as ever
 * EBADF, ENOTSOCK	fd is not a socket
 * EPROTONOSUPPORT	it is neither TCP nor UDP
 */
#ifndef LIBSPLITSTACK_H
#define LIBSPLITSTACK_H

#include <stddef.h>
#include <stdint.h>
#include <sys/socket.h>
#include <sys/types.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Grows at its end. The counts cover the socket's life, in all processes. */
struct splitstack_info {
	uint32_t migrated;	/* 1 if the session is in a library now */
	uint32_t reason;	/* of the last refusal, return or recall */
	uint64_t migrations;
	uint64_t recalls;
	uint64_t tx_bytes;	/* payload carried while migrated */
	uint64_t rx_bytes;
};

/*
 * Migrates the session now, into rings that carry all its bytes; it is no error if it
 * has such rings already. EAGAIN
 * means that it stays in the kernel for the present, and splitstack_query()
 * says why: usually, sent data has yet to be acknowledged. After a few such
 * refusals in a row that data is taken along, if it is flowing.
 */
int splitstack_migrate(int fd);

/* Gives the session to the kernel, until splitstack_migrate() or splitstack_set(). */
int splitstack_return(int fd);

/* @size is sizeof(*info). */
int splitstack_query(int fd, struct splitstack_info *info, size_t size);

/* A reason in plain words. The string is static and never NULL. */
const char *splitstack_reason_text(uint32_t reason);

enum splitstack_option {
	SPLITSTACK_OPTION_ACK,		/* enum splitstack_ack */
	SPLITSTACK_OPTION_SPIN,		/* microseconds to poll before sleeping; up to 1000000 */
	SPLITSTACK_OPTION_TX_RING,	/* bytes to start with, rounded up; 0 for the default */
	SPLITSTACK_OPTION_RX_RING,
	SPLITSTACK_OPTION_OUTBOARD,	/* the CPU of a kernel thread that transmits, or -1 */
	SPLITSTACK_OPTION_SHORTCUT,	/* 1 to allow one with a peer on this host, or 0 */
};

enum splitstack_ack {
	SPLITSTACK_ACK_AUTO,		/* as Linux does */
	SPLITSTACK_ACK_NOW,		/* each segment, as it arrives */
	SPLITSTACK_ACK_LATE,		/* with a reply, two full segments on, or after 40 ms */
};

/*
 * Tunes the socket for whenever this process has it migrated, and tries to migrate
 * it now. EINVAL is for a bad option or value. If it migrates and cannot have an
 * outboard thread, the errors are those of SPLITSTACK_MIGRATE_OUTBOARD.
 */
int splitstack_set(int fd, int option, long value);

/*
 * Zero copy. These calls work on any socket, mix freely with ordinary calls, and
 * fail as those do. Where no ring can be used, they copy. A buffer stays valid
 * until it is released, also past a recall or a close. A child of fork may only
 * release its parent's.
 */
struct splitstack_buffer {
	void *data;
	size_t len;
	uint64_t opaque[8];
};

/*
 * As recvfrom(), but sets @buffer to the bytes, which have left the stream. The
 * only flag is MSG_DONTWAIT. Unless the result is above 0, there is nothing to
 * release. Loans take room from the ring: release them soon, and the oldest first.
 */
ssize_t splitstack_borrow(int fd, struct splitstack_buffer *buffer, size_t len, int flags,
			  struct sockaddr *from, socklen_t *from_len);

/* Sets @buffer to room for @len bytes. It never waits, and takes no place in the stream. */
int splitstack_reserve(int fd, struct splitstack_buffer *buffer, size_t len);

/*
 * As sendto(), of buffer->len bytes; lower that first to send fewer. The flags are
 * MSG_DONTWAIT, MSG_NOSIGNAL and MSG_MORE. It releases the buffer if all are sent,
 * and otherwise leaves the rest in it. A borrowed buffer may be committed too.
 */
ssize_t splitstack_commit(int fd, struct splitstack_buffer *buffer, int flags,
			  const struct sockaddr *to, socklen_t to_len);

/* Ends a loan or gives up a reservation. A second release does nothing. */
void splitstack_release(struct splitstack_buffer *buffer);

/* TCP: sends now what MSG_MORE, a cork or Nagle's rule holds back. */
int splitstack_flush(int fd);

#ifdef __cplusplus
}
#endif

#endif /* LIBSPLITSTACK_H */
