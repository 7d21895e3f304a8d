// SPDX-License-Identifier: MIT
#include <dlfcn.h>

#include "libc.h"

static const char *const libc_names[] = {
#define LIBC_FUNCTION(name) \
	[LIBC_##name] = #name,
#include "libc_functions.h"
#undef LIBC_FUNCTION
};

void *libc_functions[LIBC_COUNT];

COLD void *libc_find(enum libc_function function)
{
	void *address = dlsym(RTLD_NEXT, libc_names[function]);

	/* Loaded by dlopen() or behind libc, we hook nothing, and libc comes before us. */
	if (!address)
		address = dlsym(RTLD_DEFAULT, libc_names[function]);
	store_relaxed(&libc_functions[function], address);
	return address;
}

/*
 * Finds them all now, since a signal handler could not. If this returns false,
 * the library must stay inactive: each hook only passes its call on.
 */
bool libc_init(void)
{
	for (int i = 0; i < LIBC_COUNT; i++)
		libc_find(i);
	return true;
}
