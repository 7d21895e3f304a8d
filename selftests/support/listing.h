/* SPDX-License-Identifier: GPL-2.0 */
/* A session as its administrator sees it. A failure ends the test. */
#ifndef SELFTESTS_LISTING_H
#define SELFTESTS_LISTING_H

#include "uapi/splitstack.h"

/* Chooses the one session, in whichever namespace it is. */
struct splitstack_choice listing_choose(int fd);
struct splitstack_session listing_find(int fd);

/* An ioctl on the device. Returns 0 or errno. */
int listing_ioctl(unsigned long request, void *argument);

#endif
