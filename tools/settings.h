/* SPDX-License-Identifier: MIT */
/* The library's settings as flags. They reach the library through the environment. */
#ifndef TOOLS_SETTINGS_H
#define TOOLS_SETTINGS_H

#include <getopt.h>

#include "userlib/policy/settings.h"

/* Puts @value in the environment; a wrong one is a usage error that names the flag. */
void settings_set(enum setting_id id, const char *value);

/* Reads the environment into @settings; a wrong value is a usage error that names it. */
void settings_check(void);

/* Options for getopt_long(): one or two for each setting, and --help as 'h'. */
const struct option *settings_options(void);

/* Applies what getopt_long() gave, or returns false if that is no setting. */
bool settings_take(int option, const char *argument);

void settings_print_help(void);

#endif
