/* SPDX-License-Identifier: MIT */
/* Names for the module's enumerations. An unknown number, from a newer module, has one too. */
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
