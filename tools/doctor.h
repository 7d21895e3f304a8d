/* SPDX-License-Identifier: MIT */
#ifndef TOOLS_DOCTOR_H
#define TOOLS_DOCTOR_H

#include <stdbool.h>
#include <stdint.h>

#include "sessions.h"
#include "util.h"

enum verdict {
	GOOD,
	SLOW,	/* sessions migrate, but gain less */
	BAD,
};

/* doctor_report.c. @check is a key in JSON, and so never changes. @remedy may be NULL. */
void report_begin(bool json);
__printf(4, 5) void report(const char *check, enum verdict verdict, const char *remedy,
			   const char *format, ...);
/* Gives the exit status. */
int report_end(void);

/* doctor_network.c, for this process's network namespace. A set has 1 << each. */
void check_detours(uint32_t detours);
void check_pairings(const struct sessions *sessions);
void check_tcp(void);

/* doctor_process.c. @device may be negative. */
void check_process(int device, uint32_t pid);

#endif
