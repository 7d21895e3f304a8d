// SPDX-License-Identifier: MIT
#include "base/names.h"
#include "uapi/splitstack.h"

static const struct term unknown = { "unknown", "a reason newer than this library" };

static const struct term reasons[SPLITSTACK_REASON_COUNT] = {
#define SPLITSTACK_REASON(suffix, name, meaning) \
	[SPLITSTACK_REASON_##suffix] = { name, meaning },
#include "uapi/splitstack_reasons.h"
#undef SPLITSTACK_REASON
};

static const struct term detours[SPLITSTACK_DETOUR_COUNT] = {
#define SPLITSTACK_DETOUR(suffix, name, meaning) \
	[SPLITSTACK_DETOUR_##suffix] = { name, meaning },
#include "uapi/splitstack_detours.h"
#undef SPLITSTACK_DETOUR
};

static const struct term pairings[SPLITSTACK_PAIRING_COUNT] = {
#define SPLITSTACK_PAIRING(suffix, name, meaning) \
	[SPLITSTACK_PAIRING_##suffix] = { name, meaning },
#include "uapi/splitstack_pairings.h"
#undef SPLITSTACK_PAIRING
};

const struct term *reason_term(uint32_t reason)
{
	return reason < SPLITSTACK_REASON_COUNT ? &reasons[reason] : &unknown;
}

const struct term *detour_term(uint32_t detour)
{
	return detour < SPLITSTACK_DETOUR_COUNT ? &detours[detour] : &unknown;
}

const struct term *pairing_term(uint32_t pairing)
{
	return pairing < SPLITSTACK_PAIRING_COUNT ? &pairings[pairing] : &unknown;
}
