// SPDX-License-Identifier: MIT
#include <sched.h>

#include "base/lock.h"
#include "base/tuning.h"

COLD bool lock_wait(struct lock *lock)
{
	for (int i = 0; i < LOCK_SPINS + LOCK_YIELDS; i++) {
		void *holder = load_relaxed(&lock->holder);

		if (holder == __builtin_thread_pointer())
			return false;
		if (!holder && lock_try(lock))
			return true;
		if (i >= LOCK_SPINS)
			sched_yield();
	}
	return false;
}
