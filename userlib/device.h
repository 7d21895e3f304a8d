/* SPDX-License-Identifier: MIT */
#ifndef USERLIB_DEVICE_H
#define USERLIB_DEVICE_H

#include "compiler.h"

bool device_open(void);
void device_close(void);

/* The descriptor if it lies in this range and is still the device, or -1. */
int device_within(unsigned int first, unsigned int last);
void device_move(void);

/* Return 0 or -errno; -ENODEV if the device is out of reach. They may change errno. */
int device_ioctl(unsigned long request, void *arg);
int device_map(size_t length, uint64_t offset, void **address);

/* SPLITSTACK_FEATURE_*, or none if the device is out of reach. It may change errno. */
uint64_t device_features(void);

#endif
