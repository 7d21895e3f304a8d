// SPDX-License-Identifier: MIT
/* The slow paths of a descriptor. The hooks call them, so they leave errno alone. */
#include <errno.h>
#include <netinet/in.h>
#include <sys/single_threaded.h>

#include "base/libc.h"
#include "policy/settings.h"
#include "session/descriptor.h"
#include "session/device.h"
#include "session/summary.h"

static struct descriptor *descriptor_create(struct process *process, int fd)
{
	unsigned int index = (unsigned int)fd / DESCRIPTORS_PER_CHUNK;

	if (index < DESCRIPTOR_CHUNKS && !process->descriptors[index])
		store_release(&process->descriptors[index],
			      process_allocate(DESCRIPTORS_PER_CHUNK * sizeof(struct descriptor)));
	return descriptor_find(fd);
}

/* Finds the entry, or makes it if that can be done now. */
struct descriptor *descriptor_get(int fd)
{
	struct descriptor *d = descriptor_find(fd);
	struct process *process = d || fd < 0 ? NULL : process_lock();

	if (process) {
		d = descriptor_create(process, fd);
		process_unlock(process);
	}
	return d;
}

static void descriptor_set_session(struct process *process, struct descriptor *d,
				   struct session *s)
{
	struct session *old = d->session;

	store_relaxed(&d->epoch, 0);
	store_relaxed(&d->session, s);
	store_relaxed(&d->calls, 0);
	if (old)
		session_put(process, old);
}

/* Asks the module which socket @fd is now. */
static int descriptor_identify(struct process *process, struct descriptor *d, int fd)
{
	struct splitstack_query query = { .fd = fd };
	int err = device_ioctl(fd, SPLITSTACK_IOC_QUERY, &query);
	struct session *s = err ? NULL : session_get(process, &query);

	descriptor_set_session(process, d, s);
	/* Not at start: a Go program may load the library and never call it. */
	if (s && !process->claimed) {
		process->claimed = true;
		device_ioctl(fd, SPLITSTACK_IOC_CLAIM, &(struct splitstack_claim) { 0 });
	}
	if (s)
		return 0;
	if (err != -EBADF)
		store_relaxed(&d->calls, -CALLS_IGNORED);
	return err ?: -ENOMEM;
}

static bool descriptor_is_confirmed(const struct descriptor *d)
{
	return d->session && d->epoch && d->epoch == d->session->epoch;
}

/*
 * Has the module count a socket of another of IP's transports. MPTCP passes no unknown
 * option on, so the request goes by a migrated socket, or by one that is made for it if no
 * other thread could meet that descriptor.
 */
static COLD void descriptor_report_protocol(const struct process *process, int fd)
{
	const struct session *other = TAILQ_FIRST(&process->migrated);
	struct splitstack_migrate request = { .fd = fd };
	int family, via;

	if (getsockopt(fd, SOL_SOCKET, SO_DOMAIN, &family, &(socklen_t) { sizeof(family) }) ||
	    (family != AF_INET && family != AF_INET6) || !settings_choose(fd))
		return;
	if (!__libc_single_threaded) {
		if (other)
			device_ioctl(other->fd, SPLITSTACK_IOC_MIGRATE, &request);
		return;
	}
	via = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	if (via < 0)
		return;
	device_ioctl(via, SPLITSTACK_IOC_MIGRATE, &request);
	LIBC(syscall)(SYS_close, via);
}

/* Confirms the descriptor in its session's migration, or starts one if @now or if it is time. */
static int descriptor_attach(struct process *process, struct descriptor *d, int fd, bool now)
{
	struct session *s = d->session;
	int err = 0;

	if (s)
		session_note_recall(process, s);
	/* Migrating checks the cookie, so a session in the kernel needs no query. */
	if (!s || now || (s->epoch && !descriptor_is_confirmed(d)))
		err = descriptor_identify(process, d, fd);
	if (err == -EPROTONOSUPPORT)
		descriptor_report_protocol(process, fd);
	if (err)
		return err;

	s = d->session;
	session_note_recall(process, s);
	if (now) {
		store_relaxed(&s->policy.returned, false);
		store_relaxed(&s->policy.requested, true);
		session_inspect(process, s);
	}
	if (!s->epoch)
		err = now || session_is_due(s, fd) ? session_migrate(process, s, fd) : -EAGAIN;
	if (!err)
		store_release(&d->epoch, s->epoch);
	else if (err == -ESTALE || err == -EBADF || err == -ENOTSOCK || err == -EPROTONOSUPPORT)
		descriptor_set_session(process, d, NULL);
	return err;
}

/* Most attempts end here. This changes only counts, so a vfork child may do it too. */
static bool descriptor_is_put_off(struct descriptor *d, int fd)
{
	struct session *s = d->session;

	if (s)
		return !s->epoch && !policy_allows(&s->policy, fd);
	if (summary_key || policy_has_credit())
		return false;
	store_relaxed(&d->calls, 1);
	return true;
}

/*
 * After a recall, lets its calls take the hooks' short way again. If another thread has just
 * confirmed it in a new migration, the next call confirms it once more.
 */
static void descriptor_note_kernel(struct descriptor *d)
{
	const struct session *s = load_relaxed(&d->session);

	if (s && !load_relaxed(&s->epoch))
		store_relaxed(&d->epoch, 0);
}

NOINLINE struct session *descriptor_enter_slowly(int fd, enum half half)
{
	struct descriptor *d = descriptor_find(fd);
	bool attached = false, due = d && descriptor_is_due(d);
	struct process *process;

	if (d && !due)
		descriptor_note_kernel(d);
	if (d ? !due : (unsigned int)fd >= DESCRIPTOR_CHUNKS * DESCRIPTORS_PER_CHUNK)
		return NULL;
	process = process_lock_to_look();
	if (!process)
		return NULL;
	if (!(d && descriptor_is_put_off(d, fd)) && process_is_self(process)) {
		d = descriptor_create(process, fd);
		attached = d && (due || descriptor_is_due(d)) &&
			   !descriptor_attach(process, d, fd, false);
	}
	process_unlock(process);
	return attached ? descriptor_lock(d, half) : NULL;
}

/*
 * For a call that no ring can carry. Where another would bring the session rings, this has
 * it served afresh, since nothing tells the library of a recall while there are none.
 */
COLD void descriptor_serve(int fd)
{
	struct process *process = process_lock_to_look();
	struct descriptor *d = process ? descriptor_create(process, fd) : NULL;

	if (d && !descriptor_is_put_off(d, fd) && process_is_self(process) &&
	    (d->session || !descriptor_identify(process, d, fd)))
		session_keep_served(process, d->session, fd);
	if (process)
		process_unlock(process);
}

/* A call has found the session recalled. */
COLD void descriptor_recalled(int fd)
{
	struct descriptor *d = descriptor_find(fd);
	struct process *process = d ? process_lock() : NULL;

	if (process) {
		if (d->session)
			session_note_recall(process, d->session);
		process_unlock(process);
	}
}

/* Busy sessions free the rings of those that have gone idle. */
COLD void descriptor_sweep(void)
{
	struct process *process = process_lock_to_look();

	if (process) {
		while (session_sweep(process, NULL))
			;
		process_unlock(process);
	}
}

COLD void descriptor_join(struct session *s)
{
	struct process *process = process_lock();

	if (process) {
		session_join(process, s);
		process_unlock(process);
	}
}

COLD void descriptor_request_slowly(struct session *s)
{
	struct process *process = process_lock();

	if (process) {
		store_relaxed(&s->policy.requested, true);
		store_relaxed(&s->policy.wait, 0);
		session_inspect(process, s);
		process_unlock(process);
	}
}

COLD bool descriptor_grow(int fd, enum half half, uint32_t size)
{
	struct descriptor *d = descriptor_find(fd);
	struct process *process = d ? process_lock() : NULL;
	bool grown = false;

	if (process) {
		grown = descriptor_is_confirmed(d) && session_is_migrated(d->session) &&
			!session_grow(process, d->session, fd, half, size);
		if (grown)
			store_release(&d->epoch, d->session->epoch);
		process_unlock(process);
	}
	return grown;
}

/* The number has been closed or reused. */
void descriptor_forget(int fd)
{
	struct descriptor *d = descriptor_find(fd);
	struct process *process;

	if (!d)
		return;
	store_relaxed(&d->calls, 0);
	store_relaxed(&d->epoch, 0);
	if (!load_relaxed(&d->session))
		return;
	process = process_lock();
	if (process) {
		descriptor_set_session(process, d, NULL);
		process_unlock(process);
	}
}

/* The last reason. Only the library knows of an attempt that failed for want of a slot. */
uint32_t descriptor_reason(const struct splitstack_query *query)
{
	const struct session *s = descriptor_session(query->fd);

	if (!s || query->migrated || load_relaxed(&s->cookie) != query->cookie)
		return query->reason;
	return load_relaxed(&s->no_slot_reason) ?: query->reason;
}

static int descriptor_migrate_now(struct process *process, struct descriptor *d, int fd)
{
	int err = descriptor_attach(process, d, fd, true);

	/* Retry for as long as each refusal enlarges the next RX ring. */
	for (uint32_t tried = 0; err == -EAGAIN && d->session->policy.size[HALF_RX] > tried;) {
		tried = d->session->policy.size[HALF_RX];
		err = descriptor_attach(process, d, fd, true);
	}
	return err ?: session_is_migrated(d->session) ? 0 : -EAGAIN;
}

static int descriptor_return_now(struct process *process, struct descriptor *d, int fd)
{
	struct splitstack_return request = { .fd = fd };
	int err = descriptor_identify(process, d, fd);

	if (err)
		return err;
	store_relaxed(&d->session->policy.returned, true);
	err = device_ioctl(fd, SPLITSTACK_IOC_RETURN, &request);
	session_note_recall(process, d->session);
	return err;
}

static int descriptor_command(int fd, int (*run)(struct process *, struct descriptor *, int))
{
	struct process *process;
	struct descriptor *d;
	int err;

	if (!load_relaxed(&this_process))
		return -ENODEV;
	if (fd < 0)
		return -EBADF;
	process = process_lock();
	if (!process)
		return -EAGAIN;
	d = descriptor_create(process, fd);
	err = d ? run(process, d, fd) : -ENOMEM;
	process_unlock(process);
	return err;
}

int descriptor_migrate(int fd)
{
	return descriptor_command(fd, descriptor_migrate_now);
}

int descriptor_return(int fd)
{
	return descriptor_command(fd, descriptor_return_now);
}
