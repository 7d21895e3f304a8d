/* SPDX-License-Identifier: MIT */
/* What a user can do about a reason or a detour. NULL if there is nothing to be done. */
#ifndef TOOLS_ADVICE_H
#define TOOLS_ADVICE_H

#include <stdint.h>

const char *advice_for_reason(uint32_t reason);
const char *advice_for_detour(uint32_t detour);

#endif
