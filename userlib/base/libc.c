// SPDX-License-Identifier: MIT
/*
 * LD_PRELOAD is inherited by programs with any libc, so every import is weak and
 * has no version; see scripts/link-library. One that the libc lacks is NULL. Until
 * libc_init() has returned true, use only what musl and every glibc have.
 */
#include <dlfcn.h>
#include <errno.h>
#include <gnu/libc-version.h>
#include <linux/time_types.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>

#include "base/libc.h"

/*
 * The oldest glibc, 2.N, that has all our imports. Headers newer than those that
 * have been tested may rename a call, so a build with them needs its own glibc.
 */
#define GLIBC_NEEDED	(__GLIBC_MINOR__ > 41 ? __GLIBC_MINOR__ : 34)

#ifndef SYS_sendfile64
#define SYS_sendfile64 SYS_sendfile
#endif

#define KERNEL_SIGSET_BYTES	((size_t)_NSIG / 8)

#pragma weak _dl_sym
#pragma weak dlsym
#pragma weak gnu_get_libc_version

static const char *const libc_names[] = {
#define LIBC_FUNCTION(name) \
	[LIBC_##name] = #name,
#include "base/libc_functions.h"
#undef LIBC_FUNCTION
};

static int fallback_close_range(unsigned int first, unsigned int last, int flags)
{
	return (int)LIBC(syscall)(SYS_close_range, first, last, flags);
}

static void fallback_closefrom(int first)
{
	if (!fallback_close_range(first, ~0U, 0))
		return;
	for (int fd = getdtablesize() - 1; fd >= first; fd--)
		LIBC(syscall)(SYS_close, fd);
}

/* A cancellation point, as glibc's is. */
static int fallback_epoll_pwait2(int fd, struct epoll_event *events, int room,
				 const struct timespec *timeout, const sigset_t *mask)
{
	struct __kernel_timespec wide;
	int type, ready;

	if (timeout)
		wide = (struct __kernel_timespec) { timeout->tv_sec, timeout->tv_nsec };
	pthread_setcanceltype(PTHREAD_CANCEL_ASYNCHRONOUS, &type); /* NOLINT */
	ready = (int)LIBC(syscall)(SYS_epoll_pwait2, fd, events, room, timeout ? &wide : NULL, mask,
				   KERNEL_SIGSET_BYTES);
	pthread_setcanceltype(type, &type);
	return ready;
}

static ssize_t fallback_sendfile64(int fd, int file, off64_t *offset, size_t len)
{
	return LIBC(syscall)(SYS_sendfile64, fd, file, offset, len);
}

static int fallback_sendmmsg(int fd, struct mmsghdr *messages, unsigned int count, int flags)
{
	return (int)LIBC(syscall)(SYS_sendmmsg, fd, messages, count, flags);
}

/* The functions that a libc may lack: a fallback, and the glibc, 2.N, that brought each. */
static const struct {
	void *fallback;
	long since;
} libc_optional[LIBC_COUNT] = {
	[LIBC_close_range] = { fallback_close_range, 34 },
	[LIBC_closefrom] = { fallback_closefrom, 34 },
	[LIBC_epoll_pwait2] = { fallback_epoll_pwait2, 35 },
	[LIBC_sendfile64] = { fallback_sendfile64, 3 },
	[LIBC_sendmmsg] = { fallback_sendmmsg, 14 },
};

void *libc_functions[LIBC_COUNT];

/* N for glibc 2.N, and 0 for another libc. */
static long libc_version(void)
{
	if (!gnu_get_libc_version)
		return 0;
	return (long)libc_strtoull(gnu_get_libc_version() + strlen("2."), NULL, 10);
}

/* dlsym(), but a failure leaves the program no message to find. */
void *libc_symbol(void *handle, const char *name)
{
	void *address = dlsym ? dlsym(handle, name) : NULL;

	if (!address && dlsym)
		dlerror();
	return address;
}

static void *libc_next(enum libc_function function)
{
	if (dlsym)
		return libc_symbol(RTLD_NEXT, libc_names[function]);
	/* Asked for a name that is not there, _dl_sym() ends the program. */
	if (libc_version() < libc_optional[function].since)
		return NULL;
	return _dl_sym(RTLD_NEXT, libc_names[function], libc_next);
}

COLD void *libc_find(enum libc_function function)
{
	int saved = errno;
	void *address = libc_next(function) ?: libc_optional[function].fallback;

	/* Every libc has this function, so we are behind libc, and its definition comes first. */
	if (!address)
		address = libc_symbol(RTLD_DEFAULT, libc_names[function]);
	store_relaxed(&libc_functions[function], address);
	errno = saved;
	return address;
}

/*
 * Resolves them all now, as dlsym() is unsafe in a signal handler. If this returns false,
 * the library must stay inactive: each hook only passes its call on. That is so
 * on musl, whose structures, such as msghdr, are not those we were compiled for.
 */
bool libc_init(void)
{
	for (int i = 0; i < LIBC_COUNT; i++)
		libc_find(i);
	return libc_version() >= GLIBC_NEEDED;
}
