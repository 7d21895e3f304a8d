// SPDX-License-Identifier: MIT
#include <unistd.h>

#include "libsplitstack.h"
#include "policy/options.h"
#include "policy/settings.h"
#include "uapi/splitstack.h"

#define TUNING_ACK	(SPLITSTACK_MIGRATE_ACK_NOW | SPLITSTACK_MIGRATE_ACK_LATE)

static bool tuning_set_outboard(struct tuning *tuning, long cpu)
{
	tuning->flags &= ~SPLITSTACK_MIGRATE_OUTBOARD;
	tuning->flags |= cpu < 0 ? 0 : SPLITSTACK_MIGRATE_OUTBOARD;
	tuning->outboard_cpu = cpu < 0 ? 0 : cpu;
	return cpu >= -1 && cpu <= INT32_MAX;
}

static bool tuning_set_shortcut(struct tuning *tuning, long allowed)
{
	tuning->flags &= ~SPLITSTACK_MIGRATE_SHORTCUT;
	tuning->flags |= allowed ? SPLITSTACK_MIGRATE_SHORTCUT : 0;
	return allowed == 0 || allowed == 1;
}

static bool tuning_set_ring(uint32_t *size, long bytes)
{
	if (bytes < 0 || bytes > (long)SPLITSTACK_RING_MAX)
		return false;
	for (*size = bytes ? getpagesize() : 0; *size < (unsigned long)bytes; *size *= 2)
		;
	return true;
}

static bool tuning_set_rx_ring(struct tuning *tuning, long bytes)
{
	tuning->flags &= ~SPLITSTACK_MIGRATE_CAPTURE;
	tuning->flags |= bytes ? SPLITSTACK_MIGRATE_CAPTURE : 0;
	return tuning_set_ring(&tuning->rx_size, bytes);
}

struct tuning tuning_default(bool is_tcp)
{
	struct tuning tuning = {
		.flags = settings.direct ? 0 : SPLITSTACK_MIGRATE_INDIRECT,
		.spin_us = settings.spin_us,
	};

	tuning_set_shortcut(&tuning, is_tcp && settings.shortcut);
	if (is_tcp)
		tuning_set_outboard(&tuning, settings.outboard_cpu);
	else
		tuning_set_rx_ring(&tuning, settings.ring);
	return tuning;
}

bool tuning_set(struct tuning *tuning, int option, long value)
{
	switch (option) {
	case SPLITSTACK_OPTION_ACK:
		tuning->flags &= ~TUNING_ACK;
		tuning->flags |= value == SPLITSTACK_ACK_NOW ? SPLITSTACK_MIGRATE_ACK_NOW :
				 value == SPLITSTACK_ACK_LATE ? SPLITSTACK_MIGRATE_ACK_LATE : 0;
		return value == SPLITSTACK_ACK_AUTO || (tuning->flags & TUNING_ACK);
	case SPLITSTACK_OPTION_SPIN:
		tuning->spin_us = value;
		return value >= 0 && value <= SPLITSTACK_SPIN_MAX;
	case SPLITSTACK_OPTION_TX_RING:
		return tuning_set_ring(&tuning->tx_size, value);
	case SPLITSTACK_OPTION_RX_RING:
		return tuning_set_rx_ring(tuning, value);
	case SPLITSTACK_OPTION_OUTBOARD:
		return tuning_set_outboard(tuning, value);
	case SPLITSTACK_OPTION_SHORTCUT:
		return tuning_set_shortcut(tuning, value);
	default:
		return false;
	}
}
