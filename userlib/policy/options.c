// SPDX-License-Identifier: MIT
#include <unistd.h>

#include "libsplitstack.h"
#include "policy/options.h"
#include "policy/settings.h"
#include "uapi/splitstack.h"

#define OPTIONS_ACK	(SPLITSTACK_MIGRATE_ACK_NOW | SPLITSTACK_MIGRATE_ACK_LATE)

static bool options_set_outboard(struct options *options, long cpu)
{
	options->flags &= ~SPLITSTACK_MIGRATE_OUTBOARD;
	options->flags |= cpu < 0 ? 0 : SPLITSTACK_MIGRATE_OUTBOARD;
	options->outboard_cpu = cpu < 0 ? 0 : cpu;
	return cpu >= -1 && cpu <= INT32_MAX;
}

static bool options_set_shortcut(struct options *options, long allowed)
{
	options->flags &= ~SPLITSTACK_MIGRATE_SHORTCUT;
	options->flags |= allowed ? SPLITSTACK_MIGRATE_SHORTCUT : 0;
	return allowed == 0 || allowed == 1;
}

static bool options_set_ring(uint32_t *size, long bytes)
{
	if (bytes < 0 || bytes > (long)SPLITSTACK_RING_MAX)
		return false;
	for (*size = bytes ? getpagesize() : 0; *size < (unsigned long)bytes; *size *= 2)
		;
	return true;
}

static bool options_set_rx_ring(struct options *options, long bytes)
{
	options->flags &= ~SPLITSTACK_MIGRATE_CAPTURE;
	options->flags |= bytes ? SPLITSTACK_MIGRATE_CAPTURE : 0;
	return options_set_ring(&options->rx_size, bytes);
}

struct options options_default(bool is_tcp)
{
	struct options options = {
		.flags = settings.direct ? 0 : SPLITSTACK_MIGRATE_INDIRECT,
		.spin_us = settings.spin_us,
	};

	options_set_shortcut(&options, is_tcp && settings.shortcut);
	if (is_tcp) {
		options_set_outboard(&options, settings.outboard_cpu);
	} else {
		options.flags |= SPLITSTACK_MIGRATE_HEADERS;
		options_set_rx_ring(&options, settings.ring);
	}
	return options;
}

bool options_set(struct options *options, int option, long value)
{
	switch (option) {
	case SPLITSTACK_OPTION_ACK:
		options->flags &= ~OPTIONS_ACK;
		options->flags |= value == SPLITSTACK_ACK_NOW ? SPLITSTACK_MIGRATE_ACK_NOW :
				 value == SPLITSTACK_ACK_LATE ? SPLITSTACK_MIGRATE_ACK_LATE : 0;
		return value == SPLITSTACK_ACK_AUTO || (options->flags & OPTIONS_ACK);
	case SPLITSTACK_OPTION_SPIN:
		options->spin_us = value;
		return value >= 0 && value <= SPLITSTACK_SPIN_MAX;
	case SPLITSTACK_OPTION_TX_RING:
		return options_set_ring(&options->tx_size, value);
	case SPLITSTACK_OPTION_RX_RING:
		return options_set_rx_ring(options, value);
	case SPLITSTACK_OPTION_OUTBOARD:
		return options_set_outboard(options, value);
	case SPLITSTACK_OPTION_SHORTCUT:
		return options_set_shortcut(options, value);
	default:
		return false;
	}
}
