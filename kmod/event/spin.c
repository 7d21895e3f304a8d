// SPDX-License-Identifier: GPL-2.0
/* Spinning for an event loop, where signals and the scheduler's wishes can be seen. */
#include <linux/poll.h>
#include <linux/slab.h>

#include "socket/socket.h"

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

/* Poll's registration, with a busy wait in place of its sleep. */
static int ss_spin_on(const struct splitstack_spin *request, struct poll_wqueues *queues)
{
	const struct pollfd __user *entries = u64_to_user_ptr(request->fds);
	struct ss_spin spin = ss_spin_begin(request->spin_us * NSEC_PER_USEC);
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
		if (!ss_spin_goes_on(&spin))
			return -EAGAIN;
		cpu_relax();
	}
	return 0;
}

/* Gives way here, where a signal that comes meanwhile still interrupts the wait. */
static int ss_spin_give_up(void)
{
	cond_resched();
	return signal_pending(current) ? -ERESTARTNOHAND : -EAGAIN;
}

static int ss_spin(void *arg, const struct ss_caller *caller)
{
	const struct splitstack_spin *request = arg;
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
	return err == -EAGAIN ? ss_spin_give_up() : err;
}

static bool ss_spin_sees_change(const struct splitstack_word *words, u32 count)
{
	const struct splitstack_word *word;
	u64 value;

	for (word = words; word < words + count; word++)
		if (get_user(value, (u64 __user *)u64_to_user_ptr(word->address)) ||
		    value != word->value)
			return true;
	return false;
}

static int ss_spin_watch(void *arg, const struct ss_caller *caller)
{
	const struct splitstack_watch *request = arg;
	struct ss_spin spin = ss_spin_begin(request->spin_us * NSEC_PER_USEC);
	struct splitstack_word *words;
	bool changed;

	if (request->flags || request->reserved || request->count > SPLITSTACK_WATCH_WORDS ||
	    request->spin_us > SPLITSTACK_SPIN_MAX)
		return -EINVAL;
	words = memdup_user(u64_to_user_ptr(request->words), request->count * sizeof(*words));
	if (IS_ERR(words))
		return PTR_ERR(words);
	while (!(changed = ss_spin_sees_change(words, request->count)) && num_online_cpus() > 1 &&
	       ss_spin_goes_on(&spin))
		cpu_relax();
	kfree(words);
	return changed ? 0 : ss_spin_give_up();
}

struct ss_part ss_spin_part = {
	.features = SPLITSTACK_FEATURE_SPIN,
	.commands = {
		SS_COMMAND(SPIN, spin, reserved, ss_spin),
		SS_COMMAND(WATCH, watch, reserved, ss_spin_watch),
	},
};
