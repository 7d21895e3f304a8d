/* SPDX-License-Identifier: MIT */
/*
 * A lock whose taking may fail. Its holder may be this very thread, under a signal
 * handler, or may never come back from one; a caller that fails makes the real
 * call, which is always right. So no order of taking them can deadlock.
 */
#ifndef USERLIB_BASE_LOCK_H
#define USERLIB_BASE_LOCK_H

#include "base/compiler.h"

struct lock {
	void *holder;
};

bool lock_wait(struct lock *lock);

static inline bool lock_try(struct lock *lock)
{
	void *nobody = NULL;

	return __atomic_compare_exchange_n(&lock->holder, &nobody, __builtin_thread_pointer(),
					   false, __ATOMIC_ACQUIRE, __ATOMIC_RELAXED);
}

static inline bool lock_take(struct lock *lock)
{
	return likely(lock_try(lock)) || lock_wait(lock);
}

static inline void lock_drop(struct lock *lock)
{
	store_release(&lock->holder, NULL);
}

#endif
