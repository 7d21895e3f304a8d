// SPDX-License-Identifier: MIT
/*
 * Making a large ring takes longer than a socket's own buffer lasts at full
 * rate. So a UDP socket that is to have one gets it before any datagram is due.
 */
#include <errno.h>
#include <netinet/in.h>

#include "base/libc.h"
#include "policy/settings.h"
#include "session/descriptor.h"

/* Both families have the port in one place. */
static bool bind_is_for_capture(int fd, const struct sockaddr *address)
{
	socklen_t len = sizeof(int);
	int protocol;

	return !getsockopt(fd, SOL_SOCKET, SO_PROTOCOL, &protocol, &len) &&
	       (address->sa_family == AF_INET || address->sa_family == AF_INET6) &&
	       protocol == IPPROTO_UDP && ((const struct sockaddr_in *)address)->sin_port &&
	       settings_choose(fd);
}

PUBLIC int bind(int fd, __CONST_SOCKADDR_ARG address, socklen_t len)
{
	int ret = LIBC(bind)(fd, address, len), saved = errno;

	if (!ret && settings.ring && bind_is_for_capture(fd, address.__sockaddr__))
		descriptor_migrate(fd);
	errno = saved;
	return ret;
}
