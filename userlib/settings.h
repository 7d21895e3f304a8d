/* SPDX-License-Identifier: MIT */
#ifndef USERLIB_SETTINGS_H
#define USERLIB_SETTINGS_H

#include "compiler.h"

struct settings {
	bool eager;
	uint32_t spin_us;
};

extern struct settings settings;

void settings_init(void);

#endif
