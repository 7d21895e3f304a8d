/* SPDX-License-Identifier: MIT */
/* The module's enumerations in words. Any number will do, as the module may be newer. */
#ifndef USERLIB_BASE_NAMES_H
#define USERLIB_BASE_NAMES_H

#include <stdint.h>

struct name {
	const char *key;	/* as in JSON and traces */
	const char *meaning;
};

const struct name *reason_name(uint32_t reason);
const struct name *detour_name(uint32_t detour);
const struct name *pairing_name(uint32_t pairing);

#endif
