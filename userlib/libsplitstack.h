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
 * Migrates the session now; it is no error if it has migrated already. EAGAIN
 * means that it stays in the kernel for the present, and splitstack_query()
 * says why: usually, sent data has yet to be acknowledged. After a few such
 * refusals in a row that data is taken along, if it is flowing.
 */
int splitstack_migrate(int fd);

/* Gives the session to the kernel, until splitstack_migrate() is called. */
int splitstack_return(int fd);

/* @size is sizeof(*info). */
int splitstack_query(int fd, struct splitstack_info *info, size_t size);

/* A reason in plain words. The string is static and never NULL. */
const char *splitstack_reason_text(uint32_t reason);

#ifdef __cplusplus
}
#endif

#endif /* LIBSPLITSTACK_H */
