// SPDX-License-Identifier: MIT
#include <errno.h>
#include <string.h>
#include <sys/mman.h>

#include "event/interest.h"
#include "event/ready_list.h"
#include "event/spin.h"
#include "session/device.h"

#define LOG_ENTRIES	SPLITSTACK_JOURNAL_ENTRIES

/*
 * In interest.reported: the kernel may have another event for the socket than the hooks saw.
 * A count of reads that happens on this value costs one real call.
 */
#define REPORTED_OTHERWISE	(1U << 31)

/* A thread that fails to take the lock makes the real call, which keeps the list valid. */
struct ready_list {
	struct lock lock;
	const struct splitstack_journal *wakeup_log;
	uint32_t tail;
	uint32_t serial;	/* of the instance that the log follows */
	uint32_t changes;	/* interest_changes(), as last seen */
	uint32_t pass;
	uint32_t doubts;
	uint32_t settled;	/* it can answer while this equals doubts */
	uint32_t answers;	/* since the last real call */
	bool saw_silence;	/* a shortcut's writer was silent in that time */
	bool suspects;		/* a ready socket may have been changed behind the hooks */
	int credit;		/* the log slows every wake-up, so it is closed at 0 */
	uint32_t pause;		/* waits until the log is tried again */
	int listed;		/* sockets that are ready or silent */
	int count;		/* those that are ready */
	struct splitstack_wakeup entries[LOG_ENTRIES];
	struct epoll_event events[LOG_ENTRIES];
	struct descriptor *owners[LOG_ENTRIES];	/* of the events */
};

static void ready_list_close_log(struct ready_list *rl, uint32_t pause)
{
	if (rl->wakeup_log)
		munmap((void *)rl->wakeup_log, sizeof(*rl->wakeup_log));
	rl->wakeup_log = NULL;
	rl->pause = pause;
}

static int ready_list_attach_log(struct ready_list *rl, int epoll)
{
	struct splitstack_attach request = { .fd = epoll };
	void *address;
	int err;

	err = device_map(spinner.fd, sizeof(*rl->wakeup_log), SPLITSTACK_JOURNAL_OFFSET, &address);
	if (err)
		return err;
	rl->wakeup_log = address;
	request.journal = (uintptr_t)address;
	return device_ioctl(spinner.fd, SPLITSTACK_IOC_ATTACH, &request);
}

static COLD void ready_list_open(struct ready_list *rl, int epoll, uint32_t serial)
{
	int saved = errno;

	if (!process_is_current() || ready_list_attach_log(rl, epoll))
		ready_list_close_log(rl, LOG_PAUSE_WAITS);
	errno = saved;
	rl->serial = serial;
	rl->tail = 0;
	rl->listed = 0;
	rl->credit = LOG_CREDIT_MAX;
	rl->doubts++;
}

/* Has this thread been reading a socket that the ready list could answer for? */
static bool ready_list_is_wanted(uint32_t serial)
{
	const struct descriptor *d = descriptor_find(spinner.fd);
	struct epoll_event event;

	return serial && d && interest_is_plain(d, serial, &event);
}

static COLD struct ready_list *ready_list_create(struct descriptor *d)
{
	struct process *process = process_lock();

	if (process) {
		if (!d->ready_list)
			store_release(&d->ready_list, process_allocate(sizeof(struct ready_list)));
		process_unlock(process);
	}
	return load_acquire(&d->ready_list);
}

/* The ready list of @epoll, locked and with a wake-up log, or NULL. */
static struct ready_list *ready_list_enter(int epoll)
{
	struct descriptor *d = descriptor_find(epoll);
	uint32_t serial = d ? interest_instance(d) : 0;
	struct ready_list *rl = d ? load_acquire(&d->ready_list) : NULL;

	if (!rl && ready_list_is_wanted(serial))
		rl = ready_list_create(d);
	if (!rl || !lock_try(&rl->lock))
		return NULL;
	if (unlikely(rl->wakeup_log && (rl->serial != serial || rl->credit <= 0)))
		ready_list_close_log(rl, rl->credit > 0 ? 0 : LOG_PAUSE_WAITS);
	if (rl->pause)
		rl->pause--;
	else if (!rl->wakeup_log && ready_list_is_wanted(serial))
		ready_list_open(rl, epoll, serial);
	if (rl->wakeup_log)
		return rl;
	lock_drop(&rl->lock);
	return NULL;
}

/* Lists the socket if it belongs there and is not listed yet. False if that is in doubt. */
static __always_inline bool
ready_list_consider(struct ready_list *rl, struct splitstack_wakeup woken, struct watch *watch)
{
	struct descriptor *d = descriptor_find(woken.fd);
	const struct session *s = d ? load_relaxed(&d->session) : NULL;
	uint32_t silent = watch->count, reads, reported;
	struct epoll_event event;
	int found;

	if (!s || (uint32_t)load_relaxed(&s->cookie) != woken.cookie ||
	    !interest_is_plain(d, rl->serial, &event))
		return false;
	if (load_relaxed(&d->interest.pass) == rl->pass)
		return true;
	found = ready_descriptor(d, READY_IN, watch);
	if (found == READY_UNSURE || rl->listed == LOG_ENTRIES)
		return false;
	store_relaxed(&d->interest.pass, rl->pass);
	if (found || watch->count != silent)
		rl->entries[rl->listed++] = woken;
	if (!found)
		return true;
	rl->owners[rl->count] = d;
	rl->events[rl->count++] = event;
	/* A socket that is left unread may be one that the program has removed behind the hooks. */
	reads = load_relaxed(&s->half[HALF_RX].calls);
	reported = load_relaxed(&d->interest.reported);
	if (reported == reads || reported == REPORTED_OTHERWISE)
		rl->suspects = true;
	else
		store_relaxed(&d->interest.reported, reads);
	return true;
}

/* Brings the list up to date. Every ring is read after the head, so no arrival falls between. */
static FLATTEN void ready_list_refresh(struct ready_list *rl, struct watch *watch)
{
	uint32_t head = load_acquire(&rl->wakeup_log->head), from = rl->tail; /* (H) */
	struct process *process = load_acquire(&this_process);
	uint32_t changes = process ? load_acquire(interest_changes(process, rl->serial)) : 0;
	bool sure = changes == rl->changes;
	int listed = rl->listed;

	rl->changes = changes;
	rl->pass = rl->pass % UINT32_MAX + 1;
	rl->listed = 0;
	rl->count = 0;
	rl->suspects = false;
	watch->count = 0;
	for (int i = 0; i < listed; i++)
		sure &= ready_list_consider(rl, rl->entries[i], watch);
	for (uint32_t i = head - size_min(head - from, LOG_ENTRIES); i != head; i++)
		sure &= ready_list_consider(rl, rl->wakeup_log->entries[i % LOG_ENTRIES], watch);
	rl->tail = head;
	__atomic_thread_fence(__ATOMIC_ACQUIRE);
	if (!sure || load_relaxed(&rl->wakeup_log->head) - from >= LOG_ENTRIES)
		rl->doubts++;
}

/* The log's head has a reserved word after it. */
static void ready_list_watch_log(const struct ready_list *rl, struct watch *watch)
{
	const uint32_t halves[2] = { rl->tail, 0 };
	uint64_t value;

	memcpy(&value, halves, sizeof(value));
	watch_add(watch, &rl->wakeup_log->head, value);
}

int ready_list_answer(int epoll, struct epoll_event *events, int room,
		      struct ready_list_question *question, struct watch *watch)
{
	struct ready_list *rl = ready_list_enter(epoll);
	int count = READY_UNSURE;

	*question = (struct ready_list_question) { .ready_list = rl };
	if (!rl)
		return READY_UNSURE;
	ready_list_refresh(rl, watch);
	rl->saw_silence |= watch->count > 0;
	/* The kernel takes turns among more sockets than there is room for. */
	if (rl->settled == rl->doubts && rl->count <= room && !rl->suspects &&
	    rl->answers++ < (rl->saw_silence ? ANSWERS_WITH_SHORTCUT : ANSWERS_PER_CHECK)) {
		count = rl->count;
		memcpy(events, rl->events, count * sizeof(*events));
		rl->credit += rl->credit < LOG_CREDIT_MAX;
		if (!count && watch->count)
			ready_list_watch_log(rl, watch);
	} else {
		rl->answers = 0;
		rl->saw_silence = false;
		question->doubts = ++rl->doubts;
		question->is_open = true;
	}
	lock_drop(&rl->lock);
	return count;
}

static uint32_t ready_list_reads(const struct descriptor *d)
{
	const struct session *s = load_relaxed(&d->session);

	return s ? load_relaxed(&s->half[HALF_RX].calls) : 0;
}

/* The two lists are mostly in one order, so each search starts where the last ended. */
static bool ready_list_cross_off(struct ready_list *rl, const struct epoll_event *event, int *at)
{
	for (int left = rl->count; left; left--, *at = *at + 1 < rl->count ? *at + 1 : 0) {
		struct epoll_event *own = &rl->events[*at];
		struct descriptor *d = rl->owners[*at];

		if (own->data.u64 != event->data.u64 || own->events != event->events)
			continue;
		own->events = 0;
		if (load_relaxed(&d->interest.reported) == REPORTED_OTHERWISE)
			store_relaxed(&d->interest.reported, ready_list_reads(d));
		return true;
	}
	return false;
}

/* An event that the list lacks may be that of any ready socket whose own the kernel lacks. */
static bool ready_list_explains(struct ready_list *rl, const struct epoll_event *events, int count)
{
	bool explains = true;
	int at = 0;

	for (int i = 0; i < count; i++)
		explains &= ready_list_cross_off(rl, &events[i], &at);
	for (int i = 0; !explains && i < rl->count; i++)
		if (rl->events[i].events)
			store_relaxed(&rl->owners[i]->interest.reported, REPORTED_OTHERWISE);
	return explains;
}

/* Has the kernel reported the socket? It should have, if the socket is still unread. */
static bool ready_list_confirm(const struct ready_list *rl, int fd,
			       const struct epoll_event *events, int count, int *at)
{
	struct descriptor *d = descriptor_find(fd);
	struct epoll_event event;

	if (!d || !interest_is_plain(d, rl->serial, &event))
		return false;
	for (int left = count; left; left--, *at = *at + 1 < count ? *at + 1 : 0)
		if (events[*at].data.u64 == event.data.u64)
			return true;
	if (load_relaxed(&d->interest.reported) == ready_list_reads(d))
		store_relaxed(&d->interest.reported, REPORTED_OTHERWISE);
	return false;
}

/*
 * The kernel has looked at each listed socket that it still has. Those that it did not
 * report have left its list, and will be in the log before they can be ready again.
 */
static void ready_list_keep_reported(struct ready_list *rl, const struct epoll_event *events,
				     int count)
{
	int listed = rl->listed, at = 0;

	rl->listed = 0;
	for (int i = 0; i < listed; i++)
		if (ready_list_confirm(rl, rl->entries[i].fd, events, count, &at))
			rl->entries[rl->listed++] = rl->entries[i];
}

void ready_list_compare(const struct ready_list_question *question,
			const struct epoll_event *events, int count, int room)
{
	struct ready_list *rl = question->ready_list;
	struct watch unused;
	bool is_whole, explains = true;

	if (!lock_try(&rl->lock))
		return;
	rl->credit -= LOG_CREDIT_PER_CALL;
	is_whole = rl->wakeup_log && question->is_open && rl->doubts == question->doubts &&
		   count >= 0 && count < room;
	if (is_whole)
		ready_list_keep_reported(rl, events, count);
	/* This also notes the sockets that the kernel has reported. */
	if (rl->wakeup_log && count > 0) {
		ready_list_refresh(rl, &unused);
		explains = ready_list_explains(rl, events, count);
	}
	if (is_whole && rl->doubts == question->doubts && explains)
		rl->settled = rl->doubts;
	lock_drop(&rl->lock);
}

static void ready_list_clear(struct descriptor *d)
{
	struct ready_list *rl = interest_forget(d) ? load_acquire(&d->ready_list) : NULL;

	/* The log would keep the instance open. */
	if (rl && lock_take(&rl->lock)) {
		ready_list_close_log(rl, 0);
		lock_drop(&rl->lock);
	}
}

void ready_list_forget(int fd)
{
	struct descriptor *d = descriptor_find(fd);

	if (d)
		ready_list_clear(d);
}

void ready_list_forget_range(unsigned int first, unsigned int last)
{
	last = size_min(last, DESCRIPTOR_CHUNKS * DESCRIPTORS_PER_CHUNK - 1);
	for (unsigned int fd = first; fd <= last; fd++) {
		struct descriptor *d = descriptor_find((int)fd);

		if (d)
			ready_list_clear(d);
		else
			fd |= DESCRIPTORS_PER_CHUNK - 1;
	}
}
