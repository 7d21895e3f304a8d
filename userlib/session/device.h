/* SPDX-License-Identifier: MIT */
#ifndef USERLIB_SESSION_DEVICE_H
#define USERLIB_SESSION_DEVICE_H

#include "base/compiler.h"

bool device_open(void);
void device_close(void);

/*
 * These reach the module through @socket, which is TCP or UDP. They return 0 or -errno, and
 * -ENODEV if the device is out of reach. They may change errno.
 */
int device_ioctl(int socket, unsigned long request, void *arg);
int device_map(int socket, size_t length, uint64_t offset, void **address);

#endif
