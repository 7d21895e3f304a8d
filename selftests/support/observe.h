/* SPDX-License-Identifier: GPL-2.0 */
/* Looking at a socket or a namespace without recalling anything. A failure ends the test. */
#ifndef SELFTESTS_OBSERVE_H
#define SELFTESTS_OBSERVE_H

#include <linux/sockios.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "pair.h"
#include "uapi/splitstack.h"

#define OBSERVE_PATIENCE_MS	20000

/* Waits for @condition, and says whether it came. */
#define EVENTUALLY(condition) ({						\
	bool met_ = false;							\
										\
	for (int left_ = OBSERVE_PATIENCE_MS; left_ && !met_; left_--) {	\
		met_ = (condition);						\
		if (!met_)							\
			usleep(1000);						\
	}									\
	met_;									\
})

/* @request is SIOCINQ, SIOCOUTQ or SIOCOUTQNSD. */
int observe_queue(int fd, unsigned long request);

/* Those of @events that hold, after waiting up to @timeout_ms for one. */
int observe_events(int fd, short events, int timeout_ms);

/* The counters of @end's namespace, which the calling thread enters. */
struct splitstack_stats observe_stats(const struct network *net, int end);

#endif
