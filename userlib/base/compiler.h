/* SPDX-License-Identifier: MIT */
#ifndef USERLIB_BASE_COMPILER_H
#define USERLIB_BASE_COMPILER_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define likely(x)		__builtin_expect(!!(x), 1)
#define unlikely(x)		__builtin_expect(!!(x), 0)
#define load_relaxed(p)		__atomic_load_n(p, __ATOMIC_RELAXED)
#define load_acquire(p)		__atomic_load_n(p, __ATOMIC_ACQUIRE)
#define store_relaxed(p, v)	__atomic_store_n(p, v, __ATOMIC_RELAXED)
#define store_release(p, v)	__atomic_store_n(p, v, __ATOMIC_RELEASE)

#define PUBLIC			__attribute__((visibility("default")))
#define COLD			__attribute__((cold, noinline))
#define NOINLINE		__attribute__((noinline))
#define FLATTEN			__attribute__((flatten))
#define CONSTRUCTOR		__attribute__((constructor))

static inline size_t size_min(size_t a, size_t b)
{
	return a < b ? a : b;
}

#endif
