// SPDX-License-Identifier: MIT
/* setsockopt, for the options that the module cannot see being set. */
#include <errno.h>

#include "base/libc.h"
#include "hooks/hook.h"
#include "io/batch.h"
#include "session/descriptor.h"
#include "session/device.h"

/* These change what is read from the ring, even if set through a descriptor not seen yet. */
static bool hook_option_affects_unread(int name)
{
	return name == SO_TIMESTAMP_OLD || name == SO_TIMESTAMP_NEW || name == SO_TIMESTAMPNS_OLD ||
	       name == SO_TIMESTAMPNS_NEW || name == SO_TIMESTAMPING_OLD ||
	       name == SO_TIMESTAMPING_NEW || name == SO_RXQ_OVFL || name == SO_RCVMARK ||
	       name == SO_WIFI_STATUS;
}

/* The module cannot trap SOL_SOCKET, and would otherwise learn of it from the next packet. */
static int hook_option_set(int fd, int level, int name, int ret)
{
	const struct descriptor *d = descriptor_find(fd);
	int saved = errno;

	if (!ret && level == SOL_SOCKET &&
	    ((d && load_relaxed(&d->session)) ||
	     (load_relaxed(&this_process) && hook_option_affects_unread(name))))
		device_ioctl(fd, SPLITSTACK_IOC_QUERY, &(struct splitstack_query) { .fd = fd });
	errno = saved;
	return ret;
}

/* A new option must not apply to an earlier send whose doorbell is deferred. */
PUBLIC int setsockopt(int fd, int level, int name, const void *value, socklen_t len)
{
	batch_flush();
	return hook_option_set(fd, level, name, LIBC(setsockopt)(fd, level, name, value, len));
}

long hook_setsockopt(int fd, int level, int name, long value, long len)
{
	batch_flush();
	return hook_option_set(fd, level, name,
			       (int)LIBC(syscall)(SYS_setsockopt, fd, level, name, value, len));
}
