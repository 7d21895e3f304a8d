// SPDX-License-Identifier: MIT
#include <errno.h>
#include <string.h>
#include <sys/mman.h>

#include "event/interest.h"
#include "event/ready_list.h"
#include "event/spin.h"
#include "session/device.h"

#define MIRROR_MEMBERS		SPLITSTACK_JOURNAL_ENTRIES

/* Bounds the harm of an epoll_ctl that no hook saw. A check costs silent writers a call each. */
#define ANSWERS_PER_CHECK	16
#define ANSWERS_IN_SILENCE	128

/* A journal adds to every wake-up, so one that spares too few calls is closed for a while. */
#define CREDIT_MAX		256
#define WAITS_AT_REST		8192

/* Whoever is refused the lock makes the real call, which leaves the mirror right. */
struct mirror {
	struct lock lock;
	const struct splitstack_journal *journal;
	uint32_t tail;
	uint32_t serial;	/* of the instance that the journal follows */
	uint32_t changes;	/* as last seen */
	uint32_t pass;
	uint32_t doubts;
	uint32_t settled;	/* it can answer while this equals doubts */
	uint32_t answers;	/* since the last real call */
	bool saw_silence;	/* in that time */
	bool repeats;		/* a ready member has not been read since the last look */
	int credit;		/* an answer earns one, and a real call costs two */
	uint32_t rest;
	int listed;		/* members that are ready or silent */
	int count;		/* those that are ready */
	struct splitstack_wakeup list[MIRROR_MEMBERS];
	struct epoll_event events[MIRROR_MEMBERS];
};

static void mirror_close_journal(struct mirror *m, uint32_t rest)
{
	if (m->journal)
		munmap((void *)m->journal, sizeof(*m->journal));
	m->journal = NULL;
	m->rest = rest;
}

static int mirror_attach_journal(struct mirror *m, int epoll)
{
	struct splitstack_attach request = { .fd = epoll };
	void *journal;
	int err;

	err = device_map(spinner.fd, sizeof(*m->journal), SPLITSTACK_JOURNAL_OFFSET, &journal);
	if (err)
		return err;
	m->journal = journal;
	request.journal = (uintptr_t)journal;
	return device_ioctl(spinner.fd, SPLITSTACK_IOC_ATTACH, &request);
}

static COLD void mirror_open(struct mirror *m, int epoll, uint32_t serial)
{
	int saved = errno;

	if (!process_is_current() || mirror_attach_journal(m, epoll))
		mirror_close_journal(m, WAITS_AT_REST);
	errno = saved;
	m->serial = serial;
	m->tail = 0;
	m->listed = 0;
	m->credit = CREDIT_MAX;
	m->doubts++;
}

/* Has this thread been reading a member that the mirror could answer for? */
static bool mirror_is_wanted(uint32_t serial)
{
	const struct descriptor *d = descriptor_find(spinner.fd);
	struct epoll_event event;

	return serial && d && member_is_plain(d, serial, &event);
}

static COLD struct mirror *mirror_create(struct descriptor *d)
{
	int saved = errno;
	struct process *process = process_lock();

	if (process) {
		if (!d->mirror)
			store_release(&d->mirror, process_allocate(sizeof(struct mirror)));
		lock_drop(&process->lock);
	}
	errno = saved;
	return load_acquire(&d->mirror);
}

/* The mirror of @epoll, locked and with a journal, or NULL. */
static struct mirror *mirror_enter(int epoll)
{
	struct descriptor *d = descriptor_find(epoll);
	uint32_t serial = d ? member_instance(d) : 0;
	struct mirror *m = d ? load_acquire(&d->mirror) : NULL;

	if (!m && mirror_is_wanted(serial))
		m = mirror_create(d);
	if (!m || !lock_try(&m->lock))
		return NULL;
	if (unlikely(m->journal && (m->serial != serial || m->credit <= 0)))
		mirror_close_journal(m, m->credit > 0 ? 0 : WAITS_AT_REST);
	if (m->rest)
		m->rest--;
	else if (!m->journal && mirror_is_wanted(serial))
		mirror_open(m, epoll, serial);
	if (m->journal)
		return m;
	lock_drop(&m->lock);
	return NULL;
}

/* Lists the member if it belongs there and is not listed yet. False if that is in doubt. */
static __always_inline bool mirror_consider(struct mirror *m, struct splitstack_wakeup woken,
					    struct watch *watch)
{
	struct descriptor *d = descriptor_find(woken.fd);
	const struct session *s = d ? load_relaxed(&d->session) : NULL;
	uint32_t silent = watch->count, reads;
	struct epoll_event event;
	int found;

	if (!s || (uint32_t)load_relaxed(&s->cookie) != woken.cookie ||
	    !member_is_plain(d, m->serial, &event))
		return false;
	if (load_relaxed(&d->member.pass) == m->pass)
		return true;
	found = ready_descriptor(d, READY_IN, watch);
	if (found == READY_UNSURE || m->listed == MIRROR_MEMBERS)
		return false;
	store_relaxed(&d->member.pass, m->pass);
	if (found || watch->count != silent)
		m->list[m->listed++] = woken;
	if (!found)
		return true;
	m->events[m->count++] = event;
	/* A member that is left unread may be one that the program has removed behind the hooks. */
	reads = load_relaxed(&s->half[HALF_RX].calls);
	m->repeats |= load_relaxed(&d->member.reported) == reads;
	store_relaxed(&d->member.reported, reads);
	return true;
}

/* Brings the list up to date. Every ring is read after the head, so no arrival falls between. */
static FLATTEN void mirror_refresh(struct mirror *m, struct watch *watch)
{
	uint32_t head = load_acquire(&m->journal->head), from = m->tail; /* (H) */
	struct process *process = load_acquire(&this_process);
	uint32_t changes = process ? load_acquire(member_changes(process, m->serial)) : 0;
	bool sure = changes == m->changes;
	int listed = m->listed;

	m->changes = changes;
	m->pass = m->pass % UINT32_MAX + 1;
	m->listed = 0;
	m->count = 0;
	m->repeats = false;
	watch->count = 0;
	for (int i = 0; i < listed; i++)
		sure &= mirror_consider(m, m->list[i], watch);
	for (uint32_t i = head - size_min(head - from, SPLITSTACK_JOURNAL_ENTRIES); i != head; i++)
		sure &= mirror_consider(m, m->journal->entries[i % SPLITSTACK_JOURNAL_ENTRIES],
					watch);
	m->tail = head;
	__atomic_thread_fence(__ATOMIC_ACQUIRE);
	if (!sure || load_relaxed(&m->journal->head) - from >= SPLITSTACK_JOURNAL_ENTRIES)
		m->doubts++;
}

/* The journal's head has a reserved word after it. */
static void mirror_watch_journal(const struct mirror *m, struct watch *watch)
{
	const uint32_t halves[2] = { m->tail, 0 };
	uint64_t value;

	memcpy(&value, halves, sizeof(value));
	watch_add(watch, &m->journal->head, value);
}

int mirror_answer(int epoll, struct epoll_event *events, int room,
		  struct mirror_question *question, struct watch *watch)
{
	struct mirror *m = mirror_enter(epoll);
	int count = READY_UNSURE;

	*question = (struct mirror_question) { .mirror = m };
	if (!m)
		return READY_UNSURE;
	mirror_refresh(m, watch);
	m->saw_silence |= watch->count > 0;
	/* The kernel takes turns among more members than there is room for. */
	if (m->settled == m->doubts && m->count <= room && !m->repeats &&
	    m->answers++ < (m->saw_silence ? ANSWERS_IN_SILENCE : ANSWERS_PER_CHECK)) {
		count = m->count;
		memcpy(events, m->events, count * sizeof(*events));
		m->credit += m->credit < CREDIT_MAX;
		if (!count && watch->count)
			mirror_watch_journal(m, watch);
	} else {
		m->answers = 0;
		m->saw_silence = false;
		question->doubts = ++m->doubts;
		question->is_open = true;
	}
	lock_drop(&m->lock);
	return count;
}

/* The two lists are mostly in one order, so each search starts where the last ended. */
static bool mirror_explains(struct mirror *m, const struct epoll_event *events, int count)
{
	int at = 0;

	for (const struct epoll_event *event = events; event < events + count; event++) {
		int left = m->count;

		for (; left && (m->events[at].data.u64 != event->data.u64 ||
				m->events[at].events != event->events); left--)
			at = at + 1 < m->count ? at + 1 : 0;
		if (!left)
			return false;
		m->events[at].events = 0;
	}
	return true;
}

static bool mirror_was_reported(const struct mirror *m, int fd, const struct epoll_event *events,
				int count, int *at)
{
	const struct descriptor *d = descriptor_find(fd);
	struct epoll_event event;

	if (!d || !member_is_plain(d, m->serial, &event))
		return false;
	for (int left = count; left; left--, *at = *at + 1 < count ? *at + 1 : 0)
		if (events[*at].data.u64 == event.data.u64)
			return true;
	return false;
}

/*
 * The kernel has looked at each listed member that it still has. Those that it did not
 * report have left its list, and will be in the journal before they can be ready again.
 */
static void mirror_keep_reported(struct mirror *m, const struct epoll_event *events, int count)
{
	int listed = m->listed, at = 0;

	m->listed = 0;
	for (int i = 0; i < listed; i++)
		if (mirror_was_reported(m, m->list[i].fd, events, count, &at))
			m->list[m->listed++] = m->list[i];
}

void mirror_compare(const struct mirror_question *question, const struct epoll_event *events,
		    int count, int room)
{
	struct mirror *m = question->mirror;
	struct watch unused;
	bool is_whole;

	if (!lock_try(&m->lock))
		return;
	m->credit -= 2;
	is_whole = m->journal && question->is_open && m->doubts == question->doubts &&
		   count >= 0 && count < room;
	if (is_whole)
		mirror_keep_reported(m, events, count);
	/* This also notes the members that the kernel has reported. */
	if (m->journal && count > 0)
		mirror_refresh(m, &unused);
	if (is_whole && m->doubts == question->doubts && mirror_explains(m, events, count))
		m->settled = m->doubts;
	lock_drop(&m->lock);
}

static void mirror_clear(struct descriptor *d)
{
	struct mirror *m = member_forget(d) ? load_acquire(&d->mirror) : NULL;

	/* The journal would keep the instance open. */
	if (m && lock_take(&m->lock)) {
		mirror_close_journal(m, 0);
		lock_drop(&m->lock);
	}
}

void mirror_forget(int fd)
{
	struct descriptor *d = descriptor_find(fd);

	if (d)
		mirror_clear(d);
}

void mirror_forget_range(unsigned int first, unsigned int last)
{
	last = size_min(last, DESCRIPTOR_CHUNKS * DESCRIPTORS_PER_CHUNK - 1);
	for (unsigned int fd = first; fd <= last; fd++) {
		struct descriptor *d = descriptor_find((int)fd);

		if (d)
			mirror_clear(d);
		else
			fd |= DESCRIPTORS_PER_CHUNK - 1;
	}
}
