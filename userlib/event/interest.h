/* SPDX-License-Identifier: MIT */
/*
 * The interest lists of epoll instances, as the hooks have seen them. A descriptor
 * remembers only its last epoll_ctl; other instances leave it to the kernel.
 */
#ifndef USERLIB_EVENT_INTEREST_H
#define USERLIB_EVENT_INTEREST_H

#include <sys/epoll.h>

#include "session/descriptor.h"

/*
 * A flag that the processes related by fork share; NULL until one makes an instance. It is set
 * by an epoll_ctl on an instance that the caller did not make, which may be an inherited one.
 */
extern bool *interest_family_changed;

/* Notes a new instance, and returns @epoll. */
int interest_instance_created(int epoll);
/* Makes the real call, and notes what it has changed. */
int interest_control(int epoll, int operation, int fd, struct epoll_event *event);
bool interest_may_be_in(int epoll, int fd);
/* The number is being closed or reused. True if it was an epoll instance. */
bool interest_forget(struct descriptor *d);

/* The serial number of @d if it is an instance whose interest list is known, or 0. */
static inline uint32_t interest_instance(const struct descriptor *d)
{
	const struct process *process = load_acquire(&this_process);
	uint32_t serial = load_relaxed(&d->epoll);

	if (!process || !serial)
		return 0;
	if (serial > load_relaxed(&process->epolls_shared))
		return serial;
	return load_acquire(load_acquire(&interest_family_changed)) ? 0 : serial;
}

/* Counts EPOLL_CTL_MOD, which wakes nobody if the file is on the kernel's ready list. */
static inline uint32_t *interest_changes(struct process *process, uint32_t serial)
{
	return &process->epoll_changes[serial % EPOLL_COUNTERS];
}

/* Gives the event of @d if it is in that instance for input alone, and level-triggered. */
static inline bool interest_is_plain(const struct descriptor *d, uint32_t serial,
				     struct epoll_event *event)
{
	const uint32_t harmless = EPOLLPRI | EPOLLRDBAND | EPOLLRDHUP | EPOLLERR | EPOLLHUP;
	const struct interest *interest = &d->interest;

	if (load_acquire(&interest->epoll) != serial)
		return false;
	event->events = load_acquire(&interest->events) & ~harmless;
	event->data.u64 = load_acquire(&interest->data);
	return event->events && !(event->events & ~(EPOLLIN | EPOLLRDNORM)) &&
	       load_relaxed(&interest->epoll) == serial && !load_relaxed(&interest->disputed);
}

#endif
