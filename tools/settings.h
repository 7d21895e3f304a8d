/* SPDX-License-Identifier: MIT */
#ifndef TOOLS_SETTINGS_H
#define TOOLS_SETTINGS_H

/* The library's settings. It reads them from the environment and never complains. */
enum setting {
	SETTING_EAGER,
	SETTING_SPIN,
};

/* Puts @value in the environment; a wrong one is a usage error that names the flag. */
void settings_set(enum setting setting, const char *value);

/* Checks every setting in the environment; a wrong one is a usage error that names it. */
void settings_check(void);

#endif
