/* SPDX-License-Identifier: MIT */
#ifndef TOOLS_COMPARE_H
#define TOOLS_COMPARE_H

#include <stdbool.h>

#include "estimate.h"

struct outcome {
	struct round *rounds;
	size_t count;
	bool unsettled;		/* some interval began before the sessions had all come back */
};

void compare_print(const struct outcome *outcome);
void compare_print_json(const struct outcome *outcome);

#endif
