/* SPDX-License-Identifier: MIT */
#ifndef USERLIB_BASE_CLOCK_H
#define USERLIB_BASE_CLOCK_H

#include <stdint.h>
#include <time.h>

#define USEC_PER_SEC	1000000LL
#define NSEC_PER_USEC	1000LL
#define NSEC_PER_MSEC	1000000LL
#define NSEC_PER_SEC	1000000000LL

static inline int64_t clock_now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * NSEC_PER_SEC + now.tv_nsec;
}

#endif
