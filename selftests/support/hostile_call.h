/* SPDX-License-Identifier: GPL-2.0 */
/* Every call that a program can make on a socket, as one table. */
#ifndef SELFTESTS_HOSTILE_CALL_H
#define SELFTESTS_HOSTILE_CALL_H

#include <netinet/in.h>
#include <stdbool.h>
#include <stddef.h>

struct hostile_socket {
	int fd;
	struct sockaddr_in6 peer;	/* of either family; for the calls that name one */
	socklen_t peer_len;
};

enum hostile_trait {
	HOSTILE_LASTS = 1,	/* may leave the socket in another state, or with another option */
	HOSTILE_SENDS = 2,	/* may send packets with new flags or addresses, or fragments */
	HOSTILE_RARE = 4,	/* may fail in every state, for the kernel or the library at hand */
	HOSTILE_HOOKED = 8,	/* is carried by the library */
};

struct hostile_call {
	const char *name;
	long (*make)(const struct hostile_socket *s, const int *arg);
	int arg[3];
	unsigned int traits;
};

extern const struct hostile_call hostile_calls[];
extern const size_t hostile_call_count;

/* Opens what the calls need besides a socket, which a limit might refuse later. */
void hostile_call_prepare(void);

/* Returns 0 or the error. The descriptor stays open, though perhaps as another file. */
int hostile_call_make(const struct hostile_call *call, const struct hostile_socket *s);

bool hostile_call_accepts(const struct hostile_call *call);

#endif
