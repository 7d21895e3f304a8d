// SPDX-License-Identifier: MIT
/* Each setting of the library is both a flag and an environment variable. */
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

#include "settings.h"
#include "text.h"
#include "util.h"

#define OPTION_SET	(UCHAR_MAX + 1)
#define OPTION_CLEAR	(OPTION_SET + SETTING_COUNT)
#define OWN_OPTIONS_MAX	4
#define CPU_LIST_MAX	4096

/* The kernel lists them as in "0-3,8". */
static void settings_check_cpu(const char *source, int cpu)
{
	char online[CPU_LIST_MAX], *next = online;

	if (cpu < 0 || !read_text("/sys/devices/system/cpu/online", online, sizeof(online)))
		return;
	do {
		long first = strtol(next, &next, 10);
		long last = *next == '-' ? strtol(next + 1, &next, 10) : first;

		if (cpu >= first && cpu <= last)
			return;
	} while (*next++ == ',');
	die_usage("%s must be a CPU that is online (%s), or off, not %d", source, online, cpu);
}

static void settings_store(const struct setting *s, bool is_flag, const char *value)
{
	char *source = is_flag ? xasprintf("--%s", s->flag) : xasprintf("%s", s->variable), *text;

	if (!s->type->parse(value, s->value))
		die_usage("%s must be %s, not '%s'", source, s->type->valid, value);
	if (s->type == &setting_cpu)
		settings_check_cpu(source, *(int *)s->value);
	if (s->type == &setting_microseconds)
		text = xasprintf("%u", *(uint32_t *)s->value);
	else
		text = xasprintf("%s", value);
	xsetenv(s->variable, text);
	free(text);
	free(source);
}

void settings_set(enum setting_id id, const char *value)
{
	settings_store(&setting_table[id], true, value);
}

void settings_check(void)
{
	for (const struct setting *s = setting_table; s < setting_table + SETTING_COUNT; s++) {
		const char *value = getenv(s->variable);

		if (value && *value)
			settings_store(s, false, value);
		else
			unsetenv(s->variable);
	}
}

const struct option *settings_options(unsigned int set, const struct option *own)
{
	static struct option options[2 * SETTING_COUNT + OWN_OPTIONS_MAX + 2];
	struct option *next = options;

	*next++ = (struct option) { "help", no_argument, NULL, 'h' };
	while (own && own->name)
		*next++ = *own++;
	for (int id = 0; id < SETTING_COUNT; id++) {
		const struct setting *s = &setting_table[id];

		if (!(set & 1U << id))
			continue;
		*next++ = (struct option) { s->flag, !!s->type->argument, NULL, OPTION_SET + id };
		if (!s->type->argument)
			*next++ = (struct option) { xasprintf("no-%s", s->flag), no_argument, NULL,
						    OPTION_CLEAR + id };
	}
	return options;
}

/* The first flag for a list replaces its variable, and each further one adds to it. */
static void settings_extend(enum setting_id id, const char *value)
{
	const struct setting *s = &setting_table[id];
	const struct selection *so_far = s->value;
	char *list = so_far->count ? xasprintf("%s,%s", getenv(s->variable), value) : NULL;

	settings_set(id, list ?: value);
	free(list);
}

bool settings_take(int option, const char *argument)
{
	if (option < OPTION_SET)
		return false;
	if (option >= OPTION_CLEAR)
		settings_set(option - OPTION_CLEAR, "0");
	else if (setting_table[option - OPTION_SET].type == &setting_sockets)
		settings_extend(option - OPTION_SET, argument);
	else
		settings_set(option - OPTION_SET, argument ?: "1");
	return true;
}

void settings_print_help(unsigned int set)
{
	for (const struct setting *s = setting_table; s < setting_table + SETTING_COUNT; s++) {
		const char *argument = s->type->argument;

		if (!(set & 1U << (s - setting_table)))
			continue;
		if (argument)
			printf("  --%s %s, %s=%s\n", s->flag, argument, s->variable, argument);
		else
			printf("  --%s, --no-%s, %s=1|0\n", s->flag, s->flag, s->variable);
		printf("      %s\n", s->help);
	}
	printf("\n%s is %s.\n", setting_sockets.argument, setting_sockets.valid);
}
