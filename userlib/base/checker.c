// SPDX-License-Identifier: MIT
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

#include "base/checker.h"
#include "base/libc.h"

#define ASAN_OPTIONS_MAX	4096

#pragma weak __asan_init
#pragma weak __msan_init
#pragma weak __tsan_init

/* Whether a tool would miss the program's faults, or invent some, if the library were active. */
bool checker_needs_real_calls(void)
{
	/* valgrind checks system calls, and does not know what our ioctls write. */
	if (strstr(getenv("LD_PRELOAD") ?: "", "/vgpreload_core-"))
		return true;
	/* These see our copies, but neither our locks nor what the module writes. */
	if (__tsan_init || __msan_init)
		return true;
	/* AddressSanitizer, if loaded after this library, sees only the calls passed on. */
	return __asan_init && libc_symbol(RTLD_NEXT, "__asan_init");
}

/*
 * AddressSanitizer calls this before the string functions that it intercepts work.
 * The defaults of a library behind us, which this definition hides, follow ours.
 */
PUBLIC const char *__asan_default_options(void)
{
	static char options[ASAN_OPTIONS_MAX] = CHECKER_ASAN_OPTION ":";
	__typeof__(__asan_default_options) *next = libc_symbol(RTLD_NEXT, __func__);
	const char *theirs = next ? next() : NULL;
	size_t len = sizeof(CHECKER_ASAN_OPTION ":") - 1;

	while (theirs && *theirs && len < sizeof(options) - 1)
		options[len++] = *theirs++;
	return options;
}
