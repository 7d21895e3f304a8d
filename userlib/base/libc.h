/* SPDX-License-Identifier: MIT */
/* The functions that the hooks stand in front of: LIBC(read)(fd, buf, len). */
#ifndef USERLIB_BASE_LIBC_H
#define USERLIB_BASE_LIBC_H

#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <stdbool.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <sys/select.h>
#include <sys/sendfile.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include "base/compiler.h"

/* What a _FORTIFY_SOURCE form does about a buffer that is too short. */
void __chk_fail(void) __attribute__((noreturn));

/* Before glibc 2.34, dlsym() is in libdl, and this is the part of it that is in libc. */
void *_dl_sym(void *handle, const char *name, void *caller);

/* strtoull(), which the headers of glibc 2.38 give a name that older ones lack. */
unsigned long long libc_strtoull(const char *text, char **end, int base) __asm__("strtoull");

enum libc_function {
#define LIBC_FUNCTION(name) LIBC_##name,
#include "base/libc_functions.h"
#undef LIBC_FUNCTION
	LIBC_COUNT
};

extern void *libc_functions[LIBC_COUNT];

void *libc_symbol(void *handle, const char *name);
void *libc_find(enum libc_function function);
bool libc_init(void);

/* Another library's constructor may call a hook before ours has run. */
static inline void *libc_get(enum libc_function function)
{
	void *address = load_relaxed(&libc_functions[function]);

	return likely(address) ? address : libc_find(function);
}

#define LIBC(name) ((__typeof__(name) *)libc_get(LIBC_##name))
/* For a caller that has a descriptor's entry, and so knows that the constructor has run. */
#define LIBC_FOUND(name) ((__typeof__(name) *)load_relaxed(&libc_functions[LIBC_##name]))

#endif
