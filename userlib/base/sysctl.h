/* SPDX-License-Identifier: MIT */
#ifndef USERLIB_BASE_SYSCTL_H
#define USERLIB_BASE_SYSCTL_H

#include <fcntl.h>

#include "base/libc.h"

/* The number in a file of /proc/sys, which a chroot may hide. It may change errno. */
static inline uint32_t sysctl_read(const char *path, uint32_t otherwise)
{
	long fd = LIBC(syscall)(SYS_openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC), len;
	char text[16] = "";

	if (fd < 0)
		return otherwise;
	len = LIBC(syscall)(SYS_read, fd, text, sizeof(text) - 1);
	LIBC(syscall)(SYS_close, fd);
	return len > 0 ? libc_strtoull(text, NULL, 10) : otherwise;
}

#endif
