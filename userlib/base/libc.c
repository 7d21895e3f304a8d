// SPDX-License-Identifier: MIT
/*
 * LD_PRELOAD is inherited by programs with any libc, so every import is weak and
 * has no version; see scripts/link-library. One that the libc lacks is NULL. Until
 * libc_init() has returned true, use only what musl and every glibc have.
 */
#include <dlfcn.h>
#include <errno.h>
#include <gnu/libc-version.h>
#include <string.h>

#include "base/checker.h"
#include "base/fallback.h"
#include "base/libc.h"

/*
 * The oldest glibc, 2.N, that has all our imports. Newer headers may rename a
 * call, as those of 2.38 do strtoull(), so a build with them needs its own glibc.
 */
#define GLIBC_NEEDED	(__GLIBC_MINOR__ > 36 ? __GLIBC_MINOR__ : 34)

#pragma weak _dl_sym
#pragma weak dlsym
#pragma weak gnu_get_libc_version

static const char *const libc_names[] = {
#define LIBC_FUNCTION(name) \
	[LIBC_##name] = #name,
#include "base/libc_functions.h"
#undef LIBC_FUNCTION
};

/* The functions that a libc may lack, and the glibc, 2.N, that brought each. */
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
	const char *digit = gnu_get_libc_version ? gnu_get_libc_version() + strlen("2.") : "";
	long version = 0;

	/* Not strtol(), which the headers may rename. */
	for (; *digit >= '0' && *digit <= '9'; digit++)
		version = 10 * version + *digit - '0';
	return version;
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
 * Finds them all now, since a signal handler could not. If this returns false,
 * the library must stay inactive: each hook only passes its call on. That is so
 * on musl, whose structures, such as msghdr, are not those we were compiled for.
 */
bool libc_init(void)
{
	for (int i = 0; i < LIBC_COUNT; i++)
		libc_find(i);
	return libc_version() >= GLIBC_NEEDED && !checker_needs_real_calls();
}
