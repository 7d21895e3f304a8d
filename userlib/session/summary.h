/* SPDX-License-Identifier: MIT */
/* The library's part in "splitstack run --summary". tools/summary.c has the rest. */
#ifndef USERLIB_SESSION_SUMMARY_H
#define USERLIB_SESSION_SUMMARY_H

#include <stdio.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "base/compiler.h"

/* The key of the summary's counters in the module, in hexadecimal. */
#define SUMMARY_VARIABLE	"SPLITSTACK_TALLY"

/* 0 unless a summary is wanted. */
extern uint64_t summary_key;

void summary_init(void);

/* Has the socket counted, with a @reason that the module cannot know, or none. Changes errno. */
void summary_enrol(int fd, uint32_t reason);

/* Where the observer of process @pid listens: an abstract name, which is padded with zeroes. */
static inline struct sockaddr_un summary_address(uint64_t key, int pid)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };

	/* Names are public, so a part of the key is all that tells two containers apart. */
	snprintf(address.sun_path + 1, sizeof(address.sun_path) - 1, "splitstack-%d-%x", pid,
		 (unsigned int)(key & UINT16_MAX));
	return address;
}

#endif
