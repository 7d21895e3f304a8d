// SPDX-License-Identifier: MIT
/* The SPLITSTACK_ variables, read once at start. */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "settings.h"
#include "uapi/splitstack.h"

/* Longer than a round trip on a local network, and shorter than most servers think. */
#define DEFAULT_SPIN_US	200

struct settings settings;

static uint32_t settings_number(const char *name, uint32_t most, uint32_t otherwise)
{
	const char *text = secure_getenv(name);
	unsigned long value;
	char *end;

	if (!text || !*text)
		return otherwise;
	value = strtoul(text, &end, 10);
	if (!*end && value <= most)
		return value;
	dprintf(STDERR_FILENO, "splitstack: %s must be a whole number from 0 to %u; using %u\n",
		name, most, otherwise);
	return otherwise;
}

void settings_init(void)
{
	settings.eager = settings_number("SPLITSTACK_EAGER", 1, 0);
	settings.spin_us = settings_number("SPLITSTACK_SPIN", SPLITSTACK_SPIN_MAX, DEFAULT_SPIN_US);
}
