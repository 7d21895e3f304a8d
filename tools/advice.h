/* SPDX-License-Identifier: MIT */
/* What a user can do about a reason, a detour or a pairing; or NULL. See also reader.h. */
#ifndef TOOLS_ADVICE_H
#define TOOLS_ADVICE_H

#include <stdint.h>

/* Every session leaves its first calls to the kernel, so a small share needs no advice. */
#define ADVICE_PERCENT	5

const char *advice_for_reason(uint32_t reason);
const char *advice_for_detour(uint32_t detour);
const char *advice_for_pairing(uint32_t pairing);

#endif
