// SPDX-License-Identifier: MIT
/* Each setting of the library is both a flag and an environment variable. */
#include <stdlib.h>

#include "settings.h"
#include "util.h"

static const struct {
	const char *flag;
	const char *variable;
	unsigned int max;
} settings[] = {
	[SETTING_EAGER] = { "--eager", "SPLITSTACK_EAGER", 1 },
	[SETTING_SPIN] = { "--spin", "SPLITSTACK_SPIN", 1000000 },
};

/* Stores the plain decimal form, so that the library cannot read "010" another way. */
static void settings_store(enum setting setting, const char *source, const char *value)
{
	char *text = xasprintf("%u", parse_number(source, value, 0, settings[setting].max));

	xsetenv(settings[setting].variable, text);
	free(text);
}

void settings_set(enum setting setting, const char *value)
{
	settings_store(setting, settings[setting].flag, value);
}

void settings_check(void)
{
	for (size_t i = 0; i < ARRAY_SIZE(settings); i++) {
		const char *value = getenv(settings[i].variable);

		if (value && *value)
			settings_store(i, settings[i].variable, value);
		else
			unsetenv(settings[i].variable);
	}
}
