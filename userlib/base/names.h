/* SPDX-License-Identifier: MIT */
/* The module's enumerations in words. Any number will do, as the module may be newer. */
#ifndef USERLIB_BASE_NAMES_H
#define USERLIB_BASE_NAMES_H

#include <stdint.h>

struct term {
	const char *name;
	const char *meaning;
};

const struct term *reason_term(uint32_t reason);
const struct term *detour_term(uint32_t detour);
const struct term *pairing_term(uint32_t pairing);

#endif
