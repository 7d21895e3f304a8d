/* SPDX-License-Identifier: MIT */
/* The library's settings as flags. They reach the library through the environment. */
#ifndef TOOLS_SETTINGS_H
#define TOOLS_SETTINGS_H

#include <getopt.h>
#include <limits.h>

#include "userlib/policy/settings.h"

/* Puts @value in the environment; a wrong one is a usage error that names the flag. */
void settings_set(enum setting_id id, const char *value);

/* Reads the environment into @settings; a wrong value is a usage error that names it. */
void settings_check(void);

/* A set of settings has 1 << each. A command's own options have values from the end on. */
#define SETTINGS_ALL		((1U << SETTING_COUNT) - 1)
#define SETTINGS_OPTION_END	(UCHAR_MAX + 1 + 2 * SETTING_COUNT)

/* Options for getopt_long(): one or two for each setting, --help as 'h', and @own or NULL. */
const struct option *settings_options(unsigned int set, const struct option *own);

/* Applies what getopt_long() gave, or returns false if that is no setting. */
bool settings_take(int option, const char *argument);

void settings_print_help(unsigned int set);

#endif
