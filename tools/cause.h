/* SPDX-License-Identifier: MIT */
/* A reason in words that name the option or call behind it, and the remedy that fits those. */
#ifndef TOOLS_CAUSE_H
#define TOOLS_CAUSE_H

#include <stdint.h>

/* An empty string stands for none. */
struct diagnosis {
	char cause[32];		/* its name alone, as in "SO_RCVLOWAT" or "MSG_OOB" */
	char text[160];
	char remedy[160];
};

/* Of a session that the module knows. @cause may be 0. */
struct diagnosis diagnose(uint32_t reason, uint32_t cause);

#endif
