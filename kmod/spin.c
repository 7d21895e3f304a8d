// SPDX-License-Identifier: GPL-2.0
/* Spinning for an event loop: poll's registration, with a busy wait in place of its sleep. */
#include <linux/file.h>
#include <linux/poll.h>
#include <linux/sched/clock.h>

#include "spin.h"

/* True if poll would report something of @entry. */
static bool ss_spin_register(const struct pollfd *entry, poll_table *table)
{
	__poll_t wanted = demangle_poll(entry->events) | EPOLLERR | EPOLLHUP, found;
	struct file *file;

	if (entry->fd < 0)
		return false;
	file = fget(entry->fd);
	if (!file)
		return true;
	table->_key = wanted;
	found = vfs_poll(file, table);
	fput(file);
	return found & wanted;
}

static int ss_spin_on(const struct splitstack_spin *request, struct poll_wqueues *queues)
{
	const struct pollfd __user *entries = u64_to_user_ptr(request->fds);
	u64 until = local_clock() + request->spin_us * NSEC_PER_USEC;
	struct pollfd entry;
	u32 i;

	for (i = 0; i < request->count; i++) {
		if (copy_from_user(&entry, &entries[i], sizeof(entry)))
			return -EFAULT;
		if (ss_spin_register(&entry, &queues->pt))
			return 0;
	}
	if (queues->error)
		return queues->error;

	while (!READ_ONCE(queues->triggered)) {
		if (!ss_spin_may_go_on() || local_clock() >= until)
			return -EAGAIN;
		cpu_relax();
	}
	return 0;
}

int ss_spin(const struct splitstack_spin *request)
{
	struct poll_wqueues queues;
	int err = -EAGAIN;

	if (request->flags || request->reserved || request->count > SPLITSTACK_SPIN_FDS ||
	    request->spin_us > SPLITSTACK_SPIN_MAX)
		return -EINVAL;
	if (num_online_cpus() > 1) {
		poll_initwait(&queues);
		err = ss_spin_on(request, &queues);
		poll_freewait(&queues);
	}
	if (err != -EAGAIN)
		return err;
	/* Give way here, where a signal that comes meanwhile still interrupts the wait. */
	cond_resched();
	return signal_pending(current) ? -ERESTARTNOHAND : -EAGAIN;
}
