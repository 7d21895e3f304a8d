// SPDX-License-Identifier: MIT
#include <errno.h>
#include <sys/mman.h>

#include "base/libc.h"
#include "event/interest.h"

/* The serial number of every instance that no hook saw made. */
#define SERIAL_UNKNOWN	UINT32_MAX

bool *interest_family_changed;

static COLD void interest_map_family(void)
{
	int saved = errno;
	bool *none = NULL;
	bool *flag = mmap(NULL, sizeof(*flag), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS,
			  -1, 0);

	if (flag != MAP_FAILED &&
	    !__atomic_compare_exchange_n(&interest_family_changed, &none, flag, false,
					 __ATOMIC_RELEASE, __ATOMIC_RELAXED))
		munmap(flag, sizeof(*flag));
	errno = saved;
}

/* An instance gets no serial number unless a child could tell of its changes. */
int interest_instance_created(int epoll)
{
	struct process *process = load_acquire(&this_process);
	struct descriptor *d = descriptor_get(epoll);

	if (!d || !process || !process_is_self(process))
		return epoll;
	if (!load_acquire(&interest_family_changed))
		interest_map_family();
	if (load_acquire(&interest_family_changed) && load_relaxed(&process->epolls) < INT32_MAX)
		store_relaxed(&d->epoll, __atomic_add_fetch(&process->epolls, 1, __ATOMIC_RELAXED));
	return epoll;
}

static uint32_t interest_serial(int epoll)
{
	const struct descriptor *d = descriptor_find(epoll);

	return (d ? load_relaxed(&d->epoll) : 0) ?: SERIAL_UNKNOWN;
}

static int interest_change(struct interest *interest, int epoll, int operation, int fd,
			   struct epoll_event *event)
{
	int err;

	if (!interest || !lock_try(&interest->lock)) {
		if (interest)
			store_relaxed(&interest->disputed, true);
		return LIBC(epoll_ctl)(epoll, operation, fd, event);
	}
	store_relaxed(&interest->epoll, 0);
	err = LIBC(epoll_ctl)(epoll, operation, fd, event);
	if (!err && operation != EPOLL_CTL_DEL) {
		store_release(&interest->events, event->events);
		store_release(&interest->data, event->data.u64);
		store_relaxed(&interest->pass, 0);
		store_release(&interest->epoll, interest_serial(epoll));
	}
	lock_drop(&interest->lock);
	return err;
}

int interest_control(int epoll, int operation, int fd, struct epoll_event *event)
{
	struct descriptor *d = descriptor_find(fd) ?: descriptor_get(fd);
	struct process *process = load_acquire(&this_process);
	/* The call may name the instance by a copy of its descriptor. */
	uint32_t before = d ? load_relaxed(&d->interest.epoll) : 0;
	bool *family_changed = load_acquire(&interest_family_changed);
	int err;

	/* First, since the process may be killed as the call returns. */
	if (family_changed && interest_serial(epoll) == SERIAL_UNKNOWN)
		store_release(family_changed, true);
	err = interest_change(d ? &d->interest : NULL, epoll, operation, fd, event);
	if (!err && process && operation == EPOLL_CTL_MOD) {
		__atomic_add_fetch(interest_changes(process, before), 1, __ATOMIC_RELEASE);
		__atomic_add_fetch(interest_changes(process, interest_serial(epoll)), 1,
				   __ATOMIC_RELEASE);
	}
	return err;
}

bool interest_may_be_in(int epoll, int fd)
{
	const struct descriptor *d = descriptor_find(fd);
	uint32_t serial = d ? load_relaxed(&d->interest.epoll) : 0;

	return serial == SERIAL_UNKNOWN || serial == interest_serial(epoll);
}

bool interest_forget(struct descriptor *d)
{
	if (load_relaxed(&d->interest.epoll) || load_relaxed(&d->interest.disputed)) {
		store_relaxed(&d->interest.epoll, 0);
		store_relaxed(&d->interest.disputed, false);
	}
	/* A vfork child closes only its own copy. */
	if (!load_relaxed(&d->epoll) || !process_is_current())
		return false;
	store_relaxed(&d->epoll, 0);
	return true;
}
