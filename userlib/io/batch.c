// SPDX-License-Identifier: MIT
#include <errno.h>

#include "base/clock.h"
#include "io/batch.h"
#include "session/device.h"

__thread struct batcher batcher = { .draining = -1, .pause = BATCH_PAUSE_FIRST };

static COLD void batch_back_off(void)
{
	batcher.penalty = size_min(2UL * batcher.penalty + BATCH_PAUSE_FIRST, BATCH_PAUSE_MAX);
	batcher.pause = batcher.penalty;
	batcher.expected = 0;
}

/* The thread's batch, locked. Threads share one only if there are very many. */
static struct batch *batch_enter(void)
{
	struct process *process = load_acquire(&this_process);
	struct batch *batch;

	if (!process)
		return NULL;
	if (unlikely(!batcher.number))
		batcher.number = __atomic_add_fetch(&process->batchers, 1, __ATOMIC_RELAXED);
	batch = &process->batches[batcher.number % BATCHES];
	return lock_try(&batch->lock) ? batch : NULL;
}

static COLD bool batch_open(struct batch *batch, int fd)
{
	int saved = errno;
	void *shared;

	if (process_is_current() &&
	    !device_map(fd, sizeof(*batch->shared), SPLITSTACK_BATCH_OFFSET, &shared))
		batch->shared = shared;
	else
		batch_back_off();
	errno = saved;
	return batch->shared;
}

static void batch_notify_locked(struct batch *batch)
{
	struct splitstack_batch *shared = batch->shared;
	struct splitstack_ring request = { (uintptr_t)shared->bells, shared->count, 0 };
	int64_t now = clock_now_ns();
	int saved = errno;
	bool paid = false;

	/* If the device is out of reach, the doorbells are left to the timer. */
	if (!device_ioctl(batch->fd, SPLITSTACK_IOC_RING, &request)) {
		store_relaxed(&shared->count, 0);
		paid = !load_relaxed(&shared->late) &&
		       now - batch->began_ns <= BATCH_HOLD_RATIO * (clock_now_ns() - now);
	}
	errno = saved;
	if (likely(paid)) {
		batcher.penalty -= (batcher.penalty + BATCH_PAUSE_DECAY - 1) / BATCH_PAUSE_DECAY;
		return;
	}
	store_relaxed(&shared->late, 0);
	batch_back_off();
}

void batch_notify(void)
{
	struct batch *batch;

	batcher.owes = false;
	batch = batch_enter();
	if (!batch)
		return;
	if (batch->shared && batch->shared->count)
		batch_notify_locked(batch);
	lock_drop(&batch->lock);
}

/* Starts the timer for a new batch. If it fired during this one, the thread is too slow. */
static COLD bool batch_arm(const struct batch *batch)
{
	struct splitstack_arm request = { .batch = (uintptr_t)batch->shared };
	int saved = errno;
	bool armed = batch->shared->count == 1 &&
		     !device_ioctl(batch->fd, SPLITSTACK_IOC_ARM, &request);

	errno = saved;
	return armed;
}

/* False if the caller has to notify after all, since the timer is not running. */
static bool batch_list(struct batch *batch, uint32_t bell)
{
	struct splitstack_batch *shared = batch->shared;
	uint32_t count = shared->count;
	bool guarded;

	if (count >= SPLITSTACK_BATCH_BELLS)
		return false;
	if (!count) {
		store_relaxed(&shared->serial, shared->serial + 1);
		batch->began_ns = clock_now_ns();
	}
	store_relaxed(&shared->bells[count++], bell);
	__atomic_store_n(&shared->count, count, __ATOMIC_SEQ_CST); /* (J) */
	guarded = __atomic_load_n(&shared->armed, __ATOMIC_SEQ_CST) || batch_arm(batch);
	batcher.owes = guarded && batcher.expected && count < BATCH_BELLS;
	if (!batcher.owes)
		batch_notify_locked(batch);
	return guarded;
}

/* True if the batch will notify the module, and false if the caller must. */
bool batch_add(int fd, uint32_t bell)
{
	struct descriptor *d = descriptor_find(fd);
	struct batch *batch;
	bool added;

	if (batcher.expected)
		batcher.expected--;
	if (fd != batcher.draining)
		batcher.draining = -1;
	if (!d || !(++d->deferrals % DEFERRALS_PER_CALL)) {
		if (!batcher.expected)
			batch_flush();
		return false;
	}
	batch = batch_enter();
	if (!batch)
		return false;
	batch->fd = fd;
	added = (batch->shared || batch_open(batch, fd)) && batch_list(batch, bell);
	lock_drop(&batch->lock);
	return added;
}
