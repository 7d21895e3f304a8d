// SPDX-License-Identifier: GPL-2.0
#include "uapi/splitstack.h"

static const char *const ss_reason_names[] = {
#define SPLITSTACK_REASON(suffix, name, ...) \
	[SPLITSTACK_REASON_##suffix] = name,
#include "uapi/splitstack_reasons.h"
#undef SPLITSTACK_REASON
};

#define CREATE_TRACE_POINTS
#include "trace.h"
