// SPDX-License-Identifier: GPL-2.0
/* Many doorbells in one call, and the timer that answers those which a program has left. */
#include <linux/hrtimer.h>
#include <linux/xarray.h>

#include "core/page.h"
#include "parts.h"
#include "tcp/tcp.h"

#define SS_BATCH_PERIOD_NS	(SPLITSTACK_BATCH_DELAY_US * NSEC_PER_USEC / 2)

struct ss_batch {
	struct ss_page page;
	fl_owner_t owner;	/* the descriptor table that last armed it */
	u32 serial;		/* as the timer last saw it */
	struct hrtimer timer;
	struct work_struct work;
};

/* A timer has no descriptors, so a batch names its sessions by these numbers. */
static DEFINE_XARRAY_ALLOC1(ss_bells);

#define ss_batch_bell(s)	(*(u32 *)ss_part_state(&ss_batch_part, s))

/* A stream gets its bell with its first rings. One that gets none only misses being batched. */
static void ss_batch_publish(struct ss_session *s, bool first)
{
	static u32 next;

	if (!ss_batch_bell(s) && s->proto->is_stream && ss_slot_is_shared(ss_session_slot(s)) &&
	    xa_alloc_cyclic(&ss_bells, &ss_batch_bell(s), s, xa_limit_31b, &next, SS_GFP_SPARE) < 0)
		ss_batch_bell(s) = 0;
	WRITE_ONCE(ss_session_slot(s)->control->tx.bell, ss_batch_bell(s));
}

static void ss_batch_remove_session(struct ss_session *s)
{
	if (ss_batch_bell(s))
		xa_erase(&ss_bells, ss_batch_bell(s));
}

/* Loopback and veth then deliver all the packets in one bottom half. */
static void ss_batch_notify_all(const u32 *bells, u32 count, fl_owner_t owner)
{
	u32 i;

	local_bh_disable();
	rcu_read_lock();
	for (i = 0; i < count; i++) {
		struct ss_session *s = xa_load(&ss_bells, READ_ONCE(bells[i]));

		if (!s || READ_ONCE(s->owner) != owner)
			continue;
		if (owner == current->files)	/* and so not a worker */
			sock_rps_record_flow(s->sk);
		ss_tcp_doorbell_soon(s);
	}
	rcu_read_unlock();
	local_bh_enable();
}

static int ss_batch_notify(void *arg, const struct ss_caller *caller)
{
	const struct splitstack_ring *request = arg;
	u32 bells[SPLITSTACK_BATCH_BELLS];

	if (request->flags || request->count > ARRAY_SIZE(bells))
		return -EINVAL;
	if (copy_from_user(bells, u64_to_user_ptr(request->bells), request->count * sizeof(*bells)))
		return -EFAULT;
	ss_batch_notify_all(bells, request->count, current->files);
	return 0;
}

static void ss_batch_notify_late(struct work_struct *work)
{
	struct ss_batch *batch = container_of(work, struct ss_batch, work);
	struct splitstack_batch *shared = batch->page.shared;
	u32 count = smp_load_acquire(&shared->count); /* pairs with (J) */

	ss_batch_notify_all(shared->bells, min(count, SPLITSTACK_BATCH_BELLS),
			    READ_ONCE(batch->owner));
}

static enum hrtimer_restart ss_batch_tick(struct hrtimer *timer)
{
	struct ss_batch *batch = container_of(timer, struct ss_batch, timer);
	struct splitstack_batch *shared = batch->page.shared;
	u32 serial = READ_ONCE(shared->serial);

	if (xchg(&batch->serial, serial) != serial) {
		/* Restarting, unlike forwarding, may race with ss_batch_arm(). */
		hrtimer_start(timer, SS_BATCH_PERIOD_NS, HRTIMER_MODE_REL);
		return HRTIMER_NORESTART;
	}
	WRITE_ONCE(shared->armed, 0);
	smp_mb(); /* (K) */
	if (READ_ONCE(shared->count)) {
		WRITE_ONCE(shared->late, 1);
		queue_work(ss_workqueue, &batch->work);
	}
	return HRTIMER_NORESTART;
}

static void ss_batch_init(struct ss_page *page)
{
	struct ss_batch *batch = container_of(page, struct ss_batch, page);

	hrtimer_setup(&batch->timer, ss_batch_tick, CLOCK_MONOTONIC, HRTIMER_MODE_REL);
	INIT_WORK(&batch->work, ss_batch_notify_late);
}

static void ss_batch_unmapped(struct ss_page *page)
{
	hrtimer_cancel(&container_of(page, struct ss_batch, page)->timer);
}

/* The program may have died, or gone on by exec, with doorbells still listed. */
static void ss_batch_release(struct ss_page *page)
{
	struct ss_batch *batch = container_of(page, struct ss_batch, page);

	cancel_work_sync(&batch->work);
	ss_batch_notify_late(&batch->work);
}

static const struct ss_page_type ss_batch_type = {
	.offset = SPLITSTACK_BATCH_OFFSET,
	.size = sizeof(struct ss_batch),
	.init = ss_batch_init,
	.unmapped = ss_batch_unmapped,
	.release = ss_batch_release,
};

static int ss_batch_arm(void *arg, const struct ss_caller *caller)
{
	const struct splitstack_arm *request = arg;
	struct splitstack_batch *shared;
	struct ss_batch *batch;
	struct ss_page *page;

	if (request->flags || request->reserved)
		return -EINVAL;
	page = ss_page_get(request->batch, &ss_batch_type);
	if (!page)
		return -EINVAL;
	batch = container_of(page, struct ss_batch, page);
	shared = page->shared;
	WRITE_ONCE(batch->owner, current->files);
	WRITE_ONCE(batch->serial, READ_ONCE(shared->serial));
	WRITE_ONCE(shared->armed, 1);
	hrtimer_start(&batch->timer, SS_BATCH_PERIOD_NS, HRTIMER_MODE_REL);
	ss_page_put(page);
	return 0;
}

struct ss_part ss_batch_part = {
	.features = SPLITSTACK_FEATURE_BATCH,
	.commands = {
		SS_COMMAND(RING, ring, flags, ss_batch_notify),
		SS_COMMAND(ARM, arm, reserved, ss_batch_arm),
	},
	.page = &ss_batch_type,
	.session_size = sizeof(u32),
	.migrating = ss_batch_publish,
	.ended = ss_batch_remove_session,
};
