/* SPDX-License-Identifier: MIT */
/* What a program may choose for each socket. The settings give the defaults. */
#ifndef USERLIB_POLICY_OPTIONS_H
#define USERLIB_POLICY_OPTIONS_H

#include "base/compiler.h"

struct options {
	uint32_t flags;		/* SPLITSTACK_MIGRATE_* */
	uint32_t spin_us;
	uint32_t outboard_cpu;
	uint32_t tx_size;	/* 0 leaves it to the library */
	uint32_t rx_size;
};

struct options options_default(bool is_tcp);
/* False, with @options left undefined, if splitstack_set() knows no such option or value. */
bool options_set(struct options *options, int option, long value);

#endif
