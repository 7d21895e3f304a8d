// SPDX-License-Identifier: MIT
#include "base/names.h"
#include "uapi/splitstack.h"

static const struct name unknown = { "unknown", "a reason newer than this library" };

static const struct name reasons[SPLITSTACK_REASON_COUNT] = {
#define SPLITSTACK_REASON(suffix, name, meaning) \
	[SPLITSTACK_REASON_##suffix] = { name, meaning },
#include "uapi/splitstack_reasons.h"
#undef SPLITSTACK_REASON
};

static const struct name detours[SPLITSTACK_DETOUR_COUNT] = {
#define SPLITSTACK_DETOUR(suffix, name, meaning) \
	[SPLITSTACK_DETOUR_##suffix] = { name, meaning },
#include "uapi/splitstack_detours.h"
#undef SPLITSTACK_DETOUR
};

static const struct name pairings[SPLITSTACK_PAIRING_COUNT] = {
#define SPLITSTACK_PAIRING(suffix, name, meaning) \
	[SPLITSTACK_PAIRING_##suffix] = { name, meaning },
#include "uapi/splitstack_pairings.h"
#undef SPLITSTACK_PAIRING
};

const struct name *reason_name(uint32_t reason)
{
	return reason < SPLITSTACK_REASON_COUNT ? &reasons[reason] : &unknown;
}

const struct name *detour_name(uint32_t detour)
{
	return detour < SPLITSTACK_DETOUR_COUNT ? &detours[detour] : &unknown;
}

const struct name *pairing_name(uint32_t pairing)
{
	return pairing < SPLITSTACK_PAIRING_COUNT ? &pairings[pairing] : &unknown;
}
