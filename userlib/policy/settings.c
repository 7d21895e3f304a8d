// SPDX-License-Identifier: MIT
/* The SPLITSTACK_ variables, read once at start. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/tuning.h"
#include "policy/settings.h"
#include "uapi/splitstack.h"

#define EXAMPLE_SOCKETS	"80,8000-8099,192.0.2.0/24,[::1]:53"

#define QUOTE(text)	#text
#define TEXT(macro)	QUOTE(macro)

struct settings settings = {
	.direct = true,
	.shortcut = true,
	.spin_us = DEFAULT_SPIN_US,
	.outboard_cpu = -1,
};

/* A list was wrong. It was meant to keep some sockets in the kernel, and nobody knows which. */
static bool settings_choose_none;

static bool settings_parse_switch(const char *text, void *value)
{
	static const char *const words[] = { "0", "1", "no", "yes", "off", "on", "false", "true" };

	for (size_t i = 0; i < sizeof(words) / sizeof(*words); i++) {
		if (!strcasecmp(text, words[i])) {
			*(bool *)value = i % 2;
			return true;
		}
	}
	return false;
}

static bool settings_parse_microseconds(const char *text, void *value)
{
	return selection_parse_number(text, SPLITSTACK_SPIN_MAX, value);
}

static bool settings_parse_cpu(const char *text, void *value)
{
	if (strcasecmp(text, "off") != 0 && strcasecmp(text, "-1") != 0)
		return selection_parse_number(text, INT16_MAX, value);
	*(int *)value = -1;
	return true;
}

/* As in 256M, 256 MB or 1.5MiB. Each unit is 1024 of the last. */
static bool settings_parse_size(const char *text, void *value)
{
	static const char *const units[] = { "", "b", "", "k", "kb", "kib", "m", "mb", "mib",
					     "g", "gb", "gib" };
	const char *number = strcasecmp(text, "off") ? text : "0";
	char *unit;
	double bytes = strtod(number, &unit);

	if (unit == number)
		return false;
	unit += strspn(unit, " ");
	for (size_t i = 0; i < sizeof(units) / sizeof(*units); i++) {
		double scaled = bytes * (1U << (i / 3 * 10));

		if (!strcasecmp(unit, units[i]) &&
		    (!bytes || (scaled >= SPLITSTACK_RING_MIN && scaled <= SPLITSTACK_RING_MAX))) {
			*(uint32_t *)value = (uint32_t)scaled;
			return true;
		}
	}
	return false;
}

static bool settings_parse_sockets(const char *text, void *value)
{
	return selection_parse(text, value);
}

const struct setting_type setting_switch = {
	NULL, "1 or 0 (or yes or no, on or off, true or false)", settings_parse_switch
};

const struct setting_type setting_microseconds = {
	"USEC", "a whole number from 0 to " TEXT(SPLITSTACK_SPIN_MAX), settings_parse_microseconds
};

const struct setting_type setting_cpu = { "CPU", "a CPU's number, or off", settings_parse_cpu };

static const struct setting_type setting_size = {
	"SIZE", "a size from 4K to 256M, or off", settings_parse_size
};

const struct setting_type setting_sockets = {
	"LIST",
	"up to " TEXT(SELECTION_RULES) " numeric ports or addresses, as in " EXAMPLE_SOCKETS,
	settings_parse_sockets
};

const struct setting setting_table[SETTING_COUNT] = {
	[SETTING_SUMMARY] = {
		"summary", "SPLITSTACK_SUMMARY", &setting_switch, &settings.summary,
		"say at the end what was carried, what was not, and why (default off)"
	},
	[SETTING_ONLY] = {
		"only", "SPLITSTACK_ONLY", &setting_sockets, &settings.only,
		"migrate only sockets with one of these ports or addresses at either end"
	},
	[SETTING_EXCEPT] = {
		"except", "SPLITSTACK_EXCEPT", &setting_sockets, &settings.except,
		"leave such sockets in the kernel"
	},
	[SETTING_SPIN] = {
		"spin", "SPLITSTACK_SPIN", &setting_microseconds, &settings.spin_us,
		"poll for at most this long before sleeping (default " TEXT(DEFAULT_SPIN_US) ")"
	},
	[SETTING_RING] = {
		"ring", "SPLITSTACK_RING", &setting_size, &settings.ring,
		"give each UDP socket a receive ring of this size, up to 256M (default off)"
	},
	[SETTING_DIRECT] = {
		"direct", "SPLITSTACK_DIRECT", &setting_switch, &settings.direct,
		"skip the IP layer where the host's policy allows (default on)"
	},
	[SETTING_SHORTCUT] = {
		"shortcut", "SPLITSTACK_SHORTCUT", &setting_switch, &settings.shortcut,
		"share memory with a TCP peer on this host where policy allows (default on)"
	},
	[SETTING_OUTBOARD] = {
		"outboard", "SPLITSTACK_OUTBOARD", &setting_cpu, &settings.outboard_cpu,
		"have a kernel thread on this CPU transmit for TCP sessions (default off)"
	},
	[SETTING_EAGER] = {
		"eager", "SPLITSTACK_EAGER", &setting_switch, &settings.eager,
		"migrate at the first chance and never back off; for tests (default off)"
	},
};

void settings_init(void)
{
	for (const struct setting *s = setting_table; s < setting_table + SETTING_COUNT; s++) {
		const char *text = secure_getenv(s->variable);
		bool is_list = s->type == &setting_sockets;

		if (!text || !*text || s->type->parse(text, s->value))
			continue;
		settings_choose_none |= is_list;
		dprintf(STDERR_FILENO, "splitstack: %s must be %s; %s\n", s->variable,
			s->type->valid, is_list ? "no socket will migrate" : "ignoring it");
	}
}

bool settings_choose(int fd)
{
	return !settings_choose_none &&
	       (!settings.only.count || selection_has_socket(&settings.only, fd)) &&
	       (!settings.except.count || !selection_has_socket(&settings.except, fd));
}
