/* SPDX-License-Identifier: MIT */
/* Tools that check a program as it runs: valgrind and the sanitizers. */
#ifndef USERLIB_BASE_CHECKER_H
#define USERLIB_BASE_CHECKER_H

#include <stdbool.h>

/* Without this, a shared AddressSanitizer refuses to start behind a preloaded library. */
#define CHECKER_ASAN_OPTION "verify_asan_link_order=0"

/* Each is defined where its sanitizer is loaded. */
void __asan_init(void);
void __msan_init(void);
void __tsan_init(void);

const char *__asan_default_options(void);
bool checker_needs_real_calls(void);

#endif
