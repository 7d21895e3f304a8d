// SPDX-License-Identifier: MIT
/*
 * An import with no version gets glibc's oldest, and its oldest memcpy() is slow.
 * memmove() has only one. Built with -fno-plt, this costs what a PLT entry would.
 */
#include <string.h>

__asm__(".hidden memcpy");

void *memcpy(void *to, const void *from, size_t len)
{
	return memmove(to, from, len);
}
